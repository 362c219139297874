// The state of a running block: its threads' times, and the shadow of its shared memory. It lies in
// global memory, so that the kernel's own shared memory stays as it was.
#pragma once

#include "gpu/kernel/shadows.cuh"

// What rewritten code holds for a kernel without barriers and shared memory.
enum { NEEDS_NO_BLOCK = 0 };

enum : uint32_t { FIRST_TIME = 1 << WARP_TIME_BITS, LAST_TIME = UINT32_MAX };
enum { UNIT_BITS = 16, DIRECTORY_TRIES = 32 };

HELPER uint64_t sink()
{
    return region_start() + SINK_OFFSET;
}

// NULL for a block that has no state of its own.
HELPER Block *block_at(uint64_t address)
{
    return address != NEEDS_NO_BLOCK && address != sink() ? in_global<Block>(address) : nullptr;
}

HELPER uint32_t time_in(uint64_t address, uint32_t thread)
{
    if (Block *block = block_at(address))
        return block->times[thread];
    return address == NEEDS_NO_BLOCK ? FIRST_TIME : LAST_TIME;
}

HELPER uint32_t shared_words()
{
    uint32_t total;
    asm("mov.u32 %0, %%total_smem_size;" : "=r"(total));
    return total ? (total + RESERVED_SHARED_BYTES + 63) / 64 * 16 : 0;
}

HELPER Cell *cells_of(Block *block)
{
    return (Cell *)(block + 1);
}

HELPER uint8_t *written_of(Block *block)
{
    return (uint8_t *)(cells_of(block) + (checks(CHECKS_RACES) ? shared_words() : 0));
}

HELPER uint64_t unit_mask()
{
    uint32_t bytes = sizeof(Block) + shared_words() * (checks(CHECKS_RACES) * sizeof(Cell) + 1);
    return ~0ULL >> (UNITS_PER_WORD - (bytes + POOL_UNIT - 1) / POOL_UNIT);
}

// Never 0, and with room for the unit below it.
HELPER uint64_t block_key()
{
    uint64_t grid;
    asm("mov.u64 %0, %%gridid;" : "=l"(grid));
    return ((grid << 32 | block_in_grid()) * 2 + 1) << UNIT_BITS;
}

HELPER uint32_t directory_entry(uint64_t key, uint32_t tries)
{
    return ((uint32_t)(key * 0x9e3779b97f4a7c15 >> 40) + tries) % DIRECTORY_SIZE;
}

HELPER uint64_t unit_address(uint32_t unit)
{
    return (uint64_t)shadows()->fixtures.pool + (uint64_t)unit * POOL_UNIT;
}

HELPER void give_units_back(uint32_t first)
{
    atomicAnd((Word *)&shadows()->taken[first / UNITS_PER_WORD],
              ~(unit_mask() << first % UNITS_PER_WORD));
}

// A multiprocessor starts at words of its own and takes their lowest units, which are still cached.
HELPER bool take_units(uint32_t *first)
{
    uint32_t word_count = shadows()->fixtures.pool_words, home;
    asm volatile("mov.u32 %0, %%smid;" : "=r"(home));
    uint64_t mask = unit_mask();
    uint32_t count = __popcll(mask);
#pragma unroll 1
    for (uint32_t tries = 0; tries < word_count; tries++) {
        uint32_t at = (home * POOL_WORDS_PER_SM + tries) % word_count;
        Word *word = (Word *)&shadows()->taken[at];
        uint64_t taken = load_afresh(word);
#pragma unroll 1
        for (uint32_t unit = 0; unit + count <= UNITS_PER_WORD; unit += count) {
            uint64_t wanted = mask << unit;
            if (taken & wanted)
                continue;
            taken = atomicOr(word, wanted);
            *first = at * UNITS_PER_WORD + unit;
            if (!(taken & wanted))
                return true;
            atomicAnd(word, ~(wanted & ~taken));
        }
    }
    return false;
}

// The first block of a kernel logs its accesses to shared memory, once for each dynamic size.
HELPER bool takes_log(uint32_t probe)
{
    uint32_t size = dynamic_shared_size();
    if (block_in_grid() || !size || !is_news(mix(program_key() << 32 | probe, size)) ||
        atomicCAS(&shadows()->log_lock, 0, 1))
        return false;
    atomicExch(&shadows()->log_count, 0);
    return true;
}

HELPER bool open_block(uint32_t probe, uint64_t dynamic_start)
{
    uint32_t first;
    if (!take_units(&first))
        return false;
    uint64_t key = block_key();
#pragma unroll 1
    for (uint32_t tries = 0; tries < DIRECTORY_TRIES; tries++) {
        uint32_t entry = directory_entry(key, tries);
        if (atomicCAS((Word *)&shadows()->directory[entry], 0, key | first))
            continue;
        Block *block = block_at(unit_address(first));
        block->live_threads = block_threads();
        block->entry = entry;
        block->first_unit = first;
        block->dynamic_start = dynamic_start & SHARED_OFFSET_BITS;
        block->logs = dynamic_start != NO_ADDRESS && takes_log(probe);
        return true;
    }
    give_units_back(first);
    return false;
}

ENTRY_POINT uint64_t __warpsan_find_block()
{
    uint64_t key = block_key();
#pragma unroll 1
    for (uint32_t tries = 0; tries < DIRECTORY_TRIES; tries++) {
        uint64_t found = shadows()->directory[directory_entry(key, tries)];
        if ((found ^ key) >> UNIT_BITS == 0)
            return unit_address((uint16_t)found);
    }
    return sink();
}

