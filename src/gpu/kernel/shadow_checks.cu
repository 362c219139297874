// What rewritten code calls for the race, sync and init checks, besides all of checks.cu.
//
// No function here may make a warp-level call with a mask of its own, not even __activemask().
// Lanes outside the branch may already wait at one of the kernel's, and on Hopper the kernel can
// then hang.
#include "gpu/kernel/blocks.cuh"
#include "gpu/kernel/checks.cu"
#include "gpu/kernel/races.cuh"

// What a thread keeps of itself: the turn and its number in the grid, where a record has them, and
// in the lowest bits its number in the block.
enum { MAY_RUN_BESIDE = 1 << BLOCK_THREAD_BITS }; // some earlier turn

ENTRY_POINT uint64_t __warpsan_identify()
{
    Announcement current = shadows()->current;
    uint64_t thread = thread_in_block(), in_grid = block_in_grid() * block_threads() + thread;
    return (uint64_t)current.turn << RECORD_TURN_SHIFT |
           (in_grid << RECORD_THREAD_SHIFT & Fields<false>::THREAD) |
           (current.unordered ? MAY_RUN_BESIDE : 0) | thread;
}

// Undefined values

HELPER Origin *origin_of(uint32_t probe, bool of_this_thread)
{
    uint64_t thread = of_this_thread ? (uint64_t)block_in_grid() << 32 | thread_in_block() + 1 : 0;
    return &shadows()->origins[(mix(program_key() << 32 | probe, thread) >> 32) % ORIGIN_COUNT];
}

// In one piece, like Bounds.
ENTRY_POINT void __warpsan_note_origin(uint32_t probe, uint64_t address, uint32_t start)
{
    Bounds origin = {address, (uint64_t)start << 32 | (probe + 1)};
    store_bounds((Bounds *)origin_of(probe, true), origin);
    store_bounds((Bounds *)origin_of(probe, false), origin);
}

// Where the thread's own origin has been overwritten, that of another thread at the load will do.
ENTRY_POINT void __warpsan_use(uint64_t shape, uint64_t taint)
{
    uint32_t source = (taint >> TAINT_SHIFT) - 1;
    Bounds origin = load_bounds((Bounds *)origin_of(source, true));
    if ((uint32_t)origin.end != source + 1)
        origin = load_bounds((Bounds *)origin_of(source, false));
    tell(TOPIC_UNDEFINED, shape, source, taint, shape >> 32,
         (uint32_t)origin.end == source + 1 ? origin.start : NO_ADDRESS, origin.end >> 32);
}

// Accesses

struct Access {
    uint64_t block, me, address, shape, start;
    uint64_t low, high; // what a store writes
    uint64_t taints;    // see COPIED_WORDS_SHIFT

    __device__ bool is(unsigned flags) const
    {
        return shape >> ACCESS_FLAGS_SHIFT & flags;
    }

    __device__ uint32_t size() const
    {
        return (uint8_t)(shape >> ACCESS_SIZE_SHIFT);
    }
};

template <bool IS_SHARED> HELPER uint64_t record_of(const Access &access)
{
    typedef Fields<IS_SHARED> Field;
    uint32_t thread = access.me % (1 << BLOCK_THREAD_BITS), time = time_in(access.block, thread);
    uint32_t size = access.size(), byte = access.address % sizeof(uint32_t);
    uint64_t record =
        (uint32_t)access.shape % SITE_COUNT << RECORD_SITE_SHIFT | (size > 2    ? +WHOLE_WORD
                                                                    : size == 2 ? 4 + byte / 2
                                                                                : byte)
                                                                       << RECORD_BYTES_SHIFT;
    if (!access.is(IS_SHARED ? ACCESS_IS_STRONG : ACCESS_IS_WIDE))
        record |= Field::WEAK;
    if (IS_SHARED)
        return record | thread << RECORD_THREAD_SHIFT | (uint64_t)time << Field::TIME_SHIFT;
    time = min(time / FIRST_TIME, (1 << SHORT_BLOCK_TIME_BITS) - 1) << SHORT_WARP_TIME_BITS |
           min(time % FIRST_TIME, (1 << SHORT_WARP_TIME_BITS) - 1);
    return record | access.me & (Field::TURN | Field::THREAD) | (uint64_t)time << Field::TIME_SHIFT;
}

