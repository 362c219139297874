// The common forms test all lanes against the site's last region at once, and move their data in
// vectors where the addresses allow it. Anything else takes the general way.
#include "cpu/memory/load_store.h"

#include "cpu/memory/definedness.h"
#include "cpu/memory/local.h"
#include "cpu/memory/overhang.h"
#include "cpu/memory/parcel.h"

NEVER_INLINE const Op *load_any(Registers *registers, const Op *op)
{
    Worker *worker = worker_of(registers);
    if (op->access->space == PTX_SPACE_GENERIC && local_try_load(worker, op))
        return op + 1;
    Request request;
    Parcel parcel;
    request_prepare(&request, worker, op->access, op->offset);
    if ((op->access->padding ? overhang_read : access_read)(worker, &request, &parcel))
        parcel_unpack(worker, &parcel, elements_of(op->access));
    return op + 1;
}

NEVER_INLINE const Op *store_any(Registers *registers, const Op *op)
{
    Worker *worker = worker_of(registers);
    if (op->access->space == PTX_SPACE_GENERIC && local_try_store(worker, op))
        return op + 1;
    Request request;
    Parcel parcel;
    request_prepare(&request, worker, op->access, op->offset);
    parcel_pack(worker, &parcel, elements_of(op->access));
    access_write(worker, &request, &parcel);
    return op + 1;
}

ALWAYS_INLINE bool find_spread(const Registers *registers, const Op *op, const Region *region,
                               Spread *spread, unsigned size)
{
    const AccessSite *site = op->access;
    const void *addresses = slot_data(registers, site->address);
    LaneMask lanes = registers->active;
    if (lane_count(lanes) <= FEW_LANES)
        return spread_fill_few(spread, addresses, site->has_wide_address,
                               (uint64_t)op->offset - region->address, lanes, region->span, size,
                               (uint32_t)region->address);
    // Written out so that each case is compiled with its constants.
    if (lanes == ALL_LANES)
        return site->has_wide_address
                   ? region_spread(region, spread, addresses, true, op->offset, ALL_LANES, size)
                   : region_spread(region, spread, addresses, false, op->offset, ALL_LANES, size);
    return site->has_wide_address
               ? region_spread(region, spread, addresses, true, op->offset, lanes, size)
               : region_spread(region, spread, addresses, false, op->offset, lanes, size);
}

// Loads

ALWAYS_INLINE uint32_t word_at(const uint8_t *bytes, uint32_t offset)
{
    uint32_t word;
    memcpy(&word, bytes + offset, sizeof word);
    return word;
}

// Lanes that take no part have offset 0, which is safe to read, so there is no branch for each.
ALWAYS_INLINE WordChunk gather_chunk(const uint8_t *bytes, const uint32_t *offsets)
{
    WordChunk steps = *(const WordChunk *)offsets - offsets[0];
    if (chunk_is_zero(steps ^ CHUNK_LANES * (uint32_t)sizeof(uint32_t)))
        return *(const WordChunk *)(bytes + offsets[0]);
    if (chunk_is_zero(steps))
        return (WordChunk){0} + word_at(bytes, offsets[0]);
    WordChunk words;
    UNROLLED
    for (unsigned lane = 0; lane < CHUNK_WORDS; lane++)
        words[lane] = word_at(bytes, offsets[lane]);
    return words;
}

// Another worker may be writing the word that such a lane reads and drops. ThreadSanitizer cannot
// tell that it is dropped, so under it those lanes read nothing.
#ifdef __SANITIZE_THREAD__
enum { MOST_LANES_ONE_BY_ONE = WARP_SIZE };
#else
enum { MOST_LANES_ONE_BY_ONE = FEW_LANES };
#endif

ALWAYS_INLINE void gather_words(uint32_t *to, const uint8_t *bytes, const Spread *spread)
{
    LaneMask lanes = spread->lanes;
    if (lanes == ALL_LANES) {
        UNROLLED
        for (unsigned lane = 0; lane < WARP_SIZE; lane += CHUNK_WORDS)
            *(WordChunk *)(to + lane) = gather_chunk(bytes, spread->offsets + lane);
    } else if (lane_count(lanes) <= MOST_LANES_ONE_BY_ONE) {
        FOR_EACH_LANE(lane, lanes)
            to[lane] = word_at(bytes, spread->offsets[lane]);
    } else {
        UNROLLED
        for (unsigned lane = 0; lane < WARP_SIZE; lane += CHUNK_WORDS)
            blend_word_chunk(to, lane, gather_chunk(bytes, spread->offsets + lane), lanes);
    }
}

ALWAYS_INLINE void put_element(void *slot, unsigned lane, const uint8_t *bytes, unsigned size,
                               bool is_signed)
{
    uint64_t value = parcel_element(bytes, size, is_signed);
    if (size == sizeof(uint64_t))
        ((uint64_t *)slot)[lane] = value;
    else
        ((uint32_t *)slot)[lane] = (uint32_t)value;
}

