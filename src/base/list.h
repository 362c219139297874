// A growable array of any element type. A zeroed list is empty.
#pragma once

#include <stdlib.h>

#include "base/base.h"

#define LIST(Type)              \
    struct {                    \
        Type *items;            \
        size_t count, capacity; \
    }

// Appends a value, which may be a compound literal.
#define LIST_ADD(list, ...)                                                                   \
    do {                                                                                      \
        if ((list)->count == (list)->capacity) {                                              \
            (list)->capacity = (list)->capacity ? 2 * (list)->capacity : 8;                   \
            (list)->items =                                                                   \
                reallocate((list)->items, (list)->capacity * sizeof(typeof(*(list)->items))); \
        }                                                                                     \
        (list)->items[(list)->count] = (__VA_ARGS__);                                         \
        (list)->count++;                                                                      \
    } while (0)

#define LIST_FREE(list) \
    (free((list)->items), (list)->items = NULL, (list)->count = (list)->capacity = 0)

// Visits a pointer to each element. The list must not grow meanwhile.
#define FOR_EACH_ITEM(item, list)                        \
    for (typeof((list)->items + 0) item = (list)->items; \
         item && item < (list)->items + (list)->count; item++)
