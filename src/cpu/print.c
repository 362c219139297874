// Formats each conversion with the host's printf, as CUDA does, and keeps the text until the host
// synchronizes.
#include "cpu/print.h"

#include <stdio.h>

#include "base/reserve.h"
#include "cpu/warp.h"

enum { LONGEST_STRING = 1 << 20, MOST_KEPT = 1 << 20, WIDEST_FIELD = 1 << 16 };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static LIST(char) output;

static void flush_locked(void)
{
    if (!output.count)
        return;
    fwrite(output.items, 1, output.count, stdout);
    fflush(stdout);
    output.count = 0;
}

void cpu_flush_output(void)
{
    pthread_mutex_lock(&lock);
    flush_locked();
    pthread_mutex_unlock(&lock);
}

void print_after_fork(void)
{
    pthread_mutex_init(&lock, NULL);
    output.count = 0;
}

static void keep(const char *text, size_t length)
{
    pthread_mutex_lock(&lock);
    for (size_t at = 0; at < length; at++)
        LIST_ADD(&output, text[at]);
    if (output.count > MOST_KEPT)
        flush_locked();
    pthread_mutex_unlock(&lock);
}

typedef struct {
    const Reader *reader;
    uint64_t next; // argument
    int taken;
    FILE *line;
} Printing;

static uint64_t take(Printing *printing, unsigned size)
{
    uint64_t address = align_up(printing->next, size), value;
    printing->next = address + size;
    printing->taken++;
    reader_fetch(printing->reader, address, size, &value);
    return value;
}

// A width or precision.
static int take_number(Printing *printing, const char **format)
{
    long number;
    if (**format == '*') {
        number = (int32_t)take(printing, sizeof(int32_t));
        ++*format;
    } else {
        number = **format >= '0' && **format <= '9' ? strtol(*format, (char **)format, 10) : 0;
    }
    return (int)GREATER(LESSER(number, WIDEST_FIELD), -WIDEST_FIELD);
}

// The specification is put together here from parts that were checked, so it is safe to pass on.
#pragma GCC diagnostic ignored "-Wformat-nonliteral"

// `format` is just after the percent sign. Returns where the conversion ends.
static const char *convert(Printing *printing, const char *format)
{
    enum { MOST_FLAGS = 8 };
    const char *start = format;
    size_t flag_count = strspn(format, "-+ #0");
    format += flag_count;
    int width = take_number(printing, &format), precision = -1;
    if (*format == '.') {
        format++;
        precision = take_number(printing, &format);
    }
    size_t modifiers = strspn(format, "hlzjt");
    bool is_long = modifiers && *format != 'h';
    const char *length = is_long ? "ll" : modifiers == 2 ? "hh" : modifiers ? "h" : "";
    format += modifiers;
    char letter = *format, specification[32];
    bool is_integer = letter && strchr("diouxX", letter);
    snprintf(specification, sizeof specification, "%%%.*s*.*%s%c",
             (int)LESSER(flag_count, MOST_FLAGS), start, is_integer ? length : "", letter);
    if (is_long ? is_integer : letter == 'p') {
        fprintf(printing->line, specification, width, precision,
                (long long)take(printing, sizeof(uint64_t)));
    } else if (is_integer || letter == 'c') {
        fprintf(printing->line, specification, width, precision,
                (int)take(printing, sizeof(uint32_t)));
    } else if (letter && strchr("eEfFgGaA", letter)) {
        uint64_t bits = take(printing, sizeof bits);
        double value;
        memcpy(&value, &bits, sizeof value);
        fprintf(printing->line, specification, width, precision, value);
    } else if (letter == 's') {
        uint64_t address = take(printing, sizeof address);
        char *text = address ? reader_string(printing->reader, address,
                                             precision < 0 ? LONGEST_STRING : (size_t)precision)
                             : NULL;
        fprintf(printing->line, specification, width, precision, text ? text : "(null)");
        free(text);
    } else {
        fprintf(printing->line, "%%%.*s", letter == '%' ? 0 : (int)(format - start) + 1, start);
    }
    return format + (letter != '\0');
}

int print_formatted(const Reader *reader, uint64_t format_address, uint64_t arguments)
{
    char *text = NULL;
    size_t length = 0;
    Printing printing = {reader, arguments, 0,
                         format_address ? open_memstream(&text, &length) : NULL};
    if (format_address && !printing.line)
        reserve_note_shortage();
    if (!printing.line)
        return -1;
    char *format = reader_string(reader, format_address, LONGEST_STRING);
    for (const char *at = format; *at && !launch_has_failed(reader->worker);) {
        if (*at == '%')
            at = convert(&printing, at + 1);
        else
            fputc(*at++, printing.line);
    }
    bool is_whole = !ferror(printing.line);
    if (fclose(printing.line) == 0 && is_whole && text)
        keep(text, length);
    else
        reserve_note_shortage();
    free(text);
    free(format);
    return printing.taken;
}
