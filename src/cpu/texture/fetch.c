// tex and tld4: reads a warp's texels through the checks, and blends or gathers them.
#include "cpu/compute/formats.h"
#include "cpu/taint.h"
#include "cpu/texture/taps.h"

enum { CHANNELS = 4 };

// One lookup by a warp. Each lane gets four values: its channels, or one channel of four texels.
typedef struct {
    Worker *worker;
    const Texture *texture;
    Request request;
    Parcel texels; // of the last tap
    uint32_t values[CHANNELS][WARP_SIZE];
    LaneMask undefined[CHANNELS];
    Taint taints[WARP_SIZE];

    LaneMask blended; // the lanes that have sums instead of values so far
    double sums[CHANNELS][WARP_SIZE];

    unsigned gathered_channel, gathered_count;
} Fetch;

static const void *register_of(const Registers *registers, const Operand *operand, unsigned nth)
{
    return operand ? slot_data(registers, operand[nth].slot) : NULL;
}

static void read_query(Query *restrict query, const Registers *registers, const Lookup *lookup)
{
    query->geometry = lookup->geometry;
    query->lanes = registers->active;
    query->is_whole = lookup->has_whole_coordinates;
    query->layers = register_of(registers, lookup->layer, 0);
    query->levels = register_of(registers, lookup->level, 0);
    query->offsets[1] = NULL;
    for (unsigned axis = 0; axis < lookup->geometry.dimensions; axis++) {
        const uint32_t *bits = register_of(registers, lookup->coordinates, axis);
        if (query->is_whole)
            for (unsigned lane = 0; lane < WARP_SIZE; lane++)
                query->coordinates[axis][lane] = (int32_t)bits[lane];
        else
            for (unsigned lane = 0; lane < WARP_SIZE; lane++)
                query->coordinates[axis][lane] = f32_of_bits(bits[lane]);
        query->offsets[axis] = register_of(registers, lookup->offsets, axis);
        for (unsigned at = 0; at < 2; at++)
            query->slopes[at][axis] = register_of(registers, lookup->slopes[at], axis);
    }
}

// Reading texels

static bool read_texels(Fetch *fetch, const Tap *tap)
{
    fetch->request.lanes = tap->lanes & ~tap->on_border;
    copy_wides(fetch->request.addresses, tap->addresses, ALL_LANES);
    return access_read(fetch->worker, &fetch->request, &fetch->texels);
}

ALWAYS_INLINE void extract(uint32_t *restrict stored, const uint8_t *bytes, size_t stride,
                           unsigned size)
{
    for (unsigned lane = 0; lane < WARP_SIZE; lane++)
        stored[lane] = (uint32_t)parcel_element(bytes + lane * stride, size, false);
}

// One channel of the tap's texels, as memory holds it. It goes into value number `value`.
static void take_channel(Fetch *fetch, const Tap *tap, unsigned channel, unsigned value,
                         uint32_t *stored)
{
    TexelFormat format = fetch->texture->texels.format;
    const Parcel *texels = &fetch->texels;
    size_t size = format.channel_size, stride = texel_size(format), start = channel * size;
    if (size == sizeof(uint32_t) && stride == size)
        copy_words(stored, (const uint32_t *)texels->values, ALL_LANES);
    else if (size == sizeof(uint32_t))
        extract(stored, texels->values + start, stride, sizeof(uint32_t));
    else if (size == sizeof(uint16_t))
        extract(stored, texels->values + start, stride, sizeof(uint16_t));
    else
        extract(stored, texels->values + start, stride, sizeof(uint8_t));
    FOR_EACH_LANE(lane, tap->on_border)
        stored[lane] = channel_of_border(fetch->texture, channel);
    FOR_EACH_LANE(lane, texels->tainted) {
        if (parcel_element(texels->undefined + lane * stride + start, format.channel_size, false)) {
            fetch->undefined[value] |= lane_bit(lane);
            fetch->taints[lane] = texels->taints[lane];
        }
    }
}

// A texel that has all the weight is not filtered.
static bool blend_tap(const Tap *tap, void *argument)
{
    Fetch *fetch = argument;
    if (!read_texels(fetch, tap))
        return false;
    LaneMask whole = tap->lanes & lanes_holding(tap->weights, WHOLE_WEIGHT);
    LaneMask partial = tap->lanes & ~whole;
    for (unsigned channel = 0; channel < fetch->texture->texels.format.channels; channel++) {
        uint32_t stored[WARP_SIZE];
        take_channel(fetch, tap, channel, channel, stored);
        if (whole)
            channel_read(fetch->texture, channel, whole, stored, fetch->values[channel]);
        if (partial && !fetch->blended)
            memset(fetch->sums[channel], 0, sizeof fetch->sums[channel]);
        if (partial)
            channel_add(fetch->texture, channel, partial, stored, tap->weights,
                        fetch->sums[channel]);
    }
    fetch->blended |= partial;
    return true;
}