HELPER uint32_t value_of(const Access &access, uint32_t word)
{
    if (!access.is(ACCESS_HAS_VALUE))
        return access.is(ACCESS_IS_UPDATE) ? VALUE_UPDATED : VALUE_UNKNOWN;
    uint32_t value = (word < 2 ? access.low : access.high) >> word % 2 * 32;
    return __umulhi(value * VALUE_MULTIPLIER, VALUE_HASHES);
}

// The state of the access's first word. Either part may be missing.
struct Shade {
    Cell *cells;
    uint8_t *written;
    uint32_t flags; // of a race there
};

template <bool IS_SHARED> HELPER Shade shade_of(const Access &access)
{
    bool may_race = checks(CHECKS_RACES) && access.is(ACCESS_MAY_RACE);
    bool defines = checks(CHECKS_INIT) && access.is(ACCESS_DEFINES);
    uint64_t word = access.address / sizeof(uint32_t);
    if (IS_SHARED) {
        Block *block = block_at(access.block);
        if (!block || access.address + access.size() > shared_words() * sizeof(uint32_t))
            return Shade{};
        return Shade{may_race ? cells_of(block) + word : nullptr,
                     defines ? written_of(block) + word : nullptr, RACE_IS_SHARED};
    }
    Shade shade = {};
    if (uint64_t written = defines ? table_entry(shadows()->written, access.address) : 0)
        shade.written = in_global<uint8_t>(written + word);
    if (!may_race || !(access.me >> RECORD_TURN_SHIFT))
        return shade;
    uint64_t cells = table_entry(shadows()->cells, access.address);
    shade.flags = cells ? 0 : RACE_IS_LENT;
    cells = cells ? cells + word * sizeof(Cell)
                  : (uint64_t)__warpsan_borrow(access.address, access.me >> RECORD_TURN_SHIFT,
                                               access.shape);
    shade.cells = cells ? in_global<Cell>(cells) : nullptr;
    return shade;
}

// Shared memory may hold the results of spare threads, which nobody goes on to use.
template <bool IS_SHARED> HELPER bool stays_undefined(const Access &access, uint32_t word)
{
    return access.taints >> ((IS_SHARED ? SCRATCH_WORDS_SHIFT : COPIED_WORDS_SHIFT) + word) & 1;
}

// Returns a bit for each word that is undefined. A cached 0 may be stale.
template <bool IS_SHARED, bool WRITES> HELPER uint32_t visit_words(const Access &access)
{
    Shade shade = shade_of<IS_SHARED>(access);
    Visit visit = {0, access.address, access.start, 0, (uint32_t)access.shape, shade.flags};
    uint64_t record = record_of<IS_SHARED>(access);
    if (!IS_SHARED && access.me & MAY_RUN_BESIDE)
        visit.unordered = shadows()->current.unordered;
    uint32_t undefined = 0, word = 0;
#pragma unroll 1
    do {
        bool asks = shade.written && (!WRITES || access.is(ACCESS_NEEDS_VALUE));
        bool seems_written = !asks || shade.written[word];
        if (shade.cells) {
            visit.record = WRITES ? record | value_of(access, word) : record;
            (WRITES ? record_write<IS_SHARED> : record_read<IS_SHARED>)(shade.cells + word, visit);
        }
        if (!seems_written && !__ldcg(shade.written + word))
            undefined |= 1 << word;
        if (WRITES && shade.written && !(asks && seems_written))
            shade.written[word] = !stays_undefined<IS_SHARED>(access, word);
        visit.address += sizeof(uint32_t);
    } while (++word * sizeof(uint32_t) < access.size());
    uint32_t probe = access.shape;
    if (undefined)
        __warpsan_note_origin(probe, access.address + (__ffs(undefined) - 1) * sizeof(uint32_t),
                              access.start);
    if (WRITES && undefined)
        __warpsan_use((uint64_t)SHADOW_USE_ATOMIC << 32 | probe, (probe + 1) << TAINT_SHIFT);
    if (WRITES && !IS_SHARED && (uint32_t)access.taints)
        __warpsan_use((uint64_t)SHADOW_USE_STORE << 32 | probe, (uint32_t)access.taints);
    return undefined;
}

enum { IN_SHARED, IN_GLOBAL, IN_EITHER };

