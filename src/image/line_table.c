// Runs line number programs. libdw stays out of the checked process, and would not find the table
// that NVIDIA keeps in a section of its own.
#include "image/line_table.h"

#include <elf.h>

#include "base/map.h"

enum { EXTENDED, COPY, ADVANCE_PC, ADVANCE_LINE, SET_FILE, CONST_ADD_PC = 8, FIXED_ADVANCE_PC };
enum { END_SEQUENCE = 1, SET_ADDRESS, INLINED_CALL = 0x90 };

typedef struct {
    Arena *arena;
    Bytes bytes; // up to the end of the present unit; reading beyond gives zeroes
    size_t at;
    Map relocations; // by offset
    size_t relocation_size;
    LineTable rows;
    // The unit's header.
    uint64_t step, line_range, opcode_base;
    int8_t line_base;
    size_t operand_counts; // where they are
    LIST(const char *) files;
    // The sequence.
    LineRow row;
    uint64_t file;
    size_t first_row;
} Machine;

static uint64_t fixed(Machine *machine, size_t size)
{
    bool fits = bytes_hold(machine->bytes, machine->at, size);
    machine->at += size;
    return fits ? bytes_number(machine->bytes, machine->at - size, size) : 0;
}

static uint64_t leb128(Machine *machine, bool is_signed)
{
    uint64_t value = 0, byte;
    unsigned shift = 0;
    do {
        byte = fixed(machine, 1);
        value |= (byte & 0x7f) << shift;
        shift += 7;
    } while (byte & 0x80 && shift < 64);
    return is_signed && byte & 0x40 ? value | ~low_bits(shift) : value;
}

// NULL for the empty string that ends a list.
static const char *string(Machine *machine)
{
    size_t start = machine->at;
    while (fixed(machine, 1))
        continue;
    size_t length = machine->at - start - 1;
    return length ? arena_string(machine->arena, (const char *)machine->bytes.start + start, length)
                  : NULL;
}

static void read_files(Machine *machine)
{
    LIST(const char *) folders = {0};
    for (const char *folder; (folder = string(machine));)
        LIST_ADD(&folders, folder);
    machine->files.count = 0;
    for (const char *name; (name = string(machine));) {
        uint64_t folder = leb128(machine, false) - 1;
        leb128(machine, false); // time
        leb128(machine, false); // size
        if (*name != '/' && folder < folders.count)
            name = arena_format(machine->arena, "%s/%s", folders.items[folder], name);
        LIST_ADD(&machine->files, name);
    }
    LIST_FREE(&folders);
}

static bool read_header(Machine *machine)
{
    uint64_t version = fixed(machine, 2), program = fixed(machine, 4);
    program += machine->at;
    machine->step = fixed(machine, 1);
    fixed(machine, 1); // default_is_stmt
    machine->line_base = (int8_t)fixed(machine, 1);
    machine->line_range = fixed(machine, 1);
    machine->opcode_base = fixed(machine, 1);
    machine->operand_counts = machine->at;
    if (version < 2 || version > 3 || !machine->line_range || !machine->opcode_base ||
        !bytes_hold(machine->bytes, machine->at, machine->opcode_base))
        return false;
    machine->at += machine->opcode_base - 1;
    read_files(machine);
    machine->at = program;
    return true;
}

static void start_sequence(Machine *machine)
{
    machine->row = (LineRow){.line = 1};
    machine->file = 1;
    machine->first_row = machine->rows.count;
}

static void add_row(Machine *machine)
{
    uint64_t index = machine->file - 1;
    machine->row.file = index < machine->files.count ? machine->files.items[index] : NULL;
    LIST_ADD(&machine->rows, machine->row);
}

static void set_address(Machine *machine)
{
    const void *entry = map_get(&machine->relocations, machine->at);
    Elf64_Rela relocation = {0}; // the form without an addend is the start of this one
    if (entry)
        memcpy(&relocation, entry, machine->relocation_size);
    machine->row.symbol = ELF64_R_SYM(relocation.r_info);
    machine->row.address = fixed(machine, sizeof(uint64_t)) + (uint64_t)relocation.r_addend;
}

static void run_extended(Machine *machine)
{
    uint64_t length = leb128(machine, false);
    size_t end = machine->at + LESSER(length, machine->bytes.size);
    uint64_t opcode = fixed(machine, 1);
    if (opcode == END_SEQUENCE) {
        start_sequence(machine);
    } else if (opcode == SET_ADDRESS) {
        set_address(machine);
    } else if (opcode == INLINED_CALL) {
        uint64_t number = leb128(machine, false); // of an earlier row in the sequence, from 1
        bool is_known = number && number <= machine->rows.count - machine->first_row;
        machine->row.caller = is_known ? machine->first_row + number : 0;
    }
    machine->at = end;
}

static void run_opcode(Machine *machine)
{
    LineRow *row = &machine->row;
    uint64_t opcode = fixed(machine, 1), special = opcode - machine->opcode_base;
    if (opcode >= machine->opcode_base) {
        row->address += special / machine->line_range * machine->step;
        row->line += (uint32_t)machine->line_base + (uint32_t)(special % machine->line_range);
        add_row(machine);
    } else if (opcode == EXTENDED) {
        run_extended(machine);
    } else if (opcode == COPY) {
        add_row(machine);
    } else if (opcode == ADVANCE_PC) {
        row->address += leb128(machine, false) * machine->step;
    } else if (opcode == ADVANCE_LINE) {
        row->line += (uint32_t)leb128(machine, true);
    } else if (opcode == SET_FILE) {
        machine->file = leb128(machine, false);
    } else if (opcode == CONST_ADD_PC) {
        row->address += (UINT8_MAX - machine->opcode_base) / machine->line_range * machine->step;
    } else if (opcode == FIXED_ADVANCE_PC) {
        row->address += fixed(machine, 2);
    } else {
        for (unsigned left = machine->bytes.start[machine->operand_counts + opcode - 1]; left;
             left--)
            leb128(machine, false);
    }
}

LineTable line_table_read(Arena *arena, LineSection section)
{
    Machine machine = {.arena = arena, .relocation_size = section.relocation_size};
    for (size_t at = 0; at + section.relocation_size <= section.relocations.size;
         at += section.relocation_size)
        map_put(&machine.relocations, bytes_number(section.relocations, at, sizeof(Elf64_Addr)),
                (void *)(section.relocations.start + at));
    for (size_t end = 0; bytes_hold(section.program, end, sizeof(uint32_t));) {
        machine.at = end + sizeof(uint32_t);
        end = machine.at + bytes_number(section.program, end, sizeof(uint32_t));
        machine.bytes = (Bytes){section.program.start, LESSER(end, section.program.size)};
        if (!read_header(&machine))
            continue;
        for (start_sequence(&machine); machine.at < machine.bytes.size;)
            run_opcode(&machine);
    }
    map_release(&machine.relocations);
    LIST_FREE(&machine.files);
    return machine.rows;
}
