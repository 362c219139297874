// "Texture Fetching" in the CUDA programming guide gives the formulas. Where and how they round
// was measured: see tests/hardware/textures.py.
#include "cpu/texture/taps.h"

#include <math.h>

enum { FRACTION_BITS = 8, HALF_WEIGHT = WHOLE_WEIGHT / 2, LEAST_NORMALIZED_BITS = 21 };

// A lookup in one level.
typedef struct {
    const Texture *texture;
    const Query *query;
    Level level;
    AddressMode modes[3];
    bool crosses_seams;
    unsigned dimensions;
    uint32_t slice; // the layer, or the face among all layers
} Surface;

// Cubes

// For each face: the axis that it faces, then those that its s and t run along; from 1, with signs.
static const int8_t faces[CUBE_FACES][3] = {{1, -3, -2}, {-1, 3, -2}, {2, 1, 3},
                                            {-2, 1, -3}, {3, 1, -2},  {-3, -1, -2}};

static double along(const double vector[3], int axis)
{
    return axis < 0 ? -vector[-axis - 1] : vector[axis - 1];
}

static unsigned face_towards(const double direction[3])
{
    unsigned axis = fabs(direction[1]) >= fabs(direction[0]);
    axis = fabs(direction[2]) >= fabs(direction[axis]) ? 2 : axis;
    return 2 * axis + (direction[axis] < 0);
}

// Turns a direction into normalized coordinates on the face that it returns.
static unsigned project(double place[3])
{
    unsigned face = face_towards(place);
    float scale = 0.5F / (float)along(place, faces[face][0]);
    float s = (float)along(place, faces[face][1]), t = (float)along(place, faces[face][2]);
    scale = isinf(scale) ? 0 : scale;
    place[0] = fmaf(s, scale, 1.5F) - 1.0;
    place[1] = fmaf(t, scale, 1.5F) - 1.0;
    return face;
}

// Moves a texel that is beyond the edge of its face to the face on that side.
static void cross_seam(int64_t index[3], uint32_t *slice, uint32_t size)
{
    const int8_t *face = faces[*slice % CUBE_FACES];
    double own[3] = {size, 2.0 * (double)index[0] + 1 - size, 2.0 * (double)index[1] + 1 - size};
    double place[3] = {0};
    for (unsigned at = 0; at < 3; at++)
        place[abs(face[at]) - 1] = face[at] < 0 ? -own[at] : own[at];
    *slice = *slice - *slice % CUBE_FACES + project(place);
    index[0] = (int64_t)(place[0] * size);
    index[1] = (int64_t)(place[1] * size);
}

// Addressing

// -1 for the border.
static int64_t bring_inside(int64_t index, int64_t size, AddressMode mode)
{
    if (index >= 0 && index < size)
        return index;
    if (mode == ADDRESS_BORDER)
        return -1;
    if (mode == ADDRESS_CLAMP)
        return index < 0 ? 0 : size - 1;
    int64_t period = mode == ADDRESS_WRAP ? size : 2 * size;
    index = (index % period + period) % period;
    return index < size ? index : period - 1 - index;
}

static void add_tap(Taps *taps, const Surface *surface, int64_t index[3], unsigned weight)
{
    const Level *level = &surface->level;
    uint32_t slice = surface->slice;
    if (surface->crosses_seams &&
        ((uint64_t)index[0] >= level->size[0] || (uint64_t)index[1] >= level->size[1]))
        cross_seam(index, &slice, level->size[0]);
    uint64_t address = level->address + slice * level->slice_pitch;
    uint64_t steps[] = {texel_size(surface->texture->texels.format), level->pitch,
                        level->slice_pitch};
    for (unsigned axis = 0; axis < surface->dimensions && address != ON_BORDER; axis++) {
        int64_t inside = bring_inside(index[axis], level->size[axis], surface->modes[axis]);
        address = inside < 0 ? ON_BORDER : address + (uint64_t)inside * steps[axis];
    }
    taps->addresses[taps->count] = address;
    taps->weights[taps->count++] = (uint16_t)weight;
}

