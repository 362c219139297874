// The layout of texels, and the table of texture and surface objects.
#include "memory/texture.h"

#include <stdatomic.h>

// Handles start high enough that a counter or a flag is not taken for one.
enum { MOST_TEXTURES = 1 << 20, FIRST_HANDLE = 1 << 16, WIDEST_ACCESS = 16 };

static _Atomic(Texture *) textures[MOST_TEXTURES];

Level texels_level(const Texels *texels, uint32_t number)
{
    Level level = {.address = texels->address};
    bool has_layers = texels->is_layered || texels->is_cube;
    for (uint32_t at = 0; at <= number; at++) {
        level.address += level.slice_pitch * level.size[2];
        for (unsigned axis = 0; axis < 3; axis++) {
            uint32_t size = texels->size[axis] >> (axis == 2 && has_layers ? 0 : at);
            level.size[axis] = GREATER(size, 1);
        }
        level.row_size = (uint64_t)level.size[0] * texel_size(texels->format);
        level.pitch = texels->pitch ? texels->pitch : align_up(level.row_size, WIDEST_ACCESS);
        level.slice_pitch = level.pitch * level.size[1];
    }
    return level;
}

Texture *texture_add(Texture texture)
{
    static uint64_t next = FIRST_HANDLE;
    texture.first_level = texels_level(&texture.texels, 0);
    for (unsigned tries = 0; tries < MOST_TEXTURES; tries++) {
        texture.handle = next++;
        Texture *record = textures[texture.handle % MOST_TEXTURES];
        if (record && !record->destroyed)
            continue;
        record = record ? record : NEW(Texture);
        *record = texture;
        textures[texture.handle % MOST_TEXTURES] = record;
        return record;
    }
    return NULL;
}

Texture *texture_find(uint64_t handle)
{
    Texture *texture = textures[handle % MOST_TEXTURES];
    return texture && texture->handle == handle ? texture : NULL;
}
