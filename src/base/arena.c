// Arenas: chunks that double in size, up to a limit.
#include "base/arena.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { FIRST_CHUNK = 4 << 10, LARGEST_CHUNK = 1 << 20, ALIGNMENT = 16 };

// AddressSanitizer sees the overrun of a piece only if that has a chunk of its own.
#ifndef __has_feature
#define __has_feature(feature) 0
#endif
#if defined(__SANITIZE_ADDRESS__) || __has_feature(address_sanitizer)
enum { KEEPS_PIECES_APART = true };
#else
enum { KEEPS_PIECES_APART = false };
#endif

typedef struct ArenaChunk {
    struct ArenaChunk *older;
    size_t size;
    _Alignas(ALIGNMENT) char bytes[];
} ArenaChunk;

static void add_chunk(Arena *arena, size_t needed)
{
    size_t size = arena->chunks ? LESSER(2 * arena->chunks->size, LARGEST_CHUNK) : FIRST_CHUNK;
    size = KEEPS_PIECES_APART ? needed : GREATER(size, needed);
    ArenaChunk *chunk = reallocate(NULL, sizeof *chunk + size);
    *chunk = (ArenaChunk){.older = arena->chunks, .size = size};
    *arena = (Arena){chunk, chunk->bytes, chunk->bytes + size};
}

void *arena_take(Arena *arena, size_t size)
{
    size = KEEPS_PIECES_APART ? size : align_up(size, ALIGNMENT);
    if (KEEPS_PIECES_APART || !arena->chunks || !arena->next ||
        size > (size_t)(arena->end - arena->next))
        add_chunk(arena, size);
    char *piece = arena->next;
    arena->next += size;
    return piece;
}

void *arena_allocate(Arena *arena, size_t size)
{
    return memset(arena_take(arena, size), 0, size);
}

void *arena_copy(Arena *arena, const void *bytes, size_t size)
{
    void *copy = arena_allocate(arena, size);
    return size ? memcpy(copy, bytes, size) : copy;
}

char *arena_string(Arena *arena, const char *text, size_t length)
{
    return memcpy(arena_allocate(arena, length + 1), text, length);
}

char *arena_vformat(Arena *arena, const char *format, va_list arguments)
{
    va_list again;
    va_copy(again, arguments);
    size_t size = (size_t)vsnprintf(NULL, 0, format, again) + 1;
    va_end(again);
    char *text = arena_allocate(arena, size);
    vsnprintf(text, size, format, arguments);
    return text;
}

char *arena_format(Arena *arena, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = arena_vformat(arena, format, arguments);
    va_end(arguments);
    return text;
}

static void free_chunks(ArenaChunk *chunk)
{
    while (chunk) {
        ArenaChunk *older = chunk->older;
        free(chunk);
        chunk = older;
    }
}

void arena_reset(Arena *arena)
{
    if (!arena->chunks)
        return;
    free_chunks(arena->chunks->older);
    arena->chunks->older = NULL;
    arena->next = arena->chunks->bytes;
}

void arena_release(Arena *arena)
{
    free_chunks(arena->chunks);
    *arena = (Arena){0};
}
