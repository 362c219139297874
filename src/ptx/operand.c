// Reads operands as they are written (ISA 6). A register's `type` is the one that it was declared
// with, and a literal's that of its Constant, until fit.c fits them to an instruction.
#include "ptx/parser.h"

static PtxOperand list_of(Parser *parser, const PtxOperand *elements, uint32_t count)
{
    return (PtxOperand){.kind = PTX_OPERAND_LIST,
                        .count = count,
                        .elements =
                            arena_copy(&parser->draft.scratch, elements, count * sizeof *elements)};
}

// Registers get their index at their first use.
static PtxOperand scalar_register(Parser *parser, const Binding *binding, Name name,
                                  uint32_t number, unsigned piece)
{
    Draft *draft = &parser->draft;
    PtxType type = binding->type == PTX_B128 ? PTX_B64 : binding->type;
    uint64_t key = (uint64_t)binding->number << 36 | (uint64_t)piece << 32 | number;
    uint32_t *index = map_get(&draft->register_indexes, key);
    if (!index) {
        if (draft->registers.count == MOST_REGISTERS)
            ptx_fail(parser, PTX_UNSUPPORTED, "more than %d registers", MOST_REGISTERS);
        index = ARENA_NEW(&draft->scratch, uint32_t);
        *index = (uint32_t)draft->registers.count;
        map_put(&draft->register_indexes, key, index);
        const char *text = binding->vector > 1 || type != binding->type
                               ? arena_format(parser->arena, "%.*s.%u", SHOW(name), piece)
                               : arena_string(parser->arena, name.text, name.length);
        LIST_ADD(&draft->registers, (PtxRegister){text, type});
    }
    return (PtxOperand){.kind = PTX_OPERAND_REGISTER, .type = type, .index = *index};
}

PtxOperand ptx_register_operand(Parser *parser, const Binding *binding, Name name, uint32_t number)
{
    unsigned count = binding->type == PTX_B128 ? 2U * binding->vector : binding->vector;
    if (count == 1)
        return scalar_register(parser, binding, name, number, 0);
    PtxOperand pieces[16];
    for (unsigned at = 0; at < count; at++)
        pieces[at] = scalar_register(parser, binding, name, number, at);
    return list_of(parser, pieces, count);
}

// The innermost binding of `stem` that has `number` in its range, or that has no range.
static const Binding *lookup_local(const Draft *draft, Name stem, bool numbered, uint64_t number)
{
    for (const Binding *binding = ptx_lookup(&draft->names, stem); binding;
         binding = binding->older) {
        bool matches = binding->name.length == stem.length &&
                       !memcmp(binding->name.text, stem.text, stem.length);
        if (matches && (numbered ? number < binding->range : !binding->range))
            return binding;
    }
    return NULL;
}

// %r12 may have been declared by that name, or as one of %r<N> or %r1<N>.
static const Binding *resolve(const Parser *parser, Name name, uint32_t *number)
{
    const Binding *best = lookup_local(&parser->draft, name, false, 0);
    uint64_t value = 0, weight = 1;
    *number = 0;
    for (uint32_t at = name.length - 1; at && weight <= UINT32_MAX; at--, weight *= 10) {
        char digit = name.text[at];
        if (digit < '0' || digit > '9')
            break;
        value += weight * (uint64_t)(digit - '0');
        if (digit == '0' && weight > 1)
            continue;
        const Binding *ranged = lookup_local(&parser->draft, (Name){name.text, at}, true, value);
        if (ranged && (!best || ranged->depth > best->depth)) {
            best = ranged;
            *number = (uint32_t)value;
        }
    }
    return best ? best : ptx_lookup(&parser->unit->symbols, name);
}

static PtxOperand vector_element(Parser *parser, const Binding *binding, Name name, uint32_t number)
{
    static const char letters[] = "xyzwrgba";
    Name suffix = parser->token.name;
    const char *letter = suffix.length == 2 ? strchr(letters, suffix.text[1]) : NULL;
    unsigned piece = letter ? (unsigned)(letter - letters) % 4 : binding->vector;
    if (piece >= binding->vector)
        ptx_expected(parser, "an element of the vector, such as .x");
    ptx_advance(parser);
    return scalar_register(parser, binding, name, number, piece);
}

// .b0 to .b7654, or .h0 to .h32
static uint64_t video_selector(Parser *parser)
{
    Name suffix = parser->token.name;
    bool is_bytes = suffix.text[1] == 'b';
    uint32_t digits = suffix.length - 2;
    if ((!is_bytes && suffix.text[1] != 'h') || !digits || digits > (is_bytes ? 4 : 2) ||
        strspn(suffix.text + 2, is_bytes ? "01234567" : "0123") != digits)
        ptx_expected(parser, "a selector such as .b0 or .h1");
    ptx_advance(parser);
    uint64_t selector = 0;
    memcpy(&selector, suffix.text + 1, digits + 1);
    return selector;
}