ENTRY_POINT uint64_t __warpsan_find_written(uint64_t block)
{
    return __cvta_generic_to_global(written_of(in_global<Block>(block)));
}

// Every thread of the block calls it first. `shape` has the probe, and above it BLOCK_ flags.
ENTRY_POINT uint64_t __warpsan_enter(uint64_t shape, uint64_t dynamic_start)
{
    uint32_t thread = thread_in_block(), threads = block_threads();
    if (!thread && !open_block(shape, dynamic_start))
        tell(TOPIC_SHORTAGE, shape, SHORT_OF_POOL, SHORT_OF_POOL);
    __syncthreads();
    uint64_t address = __warpsan_find_block();
    if (Block *block = block_at(address)) {
        block->times[thread] = FIRST_TIME;
#pragma unroll 1
        for (uint32_t at = thread; at < sizeof block->barriers / sizeof(uint64_t); at += threads)
            block->barriers[at] = 0;
#pragma unroll 1
        for (uint32_t at = thread; checks(CHECKS_RACES) && at < shared_words(); at += threads)
            cells_of(block)[at] = Cell{};
#pragma unroll 1
        for (uint32_t at = thread; at < shared_words() / sizeof(uint32_t); at += threads)
            ((uint32_t *)written_of(block))[at] =
                shape >> 32 & BLOCK_DEFINES_UNSEEN ? FOUR_WORDS_WRITTEN : 0;
    }
    __syncthreads();
    return address;
}

HELPER void hand_in_log(Block *block, uint32_t probe)
{
    tell(TOPIC_LOG, probe, (uint64_t)probe << 32 | dynamic_shared_size(),
         load_afresh(&shadows()->log_count), block->dynamic_start);
    unlock(&shadows()->log_lock);
}

// The fences keep a late record from landing in the state of the next block to get these units.
ENTRY_POINT void __warpsan_leave(uint64_t address, uint64_t probe)
{
    Block *block = block_at(address);
    if (!block)
        return;
    if (block->logs)
        __threadfence_system();
    else
        __threadfence_block();
    if (atomicSub(&block->live_threads, 1) != 1)
        return;
    __threadfence();
    if (block->logs)
        hand_in_log(block, probe);
    uint32_t first = block->first_unit;
    atomicExch((Word *)&shadows()->directory[block->entry], 0);
    give_units_back(first);
}

enum { BARRIER_TIME_SHIFT = 32 + BLOCK_THREAD_BITS };

HELPER bool is_elsewhere(uint64_t mine, uint64_t other)
{
    return !((mine ^ other) >> BARRIER_TIME_SHIFT) && (uint32_t)mine != (uint32_t)other;
}

// Before a barrier of the whole block. Above the probe, `shape` says whether all threads have to
// come to this very one. If two warps do not, then two neighbors do not. Each notes its own barrier
// before it looks at theirs.
ENTRY_POINT void __warpsan_barrier(uint64_t address, uint64_t me, uint64_t shape)
{
    Block *block = block_at(address);
    if (!block)
        return;
    uint32_t thread = me % (1 << BLOCK_THREAD_BITS), probe = shape;
    uint32_t time = block->times[thread] | (FIRST_TIME - 1);
    block->times[thread] = time == LAST_TIME ? time : time + 1;
    if (!checks(CHECKS_SYNC) || !(shape >> 32) || time == LAST_TIME)
        return;
    uint64_t *own = &block->barriers[1 + thread / WARP_LANES], other = *own;
    uint64_t mine =
        (uint64_t)(time >> WARP_TIME_BITS) << BARRIER_TIME_SHIFT | (uint64_t)thread << 32 | probe;
    *own = mine;
    int step = shape >> 32; // 1, but ptxas must not know that, or it would load these first
    uint64_t before = own[-step], after = own[step];
    uint64_t splits_warp = is_elsewhere(mine, other);
    other = splits_warp ? other : is_elsewhere(mine, before) ? before : after;
    if (is_elsewhere(mine, other))
        tell(TOPIC_BARRIERS, probe,
             splits_warp << 63 | (uint64_t)min(probe, (uint32_t)other) << 32 |
                 max(probe, (uint32_t)other),
             (uint32_t)other, (other >> 32) % (1 << BLOCK_THREAD_BITS));
}

// Before a barrier of some lanes, which all leave with a later time than any of them had. That of a
// lane which has exited is not known.
ENTRY_POINT void __warpsan_warp_barrier(uint64_t address, uint64_t me, uint64_t mask)
{
    Block *block = block_at(address);
    if (!block)
        return;
    uint32_t thread = me % (1 << BLOCK_THREAD_BITS), *own = &block->times[thread], time = *own,
             latest = 0;
    uint32_t lanes = min(block_threads() - thread / WARP_LANES * WARP_LANES, WARP_LANES);
    if (__ballot_sync(mask, true) != ((uint32_t)mask & UINT32_MAX >> (WARP_LANES - lanes)))
        time |= FIRST_TIME - 1;
#pragma unroll 1
    for (uint32_t ahead; (ahead = __ballot_sync(mask, time > latest));)
        latest = __shfl_sync(mask, time, __ffs(ahead) - 1);
    *own = latest + ((latest + 1) % FIRST_TIME != 0);
}
