// Splits a file into lines.
#include "cli/lines.h"

#include <stdlib.h>
#include <string.h>

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

bool lines_open(Lines *lines, const char *path)
{
    *lines = (Lines){.file = fopen(path, "re")};
    if (!lines->file)
        return false;
    lines->text = allocate(LINE_CAPACITY + 1);
    return true;
}

bool lines_close(Lines *lines)
{
    bool sound = !ferror(lines->file);
    fclose(lines->file);
    free(lines->text);
    return sound;
}

bool lines_next(Lines *lines)
{
    int byte = getc_unlocked(lines->file);
    if (byte == EOF)
        return false;
    bool may_be_marked = lines->number++ == 0;
    for (lines->length = 0; byte != EOF && byte != '\n' && byte != '\r';
         byte = getc_unlocked(lines->file)) {
        if (lines->length < LINE_CAPACITY)
            lines->text[lines->length] = (char)byte;
        if (++lines->length == strlen(BYTE_ORDER_MARK) && may_be_marked) {
            may_be_marked = false;
            if (memcmp(lines->text, BYTE_ORDER_MARK, lines->length) == 0)
                lines->length = 0;
        }
    }
    lines->text[LESSER(lines->length, LINE_CAPACITY)] = '\0';
    if (byte == '\r') {
        byte = getc_unlocked(lines->file);
        if (byte != '\n')
            ungetc(byte, lines->file);
    }
    return true;
}
