// --capture and --dump-ptx, for either engine. A snapshot is taken before a launch, and saved after
// it if the launch has made a finding that is new. There is one at a time.
#pragma once

#include "ptx/kernel.h"
#include "reproducer/reproducer.h"

// How to look at an engine's memory.
typedef struct {
    // Describes the object, live or freed, that `address` is in or near; false if there is none.
    // The name is copied. The chunks and pools are left empty.
    bool (*find)(uint64_t address, SavedObject *object);

    // Gets up to CHUNK_BYTES of a live object, and clears the bit in `defined` of each byte that is
    // not. False if none of them is defined.
    bool (*read)(const SavedObject *object, uint64_t offset, uint64_t length, uint8_t *bytes,
                 uint8_t *defined);

    // Adds the pools of an object that is about to be saved. May be NULL.
    void (*list_pools)(SavedObject *object);
} MemoryView;

typedef struct Snapshot Snapshot;

// Copies what the arguments and the kernel's variables point to, what that points to, and so on.
// The variables of the kernel's module have their addresses. NULL without --capture.
Snapshot *snapshot_take(PtxFunction *kernel, Configuration configuration, const uint8_t *arguments,
                        const MemoryView *memory);

// Adds an object that the launch reaches in some other way, before its first access. Safe under
// threads.
void snapshot_extend(Snapshot *snapshot, uint64_t address);

// Call once the launch's findings have been reported. It frees the snapshot, which may be NULL.
void snapshot_conclude(Snapshot *snapshot);

// With --dump-ptx, saves the kernel's module if that has not happened yet.
void dump_ptx(const PtxFunction *kernel);
