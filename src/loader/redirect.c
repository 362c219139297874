// Writes a jump over each public function of a statically linked CUDA runtime. The functions are
// found in the file's symbol table, which is read by hand so that no process has to load libelf.
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "entry/entry.h"
#include "entry/names.h"
#include "loader/loader.h"

#define ENTRY(name) #name,
static const char *const names[] = {
#include "runtime_entries.def"
};
#undef ENTRY

enum { LONG_JUMP_SIZE = 24 };

typedef struct {
    uint8_t *code; // NULL if the runtime has no such function
    size_t size;
} Function;

typedef struct {
    const uint8_t *bytes;
    size_t size;
} File;

#ifdef __x86_64__
enum { SHORT_JUMP_SIZE = 5 };

static void write_long_jump(uint8_t *code, uint32_t number)
{
    uint64_t target = (uint64_t)enter_library;
    memcpy(code, (uint8_t[]){0x41, 0xbb}, 2); // mov $number, %r11d
    memcpy(code + 2, &number, 4);
    memcpy(code + 6, (uint8_t[]){0x49, 0xba}, 2); // movabs $target, %r10
    memcpy(code + 8, &target, 8);
    memcpy(code + 16, (uint8_t[]){0x41, 0xff, 0xe2}, 3); // jmp *%r10
}

static void write_short_jump(uint8_t *code, const uint8_t *target)
{
    int32_t distance = (int32_t)(target - (code + SHORT_JUMP_SIZE));
    code[0] = 0xe9;
    memcpy(code + 1, &distance, 4);
}
#else
enum { SHORT_JUMP_SIZE = 4 };

static void write_long_jump(uint8_t *code, uint32_t number)
{
    uint64_t target = (uint64_t)enter_library;
    // mov w9, #number; ldr x16, target; br x16
    uint32_t instructions[] = {0x52800009 | number << 5, 0x58000050, 0xd61f0200};
    memcpy(code, instructions, sizeof instructions);
    memcpy(code + sizeof instructions, &target, 8);
}

static void write_short_jump(uint8_t *code, const uint8_t *target)
{
    uint32_t branch = 0x14000000 | ((uint32_t)((target - code) / 4) & 0x3ffffff);
    memcpy(code, &branch, 4);
}
#endif

static Function *function_named(Function *functions, const char *name)
{
    size_t index = entry_find(names, COUNT_OF(names), name);
    return index < COUNT_OF(names) ? &functions[index] : NULL;
}

static bool holds(File file, uint64_t offset, uint64_t size)
{
    return offset <= file.size && size <= file.size - offset;
}

static void read_symbols(Function *functions, File file, const Elf64_Shdr *table,
                         const Elf64_Shdr *strings, uintptr_t bias)
{
    if (!holds(file, table->sh_offset, table->sh_size) || !strings->sh_size ||
        !holds(file, strings->sh_offset, strings->sh_size) ||
        file.bytes[strings->sh_offset + strings->sh_size - 1] != '\0')
        return;
    const Elf64_Sym *symbols = (const Elf64_Sym *)(file.bytes + table->sh_offset);
    for (size_t at = 0; at < table->sh_size / sizeof *symbols; at++) {
        const Elf64_Sym *symbol = &symbols[at];
        if (ELF64_ST_TYPE(symbol->st_info) != STT_FUNC || symbol->st_shndx == SHN_UNDEF ||
            symbol->st_name >= strings->sh_size || symbol->st_size < SHORT_JUMP_SIZE)
            continue;
        const char *name = (const char *)file.bytes + strings->sh_offset + symbol->st_name;
        if (strncmp(name + strspn(name, "_"), "cuda", 4) != 0)
            continue;
        Function *function = function_named(functions, name);
        if (function)
            *function = (Function){(uint8_t *)(bias + symbol->st_value), symbol->st_size};
    }
}

static void find_functions(Function *functions, File file, uintptr_t bias)
{
    const Elf64_Ehdr *header = (const Elf64_Ehdr *)file.bytes;
    if (file.size < sizeof *header || memcmp(header->e_ident, ELFMAG, SELFMAG) != 0 ||
        !holds(file, header->e_shoff, header->e_shnum * sizeof(Elf64_Shdr)))
        return;
    const Elf64_Shdr *sections = (const Elf64_Shdr *)(file.bytes + header->e_shoff);
    for (size_t at = 0; at < header->e_shnum; at++)
        if (sections[at].sh_type == SHT_SYMTAB && sections[at].sh_link < header->e_shnum)
            read_symbols(functions, file, &sections[at], &sections[sections[at].sh_link], bias);
}

// The major version, by the names that came and went; 0 if this is no runtime.
static unsigned runtime_version(Function *functions)
{
    if (!function_named(functions, "__cudaRegisterFatBinary")->code ||
        !function_named(functions, "cudaRuntimeGetVersion")->code)
        return 0;
    if (function_named(functions, "cudaGetDeviceProperties_v2")->code)
        return 12;
    return function_named(functions, "cudaThreadSynchronize")->code ? 11 : 13;
}

// A function that is too short for a long jump gets a short one, into the body of the largest.
static void write_jumps(const Function *functions, unsigned version, Function largest)
{
    uint8_t *spare = largest.code + LONG_JUMP_SIZE;
    for (uint32_t at = 0; at < COUNT_OF(names); at++) {
        uint32_t number = version << ENTRY_INDEX_BITS | at;
        if (functions[at].size >= LONG_JUMP_SIZE) {
            write_long_jump(functions[at].code, number);
        } else if (functions[at].code && spare + LONG_JUMP_SIZE <= largest.code + largest.size) {
            write_long_jump(spare, number);
            write_short_jump(functions[at].code, spare);
            spare += LONG_JUMP_SIZE;
        }
    }
}

// If the code cannot be written, NVIDIA's runtime stays, and says so when it asks for private
// tables.
static void redirect(const Function *functions, unsigned version)
{
    uintptr_t first = UINTPTR_MAX, end = 0;
    Function largest = {0};
    for (const Function *function = functions; function < functions + COUNT_OF(names); function++) {
        if (!function->code)
            continue;
        first = LESSER(first, (uintptr_t)function->code);
        end = GREATER(end, (uintptr_t)function->code + function->size);
        largest = function->size > largest.size ? *function : largest;
    }
    first &= ~((uintptr_t)getpagesize() - 1);
    if (mprotect((void *)first, end - first, PROT_READ | PROT_WRITE | PROT_EXEC) != 0)
        return;
    write_jumps(functions, version, largest);
    mprotect((void *)first, end - first, PROT_READ | PROT_EXEC);
    __builtin___clear_cache((char *)first, (char *)end);
}

void redirect_static_runtime(const struct link_map *object, const char *path)
{
    int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    if (descriptor < 0)
        return;
    struct stat status;
    size_t size = fstat(descriptor, &status) == 0 ? (size_t)status.st_size : 0;
    void *bytes = mmap(NULL, size, PROT_READ, MAP_PRIVATE, descriptor, 0);
    close(descriptor);
    if (bytes == MAP_FAILED)
        return;
    Function functions[COUNT_OF(names)] = {0};
    find_functions(functions, (File){bytes, size}, object->l_addr);
    munmap(bytes, size);
    unsigned version = runtime_version(functions);
    if (version)
        redirect(functions, version);
}
