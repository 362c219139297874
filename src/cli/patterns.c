// File name templates and kernel filters, both as compute-sanitizer writes them.
#include "cli/patterns.h"

#include <regex.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cli/status.h"

typedef struct {
    const char *key;
    const char *before, *after;
    bool literal;
} FilterKind;

static const FilterKind filter_kinds[] = {
    {.key = "kernel_name=", .before = "^", .after = "$", .literal = true},
    {.key = "kne=", .before = "^", .after = "$", .literal = true},
    {.key = "kernel_substring=", .before = "", .after = "", .literal = true},
    {.key = "kns=", .before = "", .after = "", .literal = true},
    {.key = "regex=", .before = "(", .after = ")"},
    {.key = "", .before = "", .after = "", .literal = true},
};

// Expands the sequence after a percent sign, and moves past it.
static const char *expand_sequence(Arena *arena, const char **cursor)
{
    const char *at = *cursor, *close = strchr(at, '}');
    if (*at == 'p' || *at == '%') {
        ++*cursor;
        return *at == 'p' ? arena_format(arena, "%d", getpid()) : "%";
    }
    if (strncmp(at, "q{", 2) != 0 || !close) {
        complain("in a file name, %% starts %%p, %%q{VAR} or %%%%, not `%%%s`", at);
        return NULL;
    }
    *cursor = close + 1;
    const char *variable = arena_string(arena, at + 2, (size_t)(close - at - 2));
    const char *value = getenv(variable);
    if (!value)
        complain("a file name uses the variable %s, which is not set", variable);
    return value;
}

const char *expand_file_name(Arena *arena, const char *name)
{
    const char *done = "";
    for (const char *percent; (percent = strchr(name, '%'));) {
        const char *plain = arena_string(arena, name, (size_t)(percent - name));
        name = percent + 1;
        const char *value = expand_sequence(arena, &name);
        if (!value)
            return NULL;
        done = arena_format(arena, "%s%s%s", done, plain, value);
    }
    return arena_format(arena, "%s%s", done, name);
}

static const FilterKind *kind_of(const char *filter)
{
    const FilterKind *kind = filter_kinds;
    while (strncmp(filter, kind->key, strlen(kind->key)) != 0)
        kind++;
    return kind;
}

// A comma inside a regular expression ends it only if a key follows.
static const char *end_of_value(const FilterKind *kind, const char *value)
{
    const char *end = strchrnul(value, ',');
    while (*end && !kind->literal && !*kind_of(end + 1)->key)
        end = strchrnul(end + 1, ',');
    return end;
}

static const char *expression_of(Arena *arena, const FilterKind *kind, const char *value,
                                 const char *end)
{
    char *body = arena_allocate(arena, 2 * (size_t)(end - value) + 1), *to = body;
    for (; value < end; value++) {
        if (kind->literal && strchr("\\.[(){*+?|^$", *value))
            *to++ = '\\';
        *to++ = *value;
    }
    return arena_format(arena, "%s%s%s", kind->before, body, kind->after);
}

static bool is_valid(const char *expression)
{
    regex_t compiled;
    int error = regcomp(&compiled, expression, REG_EXTENDED | REG_NOSUB);
    if (!error) {
        regfree(&compiled);
        return true;
    }
    char reason[100];
    regerror(error, &compiled, reason, sizeof reason);
    return complain("%s is no regular expression: %s", expression, reason);
}

const char *extend_kernel_pattern(Arena *arena, const char *pattern, const char *filter)
{
    for (const char *part = filter;; part++) {
        const FilterKind *kind = kind_of(part);
        const char *value = part + strlen(kind->key), *end = end_of_value(kind, value);
        if (end == value || (kind->literal && memchr(value, '=', (size_t)(end - value)))) {
            complain("a kernel filter is TEXT, kns=TEXT, kne=NAME or regex=RE, not `%s`", filter);
            return NULL;
        }
        const char *expression = expression_of(arena, kind, value, end);
        if (!is_valid(expression))
            return NULL;
        pattern = pattern ? arena_format(arena, "%s|%s", pattern, expression) : expression;
        part = end;
        if (!*part)
            return pattern;
    }
}
