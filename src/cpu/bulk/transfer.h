// One thread's asynchronous copy: ranges are read into a cargo, and other ranges written from it.
#pragma once

#include "cpu/bulk/range.h"

// The extra of a copying op.
typedef struct {
    Port to, from;
    Port map;                 // of a tensor copy
    const AccessSite *signal; // the mbarrier's; NULL if the copy belongs to a bulk group
    const Operand *size, *coordinates, *blocks; // where the instruction has them
    unsigned rank;
    bool reduces;
    Reduction reduction;
} CopyForm;

typedef LIST(Range) Ranges;

typedef struct {
    Mover mover;
    Ranges reads, writes; // checked; the cargo's size is bounded by that of shared memory
    uint32_t cargo_size;
    uint32_t byte_count; // that the mbarrier is told
    const Parcel *given; // in place of reads: `byte_count` bytes of the mover's lane
    uint16_t fill;       // repeated where nothing is read
    bool rounds_to_tf32;
    unsigned swizzle_span;  // 0, or the cargo is swizzled between the reads and the writes
    uint32_t swizzle_start; // as if it lay at this address
} Plan;

static inline Plan plan_start(const Worker *worker, const Op *op, unsigned lane)
{
    const CopyForm *form = op->detail->extra;
    return (Plan){.mover = {place_of(worker->frame, op), lane, NULL, form->reduction}};
}

// Issues the copy, to each block of a multicast, and frees the plan's lists. False if the launch
// has failed.
bool transfer_issue(Worker *worker, const CopyForm *form, Plan *plan);

Handler transfer_commit, transfer_wait;

Handler tensor_copy, tensor_copy_map;
Chooser tensor_choose_replace;
