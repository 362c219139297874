// Converts between one channel of a texel, as memory holds it, and a register's 32 bits.
#pragma once

#include "base/lanes.h"
#include "memory/texture.h"

enum { WHOLE_WEIGHT = 256 };

// What a lookup without filtering returns. `channel` is its number in the texel, and the arrays go
// by lane.
void channel_read(const Texture *texture, unsigned channel, LaneMask lanes, const uint32_t *stored,
                  uint32_t *results);

// A filter adds texels to sums that start at zero, until their weights make WHOLE_WEIGHT.
void channel_add(const Texture *texture, unsigned channel, LaneMask lanes, const uint32_t *stored,
                 const uint32_t *weights, double *sums);
void channel_read_sums(const Texture *texture, unsigned channel, LaneMask lanes, const double *sums,
                       uint32_t *results);

// As memory would hold it.
uint32_t channel_of_border(const Texture *texture, unsigned channel);
uint32_t channel_write(TexelFormat format, uint32_t value);