// In texels. A normalized coordinate is cut to fixed point before it is scaled.
static double position_on(const Surface *surface, unsigned axis)
{
    const Query *query = surface->query;
    double value = query->coordinates[axis], size = surface->level.size[axis];
    // Every float this large is an even number, so the limit changes nothing that wraps.
    value = isnan(value) ? 0 : LESSER(GREATER(value, -0x1p31), 0x1p31);
    if (!query->is_whole &&
        (surface->texture->sampling.has_normalized_coordinates || query->geometry.is_cube)) {
        double scale = 1 << LEAST_NORMALIZED_BITS;
        while (scale < size * WHOLE_WEIGHT)
            scale *= 2;
        value = floor(value * scale) / scale * size;
    }
    return value + query->offsets[axis];
}

// Where the first of the texels around the position is, with FRACTION_BITS of fraction.
static int64_t corner_on(const Surface *surface, unsigned axis)
{
    return (int64_t)floor(position_on(surface, axis) * WHOLE_WEIGHT + 0.5) - HALF_WEIGHT;
}

// Filtering

// The part of `weight` that goes to the near (0) or the far (1) side. One of the two is rounded,
// and the other gets the rest.
static unsigned share(unsigned weight, unsigned fraction, unsigned side, unsigned rounded_side)
{
    unsigned part = rounded_side ? fraction : WHOLE_WEIGHT - fraction;
    part = (weight * part + HALF_WEIGHT) >> FRACTION_BITS;
    return side == rounded_side ? part : weight - part;
}

static void add_filtered(Taps *taps, const Surface *surface, unsigned weight)
{
    int64_t corner[3] = {0};
    for (unsigned axis = 0; axis < surface->dimensions; axis++) {
        int64_t last = (int64_t)(surface->level.size[axis] - 1) * WHOLE_WEIGHT;
        corner[axis] = corner_on(surface, axis);
        if (surface->modes[axis] == ADDRESS_CLAMP && !surface->crosses_seams)
            corner[axis] = GREATER(LESSER(corner[axis], last), 0);
    }
    for (unsigned sides = 0; sides < 1U << surface->dimensions; sides++) {
        unsigned x = sides & 1, y = sides >> 1 & 1, z = sides >> 2;
        unsigned part = share(weight, (uint8_t)corner[2], z, 1);
        part = share(share(part, (uint8_t)corner[0], x, 1), (uint8_t)corner[1], y, x);
        int64_t index[] = {(corner[0] >> FRACTION_BITS) + x, (corner[1] >> FRACTION_BITS) + y,
                           (corner[2] >> FRACTION_BITS) + z};
        if (part)
            add_tap(taps, surface, index, part);
    }
}

static void add_nearest(Taps *taps, const Surface *surface, unsigned weight)
{
    int64_t index[3] = {0};
    for (unsigned axis = 0; axis < surface->dimensions; axis++)
        index[axis] = (int64_t)floor(position_on(surface, axis));
    add_tap(taps, surface, index, weight);
}

// Levels

// The GPU takes the longest of the two slopes and their diagonals, but only approximates lengths.
static float level_of_slopes(const Level *base, const Query *query)
{
    double squares[4] = {0};
    for (unsigned axis = 0; axis < query->geometry.dimensions; axis++) {
        double size = base->size[axis];
        if (query->geometry.is_cube) {
            const double *direction = query->coordinates;
            size = base->size[0] / (2 * along(direction, faces[face_towards(direction)][0]));
        }
        double one = query->slopes[0][axis] * size, other = query->slopes[1][axis] * size;
        squares[0] += one * one;
        squares[1] += other * other;
        squares[2] += (one + other) * (one + other) / 2;
        squares[3] += (one - other) * (one - other) / 2;
    }
    return (float)log2(fmax(fmax(squares[0], squares[1]), fmax(squares[2], squares[3]))) / 2;
}

