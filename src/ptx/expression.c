// Literals and constant expressions (ISA 4.5).
#include <locale.h>

#include "ptx/parser.h"

static bool is_real(Constant constant)
{
    return constant.type == PTX_F32 || constant.type == PTX_F64;
}

typedef union {
    uint64_t bits;
    double real;
    uint32_t single_bits;
    float single;
} Pun;

static double real_of(Constant constant)
{
    if (is_real(constant)) {
        Pun pun = {constant.bits};
        return constant.type == PTX_F32 ? pun.single : pun.real;
    }
    return constant.type == PTX_S64 ? (double)(int64_t)constant.bits : (double)constant.bits;
}

static Constant from_real(double real)
{
    return (Constant){PTX_F64, (Pun){.real = real}.bits};
}

static Constant from_truth(bool truth)
{
    return (Constant){PTX_S64, truth};
}

static uint64_t integer_of(Parser *parser, Constant constant)
{
    if (is_real(constant))
        ptx_fail(parser, PTX_MALFORMED, "a floating-point value stands where an integer must");
    return constant.bits;
}

static uint64_t digits(Parser *parser, const char *at, const char *end, unsigned base)
{
    uint64_t value = 0;
    if (at == end)
        ptx_expected(parser, "a number");
    for (; at < end; at++) {
        unsigned digit = *at <= '9' ? (unsigned)(*at - '0') : (unsigned)((*at | 32) - 'a' + 10);
        if (digit >= base || __builtin_mul_overflow(value, base, &value) ||
            __builtin_add_overflow(value, digit, &value))
            ptx_expected(parser, "a number of at most 64 bits");
    }
    return value;
}

// The program that we run in may have chosen a locale with a decimal comma.
static Constant decimal_real(Parser *parser, Name name)
{
    locale_t plain = newlocale(LC_ALL_MASK, "C", (locale_t)0);
    char *end;
    double real = strtod_l(name.text, &end, plain);
    freelocale(plain);
    if (end != name.text + name.length)
        ptx_expected(parser, "a number");
    return from_real(real);
}

static Constant literal(Parser *parser)
{
    Name name = parser->token.name;
    if (parser->token.kind != TOKEN_NUMBER)
        ptx_expected(parser, "a number");
    const char *at = name.text, *end = at + name.length;
    int prefix = at[0] == '0' && name.length > 1 ? at[1] | 32 : 0;
    if (prefix == 'f' || prefix == 'd') {
        if (name.length != (prefix == 'f' ? 10 : 18))
            ptx_expected(parser, "0f and 8 digits, or 0d and 16");
        return (Constant){prefix == 'f' ? PTX_F32 : PTX_F64, digits(parser, at + 2, end, 16)};
    }
    char after_digits = at[strspn(at, "0123456789")];
    if (after_digits == '.' || (after_digits | 32) == 'e')
        return decimal_real(parser, name);
    bool is_unsigned = end[-1] == 'U';
    end -= is_unsigned;
    uint64_t value = prefix == 'x'   ? digits(parser, at + 2, end, 16)
                     : prefix == 'b' ? digits(parser, at + 2, end, 2)
                                     : digits(parser, at, end, prefix ? 8 : 10);
    return (Constant){is_unsigned || value > INT64_MAX ? PTX_U64 : PTX_S64, value};
}

static void enter(Parser *parser)
{
    if (++parser->nesting > MOST_NESTING)
        ptx_fail(parser, PTX_UNSUPPORTED, "an expression nests more than %d deep", MOST_NESTING);
}

static Constant negated(Constant value)
{
    if (is_real(value))
        return (Constant){value.type, value.bits ^ UINT64_C(1) << (ptx_type(value.type)->bits - 1)};
    return (Constant){value.type, -value.bits};
}

static Constant unary(Parser *parser);

static Constant cast_or_group(Parser *parser)
{
    PtxType cast = accept_token(parser, ".s64")   ? PTX_S64
                   : accept_token(parser, ".u64") ? PTX_U64
                                                  : PTX_NO_TYPE;
    Constant value = cast ? (Constant){0} : ptx_expression(parser);
    ptx_expect(parser, ")");
    return cast ? (Constant){cast, integer_of(parser, unary(parser))} : value;
}

static Constant unary(Parser *parser)
{
    Constant value;
    enter(parser);
    if (accept_token(parser, "-")) {
        value = negated(unary(parser));
    } else if (accept_token(parser, "+")) {
        value = unary(parser);
    } else if (accept_token(parser, "!")) {
        value = from_truth(!integer_of(parser, unary(parser)));
    } else if (accept_token(parser, "~")) {
        value = (Constant){PTX_U64, ~integer_of(parser, unary(parser))};
    } else if (accept_token(parser, "(")) {
        value = cast_or_group(parser);
    } else if (accept_token(parser, "WARP_SZ")) {
        value = (Constant){PTX_S64, 32};
    } else {
        value = literal(parser);
        ptx_advance(parser);
    }
    parser->nesting--;
    return value;
}

enum { EITHER = 1, BOTH, EQUALITY = 6, ORDER, SHIFT, SUM, PRODUCT };

