// tex and tld4: reads each lane's texels through the checks, and blends or gathers them.
#include "cpu/compute/formats.h"
#include "cpu/texture/channel.h"
#include "cpu/texture/taps.h"

enum { CHANNELS = 4 };

// What one lane reads.
typedef struct {
    Taps taps;
    uint32_t stored[MOST_TAPS][CHANNELS];
    uint8_t undefined[MOST_TAPS]; // a bit for each channel
    Taint taint;                  // of one of those
} Reading;

static double number_in(const Registers *registers, const Operand *operand, unsigned lane,
                        bool is_whole)
{
    uint32_t bits = (uint32_t)operand_get(registers, operand, lane);
    return is_whole ? (double)(int32_t)bits : f32_of_bits(bits);
}

static Query query_of(const Registers *registers, const Lookup *lookup, unsigned lane)
{
    Query query = {lookup->geometry, lookup->has_whole_coordinates, .has_level = lookup->level,
                   .has_slopes = lookup->slopes[0]};
    for (unsigned axis = 0; axis < lookup->geometry.dimensions; axis++) {
        query.coordinates[axis] =
            number_in(registers, lookup->coordinates + axis, lane, query.is_whole);
        if (lookup->offsets)
            query.offsets[axis] = (int32_t)operand_get(registers, lookup->offsets + axis, lane);
        for (unsigned at = 0; query.has_slopes && at < 2; at++)
            query.slopes[at][axis] =
                (float)number_in(registers, lookup->slopes[at] + axis, lane, false);
    }
    if (lookup->layer)
        query.layer = (uint32_t)operand_get(registers, lookup->layer, lane);
    if (lookup->level)
        query.level = (float)number_in(registers, lookup->level, lane, false);
    return query;
}

static void take_texel(Reading *reading, unsigned tap, const Texture *texture, const Parcel *parcel,
                       unsigned lane)
{
    TexelFormat format = texture->texels.format;
    bool is_border = reading->taps.addresses[tap] == ON_BORDER;
    reading->undefined[tap] = 0;
    for (unsigned channel = 0; channel < format.channels; channel++) {
        size_t at = ((size_t)lane * format.channels + channel) * format.channel_size;
        reading->stored[tap][channel] =
            is_border ? channel_of_border(texture, channel)
                      : (uint32_t)parcel_element(parcel->values + at, format.channel_size, false);
        if (!is_border && parcel->tainted & lane_bit(lane) &&
            parcel_element(parcel->undefined + at, format.channel_size, false)) {
            reading->undefined[tap] |= 1 << channel;
            reading->taint = parcel->taints[lane];
        }
    }
}

// One access serves the same tap of all lanes.
static bool read_taps(Worker *worker, const Op *op, const Texture *texture, Reading *readings)
{
    Request request;
    Parcel parcel;
    lookup_request(&request, worker, op, texel_size(texture->texels.format));
    LaneMask lanes = worker->registers.active;
    for (unsigned tap = 0; lanes; tap++) {
        request.lanes = 0;
        FOR_EACH_LANE(lane, lanes) {
            request.addresses[lane] = readings[lane].taps.addresses[tap];
            request.lanes |= request.addresses[lane] == ON_BORDER ? 0 : lane_bit(lane);
        }
        if (!access_read(worker, &request, &parcel))
            return false;
        LaneMask later = 0;
        FOR_EACH_LANE(lane, lanes) {
            take_texel(&readings[lane], tap, texture, &parcel, lane);
            later |= tap + 1 < readings[lane].taps.count ? lane_bit(lane) : 0;
        }
        lanes = later;
    }
    return true;
}

// One of the four values that a lane gets.
typedef struct {
    uint32_t bits;
    bool is_undefined;
} Result;

static Result pick(const Texture *texture, const Reading *reading, unsigned tap, unsigned channel)
{
    if (channel >= texture->texels.format.channels)
        return (Result){0};
    return (Result){channel_read(texture, channel, reading->stored[tap][channel]),
                    reading->undefined[tap] >> channel & 1};
}

static Result blend(const Texture *texture, const Reading *reading, unsigned channel)
{
    if (reading->taps.count == 1 || channel >= texture->texels.format.channels)
        return pick(texture, reading, 0, channel);
    double sum = 0;
    unsigned undefined = 0;
    for (unsigned tap = 0; tap < reading->taps.count; tap++) {
        sum += reading->taps.weights[tap] *
               channel_term(texture, channel, reading->stored[tap][channel]);
        undefined |= reading->undefined[tap];
    }
    return (Result){channel_of_mean(texture, channel, sum / WHOLE_WEIGHT),
                    undefined >> channel & 1};
}

// Results of half the size are .f16.
static void put_results(Parcel *parcel, unsigned lane, size_t size, const Result results[CHANNELS],
                        const Reading *reading)
{
    for (unsigned at = 0; at < CHANNELS; at++) {
        size_t offset = ((size_t)lane * CHANNELS + at) * size;
        uint32_t bits = results[at].bits, undefined = results[at].is_undefined ? UINT32_MAX : 0;
        if (size == 2)
            bits = format_narrow(FORMAT_F16, f32_of_bits(bits), ROUND_NEAREST, false);
        copy_value(parcel->values + offset, &bits, size == 2 ? 2 : 4);
        copy_value(parcel->undefined + offset, &undefined, size == 2 ? 2 : 4);
        if (undefined) {
            parcel->tainted |= lane_bit(lane);
            parcel->taints[lane] = reading->taint;
        }
    }
}

static unsigned gathered_channel(const Lookup *lookup)
{
    PtxModifier choice = lookup->choice;
    return choice == PTX_MOD_R ? 0 : choice == PTX_MOD_G ? 1 : choice == PTX_MOD_B ? 2 : 3;
}

static bool serve(Worker *worker, const Op *op, const Lookup *lookup, const Texture *texture,
                  bool gathers)
{
    const Registers *registers = &worker->registers;
    Reading readings[WARP_SIZE];
    Level base = texels_level(&texture->texels, 0);
    FOR_EACH_LANE(lane, registers->active) {
        Query query = query_of(registers, lookup, lane);
        (gathers ? taps_of_gather : taps_of_fetch)(&readings[lane].taps, texture, &base, &query);
    }
    if (!read_taps(worker, op, texture, readings))
        return false;
    Parcel parcel;
    parcel.tainted = 0;
    FOR_EACH_LANE(lane, registers->active) {
        Result results[CHANNELS];
        for (unsigned at = 0; at < CHANNELS; at++)
            results[at] = gathers ? pick(texture, &readings[lane], at, gathered_channel(lookup))
                                  : blend(texture, &readings[lane], at);
        put_results(&parcel, lane, lookup->data.count * lookup->data.element_size / CHANNELS,
                    results, &readings[lane]);
        if (lookup->is_resident)
            operand_set(registers, lookup->is_resident, lane, true);
    }
    parcel_unpack(worker, &parcel, lookup->data);
    return true;
}

bool serve_fetch(Worker *worker, const Op *op, const Lookup *lookup, const Texture *texture)
{
    return serve(worker, op, lookup, texture, false);
}

bool serve_gather(Worker *worker, const Op *op, const Lookup *lookup, const Texture *texture)
{
    return serve(worker, op, lookup, texture, true);
}
