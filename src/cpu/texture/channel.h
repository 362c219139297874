// Converts between one channel of a texel, as memory holds it, and a register's 32 bits.
#pragma once

#include "memory/texture.h"

// `channel` is its number in the texel. The result is what a lookup without filtering returns.
uint32_t channel_read(const Texture *texture, unsigned channel, uint32_t stored);

// What a filter blends, and what it returns for the weighted mean of those values.
double channel_term(const Texture *texture, unsigned channel, uint32_t stored);
uint32_t channel_of_mean(const Texture *texture, unsigned channel, double mean);

// As memory would hold it.
uint32_t channel_of_border(const Texture *texture, unsigned channel);
uint32_t channel_write(TexelFormat format, uint32_t value);