static PtxOperand register_use(Parser *parser, const Binding *binding, Name name, uint32_t number)
{
    if (parser->token.kind == TOKEN_DOTTED && binding->vector > 1)
        return vector_element(parser, binding, name, number);
    PtxOperand operand = ptx_register_operand(parser, binding, name, number);
    if (parser->token.kind == TOKEN_DOTTED)
        operand.selector = video_selector(parser);
    return operand;
}

static PtxOperand special_register(Parser *parser, Name name)
{
    if (parser->token.kind == TOKEN_DOTTED && parser->token.name.text == name.text + name.length) {
        name.length += parser->token.name.length;
        ptx_advance(parser);
    }
    int special = ptx_special_named(name);
    if (special >= 0)
        return (PtxOperand){.kind = PTX_OPERAND_SPECIAL, .index = (uint32_t)special};
    // A name such as %r9 or x is a slip; one such as %newer may be a later version's.
    char last = name.text[name.length - 1];
    if (name.text[0] != '%' || (last >= '0' && last <= '9'))
        ptx_fail(parser, PTX_MALFORMED, "`%.*s` is not declared", SHOW(name));
    ptx_fail(parser, PTX_UNSUPPORTED, "`%.*s` is not declared, and is no known special register",
             SHOW(name));
}

static PtxOperand named(Parser *parser)
{
    Name name = ptx_take(parser, TOKEN_WORD, "a name");
    if (name_is(name, "_"))
        return (PtxOperand){.kind = PTX_OPERAND_SINK};
    uint32_t number;
    const Binding *binding = resolve(parser, name, &number);
    if (!binding)
        return special_register(parser, name);
    if (binding->kind == BOUND_REGISTER)
        return register_use(parser, binding, name, number);
    if (binding->kind == BOUND_FUNCTION)
        return (PtxOperand){.kind = PTX_OPERAND_FUNCTION, .function = binding->function};
    if (binding->kind == BOUND_LABEL)
        ptx_fail(parser, PTX_MALFORMED, "the label `%.*s` is no value", SHOW(name));
    if (looking_at(parser, "["))
        ptx_fail(parser, PTX_UNSUPPORTED, "name[index] is not supported; write name+offset");
    return (PtxOperand){
        .kind = PTX_OPERAND_VARIABLE, .variable = binding->variable, .value = ptx_offset(parser)};
}

static bool is_name(Token token)
{
    return token.kind == TOKEN_WORD && !name_is(token.name, "WARP_SZ");
}

static PtxOperand simple_operand(Parser *parser)
{
    if (is_name(parser->token))
        return named(parser);
    bool is_not = looking_at(parser, "!");
    if ((is_not || looking_at(parser, "-")) && is_name(ptx_token_after(parser->token))) {
        ptx_advance(parser);
        PtxOperand operand = named(parser);
        if (operand.kind != PTX_OPERAND_REGISTER || is_not != (operand.type == PTX_PRED))
            ptx_fail(parser, PTX_MALFORMED, "this operand cannot be negated");
        operand.is_negated = true;
        return operand;
    }
    if (parser->token.kind == TOKEN_MARK && !strchr("+-!~(", *parser->token.name.text))
        ptx_expected(parser, "an operand");
    Constant constant = ptx_expression(parser);
    return (PtxOperand){
        .kind = PTX_OPERAND_IMMEDIATE, .type = constant.type, .value = constant.bits};
}

static PtxOperand simple_or_braced(Parser *parser)
{
    if (!accept_token(parser, "{"))
        return simple_operand(parser);
    PtxOperand elements[MOST_LIST_ELEMENTS];
    uint32_t count = 0;
    do {
        if (count == MOST_LIST_ELEMENTS)
            ptx_fail(parser, PTX_MALFORMED, "a list has more than %d elements", MOST_LIST_ELEMENTS);
        elements[count++] = simple_operand(parser);
    } while (accept_token(parser, ","));
    ptx_expect(parser, "}");
    return count == 1 ? elements[0] : list_of(parser, elements, count);
}

static PtxOperand address(Parser *parser)
{
    PtxOperand elements[3] = {simple_operand(parser)};
    uint64_t offset = ptx_offset(parser);
    if (elements[0].kind == PTX_OPERAND_VARIABLE) {
        offset += elements[0].value;
        elements[0].value = 0;
    }
    uint32_t count = 1;
    while (count < COUNT_OF(elements) && accept_token(parser, ","))
        elements[count++] = simple_or_braced(parser);
    ptx_expect(parser, "]");
    accept_token(parser, ".unified");
    PtxOperand operand = list_of(parser, elements, count);
    operand.kind = PTX_OPERAND_ADDRESS;
    operand.value = offset;
    return operand;
}

// {a} is read as a, and a|b as a list whose `index` is 1.
PtxOperand ptx_operand(Parser *parser)
{
    if (accept_token(parser, "["))
        return address(parser);
    PtxOperand first = simple_or_braced(parser);
    if (!accept_token(parser, "|"))
        return first;
    PtxOperand pair = list_of(parser, (PtxOperand[]){first, simple_operand(parser)}, 2);
    pair.index = 1;
    return pair;
}
