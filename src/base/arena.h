// Memory that is handed out in pieces and released all at once. A zeroed arena is empty.
#pragma once

#include <stdarg.h>

#include "base/base.h"

typedef struct {
    struct ArenaChunk *chunks; // newest first
    char *next, *end;          // the free part of the newest chunk
} Arena;

// Zeroed and aligned to 16 bytes.
void *arena_allocate(Arena *arena, size_t size) __attribute__((returns_nonnull));
void *arena_take(Arena *arena, size_t size) __attribute__((returns_nonnull)); // not zeroed
void *arena_copy(Arena *arena, const void *bytes, size_t size);
char *arena_string(Arena *arena, const char *text, size_t length);
char *arena_format(Arena *arena, const char *format, ...) PRINTF_LIKE(2, 3);
char *arena_vformat(Arena *arena, const char *format, va_list arguments) PRINTF_LIKE(2, 0);

// Forgets the contents but keeps the newest chunk for reuse.
void arena_reset(Arena *arena);
void arena_release(Arena *arena);

#define ARENA_NEW(arena, Type) ((Type *)arena_allocate(arena, sizeof(Type)))
#define ARENA_ARRAY(arena, Type, count) ((Type *)arena_allocate(arena, sizeof(Type) * (count)))
