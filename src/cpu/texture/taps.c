// "Texture Fetching" in the CUDA programming guide gives the formulas. Where and how they round
// was measured: see tests/hardware/textures.py.
#include "cpu/texture/taps.h"

#include "cpu/compute/formats.h"

enum { FRACTION_BITS = 8, HALF_WEIGHT = WHOLE_WEIGHT / 2, LEAST_NORMALIZED_BITS = 21 };

// A lookup in one level.
typedef struct {
    const Texture *texture;
    const Query *query;
    TapReader *read;
    void *argument;
    Level level;
    AddressMode modes[3];
    bool crosses_seams;
    unsigned dimensions;
    uint32_t slices[WARP_SIZE]; // the layer, or the face among all layers
    // By axis: the first of the texels around the position, and how far it is towards the next.
    int64_t corners[3][WARP_SIZE];
    uint32_t fractions[3][WARP_SIZE];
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

// `sides` has a bit for each axis on which the texel is the one after the corner.
static void find_one_texel(Tap *tap, const Surface *surface, unsigned sides, unsigned lane,
                           const uint64_t steps[3])
{
    const Level *level = &surface->level;
    uint32_t slice = surface->slices[lane];
    int64_t index[3] = {0};
    for (unsigned axis = 0; axis < surface->dimensions; axis++)
        index[axis] = surface->corners[axis][lane] + (sides >> axis & 1);
    if (surface->crosses_seams)
        cross_seam(index, &slice, level->size[0]);
    tap->addresses[lane] = level->address + slice * level->slice_pitch;
    for (unsigned axis = 0; axis < surface->dimensions; axis++) {
        int64_t inside = bring_inside(index[axis], level->size[axis], surface->modes[axis]);
        tap->on_border |= inside < 0 ? lane_bit(lane) : 0;
        tap->addresses[lane] += (uint64_t)inside * steps[axis];
    }
}

// Most texels are inside, and those are found for all lanes at once.
static bool read_tap(Tap *restrict tap, const Surface *surface, unsigned sides)
{
    const Level *level = &surface->level;
    uint64_t steps[] = {texel_size(surface->texture->texels.format), level->pitch,
                        level->slice_pitch};
    uint64_t outside[WARP_SIZE] = {0};
    for (unsigned lane = 0; lane < WARP_SIZE; lane++)
        tap->addresses[lane] = level->address + surface->slices[lane] * level->slice_pitch;
    for (unsigned axis = 0; axis < surface->dimensions; axis++) {
        int64_t side = sides >> axis & 1, last = level->size[axis] - 1;
        for (unsigned lane = 0; lane < WARP_SIZE; lane++) {
            int64_t index = surface->corners[axis][lane] + side;
            outside[lane] |= (uint64_t)(index | (last - index));
            tap->addresses[lane] += (uint32_t)index * steps[axis];
        }
    }
    tap->on_border = 0;
    FOR_EACH_LANE(lane, tap->lanes & mask_of_wides(outside))
        find_one_texel(tap, surface, sides, lane, steps);
    return surface->read(tap, surface->argument);
}

// In texels. A normalized coordinate is cut to fixed point before it is scaled.
static void find_positions(double *restrict positions, const Surface *surface, unsigned axis)
{
    const Query *query = surface->query;
    // Every float this large is an even number, so the limit changes nothing that wraps.
    for (unsigned lane = 0; lane < WARP_SIZE; lane++) {
        double value = query->coordinates[axis][lane];
        positions[lane] = isnan(value) ? 0 : LESSER(GREATER(value, -0x1p31), 0x1p31);
    }
    if (!query->is_whole &&
        (surface->texture->sampling.has_normalized_coordinates || query->geometry.is_cube)) {
        double scale = 1 << LEAST_NORMALIZED_BITS, size = surface->level.size[axis];
        while (scale < size * WHOLE_WEIGHT)
            scale *= 2;
        double unit = 1 / scale;
        for (unsigned lane = 0; lane < WARP_SIZE; lane++)
            positions[lane] = floor(positions[lane] * scale) * unit * size;
    }
    if (query->offsets[axis])
        for (unsigned lane = 0; lane < WARP_SIZE; lane++)
            positions[lane] += query->offsets[axis][lane];
}

// A whole number below 2^51, in a way that vector code has.
ALWAYS_INLINE int64_t integer_of_whole(double whole)
{
    return (int64_t)(bits_of_f64(whole + 0x1.8p52) - bits_of_f64(0x1.8p52));
}

static void find_nearest(Surface *surface, unsigned axis)
{
    double positions[WARP_SIZE];
    find_positions(positions, surface, axis);
    for (unsigned lane = 0; lane < WARP_SIZE; lane++)
        surface->corners[axis][lane] = integer_of_whole(floor(positions[lane]));
}

static void find_corners(Surface *surface, unsigned axis, bool clamps)
{
    double positions[WARP_SIZE];
    find_positions(positions, surface, axis);
    double least = clamps ? 0 : -INFINITY,
           most = clamps ? surface->level.size[axis] - 1.0 : INFINITY;
    for (unsigned lane = 0; lane < WARP_SIZE; lane++) {
        double place = floor(positions[lane] * WHOLE_WEIGHT + 0.5) / WHOLE_WEIGHT - 0.5;
        place = GREATER(LESSER(place, most), least);
        surface->corners[axis][lane] = integer_of_whole(floor(place));
        surface->fractions[axis][lane] = (uint32_t)(int32_t)((place - floor(place)) * WHOLE_WEIGHT);
    }
}

// Filtering

// The part of `weight` that goes to the near (0) or the far (1) side. One of the two is rounded,
// and the other gets the rest.
ALWAYS_INLINE unsigned share(unsigned weight, unsigned fraction, unsigned side,
                             unsigned rounded_side)
{
    unsigned part = rounded_side ? fraction : WHOLE_WEIGHT - fraction;
    part = (weight * part + HALF_WEIGHT) >> FRACTION_BITS;
    return side == rounded_side ? part : weight - part;
}

static bool read_filtered(Surface *surface, LaneMask lanes, const uint32_t *weights)
{
    unsigned centered = 0; // the axes on which no lane lies between two texels
    for (unsigned axis = 0; axis < surface->dimensions; axis++) {
        find_corners(surface, axis,
                     surface->modes[axis] == ADDRESS_CLAMP && !surface->crosses_seams);
        centered |= (unsigned)!(lanes & ~lanes_holding(surface->fractions[axis], 0)) << axis;
    }
    for (unsigned axis = surface->dimensions; axis < 3; axis++)
        memset(surface->fractions[axis], 0, sizeof surface->fractions[axis]);
    for (unsigned sides = 0; sides < 1U << surface->dimensions; sides++) {
        if (sides & centered)
            continue;
        unsigned x = sides & 1, y = sides >> 1 & 1, z = sides >> 2;
        Tap tap;
        for (unsigned lane = 0; lane < WARP_SIZE; lane++) {
            unsigned part = share(weights[lane], surface->fractions[2][lane], z, 1);
            part = share(part, surface->fractions[0][lane], x, 1);
            tap.weights[lane] = share(part, surface->fractions[1][lane], y, x);
        }
        tap.lanes = lanes & ~lanes_holding(tap.weights, 0);
        if (tap.lanes && !read_tap(&tap, surface, sides))
            return false;
    }
    return true;
}

static bool read_level(Surface *surface, LaneMask lanes, const uint32_t *weights)
{
    if (surface->texture->sampling.filters && !surface->query->is_whole)
        return read_filtered(surface, lanes, weights);
    for (unsigned axis = 0; axis < surface->dimensions; axis++)
        find_nearest(surface, axis);
    Tap tap;
    tap.lanes = lanes;
    copy_words(tap.weights, weights, ALL_LANES);
    return read_tap(&tap, surface, 0);
}

// Levels

// The GPU takes the longest of the two slopes and their diagonals, but only approximates lengths.
static float level_of_slopes(const Level *base, const Query *query, unsigned lane)
{
    double squares[4] = {0};
    for (unsigned axis = 0; axis < query->geometry.dimensions; axis++) {
        double size = base->size[axis];
        if (query->geometry.is_cube) {
            double direction[] = {query->coordinates[0][lane], query->coordinates[1][lane],
                                  query->coordinates[2][lane]};
            size = base->size[0] / (2 * along(direction, faces[face_towards(direction)][0]));
        }
        double one = query->slopes[0][axis][lane] * size,
               other = query->slopes[1][axis][lane] * size;
        squares[0] += one * one;
        squares[1] += other * other;
        squares[2] += (one + other) * (one + other) / 2;
        squares[3] += (one - other) * (one - other) / 2;
    }
    return (float)log2(fmax(fmax(squares[0], squares[1]), fmax(squares[2], squares[3]))) / 2;
}

// With FRACTION_BITS of fraction.
static unsigned choose_level(const Texture *texture, const Level *base, const Query *query,
                             unsigned lane)
{
    const Sampling *sampling = &texture->sampling;
    float level = query->slopes[0][0] ? level_of_slopes(base, query, lane) + sampling->bias
                  : query->levels     ? query->levels[lane] + sampling->bias
                                      : 0;
    level = fminf(fmaxf(level, sampling->lowest_level), sampling->highest_level);
    level = fminf(fmaxf(level, 0), (float)(texture->texels.levels - 1));
    unsigned fixed = (unsigned)(level * WHOLE_WEIGHT);
    return sampling->blends_levels ? fixed : (fixed + HALF_WEIGHT) & -WHOLE_WEIGHT;
}

// Each level is read once, by the lanes that give it any weight.
static bool read_levels(Surface *surface, LaneMask lanes, const uint32_t *levels)
{
    const Texels *texels = &surface->texture->texels;
    for (uint32_t number = 0; number < texels->levels; number++) {
        uint32_t weights[WARP_SIZE];
        for (unsigned lane = 0; lane < WARP_SIZE; lane++) {
            int distance = abs((int)(levels[lane] - number * WHOLE_WEIGHT));
            weights[lane] = (uint32_t)GREATER(WHOLE_WEIGHT - distance, 0);
        }
        LaneMask readers = lanes & ~lanes_holding(weights, 0);
        if (readers && number)
            surface->level = texels_level(texels, number);
        if (readers && !read_level(surface, readers, weights))
            return false;
    }
    return true;
}

// Lookups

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

static void find_slices(Surface *surface, Query *query)
{
    uint32_t slices = query->geometry.is_cube ? CUBE_FACES : 1;
    memset(surface->slices, 0, sizeof surface->slices);
    if (query->layers) {
        uint32_t last = GREATER(surface->level.size[2] / slices, 1) - 1;
        for (unsigned lane = 0; lane < WARP_SIZE; lane++)
            surface->slices[lane] = LESSER(query->layers[lane], last) * slices;
    }
    double(*coordinates)[WARP_SIZE] = query->coordinates;
    FOR_EACH_LANE(lane, query->geometry.is_cube ? query->lanes : 0) {
        double place[] = {coordinates[0][lane], coordinates[1][lane], coordinates[2][lane]};
        surface->slices[lane] += project(place);
        coordinates[0][lane] = place[0];
        coordinates[1][lane] = place[1];
    }
}

// In the first level.
static void surface_init(Surface *surface, const Texture *texture, Query *query, TapReader *read,
                         void *argument)
{
    Geometry geometry = query->geometry;
    surface->texture = texture;
    surface->query = query;
    surface->read = read;
    surface->argument = argument;
    surface->level = texture->first_level;
    surface->dimensions = geometry.dimensions - geometry.is_cube;
    // A row is looked up as a plane, at y = 0, which only a border shows.
    if (geometry.dimensions == 1 && !geometry.is_layered &&
        texture->sampling.modes[1] == ADDRESS_BORDER) {
        surface->dimensions = 2;
        memset(query->coordinates[1], 0, sizeof query->coordinates[1]);
    }
    surface->crosses_seams =
        geometry.is_cube && texture->sampling.is_seamless && texture->sampling.filters;
    for (unsigned axis = 0; axis < surface->dimensions; axis++)
        surface->modes[axis] = mode_on(texture, query, axis);
}

// Only tex1Dfetch reads a buffer, and it reads nothing else. Indices are never clamped.
static LaneMask lanes_finding_nothing(const Surface *surface)
{
    const Query *query = surface->query;
    const Texels *texels = &surface->texture->texels;
    Geometry geometry = query->geometry;
    bool wants_buffer = query->is_whole && geometry.dimensions == 1 && !geometry.is_layered;
    if (wants_buffer != texels->is_buffer || !texels->size[0])
        return query->lanes;
    LaneMask lanes = 0;
    FOR_EACH_LANE(lane, query->is_whole && query->layers ? query->lanes : 0)
        lanes |= query->layers[lane] >= surface->level.size[2] ? lane_bit(lane) : 0;
    return lanes;
}

static void weigh_evenly(Tap *tap, LaneMask lanes, uint32_t weight)
{
    tap->lanes = lanes;
    for (unsigned lane = 0; lane < WARP_SIZE; lane++)
        tap->weights[lane] = weight;
}

bool taps_of_fetch(const Texture *texture, Query *query, TapReader *read, void *argument)
{
    Surface surface;
    surface_init(&surface, texture, query, read, argument);
    LaneMask lost = lanes_finding_nothing(&surface), lanes = query->lanes & ~lost;
    if (lost) {
        Tap tap = {.on_border = lost};
        weigh_evenly(&tap, lost, WHOLE_WEIGHT);
        read(&tap, argument);
    }
    uint32_t levels[WARP_SIZE] = {0};
    FOR_EACH_LANE(lane, texture->texels.levels > 1 ? lanes : 0)
        levels[lane] = choose_level(texture, &surface.level, query, lane);
    find_slices(&surface, query);
    return read_levels(&surface, lanes, levels);
}

bool taps_of_gather(const Texture *texture, Query *query, TapReader *read, void *argument)
{
    static const uint8_t sides[] = {2, 3, 1, 0};
    Surface surface;
    surface_init(&surface, texture, query, read, argument);
    find_slices(&surface, query);
    for (unsigned axis = 0; axis < surface.dimensions; axis++)
        find_corners(&surface, axis, false);
    Tap tap;
    weigh_evenly(&tap, query->lanes, WHOLE_WEIGHT / COUNT_OF(sides));
    for (size_t at = 0; at < COUNT_OF(sides); at++)
        if (!read_tap(&tap, &surface, sides[at]))
            return false;
    return true;
}
