// A GPU filters normalized integers with 16 bits, and halves as halves.
#include "cpu/texture/channel.h"

#include "cpu/compute/formats.h"

static bool is_half(TexelFormat format)
{
    return format.class == TEXELS_FLOAT && format.channel_size == 2;
}

static int64_t largest(TexelFormat format)
{
    return (int64_t)low_bits(8U * format.channel_size - (format.class == TEXELS_SIGNED));
}

static int64_t integer_of(TexelFormat format, uint32_t stored)
{
    return stored > largest(format) ? stored - 2 * (largest(format) + 1) : stored;
}

static bool is_srgb(const Texture *texture, unsigned channel)
{
    TexelFormat format = texture->texels.format;
    return texture->sampling.is_srgb && format.class == TEXELS_UNSIGNED &&
           format.channel_size == 1 && channel < 3;
}

// IEC 61966-2-1, to 8 significant bits and at most 16 of fraction.
static float decode_srgb(uint32_t stored)
{
    double coded = stored / 255.0;
    double value = coded <= 0.04045 ? coded / 12.92 : pow((coded + 0.055) / 1.055, 2.4);
    double scale = fmin(0x1p16, exp2(7 - floor(log2(value))));
    return (float)(round(value * scale) / scale);
}

ALWAYS_INLINE uint32_t value_of(const Texture *texture, unsigned channel, uint32_t stored)
{
    TexelFormat format = texture->texels.format;
    if (format.class == TEXELS_FLOAT)
        return is_half(format) ? bits_of_f32(format_widen(FORMAT_F16, stored)) : stored;
    if (!texture->sampling.scales_integers)
        return (uint32_t)integer_of(format, stored);
    if (is_srgb(texture, channel))
        return bits_of_f32(decode_srgb(stored));
    return bits_of_f32(fmaxf((float)integer_of(format, stored) / (float)largest(format), -1));
}

ALWAYS_INLINE double term_of(const Texture *texture, unsigned channel, uint32_t stored)
{
    TexelFormat format = texture->texels.format;
    if (format.class == TEXELS_FLOAT || is_srgb(texture, channel))
        return f32_of_bits(value_of(texture, channel, stored));
    return (double)integer_of(format, stored);
}

ALWAYS_INLINE uint32_t value_of_mean(const Texture *texture, unsigned channel, double mean)
{
    TexelFormat format = texture->texels.format;
    if (is_half(format) || is_srgb(texture, channel)) {
        float odd = f32_rounded_to_odd(mean);
        uint32_t half = format_narrow(FORMAT_F16, odd, ROUND_NEAREST_AWAY, false);
        return bits_of_f32(format_widen(FORMAT_F16, half));
    }
    if (format.class == TEXELS_FLOAT) // a tie goes away from zero
        return isnan(mean) ? F32_NAN : bits_of_f32((float)(mean * (1 + 0x1p-52)));
    if (!texture->sampling.scales_integers)
        return (uint32_t)(int64_t)mean;
    double unit = (double)largest((TexelFormat){format.class, 1, 2});
    return bits_of_f32((float)fmax(floor(mean * unit / (double)largest(format) + 0.5) / unit, -1));
}

// Plain floats need so little that a loop over all lanes is vector code.
#define FOR_EACH_TEXEL(lane, texture, lanes, statement)       \
    do {                                                      \
        TexelFormat format = (texture)->texels.format;        \
        if (format.class == TEXELS_FLOAT && !is_half(format)) \
            for (unsigned lane = 0; lane < WARP_SIZE; lane++) \
                statement;                                    \
        else                                                  \
            FOR_EACH_LANE(lane, lanes)                        \
                statement;                                    \
    } while (0)

void channel_read(const Texture *texture, unsigned channel, LaneMask lanes, const uint32_t *stored,
                  uint32_t *results)
{
    uint32_t values[WARP_SIZE];
    FOR_EACH_TEXEL(lane, texture, lanes, values[lane] = value_of(texture, channel, stored[lane]));
    copy_words(results, values, lanes);
}

void channel_add(const Texture *texture, unsigned channel, LaneMask lanes, const uint32_t *stored,
                 const uint32_t *weights, double *sums)
{
    union {
        double values[WARP_SIZE];
        uint64_t bits[WARP_SIZE];
    } added;
    FOR_EACH_TEXEL(lane, texture, lanes,
                   added.values[lane] = sums[lane] + (int32_t)weights[lane] *
                                                         term_of(texture, channel, stored[lane]));
    copy_wides((uint64_t *)sums, added.bits, lanes);
}

void channel_read_sums(const Texture *texture, unsigned channel, LaneMask lanes, const double *sums,
                       uint32_t *results)
{
    uint32_t values[WARP_SIZE];
    FOR_EACH_TEXEL(lane, texture, lanes,
                   values[lane] = value_of_mean(texture, channel, sums[lane] / WHOLE_WEIGHT));
    copy_words(results, values, lanes);
}

uint32_t channel_of_border(const Texture *texture, unsigned channel)
{
    TexelFormat format = texture->texels.format;
    float value = texture->texels.is_buffer ? 0 : texture->sampling.border[channel];
    uint32_t stored = bits_of_f32(value);
    if (is_half(format))
        return format_narrow(FORMAT_F16, value, ROUND_NEAREST, false);
    if (texture->sampling.scales_integers) {
        value = fminf(fmaxf(value, format.class == TEXELS_SIGNED ? -1 : 0), 1);
        stored = (uint32_t)lroundf(value * (float)largest(format));
    }
    return stored & (uint32_t)low_bits(8U * format.channel_size);
}

uint32_t channel_write(TexelFormat format, uint32_t value)
{
    float real = f32_of_bits(value);
    if (is_half(format))
        return format_narrow(FORMAT_F16, real, ROUND_TO_ZERO, false) |
               (signbit(real) ? format_sign(FORMAT_F16) : 0);
    if (format.class == TEXELS_FLOAT)
        return value;
    int64_t whole = format.class == TEXELS_SIGNED ? (int64_t)(int32_t)value : value;
    return (uint32_t)LESSER(GREATER(whole, -largest(format) - 1), largest(format));
}
