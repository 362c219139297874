// Texture and surface objects: how a kernel sees memory as texels. The host creates and destroys
// them under a lock of its own, while kernels look them up.
#pragma once

#include "report/finding.h"

typedef enum { TEXELS_UNSIGNED, TEXELS_SIGNED, TEXELS_FLOAT } TexelClass;

typedef struct {
    TexelClass class;
    uint8_t channels, channel_size; // 1, 2 or 4 each
} TexelFormat;

static inline unsigned texel_size(TexelFormat format)
{
    return (unsigned)format.channels * format.channel_size;
}

enum { CUBE_FACES = 6 };

// Rows of texels, then slices or layers, then mipmap levels, each after the one before.
typedef struct {
    TexelFormat format;
    uint32_t
        size[3]; // 0 for a dimension that it does not have; the last counts layers and faces too
    bool is_layered, is_cube;
    bool is_buffer; // plain memory of one dimension
    uint32_t levels;
    uint64_t address;
    uint64_t pitch; // 0 for the least that aligns every row for the widest access
} Texels;

typedef struct {
    uint32_t size[3]; // at least 1 each
    uint64_t address, row_size, pitch, slice_pitch;
} Level;

// The level after the last starts where the texels end.
Level texels_level(const Texels *texels, uint32_t number);

typedef enum { ADDRESS_WRAP, ADDRESS_CLAMP, ADDRESS_MIRROR, ADDRESS_BORDER } AddressMode;

typedef struct {
    AddressMode modes[3];
    bool filters, blends_levels;
    bool has_normalized_coordinates;
    bool scales_integers; // to between 0 or -1 and 1
    bool is_srgb, is_seamless;
    float bias, lowest_level, highest_level;
    float border[4];
} Sampling;

typedef struct {
    uint64_t handle;
    bool is_surface;
    Texels texels;
    Level first_level; // texture_add works it out
    Sampling sampling;
    const HostStack *created, *destroyed; // the second is NULL while it lives
    void *description;                    // the device layer's
} Texture;

// Copies it and gives it a handle. NULL if too many are alive.
Texture *texture_add(Texture texture);

// NULL if the handle was never given out. A destroyed one is known until a million more are made.
Texture *texture_find(uint64_t handle);
