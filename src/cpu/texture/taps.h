// Works out which texels a lookup reads, and their weights, with the arithmetic of a Hopper GPU.
#pragma once

#include "cpu/texture/channel.h"
#include "cpu/texture/lookup.h"

// What a warp asks for. Lanes that take no part hold any values.
typedef struct {
    Geometry geometry;
    LaneMask lanes;
    bool is_whole; // the coordinates are indices
    double coordinates[3][WARP_SIZE];
    const int32_t *offsets[3]; // these are registers, or NULL
    const uint32_t *layers;
    const float *levels, *slopes[2][3];
} Query;

// One texel for each of some lanes.
typedef struct {
    LaneMask lanes, on_border;
    uint64_t addresses[WARP_SIZE];
    uint32_t weights[WARP_SIZE]; // none is 0, and a lane's add up to WHOLE_WEIGHT
} Tap;

// Returns false to hear of no more, and then so do the next two.
typedef bool TapReader(const Tap *tap, void *argument);

bool taps_of_fetch(const Texture *texture, Query *query, TapReader *read, void *argument);

// The four texels that a filter would blend, in the order in which tld4 returns them.
bool taps_of_gather(const Texture *texture, Query *query, TapReader *read, void *argument);