ALWAYS_INLINE void gather(const Registers *registers, const Op *op, const uint8_t *bytes,
                          const Spread *spread, unsigned element_size, unsigned count,
                          bool is_signed)
{
    void *slots[4];
    UNROLLED
    for (unsigned element = 0; element < count; element++)
        slots[element] = slot_data(registers, op->slots[element]);
    if (spread_is_even(spread, 0)) {
        uint8_t value[LARGEST_ACCESS];
        memcpy(value, bytes + spread->highest, (size_t)element_size * count);
        UNROLLED
        for (unsigned element = 0; element < count; element++)
            for (unsigned lane = 0; lane < WARP_SIZE; lane++)
                put_element(slots[element], lane, value + (size_t)element * element_size,
                            element_size, is_signed);
        return;
    }
    size_t size = (size_t)element_size * count;
    if (spread_is_even(spread, (uint32_t)size)) {
        uint8_t values[WARP_SIZE * LARGEST_ACCESS];
        memcpy(values, bytes + spread->offsets[0], WARP_SIZE * size);
        UNROLLED
        for (size_t element = 0; element < count; element++)
            for (unsigned lane = 0; lane < WARP_SIZE; lane++)
                put_element(slots[element], lane, values + lane * size + element * element_size,
                            element_size, is_signed);
        return;
    }
    FOR_EACH_LANE(lane, spread->lanes) {
        uint8_t value[LARGEST_ACCESS];
        memcpy(value, bytes + spread->offsets[lane], (size_t)element_size * count);
        UNROLLED
        for (unsigned element = 0; element < count; element++)
            put_element(slots[element], lane, value + (size_t)element * element_size, element_size,
                        is_signed);
    }
}

ALWAYS_INLINE const Op *load(Registers *registers, const Op *op, unsigned element_size,
                             unsigned count)
{
    Worker *worker = worker_of(registers);
    const AccessSite *site = op->access;
    Region *region = &worker->regions[site->region];
    unsigned size = element_size * count;
    Spread spread;
    if (UNLIKELY(!find_spread(registers, op, region, &spread, size) ||
                 !definedness_holds(region, &spread, size)))
        return load_any(registers, op);
    if (access_is_watched(region, worker->block->phase.reads))
        access_watch_read(worker, site, place_of_site(worker->frame, site), region, &spread, NULL);
    // The next warp or block mostly reads on from here, in more streams than the processor follows.
    if (spread.lanes == ALL_LANES) {
        __builtin_prefetch(region->bytes + spread.highest + 64);
        __builtin_prefetch(region->bytes + spread.offsets[0] + 128);
    }
    if (element_size == sizeof(uint32_t) && count == 1)
        gather_words(slot_data(registers, op->slots[0]), region->bytes, &spread);
    else if (element_size < sizeof(uint32_t) && site->is_signed)
        gather(registers, op, region->bytes, &spread, element_size, count, true);
    else
        gather(registers, op, region->bytes, &spread, element_size, count, false);
    return op + 1;
}

// Stores

ALWAYS_INLINE const Op *store(Registers *registers, const Op *op, unsigned element_size,
                              unsigned count)
{
    Worker *worker = worker_of(registers);
    const AccessSite *site = op->access;
    Region *region = &worker->regions[site->region];
    Spread spread;
    if (UNLIKELY(worker->frame->tainted_slots ||
                 !find_spread(registers, op, region, &spread, element_size * count)))
        return store_any(registers, op);
    // A register of the value's own size is laid out like a parcel already.
    const uint8_t *values = slot_data(registers, op->slots[1]);
    _Alignas(CHUNK_BYTES) uint8_t packed[WARP_SIZE * LARGEST_ACCESS];
    if (count > 1 || element_size < sizeof(uint32_t)) {
        const uint8_t *slots[4];
        for (unsigned element = 0; element < count; element++)
            slots[element] = slot_data(registers, op->slots[1 + element]);
        for (size_t lane = 0; lane < WARP_SIZE; lane++) {
            UNROLLED
            for (size_t element = 0; element < count; element++)
                memcpy(packed + (lane * count + element) * element_size,
                       slots[element] + lane * GREATER(element_size, sizeof(uint32_t)),
                       element_size);
        }
        values = packed;
    }
    access_store(worker, site, place_of_site(worker->frame, site), region, &spread, values, NULL);
    return op + 1;
}

// The load's name, the store's, the size of an element, and how many there are.
#define SHAPES(SHAPE)                      \
    SHAPE(load_1, store_1, 1, 1)           \
    SHAPE(load_2, store_2, 2, 1)           \
    SHAPE(load_4, store_4, 4, 1)           \
    SHAPE(load_8, store_8, 8, 1)           \
    SHAPE(load_1_by_4, store_1_by_4, 1, 4) \
    SHAPE(load_2_by_2, store_2_by_2, 2, 2) \
    SHAPE(load_2_by_4, store_2_by_4, 2, 4) \
    SHAPE(load_4_by_2, store_4_by_2, 4, 2) \
    SHAPE(load_4_by_4, store_4_by_4, 4, 4) \
    SHAPE(load_8_by_2, store_8_by_2, 8, 2)

#define DEFINE_HANDLERS(load_name, store_name, element_size, count) \
    static const Op *load_name(Registers *registers, const Op *op)  \
    {                                                               \
        return load(registers, op, element_size, count);            \
    }                                                               \
    static const Op *store_name(Registers *registers, const Op *op) \
    {                                                               \
        return store(registers, op, element_size, count);           \
    }
SHAPES(DEFINE_HANDLERS)

static const struct {
    Handler *load, *store;
    unsigned element_size, count;
} shapes[] = {
#define LIST_SHAPE(...) {__VA_ARGS__},
    SHAPES(LIST_SHAPE)};

Handler *load_store_choose(const AccessSite *site)
{
    for (size_t at = 0; site->has_natural_widths && at < COUNT_OF(shapes); at++)
        if (shapes[at].element_size == site->element_size &&
            shapes[at].count == site->element_count)
            return site->record.writes ? shapes[at].store : shapes[at].load;
    return site->record.writes ? store_any : load_any;
}
