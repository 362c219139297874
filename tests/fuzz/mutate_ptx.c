// Mutates PTX by words and lines, so that most results still parse.
#include <ctype.h>
#include <string.h>

#include "fuzz.h"

enum { LONGEST_PIECE = 1024 };

typedef struct {
    uint8_t *bytes;
    size_t size, most;
} Text;

typedef struct {
    size_t start, end;
} Span;

static bool is_in_word(uint8_t character)
{
    return isalnum(character) || character == '_' || character == ':';
}

static Span word_at(Text text, size_t at)
{
    Span span = {at, at};
    while (span.start > 0 && is_in_word(text.bytes[span.start - 1]))
        span.start--;
    while (span.end < text.size && is_in_word(text.bytes[span.end]))
        span.end++;
    return span;
}

// With the line break before it.
static Span line_at(Text text, size_t at)
{
    const uint8_t *before = memrchr(text.bytes, '\n', at);
    const uint8_t *after = memchr(text.bytes + at, '\n', text.size - at);
    return (Span){before ? (size_t)(before - text.bytes) : 0,
                  after ? (size_t)(after - text.bytes) : text.size};
}

static void replace(Text *text, Span old, const void *bytes, size_t length)
{
    char copy[LONGEST_PIECE];
    size_t size = text->size - (old.end - old.start) + length;
    if (length > sizeof copy || size > text->most)
        return;
    memcpy(copy, bytes, length);
    memmove(text->bytes + old.start + length, text->bytes + old.end, text->size - old.end);
    memcpy(text->bytes + old.start, copy, length);
    text->size = size;
}

// A word that follows the same character, such as % or a dot, is of the same sort; all the more if
// it also starts alike. `likeness` counts the characters that must agree.
static void replace_word(Text *text, Span word, Text donor, size_t from, size_t likeness)
{
    if (!word.start || word.start - 1 + likeness > text->size)
        return;
    const uint8_t *like =
        memmem(donor.bytes + from, donor.size - from, text->bytes + word.start - 1, likeness);
    Span other = like ? word_at(donor, (size_t)(like - donor.bytes) + 1) : (Span){0};
    if (like)
        replace(text, word, donor.bytes + other.start, other.end - other.start);
}

// The line gets registers that `text` has, in place of those that it lacks.
static void insert_line(Text *text, size_t here, Text donor, size_t there)
{
    uint8_t room[LONGEST_PIECE];
    Text line = {room, 0, sizeof room};
    Span taken = line_at(donor, there);
    replace(&line, (Span){0}, donor.bytes + taken.start, taken.end - taken.start);
    for (size_t at = 0; at + 1 < line.size; at++) {
        Span name = word_at(line, at + 1);
        if (room[at] == '%' && !memmem(text->bytes, text->size, room + at, name.end - at))
            replace_word(&line, name, *text, scramble(here + at) % (here + 1),
                         at + 2 < name.end && isalpha(room[at + 2]) ? 3 : 2);
    }
    size_t place = line_at(*text, here).start;
    replace(text, (Span){place, place}, room, line.size);
}

static void replace_number(Text *text, Span word, uint64_t random)
{
    static const int offsets[] = {0, 0, -1, 1};
    uint64_t power = random / 4 % 4 ? random / 16 % 12 : random / 16 % 64;
    unsigned long long value = (1ULL << power) + (unsigned long long)offsets[random % 4];
    char digits[24];
    replace(text, word, digits, (size_t)snprintf(digits, sizeof digits, "%llu", value));
}

// Declarations are left alone more often, as a change to one seldom parses.
static size_t choose_place(Text text, uint64_t random)
{
    size_t at = scramble(random) % text.size;
    for (unsigned tries = 0; tries < 3; tries++) {
        Span line = line_at(text, at);
        while (line.start < line.end && isspace(text.bytes[line.start]))
            line.start++;
        if (line.start < line.end && !strchr("./(){}", text.bytes[line.start]))
            break;
        at = scramble(random + at) % text.size;
    }
    return at;
}

static size_t mutate(Text text, Text donor, uint64_t random)
{
    size_t here = choose_place(text, random), there = choose_place(donor, ~random);
    Span word = word_at(text, here);
    unsigned choice = random % 16;
    if (choice == 0) // the first line chooses the kernel target's launch
        replace(&text, (Span){0}, (char[]){'/', '/', (char)('0' + there % 64), '\n'}, 4);
    else if (choice < 3)
        replace(&text, line_at(text, here), "", 0);
    else if (choice < 7)
        insert_line(&text, here, donor, there);
    else if (choice == 7 && word.start && text.bytes[word.start - 1] == '.')
        replace(&text, (Span){word.start - 1, word.end}, "", 0);
    else if (word.start < word.end && isdigit(text.bytes[word.start]))
        replace_number(&text, word, scramble(random));
    else
        replace_word(&text, word, donor, there, 1 + choice % 3);
    return text.size;
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t most, unsigned seed)
{
    Text text = {data, size, most};
    if (size < 16 || seed % 16 == 0)
        return LLVMFuzzerMutate(data, size, most);
    return mutate(text, text, scramble(seed));
}

size_t LLVMFuzzerCustomCrossOver(const uint8_t *data, size_t size, const uint8_t *other,
                                 size_t other_size, uint8_t *result, size_t most, unsigned seed)
{
    if (!size || !other_size || size > most)
        return 0;
    return mutate((Text){memcpy(result, data, size), size, most},
                  (Text){(uint8_t *)other, other_size}, scramble(seed));
}