// With FRACTION_BITS of fraction.
static unsigned choose_level(const Texture *texture, const Level *base, const Query *query)
{
    const Sampling *sampling = &texture->sampling;
    float level = query->has_slopes ? level_of_slopes(base, query) : query->level;
    level += query->has_level || query->has_slopes ? sampling->bias : 0;
    level = fminf(fmaxf(level, sampling->lowest_level), sampling->highest_level);
    level = fminf(fmaxf(level, 0), (float)(texture->texels.levels - 1));
    unsigned fixed = (unsigned)(level * WHOLE_WEIGHT);
    return sampling->blends_levels ? fixed : (fixed + HALF_WEIGHT) & -WHOLE_WEIGHT;
}

static AddressMode mode_on(const Texture *texture, const Query *query, unsigned axis)
{
    AddressMode mode = texture->sampling.modes[axis];
    if (query->is_whole)
        return ADDRESS_BORDER;
    if (query->geometry.is_cube && texture->sampling.is_seamless)
        return ADDRESS_CLAMP;
    bool may_repeat = texture->sampling.has_normalized_coordinates || query->geometry.is_cube;
    return may_repeat || mode == ADDRESS_BORDER ? mode : ADDRESS_CLAMP;
}

static Surface surface_of(const Texture *texture, const Level *base, Query *query)
{
    Geometry geometry = query->geometry;
    Surface surface = {texture, query, *base, .dimensions = geometry.dimensions - geometry.is_cube};
    // A row is looked up as a plane, at y = 0, which only a border shows.
    if (geometry.dimensions == 1 && !geometry.is_layered &&
        texture->sampling.modes[1] == ADDRESS_BORDER)
        surface.dimensions = 2;
    surface.crosses_seams =
        geometry.is_cube && texture->sampling.is_seamless && texture->sampling.filters;
    for (unsigned axis = 0; axis < surface.dimensions; axis++)
        surface.modes[axis] = mode_on(texture, query, axis);
    uint32_t slices = geometry.is_cube ? CUBE_FACES : 1, layers = base->size[2] / slices;
    surface.slice = LESSER(query->layer, GREATER(layers, 1) - 1) * slices;
    if (geometry.is_cube)
        surface.slice += project(query->coordinates);
    return surface;
}

// Only tex1Dfetch reads a buffer, and it reads nothing else. Indices are never clamped.
static bool finds_nothing(const Texture *texture, const Level *base, const Query *query)
{
    Geometry geometry = query->geometry;
    bool wants_buffer = query->is_whole && geometry.dimensions == 1 && !geometry.is_layered;
    if (wants_buffer != texture->texels.is_buffer || !texture->texels.size[0])
        return true;
    return query->is_whole && query->layer >= base->size[2];
}

void taps_of_fetch(Taps *taps, const Texture *texture, const Level *base, Query *query)
{
    if (finds_nothing(texture, base, query)) {
        *taps = (Taps){1, {ON_BORDER}, {WHOLE_WEIGHT}};
        return;
    }
    unsigned level = texture->texels.levels > 1 ? choose_level(texture, base, query) : 0;
    unsigned weights[] = {WHOLE_WEIGHT - level % WHOLE_WEIGHT, level % WHOLE_WEIGHT};
    Surface surface = surface_of(texture, base, query);
    taps->count = 0;
    for (unsigned at = 0; at < 2 && weights[at]; at++) {
        if (level)
            surface.level = texels_level(&texture->texels, level / WHOLE_WEIGHT + at);
        if (texture->sampling.filters && !query->is_whole)
            add_filtered(taps, &surface, weights[at]);
        else
            add_nearest(taps, &surface, weights[at]);
    }
}

void taps_of_gather(Taps *taps, const Texture *texture, const Level *base, Query *query)
{
    static const uint8_t order[][2] = {{0, 1}, {1, 1}, {1, 0}, {0, 0}};
    Surface surface = surface_of(texture, base, query);
    int64_t x = corner_on(&surface, 0) >> FRACTION_BITS,
            y = corner_on(&surface, 1) >> FRACTION_BITS;
    taps->count = 0;
    for (size_t at = 0; at < COUNT_OF(order); at++)
        add_tap(taps, &surface, (int64_t[]){x + order[at][0], y + order[at][1], 0},
                WHOLE_WEIGHT / COUNT_OF(order));
}
