// Splits PTX text into tokens (ISA 4), skips blocks quickly, and reports failures.
#include <stdio.h>

#include "base/reserve.h"
#include "ptx/parser.h"

static bool is_digit(char c)
{
    return c >= '0' && c <= '9';
}

static bool is_word_part(char c)
{
    return ((c | 32) >= 'a' && (c | 32) <= 'z') || is_digit(c) || c == '_' || c == '$';
}

// `#line 5 "a.ptx"` or `# 5 "a.ptx"`, which the C preprocessor leaves (ISA 4.1).
static bool is_line_mark(const char *at)
{
    return at[0] == '#' && (!strncmp(at, "#line ", 6) || (at[1] == ' ' && is_digit(at[2])));
}

// Returns `at` itself if no comment starts there.
static const char *after_comment(const char *at, uint32_t *line)
{
    if ((at[0] == '/' && at[1] == '/') || is_line_mark(at))
        return strchrnul(at, '\n');
    if (at[0] != '/' || at[1] != '*')
        return at;
    for (at += 2; *at && (at[0] != '*' || at[1] != '/'); at++)
        *line += *at == '\n';
    return *at ? at + 2 : at;
}

static const char *after_blanks(const char *at, uint32_t *line)
{
    for (;;) {
        for (; *at == ' ' || (*at >= '\t' && *at <= '\r'); at++)
            *line += *at == '\n';
        const char *next = after_comment(at, line);
        if (next == at)
            return at;
        at = next;
    }
}

// A string that its line does not close ends there.
static const char *after_string(const char *at)
{
    for (at++; *at && *at != '"' && *at != '\n'; at++)
        at += at[0] == '\\' && at[1] && at[1] != '\n';
    return at + (*at == '"');
}

static const char *after_word(const char *at)
{
    while (is_word_part(*at))
        at++;
    return at;
}

static const char *after_number(const char *start)
{
    bool is_decimal = start[0] != '0' || !start[1] || !strchr("xXfFdDbB", start[1]);
    const char *at = after_word(start);
    if (is_decimal && *at == '.')
        at = after_word(at + 1);
    if (is_decimal && (at[-1] | 32) == 'e' && (*at == '+' || *at == '-'))
        at = after_word(at + 1);
    return at;
}

// .5 and .5e3 are numbers, and .2d is a suffix.
static bool is_bare_fraction(const char *at)
{
    if (at[0] != '.' || !is_digit(at[1]))
        return false;
    char after_digits = at[1 + strspn(at + 1, "0123456789")];
    return !is_word_part(after_digits) || (after_digits | 32) == 'e';
}

static const char *after_mark(const char *at)
{
    bool doubled = at[0] == at[1] && strchr("<>&|=", at[0]);
    bool compares = at[1] == '=' && strchr("<>!", at[0]);
    return at + 1 + (doubled || compares);
}

Token ptx_token_after(Token token)
{
    const char *start = after_blanks(token.name.text + token.name.length, &token.line);
    const char *end = start;
    if (!*start) {
        token.kind = TOKEN_END;
    } else if (is_digit(*start) || is_bare_fraction(start)) {
        token.kind = TOKEN_NUMBER;
        end = after_number(start);
    } else if (is_word_part(*start) || (*start == '%' && is_word_part(start[1]))) {
        token.kind = TOKEN_WORD;
        end = after_word(start + 1);
    } else if (*start == '.' && is_word_part(start[1])) {
        token.kind = TOKEN_DOTTED;
        end = after_word(start + 1);
        while (end[0] == ':' && end[1] == ':')
            end = after_word(end + 2);
    } else if (*start == '"') {
        token.kind = TOKEN_STRING;
        end = after_string(start);
    } else {
        token.kind = TOKEN_MARK;
        end = after_mark(start);
    }
    token.name = (Name){start, (uint32_t)(end - start)};
    return token;
}

void ptx_advance(Parser *parser)
{
    parser->previous_end = parser->token.name.text + parser->token.name.length;
    parser->token = ptx_token_after(parser->token);
}

Name ptx_take(Parser *parser, TokenKind kind, const char *what)
{
    Name name = parser->token.name;
    if (parser->token.kind != kind)
        ptx_expected(parser, what);
    ptx_advance(parser);
    return name;
}

void ptx_expect(Parser *parser, const char *text)
{
    if (!accept_token(parser, text))
        ptx_expected(parser, arena_format(parser->arena, "`%s`", text));
}

void ptx_skip_statement(Parser *parser)
{
    while (parser->token.kind != TOKEN_END && !looking_at(parser, ";") && !looking_at(parser, "}"))
        ptx_advance(parser);
    ptx_expect(parser, ";");
}

// `at` is a dot inside a block, so looking backwards stops at the block's brace at the latest.
static bool starts_module_statement(const char *at)
{
    if (at[1] != 'g' && at[1] != 'c' && at[1] != 'f')
        return false;
    const char *before = at - 1;
    while (*before == ' ' || *before == '\t')
        before--;
    if (is_word_part(*before) || !strchr("\n;{}/", *before))
        return false;
    Name word = {at, (uint32_t)(after_word(at + 1) - at)};
    return name_is(word, ".global") || name_is(word, ".const") || name_is(word, ".file");
}

// Moves `place` on without lexing, from the start of its token to just after the brace that brings
// `depth` to 0, or to the text's end. Stops early, and returns true, before a statement that
// concerns the whole module.
bool ptx_skip_block(Token *place, unsigned *depth)
{
    static const bool stops[256] = {
        [0] = true, ['{'] = true, ['}'] = true, ['/'] = true, ['"'] = true, ['.'] = true};
    const char *at = place->name.text;
    uint32_t line = place->line;
    while (*depth) {
        for (; !stops[(uint8_t)*at]; at++)
            line += *at == '\n';
        if (!*at || (*at == '.' && starts_module_statement(at)))
            break;
        *depth += (*at == '{') - (*at == '}');
        const char *next = *at == '"' ? after_string(at) : after_comment(at, &line);
        at = GREATER(next, at + 1);
    }
    *place = (Token){.name = {at, 0}, .line = line};
    return *depth && *at;
}

void ptx_fail(Parser *parser, PtxStatus status, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    const char *cause = arena_vformat(parser->arena, format, arguments);
    va_end(arguments);
    const char *unit = "", *function = "";
    if (parser->unit_count > 1)
        unit = arena_format(parser->arena, " of unit %td", parser->unit - parser->units + 1);
    if (parser->draft.function)
        function = arena_format(parser->arena, ", in %.160s", parser->draft.function->name);
    parser->error->status = status;
    snprintf(parser->error->message, sizeof parser->error->message, "PTX line %u%s%s: %s",
             parser->token.line, unit, function, cause);
    longjmp(parser->failure, 1);
}

void ptx_require_room(Parser *parser, size_t size)
{
    if (!reserve_has_room(size))
        ptx_fail(parser, PTX_UNSUPPORTED, "there is no memory left");
}

void ptx_expected(Parser *parser, const char *what)
{
    uint8_t first = (uint8_t)*parser->token.name.text;
    if (parser->token.kind == TOKEN_END)
        ptx_fail(parser, PTX_MALFORMED, "expected %s, but the text ends", what);
    if (first < ' ' || first > '~')
        ptx_fail(parser, PTX_MALFORMED, "expected %s, but found the byte 0x%02x", what, first);
    ptx_fail(parser, PTX_MALFORMED, "expected %s, but found `%.*s`", what,
             SHOW(parser->token.name));
}
