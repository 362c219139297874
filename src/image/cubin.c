// Cubins: ELF files, which hold their PTX if they were built with line information. libelf needs a
// file's size beforehand, and here only the headers tell it.
#include <elf.h>

#include "base/reserve.h"
#include "image/captured.h"
#include "image/line_table.h"

#define PTX_SECTION ".nv_debug_ptx_txt"
enum { KERNEL_MARK = 0x10, CUDA_OBJECT = 13 }; // in a symbol's st_other, and a symbol's type

typedef struct {
    Bytes bytes;
    Elf64_Ehdr header;
    size_t section_count, names;
} Cubin;

static Elf64_Shdr section_at(const Cubin *cubin, size_t index)
{
    Elf64_Shdr section;
    memcpy(&section, cubin->bytes.start + cubin->header.e_shoff + index * sizeof section,
           sizeof section);
    return section;
}

// Empty if the section does not lie in the file.
static Bytes contents_of(const Cubin *cubin, Elf64_Shdr section)
{
    if (section.sh_type == SHT_NOBITS ||
        !bytes_hold(cubin->bytes, section.sh_offset, section.sh_size))
        return (Bytes){cubin->bytes.start, 0};
    return (Bytes){cubin->bytes.start + section.sh_offset, section.sh_size};
}

static const char *string_at(const Cubin *cubin, size_t table, size_t offset)
{
    if (table >= cubin->section_count)
        return "";
    Bytes strings = contents_of(cubin, section_at(cubin, table));
    if (offset >= strings.size || strings.start[strings.size - 1])
        return "";
    return (const char *)strings.start + offset;
}

static bool is_named(const Cubin *cubin, Elf64_Shdr section, const char *prefix)
{
    return !strncmp(string_at(cubin, cubin->names, section.sh_name), prefix, strlen(prefix));
}

static LineTable read_lines(ImageReader *reader, const Cubin *cubin, const char *name)
{
    LineSection lines = {.relocation_size = sizeof(Elf64_Rela)};
    for (size_t index = 1; index < cubin->section_count; index++) {
        Elf64_Shdr section = section_at(cubin, index);
        if ((section.sh_type != SHT_RELA && section.sh_type != SHT_REL) || !section.sh_size ||
            section.sh_info >= cubin->section_count)
            continue;
        Elf64_Shdr target = section_at(cubin, section.sh_info);
        if (strcmp(string_at(cubin, cubin->names, target.sh_name), name) == 0)
            lines =
                (LineSection){contents_of(cubin, target), contents_of(cubin, section),
                              section.sh_type == SHT_REL ? sizeof(Elf64_Rel) : sizeof(Elf64_Rela)};
    }
    return line_table_read(&reader->image.arena, lines);
}

// The section has a NUL for each line break.
static ImageUnit text_of(ImageReader *reader, Bytes contents)
{
    char *text = arena_copy(&reader->image.arena, contents.start, contents.size);
    for (size_t at = 0; at < contents.size; at++)
        if (!text[at])
            text[at] = '\n';
    return (ImageUnit){text, contents.size};
}

static void add_own_ptx(ImageReader *reader, const Cubin *cubin)
{
    LineTable to_ptx = read_lines(reader, cubin, ".nv_debug_line_sass"),
              to_source = read_lines(reader, cubin, ".debug_line");
    for (size_t index = 1; index < cubin->section_count; index++) {
        Elf64_Shdr section = section_at(cubin, index);
        Bytes contents = contents_of(cubin, section);
        if (is_named(cubin, section, PTX_SECTION) && contents.size)
            LIST_ADD(&reader->units,
                     line_table_restore(&reader->image.arena, text_of(reader, contents),
                                        string_at(cubin, cubin->names, section.sh_name), &to_ptx,
                                        &to_source));
    }
    LIST_FREE(&to_ptx);
    LIST_FREE(&to_source);
}

static bool add_captured_ptx(ImageReader *reader, Bytes cubin)
{
    size_t size;
    char *units = captured_find(cubin.start, cubin.size, &size);
    if (!units)
        return false;
    for (size_t at = 0, length; at < size && reserve_has_room(strlen(units + at));
         at += length + 1) {
        length = strlen(units + at);
        LIST_ADD(&reader->units,
                 (ImageUnit){arena_string(&reader->image.arena, units + at, length), length});
    }
    free(units);
    return true;
}

