// Mutates PTX by words and lines, so that most results still parse.
#include <ctype.h>
#include <string.h>

#include "base/base.h"

size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t most);
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t most, unsigned seed);

typedef struct {
    size_t start, end;
} Span;

static bool is_in_word(uint8_t character)
{
    return isalnum(character) || character == '_' || character == ':';
}

static Span word_at(const uint8_t *data, size_t size, size_t at)
{
    Span span = {at, at};
    while (span.start > 0 && is_in_word(data[span.start - 1]))
        span.start--;
    while (span.end < size && is_in_word(data[span.end]))
        span.end++;
    return span;
}

static Span line_at(const uint8_t *data, size_t size, size_t at)
{
    const uint8_t *before = memrchr(data, '\n', at), *after = memchr(data + at, '\n', size - at);
    return (Span){before ? (size_t)(before - data) : 0, after ? (size_t)(after - data) : size};
}

static size_t replace(uint8_t *data, size_t size, size_t most, Span old, const void *text,
                      size_t length)
{
    char copy[512];
    if (length > sizeof copy || size - (old.end - old.start) + length > most)
        return size;
    memcpy(copy, text, length);
    memmove(data + old.start + length, data + old.end, size - old.end);
    memcpy(data + old.start, copy, length);
    return size - (old.end - old.start) + length;
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t most, unsigned seed)
{
    static const char *const numbers[] = {"0",
                                          "1",
                                          "3",
                                          "31",
                                          "32",
                                          "33",
                                          "255",
                                          "65536",
                                          "2147483647",
                                          "4294967295",
                                          "9223372036854775807"};
    uint64_t random = scramble(seed + 1);
    if (size < 16 || random % 16 == 0)
        return LLVMFuzzerMutate(data, size, most);
    size_t here = scramble(random) % size, there = scramble(~random) % size;
    Span line = line_at(data, size, here), other = line_at(data, size, there);
    if (random % 16 == 1)
        return replace(data, size, most, line, "", 0);
    if (random % 16 < 6)
        return replace(data, size, most, (Span){line.start, line.start}, data + other.start,
                       other.end - other.start);
    Span word = word_at(data, size, here);
    if (word.start < word.end && isdigit(data[word.start])) {
        const char *number = numbers[there % COUNT_OF(numbers)];
        return replace(data, size, most, word, number, strlen(number));
    }
    // A word that follows the same character, such as % or a dot, is of the same sort.
    const uint8_t *like =
        word.start ? memchr(data + there, data[word.start - 1], size - there) : NULL;
    other = like ? word_at(data, size, (size_t)(like - data) + 1) : word;
    return replace(data, size, most, word, data + other.start, other.end - other.start);
}
