// The bytes that one piece of work read and wrote, kept per allocation.
#include "memory/footprint.h"

#include <pthread.h>

#include "base/map.h"

struct Footprint {
    bool wants_all;
    atomic_bool polls_host;
    pthread_mutex_t lock;
    Touches touches;
    Map by_serial;
};

Footprint *footprint_new(bool wants_all)
{
    Footprint *footprint = NEW(Footprint);
    footprint->wants_all = wants_all;
    pthread_mutex_init(&footprint->lock, NULL);
    return footprint;
}

static void free_touch(Touch *touch)
{
    for (TouchKind kind = 0; kind < TOUCH_KINDS; kind++) {
        if (touch->bytes[kind])
            byte_set_release(touch->bytes[kind]);
        free(touch->bytes[kind]);
    }
    LIST_FREE(&touch->attributions);
    free(touch);
}

void footprint_free(Footprint *footprint)
{
    if (!footprint)
        return;
    FOR_EACH_ITEM(touch, &footprint->touches)
        free_touch(*touch);
    LIST_FREE(&footprint->touches);
    map_release(&footprint->by_serial);
    pthread_mutex_destroy(&footprint->lock);
    free(footprint);
}

bool footprint_wants(const Footprint *footprint, const Allocation *allocation)
{
    return footprint && (footprint->wants_all || allocation_is_host_visible(allocation));
}

static Touch *touch_of(Footprint *footprint, Allocation *allocation)
{
    Touch *touch = map_get(&footprint->by_serial, allocation->serial);
    if (!touch) {
        touch = NEW(Touch);
        touch->allocation = allocation;
        touch->serial = allocation->serial;
        map_put(&footprint->by_serial, allocation->serial, touch);
        LIST_ADD(&footprint->touches, touch);
    }
    return touch;
}

ByteSet *footprint_bytes(Footprint *footprint, Allocation *allocation, TouchKind kind)
{
    if (kind == TOUCH_ATOMIC_READ && allocation_is_host_visible(allocation))
        footprint->polls_host = true;
    pthread_mutex_lock(&footprint->lock);
    ByteSet **bytes = &touch_of(footprint, allocation)->bytes[kind];
    if (!*bytes) {
        *bytes = NEW(ByteSet);
        byte_set_init(*bytes, allocation->size, false);
    }
    pthread_mutex_unlock(&footprint->lock);
    return *bytes;
}

static void attribute(Touch *touch, Attribution added)
{
    FOR_EACH_ITEM(known, &touch->attributions) {
        if (known->instruction == added.instruction && known->kind == added.kind) {
            known->first = LESSER(known->first, added.first);
            known->end = GREATER(known->end, added.end);
            return;
        }
    }
    LIST_ADD(&touch->attributions, added);
}

void footprint_attribute(Footprint *footprint, Allocation *allocation, TouchKind kind,
                         const PtxInstruction *instruction, uint64_t first, uint64_t end)
{
    pthread_mutex_lock(&footprint->lock);
    attribute(touch_of(footprint, allocation), (Attribution){instruction, kind, first, end});
    pthread_mutex_unlock(&footprint->lock);
}

void footprint_forget_freed_blocks(Footprint *footprint)
{
    if (!footprint)
        return;
    size_t kept = 0;
    FOR_EACH_ITEM(touch, &footprint->touches) {
        if ((*touch)->allocation->kind == ALLOCATION_HEAP && (*touch)->allocation->is_freed)
            free_touch(map_remove(&footprint->by_serial, (*touch)->serial));
        else
            footprint->touches.items[kept++] = *touch;
    }
    footprint->touches.count = kept;
}

static void settle(Touch *touch, TouchKind kind)
{
    enum { MOST_RUNS = 8 }; // looking further would cost more than tight bounds save
    ByteSet *bytes = touch->bytes[kind];
    byte_set_settle(bytes);
    uint64_t next = byte_set_find(bytes, 0, bytes->size, true), end = next;
    touch->bounds[kind].first = next;
    for (unsigned runs = 0; runs < MOST_RUNS && next < bytes->size; runs++) {
        end = byte_set_find(bytes, next, bytes->size, false);
        next = byte_set_find(bytes, end, bytes->size, true);
    }
    touch->bounds[kind].end = next < bytes->size ? bytes->size : end;
}

void footprint_settle(Footprint *footprint)
{
    FOR_EACH_ITEM(touch, &footprint->touches)
        for (TouchKind kind = 0; kind < TOUCH_KINDS; kind++)
            if ((*touch)->bytes[kind])
                settle(*touch, kind);
}

const Touches *footprint_touches(const Footprint *footprint)
{
    return &footprint->touches;
}

const Touch *footprint_find(const Footprint *footprint, uint64_t serial)
{
    return map_get(&footprint->by_serial, serial);
}

// Of the instructions whose range holds the offset, the one with the narrowest is the best guess.
const PtxInstruction *touch_instruction(const Touch *touch, TouchKind kind, uint64_t offset)
{
    const Attribution *best = NULL;
    for (size_t at = 0; at < touch->attributions.count; at++) {
        const Attribution *known = &touch->attributions.items[at];
        if (known->kind != kind || offset < known->first || offset >= known->end)
            continue;
        if (!best || known->end - known->first < best->end - best->first)
            best = known;
    }
    return best ? best->instruction : NULL;
}

bool footprint_polls_host(const Footprint *footprint)
{
    return footprint && footprint->polls_host;
}