static void add_symbols(ImageReader *reader, const Cubin *cubin, Elf64_Shdr table)
{
    Bytes contents = contents_of(cubin, table);
    for (size_t at = 0; bytes_hold(contents, at, sizeof(Elf64_Sym)); at += sizeof(Elf64_Sym)) {
        Elf64_Sym symbol;
        memcpy(&symbol, contents.start + at, sizeof symbol);
        if (symbol.st_shndx >= cubin->section_count)
            continue;
        Elf64_Shdr home = section_at(cubin, symbol.st_shndx);
        int type = ELF64_ST_TYPE(symbol.st_info);
        bool is_kernel = type == STT_FUNC && symbol.st_other & KERNEL_MARK;
        bool is_variable =
            (type == STT_OBJECT || type == CUDA_OBJECT) &&
            (is_named(cubin, home, ".nv.global") || is_named(cubin, home, ".nv.constant3"));
        const char *name = string_at(cubin, table.sh_link, symbol.st_name);
        if ((is_kernel || is_variable) && *name)
            LIST_ADD(&reader->symbols,
                     (ImageSymbol){arena_string(&reader->image.arena, name, strlen(name)),
                                   is_kernel ? 0 : symbol.st_size, is_kernel});
    }
}

static bool read_header(ImageReader *reader, Cubin *cubin)
{
    Elf64_Ehdr *header = &cubin->header;
    if (cubin->bytes.size < sizeof *header)
        return image_damaged(reader, "the cubin ends inside its ELF header");
    memcpy(header, cubin->bytes.start, sizeof *header);
    if (memcmp(header->e_ident, ELFMAG, SELFMAG) != 0 || header->e_ident[EI_CLASS] != ELFCLASS64 ||
        header->e_machine != EM_CUDA)
        return image_damaged(reader, "the ELF header is not that of a 64-bit cubin");
    if (header->e_shentsize == sizeof(Elf64_Shdr) &&
        bytes_hold(cubin->bytes, header->e_shoff, sizeof(Elf64_Shdr))) {
        Elf64_Shdr first = section_at(cubin, 0); // holds what is too large for the header
        cubin->section_count = header->e_shnum ? header->e_shnum : (uint32_t)first.sh_size;
        cubin->names = header->e_shstrndx == SHN_XINDEX ? first.sh_link : header->e_shstrndx;
        if (bytes_hold(cubin->bytes, header->e_shoff, cubin->section_count * sizeof first))
            return true;
    }
    return image_damaged(reader, "the cubin's section table at byte %zu does not fit in it",
                         (size_t)header->e_shoff);
}

enum { RESTORING_COST = 8 }; // bytes of tables and text for each of the cubin's, at most

bool image_read_cubin(ImageReader *reader, Bytes bytes, size_t *size)
{
    Cubin cubin = {.bytes = bytes};
    if (!read_header(reader, &cubin))
        return false;
    const Elf64_Ehdr *header = &cubin.header;
    image_note_cubin(reader,
                     header->e_flags >> (header->e_ident[EI_ABIVERSION] >= 8 ? 8 : 0) & 0xff);
    *size = header->e_shoff + cubin.section_count * sizeof(Elf64_Shdr);
    size_t segments_size = (size_t)header->e_phnum * header->e_phentsize;
    if (bytes_hold(bytes, header->e_phoff, segments_size))
        *size = GREATER(*size, header->e_phoff + segments_size);
    for (size_t index = 1; index < cubin.section_count; index++) {
        Elf64_Shdr section = section_at(&cubin, index);
        // Some of NVIDIA's own section types have a size but no bytes.
        if (section.sh_type == SHT_NOBITS || section.sh_type >= SHT_LOPROC)
            continue;
        if (!bytes_hold(bytes, section.sh_offset, section.sh_size))
            return image_damaged(reader, "section %zu of the cubin does not fit in it", index);
        *size = GREATER(*size, section.sh_offset + section.sh_size);
        if (section.sh_type == SHT_SYMTAB)
            add_symbols(reader, &cubin, section);
    }
    if (!add_captured_ptx(reader, (Bytes){bytes.start, *size}) &&
        reserve_has_room(*size * RESTORING_COST))
        add_own_ptx(reader, &cubin);
    return !reserve_is_short() || image_too_large(reader, "the cubin's PTX");
}
