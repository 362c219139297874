// What every file needs: integer types, small macros, and allocation that cannot return NULL.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define COUNT_OF(array) (sizeof(array) / sizeof *(array))
#define LIKELY(condition) __builtin_expect(!!(condition), 1)
#define UNLIKELY(condition) __builtin_expect(!!(condition), 0)
#define ALWAYS_INLINE static inline __attribute__((always_inline))
#define NEVER_INLINE __attribute__((noinline))
#define PRINTF_LIKE(string, first) __attribute__((format(printf, string, first)))

// These evaluate their arguments twice.
#define LESSER(a, b) ((a) < (b) ? (a) : (b))
#define GREATER(a, b) ((a) > (b) ? (a) : (b))

typedef struct {
    uint32_t x, y, z;
} Dim3;

static inline uint64_t dim3_volume(Dim3 size)
{
    return (uint64_t)size.x * size.y * size.z;
}

// The coordinates of the `index`th cell of `size`, with x running fastest.
static inline Dim3 dim3_at(Dim3 size, uint64_t index)
{
    return (Dim3){(uint32_t)(index % size.x), (uint32_t)(index / size.x % size.y),
                  (uint32_t)(index / size.x / size.y)};
}

// `alignment` is a power of two.
static inline uint64_t align_up(uint64_t value, uint64_t alignment)
{
    return (value + alignment - 1) & ~(alignment - 1);
}

// A word with its low `count` bits set, for a count of 0 to 64.
static inline uint64_t low_bits(unsigned count)
{
    return count >= 64 ? UINT64_MAX : (UINT64_C(1) << count) - 1;
}

// Spreads every bit of `value` over the whole result.
static inline uint64_t scramble(uint64_t value)
{
    value = (value ^ value >> 32) * UINT64_C(0x9e3779b97f4a7c15);
    value = (value ^ value >> 29) * UINT64_C(0xd6e8feb86659fd93);
    return value ^ value >> 32;
}

// warpsan's own bookkeeping: zeroed memory, released with free(). If there is none left, not even
// in the reserve, the process ends with status 125. See reserve.h for what may come from here.
void *allocate(size_t size) __attribute__((returns_nonnull, malloc));
void *allocate_aligned(size_t size) __attribute__((returns_nonnull, malloc)); // to a cache line
void *reallocate(void *memory, size_t size) __attribute__((returns_nonnull)); // new part not zeroed
void allocate_set_last_words(void (*say)(void)); // called before that end; it must not allocate

// The same for sizes that the program chooses: NULL if there is none, and the thread is short then.
void *try_allocate(size_t size) __attribute__((malloc));
void *try_allocate_aligned(size_t size) __attribute__((malloc));

// Zeroed memory of any size, of which only the pages that are touched cost anything. It is aligned
// to a cache line. NULL if there is none.
void *sparse_allocate(size_t size, bool is_dense);
void sparse_free(void *memory, size_t size);

// Whether a mapping of this size would leave as much again. Ask before taking what is never given
// back, such as a stack: glibc ends the process if a new thread has no memory for its variables.
bool has_room_twice_over(size_t size);

#define NEW(Type) ((Type *)allocate(sizeof(Type)))
#define NEW_ARRAY(Type, count) ((Type *)allocate(sizeof(Type) * (count)))