// 0 if the token is no binary operator.
static int precedence(Token token)
{
    static const struct {
        const char *mark;
        int level;
    } levels[] = {
        {"||", EITHER},   {"&&", BOTH},     {"|", 3},       {"^", 4},     {"&", 5},
        {"==", EQUALITY}, {"!=", EQUALITY}, {"<", ORDER},   {">", ORDER}, {"<=", ORDER},
        {">=", ORDER},    {"<<", SHIFT},    {">>", SHIFT},  {"+", SUM},   {"-", SUM},
        {"*", PRODUCT},   {"/", PRODUCT},   {"%", PRODUCT},
    };
    if (token.kind != TOKEN_MARK || *token.name.text == ',' || *token.name.text == ';')
        return 0;
    for (size_t at = 0; at < COUNT_OF(levels); at++)
        if (name_is(token.name, levels[at].mark))
            return levels[at].level;
    return 0;
}

static long double exact_value(Constant constant, bool is_signed)
{
    if (is_real(constant))
        return real_of(constant);
    return is_signed ? (long double)(int64_t)constant.bits : (long double)constant.bits;
}

static Constant comparison(Name mark, Constant a, Constant b)
{
    bool is_signed = is_real(a) || is_real(b) || (a.type == PTX_S64 && b.type == PTX_S64);
    long double x = exact_value(a, is_signed), y = exact_value(b, is_signed);
    if (mark.text[0] == '!')
        return from_truth(x != y);
    return from_truth((x < y && mark.text[0] == '<') || (x > y && mark.text[0] == '>') ||
                      (x == y && mark.length == 2));
}

static Constant integer_operation(Parser *parser, char mark, Constant a, Constant b)
{
    uint64_t x = integer_of(parser, a), y = integer_of(parser, b);
    PtxType type = a.type == PTX_U64 ? PTX_U64 : b.type;
    if (!y && (mark == '/' || mark == '%'))
        ptx_fail(parser, PTX_MALFORMED, "a constant is divided by zero");
    switch (mark) {
    case '+':
        return (Constant){type, x + y};
    case '-':
        return (Constant){type, x - y};
    case '*':
        return (Constant){type, x * y};
    case '/':
        return (Constant){type,
                          type == PTX_U64 ? x / y : (uint64_t)((__int128)(int64_t)x / (int64_t)y)};
    case '%':
        return (Constant){PTX_S64, x % y};
    case '<':
        return (Constant){a.type, y < 64 ? x << y : 0};
    case '>':
        if (a.type == PTX_S64)
            return (Constant){PTX_S64, (uint64_t)((int64_t)x >> LESSER(y, 63))};
        return (Constant){PTX_U64, y < 64 ? x >> y : 0};
    default:
        return (Constant){PTX_U64, mark == '&' ? x & y : mark == '|' ? x | y : x ^ y};
    }
}

static Constant operation(Parser *parser, Token token, Constant a, Constant b)
{
    int level = precedence(token);
    char mark = *token.name.text;
    if (level == EQUALITY || level == ORDER)
        return comparison(token.name, a, b);
    if (level == EITHER || level == BOTH) {
        bool x = integer_of(parser, a), y = integer_of(parser, b);
        return from_truth(level == BOTH ? x && y : x || y);
    }
    if (level < SUM || mark == '%' || (!is_real(a) && !is_real(b)))
        return integer_operation(parser, mark, a, b);
    double x = real_of(a), y = real_of(b);
    return from_real(mark == '+' ? x + y : mark == '-' ? x - y : mark == '*' ? x * y : x / y);
}

static Constant binary(Parser *parser, int least)
{
    Constant value = unary(parser);
    for (int level; (level = precedence(parser->token)) >= least;) {
        Token token = parser->token;
        ptx_advance(parser);
        value = operation(parser, token, value, binary(parser, level + 1));
    }
    return value;
}

Constant ptx_expression(Parser *parser)
{
    Constant value = binary(parser, EITHER);
    if (!accept_token(parser, "?"))
        return value;
    enter(parser);
    Constant first = ptx_expression(parser);
    ptx_expect(parser, ":");
    Constant second = ptx_expression(parser);
    parser->nesting--;
    return integer_of(parser, value) ? first : second;
}

uint64_t ptx_integer(Parser *parser)
{
    return integer_of(parser, ptx_expression(parser));
}

// What is added to a name, as in `name+8`; 0 if nothing is.
uint64_t ptx_offset(Parser *parser)
{
    return looking_at(parser, "+") || looking_at(parser, "-") ? ptx_integer(parser) : 0;
}

// A single literal, where a directive allows no expression.
uint64_t ptx_number(Parser *parser, uint64_t most)
{
    uint64_t value = integer_of(parser, literal(parser));
    if (value > most)
        ptx_fail(parser, PTX_MALFORMED, "%.*s is too large here", SHOW(parser->token.name));
    ptx_advance(parser);
    return value;
}

uint64_t ptx_constant_as(Parser *parser, Constant constant, PtxType type)
{
    unsigned bits = ptx_type(type)->bits;
    if (type == PTX_PRED)
        return integer_of(parser, constant) != 0;
    if (!is_real(constant) && type != PTX_F32 && type != PTX_F64)
        return constant.bits & low_bits(bits);
    if (is_real(constant) && ptx_type(constant.type)->bits == bits)
        return constant.bits;
    if (bits == 64)
        return from_real(real_of(constant)).bits;
    if (bits != 32 || ptx_type(type)->elements > 1)
        ptx_fail(parser, PTX_MALFORMED, "a floating-point literal cannot be a .%s",
                 ptx_type(type)->name);
    return (Pun){.single = (float)real_of(constant)}.single_bits;
}
