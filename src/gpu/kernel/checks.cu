// The checks that run inside a kernel when a quick one has failed. The build turns this file into
// PTX, and the rewriter puts that in front of every module. It must assemble for any target.
#include "gpu/kernel/heap.cuh"

HELPER bool holds(Bounds bounds, uint64_t address, uint32_t size)
{
    return address >= bounds.start && address < bounds.end && size <= bounds.end - address;
}

HELPER bool is_in_window(uint64_t address, uint32_t size)
{
    uint32_t total;
    asm("mov.u32 %0, %%total_smem_size;" : "=r"(total));
    return holds(Bounds{0, total + RESERVED_SHARED_BYTES}, address & SHARED_OFFSET_MASK, size);
}

HELPER Bounds known_bounds(uint64_t address)
{
    volatile DeviceState *state = device_state();
#pragma unroll 1
    for (uint32_t at = min(state->known_count, KNOWN_RANGES); at--;) {
        Bounds bounds = load_bounds(&state->known[at]);
        if (holds(bounds, address, 1))
            return bounds;
    }
    return Bounds{};
}

// A heap block may be freed while the thread runs, so the caller must not keep its bounds.
HELPER bool is_live(uint64_t address, uint32_t size, Trail *trail)
{
    volatile DeviceState *state = device_state();
    if (__isShared((void *)address))
        return is_in_window(__cvta_generic_to_shared((void *)address), size);
    if (__isLocal((void *)address) || __isConstant((void *)address))
        return true;
    if (volatile HeapHeader *header = heap_block_at(address)) {
        uint64_t start = (uint64_t)(header + 1);
        return !header->freed && holds(Bounds{start, start + header->size}, address, size);
    }
    Bounds bounds;
    if (address - state->region_start < state->region_size) {
        uint64_t slot = (address & (state->region_size - 1)) >> state->slot_shift;
        bounds = load_bounds((Bounds *)((char *)state + SLOT_TABLE_OFFSET) + slot);
    } else {
        bounds = known_bounds(address);
    }
    trail->bounds = bounds;
    return holds(bounds, address, size);
}

HELPER bool is_good(uint64_t address, uint64_t shape, Trail *trail)
{
    uint32_t size = shape, alignment = (uint16_t)(shape >> SHAPE_ALIGNMENT_SHIFT);
    uint32_t judge = shape >> SHAPE_JUDGE_SHIFT;
    if (!size)
        return true;
    if (address & (alignment - 1))
        return false;
    if (judge == JUDGE_BY_VARIABLE)
        return holds(Bounds{0, trail->bounds.end - trail->bounds.start},
                     address - trail->bounds.start, size);
    if (judge == JUDGE_BY_WINDOW)
        return is_in_window(address, size);
    return judge == JUDGE_ALIGNMENT || is_live(address, size, trail);
}

HELPER void ask_about_access(volatile Question *question, uint64_t probe, uint64_t address,
                             uint64_t shape, const Trail *trail)
{
    question->shape = shape;
    tell_heap_block(question, address);
#pragma unroll 1
    for (unsigned at = 0; at < sizeof(Trail) / sizeof(uint64_t); at++)
        ((volatile uint64_t *)&question->trail)[at] = ((const uint64_t *)trail)[at];
    __warpsan_ask(TOPIC_MEMORY, probe);
    volatile DeviceState *state = device_state();
    uint32_t count = state->known_count;
    store_bounds(&state->known[count % KNOWN_RANGES], load_bounds(&state->mailbox->allowed));
    __threadfence();
    state->known_count = count + 1;
}

// Returns only if the access is good. Another thread may have got the answer while this one waited.
ENTRY_POINT void __warpsan_access(uint64_t probe, uint64_t address, uint64_t shape, uint64_t local)
{
    Trail *trail = (Trail *)__cvta_local_to_generic(local);
    volatile DeviceState *state = device_state();
    for (bool has_lock = false;; has_lock = try_lock(&state->mailbox_lock)) {
        bool is_done = is_good(address, shape, trail);
        if (has_lock && !is_done)
            ask_about_access(&state->mailbox->question, probe, address, shape, trail);
        if (has_lock)
            unlock(&state->mailbox_lock);
        if (has_lock || is_done)
            return;
    }
}

// Before a trap, or a failed assertion with its condition. Only the first thread tells the host.
ENTRY_POINT void __warpsan_stop(uint64_t probe, uint64_t text)
{
    with_mailbox([&](volatile Question *question) {
        if (device_state()->has_stopped)
            return;
        device_state()->has_stopped = true;
        unsigned length = 0;
#pragma unroll 1
        for (; text && length < QUESTION_TEXT_BYTES - 1 && ((char *)text)[length]; length++)
            question->text[length] = ((char *)text)[length];
        question->text[length] = '\0';
        __warpsan_ask(TOPIC_MEMORY, probe);
    });
}
