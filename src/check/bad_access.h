// Words an access that cannot be carried out, with the history of its pointer.
#pragma once

#include "check/chain.h"
#include "check/inquiry.h"
#include "check/object.h"

typedef enum {
    BAD_BOUNDS,
    BAD_FREED,
    BAD_UNASSIGNED, // a part of a memory pool that is in no piece
    BAD_ALIGNMENT,
    BAD_LOCAL,          // memory, for an instruction that needs global or shared memory
    BAD_READ_ONLY,      // a write to constant memory or to the kernel's arguments
    BAD_ENDED_FRAME,    // local memory of a function that has returned
    BAD_FOREIGN_LOCAL,  // another thread's
    BAD_FOREIGN_SHARED, // another block's
    BAD_HOST,
    BAD_SPACE,   // a good address, of another state space than the instruction's
    BAD_CHANGED, // an instruction spoiled a good pointer: the first LINK_CHANGE
    BAD_NULL,
    BAD_WILD,
    BAD_BARE_ALIGNMENT, // in an object that is not known
} Badness;

typedef struct {
    Badness badness;
    Place place;
    ThreadId thread;
    const char *action; // read, write or atomic update
    PtxSpace space;
    uint64_t address, size;
    unsigned lanes;         // that do the like in this instruction
    Object object;          // for the sorts of badness up to BAD_READ_ONLY
    int64_t offset;         // in it
    const char *real_space; // for BAD_SPACE and BAD_HOST: where the address does lie
    PoolPiece piece;        // that the object is, if it is one
    bool heap_ran_out;      // in this launch
    Chain chain;
} BadAccess;

// Whether `address` looks like `pointer` cut to 32 bits, plus a small offset.
static inline bool is_lower_half(uint64_t address, uint64_t pointer)
{
    enum { REACH = 1 << 20 };
    return address <= UINT32_MAX && pointer > UINT32_MAX && (uint32_t)pointer >= REACH &&
           address - (uint32_t)pointer < REACH;
}

void bad_access_report(Witness *witness, const BadAccess *bad);
