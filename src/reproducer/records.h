// The records of a capture file. One description of each serves for both writing and reading.
// Files outlive releases: a record may gain fields at its end, and nothing else may change.
#pragma once

#include "reproducer/reproducer.h"

#define CAPTURE_MAGIC "warpsan capture\n"

// The tags that start with a small letter may be skipped by a reader that does not know them.
#define TAG_LAUNCH "LNCH"
#define TAG_UNIT "UNIT"
#define TAG_VARIABLE "VARI"
#define TAG_OBJECT "OBJT"
#define TAG_CHUNK "DATA"
#define TAG_POOL "POOL"
#define TAG_PIECE "PIEC"
#define TAG_HOST_RANGE "HOST"
#define TAG_ONLY "ONLY"
#define TAG_END "DONE"

enum { CAPTURE_VERSION = 1, TAG_BYTES = 4 };

// The fields of one record.
typedef struct {
    bool is_writing;
    LIST(uint8_t) output;
    Blob input;   // what is left of it
    Arena *arena; // for texts that are read
    bool is_damaged;
} Fields;

void pass_launch(Fields *fields, Reproducer *reproducer);
void pass_unit(Fields *fields, PtxText *unit);
void pass_variable(Fields *fields, SavedVariable *variable);
void pass_object(Fields *fields, SavedObject *object);
void pass_chunk(Fields *fields, Chunk *chunk);
void pass_pool(Fields *fields, MemoryPool *pool);
void pass_piece(Fields *fields, PoolPiece *piece);
void pass_host_range(Fields *fields, HostRange *range);
void pass_cluster(Fields *fields, uint32_t *cluster);
