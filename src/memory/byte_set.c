// Byte sets. A page pointer is NULL while the page is empty and FULL while it is full.
#include "memory/byte_set.h"

#include <stdlib.h>
#include <string.h>

enum { WORD_BITS = 64, PAGE_WORDS = 512, PAGE_SPAN = PAGE_WORDS * WORD_BITS };

typedef struct BytePage {
    _Atomic uint64_t words[PAGE_WORDS]; // the last page of a set is allocated only in part
} BytePage;

static BytePage full_page;
#define FULL (&full_page)

static uint64_t page_count(const ByteSet *set)
{
    return (set->size + PAGE_SPAN - 1) / PAGE_SPAN;
}

static BytePage *page_at(const ByteSet *set, uint64_t offset)
{
    return atomic_load_explicit(&set->pages[offset / PAGE_SPAN], memory_order_acquire);
}

static uint64_t page_end(const ByteSet *set, uint64_t offset)
{
    return LESSER(align_up(offset + 1, PAGE_SPAN), set->size);
}

// The word that holds the bit of `offset`.
static uint64_t word_at(const ByteSet *set, uint64_t offset)
{
    BytePage *page = page_at(set, offset);
    if (!page || page == FULL)
        return page ? UINT64_MAX : 0;
    return atomic_load_explicit(&page->words[offset % PAGE_SPAN / WORD_BITS], memory_order_relaxed);
}

void byte_set_init(ByteSet *set, uint64_t size, bool full)
{
    *set = (ByteSet){.size = size, .is_full = full};
    set->pages = allocate(page_count(set) * sizeof *set->pages);
    for (; full && set->settled < page_count(set); set->settled++)
        atomic_init(&set->pages[set->settled], FULL);
}

uint64_t byte_set_least_cost(uint64_t size)
{
    return size / PAGE_SPAN * sizeof(BytePage *);
}

void byte_set_release(ByteSet *set)
{
    for (uint64_t offset = 0; set->pages && offset < set->size; offset += PAGE_SPAN)
        if (page_at(set, offset) != FULL)
            free(page_at(set, offset));
    free(set->pages);
    *set = (ByteSet){0};
}

// Gives the empty or full page at `offset` bits of its own, unless another thread just changed it.
static void spell_out(ByteSet *set, uint64_t offset, BytePage *uniform)
{
    uint64_t start = offset / PAGE_SPAN * PAGE_SPAN;
    size_t size = align_up(page_end(set, offset) - start, WORD_BITS) / 8;
    void *page = memset(reallocate(NULL, size), uniform ? 0xff : 0, size);
    if (!atomic_compare_exchange_strong(&set->pages[offset / PAGE_SPAN], &uniform, page))
        free(page);
}

static void change_words(BytePage *page, uint64_t offset, uint64_t end, bool member)
{
    while (offset < end) {
        unsigned shift = offset % WORD_BITS, count = LESSER(WORD_BITS - shift, end - offset);
        uint64_t bits = low_bits(count) << shift, wanted = member ? bits : 0;
        _Atomic uint64_t *word = &page->words[offset % PAGE_SPAN / WORD_BITS];
        offset += count;
        if (count == WORD_BITS)
            atomic_store_explicit(word, wanted, memory_order_relaxed);
        else if (count % 8 == 0 && shift % 8 == 0) // whole bytes of bits need no locked update
            for (unsigned at = shift / 8; at < (shift + count) / 8; at++)
                __atomic_store_n((uint8_t *)word + at, member ? UINT8_MAX : 0, __ATOMIC_RELAXED);
        else if ((atomic_load_explicit(word, memory_order_relaxed) & bits) == wanted)
            continue;
        else if (member)
            atomic_fetch_or_explicit(word, bits, memory_order_relaxed);
        else
            atomic_fetch_and_explicit(word, ~bits, memory_order_relaxed);
    }
}

static void change(ByteSet *set, uint64_t offset, uint64_t end, bool member)
{
    BytePage *wanted = member ? FULL : NULL, *opposite = member ? NULL : FULL;
    while (offset < end) {
        uint64_t stop = LESSER(page_end(set, offset), end);
        BytePage *page = page_at(set, offset);
        if (page == opposite) {
            if (offset % PAGE_SPAN == 0 && stop == page_end(set, offset))
                atomic_compare_exchange_strong(&set->pages[offset / PAGE_SPAN], &page, wanted);
            else
                spell_out(set, offset, opposite);
            continue;
        }
        if (page != wanted)
            change_words(page, offset, stop, member);
        offset = stop;
    }
}

