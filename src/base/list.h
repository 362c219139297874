// A growable array of any element type. A zeroed list is empty.
#pragma once

#include <stdlib.h>
#include <string.h>

#include "base/base.h"

#define LIST(Type)              \
    struct {                    \
        Type *items;            \
        size_t count, capacity; \
    }

void *list_grow(void *items, size_t *capacity, size_t item_size) __attribute__((returns_nonnull));

// Appends a value, which may be a compound literal.
#define LIST_ADD(list, ...)                                                                  \
    do {                                                                                     \
        if ((list)->count == (list)->capacity)                                               \
            (list)->items =                                                                  \
                list_grow((list)->items, &(list)->capacity, sizeof(typeof(*(list)->items))); \
        (list)->items[(list)->count] = (__VA_ARGS__);                                        \
        (list)->count++;                                                                     \
    } while (0)

// Both keep the order of the other elements.
#define LIST_INSERT(list, index, ...)                                          \
    do {                                                                       \
        size_t inserted_at = (index);                                          \
        LIST_ADD(list, __VA_ARGS__);                                           \
        typeof(*(list)->items) inserted = (list)->items[(list)->count - 1];    \
        memmove((list)->items + inserted_at + 1, (list)->items + inserted_at,  \
                ((list)->count - 1 - inserted_at) * sizeof(typeof(inserted))); \
        (list)->items[inserted_at] = inserted;                                 \
    } while (0)

#define LIST_REMOVE(list, index)                                                  \
    do {                                                                          \
        size_t removed_at = (index);                                              \
        memmove((list)->items + removed_at, (list)->items + removed_at + 1,       \
                (--(list)->count - removed_at) * sizeof(typeof(*(list)->items))); \
    } while (0)

// The index of the first element for which `condition` holds, or the count. It has to hold for all
// later ones too, and sees a pointer to the element as `item`.
#define LIST_SEARCH(list, item, condition)                                    \
    ({                                                                        \
        size_t search_low = 0;                                                \
        for (size_t search_high = (list)->count; search_low < search_high;) { \
            size_t search_middle = (search_low + search_high) / 2;            \
            typeof((list)->items + 0) item = (list)->items + search_middle;   \
            if (condition)                                                    \
                search_high = search_middle;                                  \
            else                                                              \
                search_low = search_middle + 1;                               \
        }                                                                     \
        search_low;                                                           \
    })

#define LIST_FREE(list) \
    (free((list)->items), (list)->items = NULL, (list)->count = (list)->capacity = 0)

// Visits a pointer to each element. The list must not grow meanwhile.
#define FOR_EACH_ITEM(item, list)                        \
    for (typeof((list)->items + 0) item = (list)->items; \
         item && item < (list)->items + (list)->count; item++)
