// Works out which texels a lookup reads, and their weights, with the arithmetic of a Hopper GPU.
#pragma once

#include "cpu/texture/lookup.h"

// What one lane asks for.
typedef struct {
    Geometry geometry;
    bool is_whole; // the coordinates are indices
    double coordinates[3];
    int32_t offsets[3];
    uint32_t layer;
    float level;
    bool has_level, has_slopes;
    float slopes[2][3];
} Query;

enum { WHOLE_WEIGHT = 256, MOST_TAPS = 16, ON_BORDER = 0 };

typedef struct {
    unsigned count;
    uint64_t addresses[MOST_TAPS]; // or ON_BORDER
    uint16_t weights[MOST_TAPS];   // none is 0, and they add up to WHOLE_WEIGHT
} Taps;

// `base` is the texture's first level.
void taps_of_fetch(Taps *taps, const Texture *texture, const Level *base, Query *query);

// The four texels that a filter would blend, in the order in which tld4 returns them.
void taps_of_gather(Taps *taps, const Texture *texture, const Level *base, Query *query);
