// The engine's records of allocations: its own in the region, and those that the driver made. This
// module also answers allocation_near for the wording in check/, in the place of memory/.
#pragma once

#include "gpu/protocol.h"
#include "memory/allocation.h"

// Kept free after memory that the driver allocates for us, so that an overrun meets no neighbor.
enum { FOREIGN_GAP = 512 };

typedef struct {
    Allocation allocation;
    uint64_t context; // the id of the one that it ends with, or 0
    uint64_t gap;     // bytes after it that still count as near it
    bool may_leak;
    bool is_leaving;        // its free waits for some work
    bool has_other_writers; // than the host's own code: see shadow/staging.h
    // In the region:
    uint32_t first_slot, slot_count;
    Bounds mapping;
} Record;

// Hold it while using a record. It is recursive. The thread that answers kernels takes it, so it
// must not be held across a call of the driver.
void records_lock(void);
void records_unlock(void);

void records_use_region(Region region);

// Finds slots for `size` bytes with room around them, and sets the place and the address but for
// its lowest bits. Slots are taken in turn, so a freed one rests as long as it can. NULL if full.
Record *records_place(uint64_t size);

// Replaces any records that it overlaps.
Record *records_add_foreign(AllocationKind kind, uint64_t address, uint64_t size, uint64_t gap);
void records_forget_foreign(uint64_t address, uint64_t size);

Record *record_near(uint64_t address);
bool region_holds(uint64_t address);

// Ranges of the driver's that kernels may use anywhere: what the program reserves for its own
// mappings, and what graphs allocate. A new range or record replaces those that it overlaps.
void records_add_open(Bounds range);
bool records_forget_open(Bounds range);       // returns whether there was one
Bounds records_open_around(uint64_t address); // empty if there is none

// The widest part of `bounds` around `address` that is near no record.
Bounds records_clip(Bounds bounds, uint64_t address);

// Copies of the live ones, oldest first. The caller frees them.
Record *records_list(size_t *count);
