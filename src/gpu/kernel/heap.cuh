// malloc and free for kernels. Blocks have a header and a gap after them, and a freed one is used
// again only when the fresh memory runs low.
#pragma once

#include "gpu/kernel/mailbox.cuh"

// The block whose room holds `address`, or NULL.
HELPER volatile HeapHeader *heap_block_at(uint64_t address)
{
    volatile HeapState *heap = &device_state()->heap;
    if (address - heap->start >= heap->size)
        return nullptr;
    uint32_t owner = ((volatile uint32_t *)heap->owners)[(address - heap->start) / HEAP_GRAIN];
    return owner ? (HeapHeader *)(heap->start + (uint64_t)(owner - 1) * HEAP_GRAIN) : nullptr;
}

HELPER void tell_heap_block(volatile Question *question, uint64_t address)
{
    volatile HeapHeader *header = heap_block_at(address);
    question->address = address;
    question->heap_block = (uint64_t)header;
    if (!header)
        return;
    question->heap_header.size = header->size;
    question->heap_header.allocated = header->allocated;
    question->heap_header.freed = header->freed;
}

HELPER unsigned heap_class(uint64_t size)
{
    return 64 - __clzll(size + sizeof(HeapHeader) + HEAP_GRAIN - 1);
}

HELPER volatile HeapHeader *take_fresh(volatile HeapState *heap, uint64_t room)
{
    uint64_t top = heap->top;
    if (room > heap->size - top)
        return nullptr;
    heap->top = top + room;
    uint32_t first = top / HEAP_GRAIN;
#pragma unroll 1
    for (uint32_t grain = 0; grain < room / HEAP_GRAIN; grain++)
        heap->owners[first + grain] = first + 1;
    return (HeapHeader *)(heap->start + top);
}

// As a last resort, a freed block of a larger class will do.
HELPER volatile HeapHeader *take_block(volatile HeapState *heap, unsigned size_class)
{
    volatile HeapHeader *header = nullptr;
    if (heap->top < heap->quarantine || !heap->oldest[size_class])
        header = take_fresh(heap, 1ULL << size_class);
    if (!header) {
#pragma unroll 1
        while (!(header = (HeapHeader *)heap->oldest[size_class]))
            if (++size_class == HEAP_CLASSES)
                return nullptr;
        heap->oldest[size_class] = header->next;
    }
    header->next = size_class;
    return header;
}

ENTRY_POINT uint64_t __warpsan_malloc(uint64_t size, uint64_t probe)
{
    volatile HeapState *heap = &device_state()->heap;
    volatile HeapHeader *header = nullptr;
    with_lock(&heap->lock, [&] {
        if (size > heap->limit - heap->in_use || !(header = take_block(heap, heap_class(size))))
            return;
        heap->in_use += size;
        header->size = size;
        header->allocated = probe;
        header->freed = 0;
    });
    return header ? (uint64_t)(header + 1) : 0;
}

ENTRY_POINT void __warpsan_free(uint64_t address, uint64_t probe)
{
    volatile HeapState *heap = &device_state()->heap;
    volatile HeapHeader *header = heap_block_at(address);
    bool is_fine = !address;
    if (header && address == (uint64_t)(header + 1))
        with_lock(&heap->lock, [&] {
            if (header->freed)
                return;
            unsigned size_class = header->next;
            header->freed = probe;
            header->next = 0;
            if (heap->oldest[size_class])
                ((volatile HeapHeader *)heap->newest[size_class])->next = (uint64_t)header;
            else
                heap->oldest[size_class] = (uint64_t)header;
            heap->newest[size_class] = (uint64_t)header;
            heap->in_use -= header->size;
            is_fine = true;
        });
    if (!is_fine)
        with_mailbox([&](volatile Question *question) {
            tell_heap_block(question, address);
            __warpsan_ask(TOPIC_MEMORY, probe);
        });
}