void byte_set_add(ByteSet *set, uint64_t offset, uint64_t length)
{
    change(set, offset, offset + length, true);
}

void byte_set_remove(ByteSet *set, uint64_t offset, uint64_t length)
{
    if (!length)
        return;
    atomic_store(&set->is_full, false);
    __atomic_store_n(&set->settled, 0, __ATOMIC_RELAXED);
    change(set, offset, offset + length, false);
}

uint64_t byte_set_bits(const ByteSet *set, uint64_t offset, unsigned length)
{
    unsigned shift = offset % WORD_BITS;
    uint64_t bits = word_at(set, offset) >> shift;
    if (shift + length > WORD_BITS)
        bits |= word_at(set, offset + WORD_BITS - shift) << (WORD_BITS - shift);
    return bits & low_bits(length);
}

static void add_to_word(ByteSet *set, uint64_t offset, uint64_t bits)
{
    while (bits && (bits & ~word_at(set, offset))) {
        BytePage *page = page_at(set, offset);
        if (!page)
            spell_out(set, offset, NULL);
        else if (page != FULL)
            atomic_fetch_or_explicit(&page->words[offset % PAGE_SPAN / WORD_BITS], bits,
                                     memory_order_relaxed);
    }
}

void byte_set_add_bits(ByteSet *set, uint64_t offset, uint64_t bits)
{
    unsigned shift = offset % WORD_BITS;
    add_to_word(set, offset, bits << shift);
    if (shift)
        add_to_word(set, offset + WORD_BITS - shift, bits >> (WORD_BITS - shift));
}

uint64_t byte_set_find(const ByteSet *set, uint64_t from, uint64_t end, bool member)
{
    while (from < end) {
        if (page_at(set, from) == (member ? NULL : FULL)) {
            from = align_up(from + 1, PAGE_SPAN);
            continue;
        }
        uint64_t word = word_at(set, from);
        uint64_t hits = (member ? word : ~word) >> from % WORD_BITS;
        if (hits)
            return LESSER(from + (unsigned)__builtin_ctzll(hits), end);
        from = align_up(from + 1, WORD_BITS);
    }
    return end;
}

bool byte_set_has_all(const ByteSet *set, uint64_t offset, uint64_t length)
{
    return byte_set_find(set, offset, offset + length, false) == offset + length;
}

uint64_t byte_set_first_common(const ByteSet *a, const ByteSet *b)
{
    for (uint64_t offset = 0; offset < a->size;) {
        if (!page_at(a, offset) || !page_at(b, offset)) {
            offset += PAGE_SPAN;
            continue;
        }
        for (uint64_t stop = page_end(a, offset); offset < stop; offset += WORD_BITS) {
            uint64_t common = word_at(a, offset) & word_at(b, offset);
            if (common)
                return LESSER(offset + (unsigned)__builtin_ctzll(common), a->size);
        }
    }
    return a->size;
}

static void copy_runs(ByteSet *to, uint64_t to_offset, const ByteSet *from, uint64_t from_offset,
                      uint64_t length)
{
    bool member = true;
    for (uint64_t done = 0; done < length; member = !member) {
        uint64_t stop =
            byte_set_find(from, from_offset + done, from_offset + length, !member) - from_offset;
        (member ? byte_set_add : byte_set_remove)(to, to_offset + done, stop - done);
        done = stop;
    }
}

void byte_set_copy(ByteSet *to, uint64_t to_offset, const ByteSet *from, uint64_t from_offset,
                   uint64_t length)
{
    if (to != from) {
        copy_runs(to, to_offset, from, from_offset, length);
        return;
    }
    ByteSet saved;
    byte_set_init(&saved, length, false);
    copy_runs(&saved, 0, from, from_offset, length);
    copy_runs(to, to_offset, &saved, 0, length);
    byte_set_release(&saved);
}

void byte_set_settle(ByteSet *set)
{
    for (; set->settled < page_count(set); set->settled++) {
        uint64_t start = set->settled * PAGE_SPAN;
        if (!byte_set_has_all(set, start, page_end(set, start) - start))
            return;
        BytePage *page = atomic_exchange(&set->pages[set->settled], FULL);
        if (page != FULL)
            free(page);
    }
    atomic_store(&set->is_full, true);
}
