// Looks host addresses up in symbol tables and DWARF, with libdw.
#include "cli/symbols.h"

#include <dwarf.h>
#include <elfutils/libdwfl.h>
#include <string.h>
#include <sys/stat.h>

#include "cli/names.h"

typedef struct {
    Dwfl *session;
    Dwfl_Module *module; // NULL if the file cannot be read
} Module;

// By build id only: the standard search would also ask debuginfod servers, while the program waits.
static const Dwfl_Callbacks callbacks = {
    .find_debuginfo = dwfl_build_id_find_debuginfo,
    .section_address = dwfl_offline_section_address,
};

static Dwfl_Module *open_module(Symbols *symbols, const char *path)
{
    // A test script may build one program after another under the same name.
    struct stat status;
    if (!path || stat(path, &status) != 0 || !S_ISREG(status.st_mode))
        return NULL;
    uint64_t key =
        hash_bytes(path, strlen(path), hash_bytes(&status.st_mtim, sizeof status.st_mtim, 0));
    Module *known = map_get(&symbols->modules, key);
    if (!known) {
        known = NEW(Module);
        known->session = dwfl_begin(&callbacks);
        known->module = dwfl_report_elf(known->session, path, path, -1, 0, true);
        dwfl_report_end(known->session, NULL, NULL);
        map_put(&symbols->modules, key, known);
    }
    return known->module;
}

void symbols_release(Symbols *symbols)
{
    FOR_EACH_ENTRY(entry, &symbols->modules) {
        Module *known = entry->value;
        dwfl_end(known->session);
        free(known);
    }
    map_release(&symbols->modules);
}

// Not dwfl_module_addrdie, which needs the .debug_aranges that clang does not write.
static Dwarf_Die *find_unit(Dwfl_Module *module, uint64_t address, Dwarf_Addr *bias)
{
    for (Dwarf_Die *unit = NULL; (unit = dwfl_module_nextcu(module, unit, bias));)
        if (dwarf_haspc(unit, address - *bias) > 0)
            return unit;
    return NULL;
}

static const char *text_attribute(Dwarf_Die *entry, unsigned name)
{
    Dwarf_Attribute attribute;
    return dwarf_formstring(dwarf_attr_integrate(entry, name, &attribute));
}

static Dwarf_Word number_attribute(Dwarf_Die *entry, unsigned name)
{
    Dwarf_Attribute attribute;
    Dwarf_Word value = 0;
    dwarf_formudata(dwarf_attr(entry, name, &attribute), &value);
    return value;
}

static void set_source(Arena *arena, Dwarf_Die *unit, SourceFrame *frame, const char *file,
                       Dwarf_Word line)
{
    const char *folder = text_attribute(unit, DW_AT_comp_dir);
    if (file && *file != '/' && folder)
        file = arena_format(arena, "%s/%s", folder, file);
    frame->file = line ? file : NULL;
    frame->line = file ? (uint32_t)line : 0;
}

// Finds the child of `scope` that holds the address. Functions of namespaces, classes and lambdas
// may be nested in entries that cover no code themselves.
static bool enter_scope(Dwarf_Die *scope, Dwarf_Addr address, Dwarf_Die *inner)
{
    Dwarf_Die child;
    for (int end = dwarf_child(scope, &child); !end; end = dwarf_siblingof(&child, &child)) {
        int tag = dwarf_tag(&child);
        bool is_code = tag == DW_TAG_subprogram || tag == DW_TAG_inlined_subroutine ||
                       tag == DW_TAG_lexical_block;
        if (is_code && dwarf_haspc(&child, address) > 0) {
            *inner = child;
            return true;
        }
        if ((is_code || tag == DW_TAG_namespace || tag == DW_TAG_structure_type ||
             tag == DW_TAG_class_type) &&
            enter_scope(&child, address, inner))
            return true;
    }
    return false;
}

// Appends the calls that were inlined within `scope`, and leaves `frame` at the outermost of them.
static void add_inlined(Arena *arena, Dwarf_Die *unit, Dwarf_Die *scope, Dwarf_Addr address,
                        SourceFrame *frame, SourceFrames *frames)
{
    Dwarf_Die inner;
    if (!enter_scope(scope, address, &inner))
        return;
    add_inlined(arena, unit, &inner, address, frame, frames);
    if (dwarf_tag(&inner) != DW_TAG_inlined_subroutine)
        return;

    const char *name = text_attribute(&inner, DW_AT_linkage_name);
    frame->function = name ? demangle(arena, name) : text_attribute(&inner, DW_AT_name);
    LIST_ADD(frames, *frame);

    Dwarf_Files *files;
    const char *file = NULL;
    if (dwarf_getsrcfiles(unit, &files, NULL) == 0)
        file = dwarf_filesrc(files, number_attribute(&inner, DW_AT_call_file), NULL, NULL);
    set_source(arena, unit, frame, file, number_attribute(&inner, DW_AT_call_line));
}

// Without a version (name@GLIBC) or the suffix of a compiler's clone (name.cold).
static const char *symbol_at(Arena *arena, Dwfl_Module *module, uint64_t address)
{
    GElf_Off offset;
    GElf_Sym symbol;
    const char *name = dwfl_module_addrinfo(module, address, &offset, &symbol, NULL, NULL, NULL);
    if (!name || offset >= symbol.st_size)
        return NULL;
    return demangle(arena, arena_string(arena, name, strcspn(name, ".@")));
}

void symbols_resolve(Symbols *symbols, Arena *arena, HostFrame place, SourceFrames *frames)
{
    SourceFrame frame = {.place = place};
    if (place.file) {
        LIST_ADD(frames, (SourceFrame){place.function, place.file, place.line});
        return;
    }
    Dwfl_Module *module = open_module(symbols, place.module);
    Dwarf_Addr bias;
    Dwarf_Die *unit = module ? find_unit(module, place.address, &bias) : NULL;
    if (unit) {
        Dwarf_Line *row = dwarf_getsrc_die(unit, place.address - bias);
        int line;
        if (row && dwarf_lineno(row, &line) == 0)
            set_source(arena, unit, &frame, dwarf_linesrc(row, NULL, NULL), (Dwarf_Word)line);
        add_inlined(arena, unit, unit, place.address - bias, &frame, frames);
    }
    frame.function = module ? symbol_at(arena, module, place.address) : NULL;
    LIST_ADD(frames, frame);
}
