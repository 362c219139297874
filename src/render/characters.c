// Decodes UTF-8 and escapes what must not be shown as it is.
#include "render/characters.h"

#include <stdlib.h>
#include <string.h>

#include "base/base.h"

// The length of the character at `text`, or 0 if the bytes are not one (RFC 3629).
static size_t decode(const char *text, size_t available, uint32_t *character)
{
    static const uint32_t least[] = {0, 0, 0x80, 0x800, 0x10000};
    uint8_t lead = (uint8_t)text[0];
    *character = lead;
    if (lead < 0x80)
        return 1;
    size_t length = lead >= 0xf0 ? 4 : lead >= 0xe0 ? 3 : 2;
    if (lead < 0xc0 || lead > 0xf4 || length > available)
        return 0;
    uint32_t value = lead & (0x7fU >> length);
    for (size_t i = 1; i < length; i++) {
        if (((uint8_t)text[i] & 0xc0) != 0x80)
            return 0;
        value = value << 6 | ((uint8_t)text[i] & 0x3f);
    }
    if (value < least[length] || value > 0x10ffff || (value >= 0xd800 && value <= 0xdfff))
        return 0;
    *character = value;
    return length;
}

json_t *json_text(const char *bytes)
{
    static const char replacement[3] = "\xef\xbf\xbd";
    if (!bytes)
        return json_null();
    size_t size = strlen(bytes), used = 0;
    char *valid = allocate(size * sizeof replacement);
    for (size_t at = 0; at < size;) {
        uint32_t character;
        size_t length = decode(bytes + at, size - at, &character);
        size_t written = length ? length : sizeof replacement;
        memcpy(valid + used, length ? bytes + at : replacement, written);
        used += written;
        at += GREATER(length, 1);
    }
    json_t *text = json_stringn(valid, used);
    free(valid);
    return text;
}

static bool is_control(uint32_t character)
{
    return character < ' ' || (character >= 0x7f && character < 0xa0);
}

static bool reorders_text(uint32_t character)
{
    return (character >= 0x2028 && character <= 0x202e) ||
           (character >= 0x2066 && character <= 0x2069);
}

static void put_escaped(FILE *out, const char *text, size_t size, bool html)
{
    for (size_t at = 0; at < size;) {
        uint32_t character;
        size_t length = decode(text + at, size - at, &character);
        if (character == '\t')
            fputs("    ", out);
        else if (!length || is_control(character))
            fprintf(out, "\\x%02x", character);
        else if (reorders_text(character))
            fprintf(out, "\\u%04x", character);
        else if (html && strchr("<>&\"'", text[at]))
            fprintf(out, "&#%u;", character);
        else
            fwrite(text + at, 1, length, out);
        at += GREATER(length, 1);
    }
}

void put_visible(FILE *out, const char *text, size_t length)
{
    put_escaped(out, text, length, false);
}

void put_html(FILE *out, const char *text)
{
    put_escaped(out, text, strlen(text), true);
}
