// An object in any of the memories that a kernel sees, as a report names it.
#pragma once

#include "memory/pools.h"

typedef enum {
    OBJECT_ALLOCATION,
    OBJECT_SHARED,
    OBJECT_LOCAL,
    OBJECT_ARGUMENTS,
    OBJECT_PIECE
} ObjectKind;

typedef struct {
    ObjectKind kind;
    uint64_t size;
    union {
        const Allocation *allocation;
        const PoolPiece *piece;
        const PtxVariable *variable; // shared; NULL for all of a block's
        const PtxFunction *function; // whose frame or arguments
    };
} Object;

static inline Object object_of_allocation(const Allocation *allocation)
{
    return (Object){.kind = OBJECT_ALLOCATION, .size = allocation->size, .allocation = allocation};
}

const char *object_describe(Finding *finding, const Object *object);

// Makes `length` bytes at `offset` the finding's subject, and adds the object's history.
void object_set_subject(Finding *finding, const Object *object, int64_t offset, uint64_t length);
