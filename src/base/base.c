// Allocation for warpsan's own bookkeeping.
#include "base/base.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/reserve.h"

enum { CACHE_LINE = 64, EXIT_CANNOT_CHECK = 125 };

static void (*_Atomic last_words)(void);

void allocate_set_last_words(void (*say)(void))
{
    last_words = say;
}

// After the system has refused an allocation, so that it can be tried again.
static void make_room(void)
{
    if (reserve_spend())
        return;
    if (last_words)
        last_words();
    fputs("warpsan: out of memory for its own state\n", stderr);
    _exit(EXIT_CANNOT_CHECK);
}

void *try_allocate(size_t size)
{
    void *memory = calloc(1, size ? size : 1);
    if (!memory)
        reserve_note_shortage();
    return memory;
}

void *try_allocate_aligned(size_t size)
{
    size = align_up(size ? size : 1, CACHE_LINE);
    void *memory = aligned_alloc(CACHE_LINE, size);
    if (!memory)
        reserve_note_shortage();
    return memory ? memset(memory, 0, size) : NULL;
}

void *allocate(size_t size)
{
    void *memory;
    while (!(memory = try_allocate(size)))
        make_room();
    return memory;
}

void *allocate_aligned(size_t size)
{
    void *memory;
    while (!(memory = try_allocate_aligned(size)))
        make_room();
    return memory;
}

void *reallocate(void *memory, size_t size)
{
    void *moved;
    while (!(moved = realloc(memory, size ? size : 1)))
        make_room();
    return moved;
}

// A process has only so many mappings, so small pieces come from the heap.
enum { SMALLEST_MAPPING = 64 << 10 };

void *sparse_allocate(size_t size, bool is_dense)
{
    if (size < SMALLEST_MAPPING)
        return allocate_aligned(size);
    void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (memory == MAP_FAILED)
        return NULL;
    madvise(memory, size, is_dense ? MADV_HUGEPAGE : MADV_NOHUGEPAGE);
    return memory;
}

void sparse_free(void *memory, size_t size)
{
    if (size < SMALLEST_MAPPING)
        free(memory);
    else if (memory)
        munmap(memory, size);
}

bool has_room_twice_over(size_t size)
{
    void *trial = sparse_allocate(2 * size, false);
    sparse_free(trial, 2 * size);
    return trial;
}
