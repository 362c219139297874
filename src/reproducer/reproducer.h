// One launch with all that it needs to run again, and the file that holds it (docs/reproducers.md).
// Addresses are kept as they were, so that pointers inside memory need no relocation.
#pragma once

#include "check/describe.h"
#include "memory/pools.h"

enum { CHUNK_BYTES = 64 << 10 };

#define MOST_REPRODUCER_BYTES (UINT64_C(4) << 30)

typedef struct {
    const uint8_t *bytes;
    uint64_t size;
} Blob;

// Up to CHUNK_BYTES of an object. What no chunk covers is zero and undefined.
typedef struct {
    uint64_t offset, length;
    Blob bytes;   // empty if all are zero
    Blob defined; // a bit for each byte, from the lowest; empty if all are set
} Chunk;

typedef struct {
    AllocationKind kind;
    uint64_t address, size;
    uint64_t reach_start, reach_end; // the stray addresses that count as its own, or zero
    bool is_freed;
    const char *name; // or NULL
    LIST(Chunk) chunks;
    MemoryPools pools;
} SavedObject;

typedef struct {
    const char *name;
    uint64_t index, address; // the index in the module tells those of one name apart
} SavedVariable;

typedef struct {
    Dim3 grid, block, cluster; // the cluster is 1,1,1 if there is none
    uint32_t dynamic_shared_size;
    bool is_cooperative;
    uint32_t multiprocessors, resident_blocks; // of the device
    uint64_t heap_limit, heap_in_use;
} Configuration;

typedef LIST(uint32_t) ClusterList;

typedef struct {
    const char *kernel;  // mangled
    const char *finding; // the kind that it was saved for
    Configuration configuration;
    Blob arguments;
    bool strict, keep_going; // these four are as in the settings
    uint64_t seed, timeout;
    LIST(PtxText) units;
    uint32_t module_number;
    LIST(SavedVariable) variables;
    LIST(SavedObject) objects;
    HostRanges host_ranges;
    ClusterList only; // ascending: the clusters that run; empty for all

    Arena arena;
    LIST(void *) buffers;
    uint64_t buffered_bytes;
} Reproducer;

void reproducer_release(Reproducer *reproducer);

// Memory that goes with the reproducer. NULL if there is none, or it would grow beyond the limit.
void *reproducer_buffer(Reproducer *reproducer, uint64_t size);

// Writes a new file in `folder`, named after the kernel. Returns its path; NULL after a report.
const char *reproducer_save(Reproducer *reproducer, const char *folder);

// Fills a zeroed reproducer, which is to be released either way. Returns what is wrong with the
// file, or NULL.
const char *reproducer_load(Reproducer *reproducer, const char *path);

// The kernel's own name, without scopes or types, in a form that suits a file.
const char *reproducer_file_stem(Arena *arena, const char *kernel);