template <int SPACE, bool WRITES> HELPER uint64_t follow(Access access)
{
    uint32_t undefined = 0, low = access.address;
    void *pointer = (void *)access.address;
    if (access.address == NO_ADDRESS) {
    } else if (SPACE == IN_SHARED || (SPACE == IN_EITHER && __isShared(pointer))) {
        if (SPACE == IN_EITHER)
            low = __cvta_generic_to_shared(pointer);
        access.address = low & SHARED_OFFSET_BITS;
        undefined = visit_words<true, WRITES>(access);
    } else if (SPACE == IN_GLOBAL || __isGlobal(pointer)) {
        undefined = visit_words<false, WRITES>(access);
    }
    return undefined;
}

#define ENTRY_POINTS(read, write, space)                                                     \
    ENTRY_POINT uint64_t read(uint64_t block, uint64_t me, uint64_t address, uint64_t shape, \
                              uint64_t start)                                                \
    {                                                                                        \
        return follow<space, false>(Access{block, me, address, shape, start});               \
    }                                                                                        \
    ENTRY_POINT void write(uint64_t block, uint64_t me, uint64_t address, uint64_t shape,    \
                           uint64_t start, uint64_t low, uint64_t high, uint64_t taints)     \
    {                                                                                        \
        follow<space, true>(Access{block, me, address, shape, start, low, high, taints});    \
    }

ENTRY_POINTS(__warpsan_read_shared, __warpsan_write_shared, IN_SHARED)
ENTRY_POINTS(__warpsan_read_global, __warpsan_write_global, IN_GLOBAL)
ENTRY_POINTS(__warpsan_read_generic, __warpsan_write_generic, IN_EITHER)

// For a block that logs. Above the probe, `shape` says whether the address is generic. `slot` is
// where the pointer was loaded from.
ENTRY_POINT void __warpsan_log(uint64_t block, uint64_t address, uint64_t shape, uint64_t slot)
{
    if (!block_at(block) || !block_at(block)->logs)
        return;
    uint32_t is_generic = shape >> 32;
    if (address != NO_ADDRESS && (!is_generic || __isShared((void *)address)) &&
        load_afresh(&shadows()->log_count) <= LOG_SIZE) {
        uint32_t at = atomicAdd(&shadows()->log_count, 1);
        uint32_t offset =
            (is_generic ? __cvta_generic_to_shared((void *)address) : address) & SHARED_OFFSET_BITS;
        if (__isLocal((void *)slot))
            slot = __cvta_generic_to_local((void *)slot) + 1;
        if (at < LOG_SIZE)
            store_bounds(
                (Bounds *)&device_state()->mailbox->log[at],
                Bounds{slot, (uint64_t)(offset << BLOCK_THREAD_BITS | thread_in_block()) << 32 |
                                 (uint32_t)shape});
    }
}

// Warp-level calls

ENTRY_POINT void __warpsan_outsider(uint64_t probe, uint64_t mask)
{
    tell(TOPIC_OUTSIDER, probe, probe, mask);
}

// Returns the taint of a shuffle's result. `operands` has its b and c, and the source lane follows
// from them as in the PTX ISA's description of shfl.sync.
ENTRY_POINT uint64_t __warpsan_shuffle(uint64_t shape, uint64_t operands, uint64_t mask,
                                       uint64_t taint)
{
    int lane = own_lane(), mode = shape >> 32, step = operands & 31;
    int segment = operands >> 40 & 31, clamp = operands >> 32 & 31;
    int bound = (lane & segment) | (clamp & ~segment);
    int source = mode == SHUFFLE_UP     ? lane - step
                 : mode == SHUFFLE_DOWN ? lane + step
                 : mode == SHUFFLE_XOR  ? lane ^ step
                                        : (lane & segment) | (step & ~segment);
    if (mode == SHUFFLE_UP ? source < bound : source > bound)
        source = lane;
    bool is_present = __ballot_sync(mask, true) >> source & 1;
    uint32_t moved = __shfl_sync(mask, (uint32_t)taint, is_present ? source : lane), probe = shape;
    if (is_present || !checks(CHECKS_SYNC))
        return is_present ? moved : 0;
    __warpsan_note_origin(probe, source, 0);
    return (probe + 1) << TAINT_SHIFT;
}
