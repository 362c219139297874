// The conditions of a graph's conditional nodes. A handle is the address of the 32-bit value.
#pragma once

#include <string.h>

#include "memory/allocation.h"

#define CONDITION_NAME "graph condition" // no variable can have it

// NULL if the handle is that of no live condition.
static inline uint32_t *condition_find(uint64_t handle)
{
    const Allocation *cell = allocation_near(handle);
    bool is_one = cell && cell->address == handle && !cell->is_freed && cell->name &&
                  strcmp(cell->name, CONDITION_NAME) == 0;
    return is_one ? (uint32_t *)cell->bytes : NULL;
}