static bool gather_tap(const Tap *tap, void *argument)
{
    Fetch *fetch = argument;
    unsigned channel = fetch->gathered_channel, value = fetch->gathered_count++;
    if (!read_texels(fetch, tap))
        return false;
    if (channel < fetch->texture->texels.format.channels) {
        uint32_t stored[WARP_SIZE];
        take_channel(fetch, tap, channel, value, stored);
        channel_read(fetch->texture, channel, tap->lanes, stored, fetch->values[value]);
    }
    return true;
}

// Results

// Halves take a register each, or one for two.
static void narrow_values(Fetch *fetch, unsigned per_register)
{
    for (unsigned at = 0; at < CHANNELS; at++) {
        uint32_t *to = fetch->values[at / per_register];
        for (unsigned lane = 0; lane < WARP_SIZE; lane++) {
            uint32_t half = format_narrow(FORMAT_F16, f32_of_bits(fetch->values[at][lane]),
                                          ROUND_NEAREST, false);
            to[lane] = at % per_register ? to[lane] | half << 16 : half;
        }
    }
}

static void put_taints(Fetch *fetch, const Operand *result, const LaneMask *undefined,
                       unsigned count, unsigned bits)
{
    FOR_EACH_LANE(lane, undefined[0] | undefined[count - 1]) {
        uint64_t mask = 0;
        for (unsigned at = 0; at < count; at++)
            mask |= undefined[at] & lane_bit(lane) ? low_bits(bits) << at * bits : 0;
        taint_set(fetch->worker, fetch->worker->frame, result, lane, mask, fetch->taints[lane]);
    }
}

static void put_results(Fetch *fetch, const Lookup *lookup)
{
    const Registers *registers = &fetch->worker->registers;
    Elements data = lookup->data;
    unsigned per_register = data.count == CHANNELS ? 1 : 2,
             bits = 8 * data.element_size / per_register;
    if (bits == 16)
        narrow_values(fetch, per_register);
    for (size_t at = 0; at < data.count; at++) {
        copy_words(slot_data(registers, data.operands[at].slot), fetch->values[at],
                   registers->active);
        put_taints(fetch, &data.operands[at], &fetch->undefined[at * per_register], per_register,
                   bits);
    }
    if (lookup->is_resident)
        copy_predicate(slot_data(registers, lookup->is_resident->slot), ALL_LANES,
                       registers->active);
}

static void start_fetch(Fetch *fetch, Worker *worker, const Op *op, const Texture *texture)
{
    fetch->worker = worker;
    fetch->texture = texture;
    fetch->blended = 0;
    for (unsigned at = 0; at < CHANNELS; at++) {
        copy_words(fetch->values[at], (const uint32_t[WARP_SIZE]){0}, ALL_LANES);
        fetch->undefined[at] = 0;
    }
    lookup_request(&fetch->request, worker, op, texel_size(texture->texels.format));
}

bool serve_fetch(Worker *worker, const Op *op, const Lookup *lookup, const Texture *texture)
{
    Fetch fetch;
    Query query;
    start_fetch(&fetch, worker, op, texture);
    read_query(&query, &worker->registers, lookup);
    if (!taps_of_fetch(texture, &query, blend_tap, &fetch))
        return false;
    for (unsigned at = 0; fetch.blended && at < texture->texels.format.channels; at++)
        channel_read_sums(texture, at, fetch.blended, fetch.sums[at], fetch.values[at]);
    put_results(&fetch, lookup);
    return true;
}

bool serve_gather(Worker *worker, const Op *op, const Lookup *lookup, const Texture *texture)
{
    Fetch fetch;
    Query query;
    start_fetch(&fetch, worker, op, texture);
    read_query(&query, &worker->registers, lookup);
    PtxModifier choice = lookup->choice;
    fetch.gathered_channel = choice == PTX_MOD_R   ? 0
                             : choice == PTX_MOD_G ? 1
                             : choice == PTX_MOD_B ? 2
                                                   : 3;
    fetch.gathered_count = 0;
    if (!taps_of_gather(texture, &query, gather_tap, &fetch))
        return false;
    put_results(&fetch, lookup);
    return true;
}
