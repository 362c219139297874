// How a thread finds the shadow state, and tells the host what it has seen there.
#pragma once

#include "gpu/kernel/mailbox.cuh"
#include "gpu/shadow/layout.h"

typedef unsigned long long Word; // as CUDA's atomics want it

enum : uint32_t { WARP_LANES = 32 }; // ptxas would divide by warpSize at run time

// The host puts numbers in the place of these names, so ptxas drops what a run does not check.
#define CONSTANT(function, name)                    \
    HELPER uint64_t function()                      \
    {                                               \
        uint64_t value;                             \
        asm("mov.u64 %0, " name ";" : "=l"(value)); \
        return value;                               \
    }

CONSTANT(region_start, "WARPSAN_REGION")
CONSTANT(slot_shift, "WARPSAN_SLOT_SHIFT")
CONSTANT(slot_count, "WARPSAN_SLOT_COUNT")
CONSTANT(program_key, "WARPSAN_KEY")
CONSTANT(chosen_checks, "WARPSAN_CHECKS")

HELPER bool checks(unsigned which)
{
    return chosen_checks() & which;
}

template <typename Type> HELPER Type *in_global(uint64_t address)
{
    return (Type *)__cvta_global_to_generic(address);
}

HELPER Shadows *shadows()
{
    return in_global<Shadows>(region_start() + SHADOWS_OFFSET);
}

template <typename Type> HELPER Type load_afresh(const Type *place)
{
    return *(const volatile Type *)place;
}

HELPER uint64_t mix(uint64_t one, uint64_t other)
{
    uint64_t mixed = (one ^ one >> 29) * 0x9e3779b97f4a7c15 + other;
    return (mixed ^ mixed >> 32) * 0xd6e8feb86659fd93;
}

HELPER uint32_t thread_in_block()
{
    return threadIdx.x + blockDim.x * (threadIdx.y + blockDim.y * threadIdx.z);
}

HELPER uint32_t block_threads()
{
    return blockDim.x * blockDim.y * blockDim.z;
}

HELPER uint32_t block_in_grid()
{
    return blockIdx.x + gridDim.x * (blockIdx.y + gridDim.y * blockIdx.z);
}

HELPER uint32_t own_lane()
{
    uint32_t lane;
    asm("mov.u32 %0, %%laneid;" : "=r"(lane));
    return lane;
}

// The entry of an address in `cells` or `written`.
HELPER uint64_t table_entry(const uint64_t *table, uint64_t address)
{
    uint64_t slot = (address - region_start()) >> slot_shift();
    return slot < slot_count() ? table[slot] : 0;
}

// True for one thread only. A table that is crowded there says false.
HELPER bool is_news(uint64_t key)
{
    enum { MOST_TRIES = 4 };
    key |= 1;
#pragma unroll
    for (uint32_t tries = 0; tries < MOST_TRIES; tries++) {
        Word *entry = (Word *)&shadows()->told[(key >> (48 - 15 * tries)) % TOLD_SIZE];
        uint64_t found = *entry == key ? key : atomicCAS(entry, 0, key);
        if (!found || found == key)
            return !found;
    }
    return false;
}

// Only the first thread to come with that topic and `key` waits for the host. The engine's own
// kernels have no program key.
ENTRY_POINT void __warpsan_tell(uint32_t topic, uint32_t probe, uint64_t key, uint64_t first,
                                uint64_t second, uint64_t third, uint64_t fourth, uint64_t fifth)
{
    if ((program_key() && shadows()->current.is_muted) ||
        !is_news(mix(mix(program_key(), topic), key)))
        return;
    with_mailbox([&](volatile Question *question) {
        question->turn = shadows()->current.turn;
        question->details[0] = first;
        question->details[1] = second;
        question->details[2] = third;
        question->details[3] = fourth;
        question->details[4] = fifth;
        __warpsan_ask(topic, program_key() << 32 | probe);
    });
}

HELPER void tell(uint32_t topic, uint32_t probe, uint64_t key, uint64_t first = 0,
                 uint64_t second = 0, uint64_t third = 0, uint64_t fourth = 0, uint64_t fifth = 0)
{
    __warpsan_tell(topic, probe, key, first, second, third, fourth, fifth);
}
