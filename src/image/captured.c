// Writes and finds entries in the store of captured PTX.
#include "image/captured.h"

#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"

static size_t without_padding(const uint8_t *cubin, size_t size)
{
    while (size && !cubin[size - 1])
        size--;
    return size;
}

static uint32_t checksum(const uint8_t *bytes, size_t size)
{
    uint32_t table[256];
    for (uint32_t byte = 0; byte < COUNT_OF(table); byte++) {
        table[byte] = byte;
        for (int bit = 0; bit < 8; bit++)
            table[byte] = table[byte] >> 1 ^ (table[byte] & 1 ? 0xedb88320 : 0);
    }
    uint32_t sum = UINT32_MAX;
    for (size_t at = 0; at < size; at++)
        sum = sum >> 8 ^ table[(sum ^ bytes[at]) & 0xff];
    return ~sum;
}

static bool entry_path(char path[PATH_MAX], const void *cubin, size_t size)
{
    const char *cache = getenv(CACHE_VARIABLE);
    return cache && *cache &&
           snprintf(path, PATH_MAX, "%s/ptx/%08" PRIx32 "-%zu", cache, checksum(cubin, size),
                    size) < PATH_MAX;
}

static bool write_all(int file, const void *bytes, size_t size)
{
    ssize_t written = 0;
    for (size_t at = 0; at < size; at += (size_t)written)
        if ((written = write(file, (const char *)bytes + at, size - at)) <= 0)
            return false;
    return true;
}

static bool finish_draft(int file, bool is_whole, const char *draft, const char *path)
{
    is_whole = close(file) == 0 && is_whole && rename(draft, path) == 0;
    if (!is_whole)
        unlink(draft);
    return is_whole;
}

bool captured_put(const void *cubin, size_t size, const ImageUnit *units, size_t count)
{
    char path[PATH_MAX], draft[PATH_MAX + 8];
    size = without_padding(cubin, size);
    if (!count || !entry_path(path, cubin, size))
        return false;
    snprintf(draft, sizeof draft, "%s.XXXXXX", path);
    int file = mkostemp(draft, O_CLOEXEC);
    if (file < 0)
        return false;
    bool is_whole = write_all(file, cubin, size);
    for (size_t at = 0; is_whole && at < count; at++)
        is_whole = write_all(file, units[at].text, strnlen(units[at].text, units[at].size)) &&
                   write_all(file, "", 1);
    return finish_draft(file, is_whole, draft, path);
}

char *captured_find(const void *cubin, size_t size, size_t *units_size)
{
    char path[PATH_MAX];
    size_t entry_size;
    size = without_padding(cubin, size);
    char *entry = entry_path(path, cubin, size) ? file_read(path, &entry_size) : NULL;
    if (!entry || entry_size <= size || entry[entry_size - 1] || memcmp(entry, cubin, size) != 0) {
        free(entry);
        return NULL;
    }
    *units_size = entry_size - size;
    return memmove(entry, entry + size, *units_size);
}

char *captured_keep_source(const char *text, const char *name)
{
    const char *cache = getenv(CACHE_VARIABLE);
    char path[PATH_MAX], draft[PATH_MAX + 8];
    size_t size = strlen(text);
    name = name ? basename(name) : "";
    if (!cache || !*cache ||
        snprintf(path, sizeof path, "%s/" KEPT_SOURCES "/%08" PRIx32 "-%zu-%s", cache,
                 checksum((const uint8_t *)text, size), size,
                 *name ? name : "kernel.cu") >= PATH_MAX)
        return NULL;
    snprintf(draft, sizeof draft, "%s.XXXXXX", path);
    int file = mkostemp(draft, O_CLOEXEC);
    bool is_kept = file >= 0 && finish_draft(file, write_all(file, text, size), draft, path);
    return is_kept ? strdup(path) : NULL;
}
