// The line tables of a cubin (DWARF 2, section 6.2, with NVIDIA's opcode for inlining).
#pragma once

#include "image/reader.h"

typedef struct {
    uint64_t symbol, address; // code is addressed from the start of its function
    const char *file;         // NULL if the table names none
    uint32_t line;
    size_t caller; // 1 + the index of the row that this one was inlined into, or 0
} LineRow;

typedef LIST(LineRow) LineTable;

typedef struct {
    Bytes program, relocations;
    size_t relocation_size; // of one entry
} LineSection;

// The rows, as far as the section is sound, in its own order. Names live in `arena`.
LineTable line_table_read(Arena *arena, LineSection section);

// Gives PTX back the .loc lines that a cubin leaves out, approximately and on the same lines.
// `to_ptx` leads from code to lines of the sections with PTX, of which this one is `name`, and
// `to_source` from code to the source. The result lives in `arena`.
ImageUnit line_table_restore(Arena *arena, ImageUnit ptx, const char *name, const LineTable *to_ptx,
                             const LineTable *to_source);
