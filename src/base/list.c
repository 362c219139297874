// How lists grow.
#include "base/list.h"

#include "base/reserve.h"

enum { FIRST_CAPACITY = 8, SMALL_STEP_BYTES = 64 << 10 };

// Twice a long list may be more than the reserve has, and its thread needs only a few more items.
void *list_grow(void *items, size_t *capacity, size_t item_size)
{
    size_t step = *capacity ? *capacity : FIRST_CAPACITY;
    void *grown = realloc(items, (*capacity + step) * item_size);
    if (!grown) {
        reserve_note_shortage();
        step = LESSER(step, SMALL_STEP_BYTES / item_size + 1);
        grown = reallocate(items, (*capacity + step) * item_size);
    }
    *capacity += step;
    return grown;
}
