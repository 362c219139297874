// A set of byte offsets below a fixed size: a bit for each, in pages that cost nothing while they
// are empty or full. Threads may test, add and remove at once.
#pragma once

#include <stdatomic.h>

#include "base/base.h"

typedef struct {
    uint64_t size;
    _Atomic(struct BytePage *) *pages;
    atomic_bool is_full; // true only if every byte is in the set; see byte_set_settle
    uint64_t settled;    // the pages before this one are full, as far as byte_set_settle knows
} ByteSet;

void byte_set_init(ByteSet *set, uint64_t size, bool full);
void byte_set_release(ByteSet *set);

// The memory that a set of this size takes while it is empty or full.
uint64_t byte_set_least_cost(uint64_t size);

// Ranges lie within the size.
void byte_set_add(ByteSet *set, uint64_t offset, uint64_t length);
void byte_set_remove(ByteSet *set, uint64_t offset, uint64_t length);
bool byte_set_has_all(const ByteSet *set, uint64_t offset, uint64_t length);

// A bit for each of up to 64 bytes.
uint64_t byte_set_bits(const ByteSet *set, uint64_t offset, unsigned length);
void byte_set_add_bits(ByteSet *set, uint64_t offset, uint64_t bits);

// The first offset in [from, end) that is (or is not) a member; `end` if there is none.
uint64_t byte_set_find(const ByteSet *set, uint64_t from, uint64_t end, bool member);

// The first offset that is in both sets, which have one size; that size if there is none.
uint64_t byte_set_first_common(const ByteSet *a, const ByteSet *b);

// Like memmove.
void byte_set_copy(ByteSet *to, uint64_t to_offset, const ByteSet *from, uint64_t from_offset,
                   uint64_t length);

// Frees pages that have filled up and brings `is_full` up to date, at a cost in proportion to what
// was added since the last call. No other thread may use the set meanwhile.
void byte_set_settle(ByteSet *set);
