// The bytes that one piece of asynchronous work read and wrote, for finding races between streams.
#pragma once

#include "base/list.h"
#include "memory/allocation.h"

// Atomic stands for any strong access at device scope or wider: two of those do not race.
typedef enum {
    TOUCH_READ,
    TOUCH_WRITE,
    TOUCH_ATOMIC_READ,
    TOUCH_ATOMIC_WRITE,
    TOUCH_KINDS
} TouchKind;

typedef struct Footprint Footprint;

// Whether the work's accesses to this allocation have to be recorded.
bool footprint_wants(const Footprint *footprint, const Allocation *allocation);

// The set to add offsets to, which lasts as long as the footprint. Safe under threads.
ByteSet *footprint_bytes(Footprint *footprint, Allocation *allocation, TouchKind kind);

// Says that `instruction` made some of those accesses, all within [first, end), so that a report
// can name a line. Safe under threads.
void footprint_attribute(Footprint *footprint, Allocation *allocation, TouchKind kind,
                         const PtxInstruction *instruction, uint64_t first, uint64_t end);

// The rest is for the owner of the footprint, while no other thread uses it.

typedef struct {
    const PtxInstruction *instruction;
    TouchKind kind;
    uint64_t first, end;
} Attribution;

// What the work did to one allocation.
typedef struct {
    Allocation *allocation;
    uint64_t serial;             // the allocation's, whose record may be reused
    ByteSet *bytes[TOUCH_KINDS]; // NULL where there was no such access
    struct {
        uint64_t first, end;
    } bounds[TOUCH_KINDS]; // no member lies outside them; set by footprint_settle
    LIST(Attribution) attributions;
} Touch;

typedef LIST(Touch *) Touches;

static inline bool touch_writes(TouchKind kind)
{
    return kind == TOUCH_WRITE || kind == TOUCH_ATOMIC_WRITE;
}

static inline bool touch_is_atomic(TouchKind kind)
{
    return kind == TOUCH_ATOMIC_READ || kind == TOUCH_ATOMIC_WRITE;
}

// Memory that the host can see is always wanted, the rest only with `wants_all`.
Footprint *footprint_new(bool wants_all);
void footprint_free(Footprint *footprint);

// Drops the heap blocks that have been freed. The footprint may be NULL.
void footprint_forget_freed_blocks(Footprint *footprint);

// Makes the sets small once the work is over.
void footprint_settle(Footprint *footprint);

const Touches *footprint_touches(const Footprint *footprint);
const Touch *footprint_find(const Footprint *footprint, uint64_t serial);

// The instruction most likely to have made an access to `offset`, or NULL.
const PtxInstruction *touch_instruction(const Touch *touch, TouchKind kind, uint64_t offset);

// Whether the work has read host memory in the way that a wait for the host does. Safe under
// threads.
bool footprint_polls_host(const Footprint *footprint);
