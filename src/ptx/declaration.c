// Declarations of variables, registers and parameters, and initializers (ISA 5.4).
#include "ptx/parser.h"

// The current token without its dot, or an empty name.
static Name dotted_word(const Parser *parser)
{
    Name name = parser->token.name;
    return (Name){name.text + 1, parser->token.kind == TOKEN_DOTTED ? name.length - 1 : 0};
}

bool ptx_at_declaration(const Parser *parser)
{
    return looking_at(parser, ".reg") || ptx_space_named(dotted_word(parser)) != PTX_SPACE_GENERIC;
}

static uint32_t alignment(Parser *parser)
{
    uint32_t value = (uint32_t)ptx_number(parser, MOST_BYTES);
    if (!value || value & (value - 1))
        ptx_fail(parser, PTX_MALFORMED, "the alignment %u is no power of two", value);
    return value;
}

static void attribute(Parser *parser, PtxVariable *variable)
{
    ptx_expect(parser, "(");
    if (!accept_token(parser, ".managed"))
        ptx_fail(parser, PTX_UNSUPPORTED, "the attribute `%.*s` is not supported",
                 SHOW(parser->token.name));
    variable->is_managed = true;
    ptx_expect(parser, ")");
}

// What follows .ptr describes the memory pointed to, not the parameter.
static void pointer_attribute(Parser *parser)
{
    if (ptx_space_named(dotted_word(parser)) != PTX_SPACE_GENERIC)
        ptx_advance(parser);
    if (accept_token(parser, ".align"))
        alignment(parser);
}

static void specifier(Parser *parser, Declaration *declaration)
{
    PtxVariable *variable = &declaration->variable;
    Name word = dotted_word(parser);
    ptx_advance(parser);
    if (name_is(word, "align"))
        variable->alignment = alignment(parser);
    else if (name_is(word, "attribute"))
        attribute(parser, variable);
    else if (name_is(word, "ptr"))
        pointer_attribute(parser);
    else if (name_is(word, "v2") || name_is(word, "v4") || name_is(word, "v8"))
        declaration->vector = (uint8_t)(word.text[1] - '0');
    else if (name_is(word, "texref") || name_is(word, "surfref") || name_is(word, "samplerref"))
        variable->type = PTX_B64; // an opaque handle
    else if (!(variable->type = ptx_type_named(word)))
        ptx_fail(parser, PTX_UNSUPPORTED, "`.%.*s` is not supported in a declaration", SHOW(word));
}

// Everything before the first name.
Declaration ptx_specifiers(Parser *parser)
{
    if (!ptx_at_declaration(parser))
        ptx_expected(parser, "a state space");
    Declaration declaration = {.is_register = looking_at(parser, ".reg"), .vector = 1};
    PtxVariable *variable = &declaration.variable;
    variable->space = ptx_space_named(dotted_word(parser));
    ptx_advance(parser);
    while (parser->token.kind == TOKEN_DOTTED)
        specifier(parser, &declaration);
    if (!variable->type)
        ptx_expected(parser, "a type");
    if (variable->space == PTX_SPACE_SHARED_CLUSTER ||
        (ptx_type(variable->type)->bits < 8 &&
         (!declaration.is_register || variable->type != PTX_PRED)))
        ptx_fail(parser, PTX_MALFORMED, "no .%s can be declared in this state space",
                 ptx_type(variable->type)->name);
    variable->size = (uint64_t)(ptx_type(variable->type)->bits + 7U) / 8 * declaration.vector;
    if (!variable->alignment)
        variable->alignment = (uint32_t)variable->size;
    return declaration;
}

static void dimensions(Parser *parser, Declaration *declaration)
{
    uint64_t lengths[MOST_DIMENSIONS + 1];
    uint32_t count = 0;
    while (!declaration->is_register && accept_token(parser, "[")) {
        if (count == MOST_DIMENSIONS)
            ptx_fail(parser, PTX_UNSUPPORTED, "more than %d dimensions", MOST_DIMENSIONS);
        bool is_open = !count && looking_at(parser, "]");
        declaration->is_unsized |= is_open;
        lengths[count++] = is_open ? 0 : ptx_integer(parser);
        ptx_expect(parser, "]");
    }
    if (declaration->vector > 1)
        lengths[count++] = declaration->vector;
    PtxVariable *variable = &declaration->variable;
    uint64_t most = variable->space == PTX_SPACE_GLOBAL ? MOST_GLOBAL_BYTES : MOST_BYTES;
    uint64_t *strides = declaration->strides;
    declaration->dimension_count = count;
    strides[count] = variable->size / declaration->vector;
    while (count--)
        if (__builtin_mul_overflow(strides[count + 1], lengths[count], &strides[count]) ||
            strides[count] > most)
            ptx_fail(parser, PTX_UNSUPPORTED, "`%.*s` is larger than %llu GiB",
                     SHOW(declaration->name), (unsigned long long)(most >> 30));
    variable->size = strides[0];
}

Declaration ptx_declarator(Parser *parser, const Declaration *specifiers)
{
    Declaration declaration = *specifiers;
    declaration.name = ptx_take(parser, TOKEN_WORD, "a name");
    declaration.variable.name =
        arena_string(parser->arena, declaration.name.text, declaration.name.length);
    if (accept_token(parser, "<")) {
        if (!declaration.is_register)
            ptx_fail(parser, PTX_UNSUPPORTED, "only registers can be declared as name<N>");
        declaration.range = (uint32_t)ptx_number(parser, UINT32_MAX);
        ptx_expect(parser, ">");
    }
    dimensions(parser, &declaration);
    return declaration;
}

typedef struct {
    Parser *parser;
    const Declaration *declaration;
    const Hoisted *neighbors;
} Initializer;

static PtxRelocation symbol(const Initializer *initializer)
{
    Parser *parser = initializer->parser;
    Name name = ptx_take(parser, TOKEN_WORD, "a name");
    for (const Hoisted *other = initializer->neighbors; other; other = other->next)
        if (name_is(name, other->variable->name))
            return (PtxRelocation){.variable = other->variable};
    const Binding *binding = ptx_lookup(&parser->unit->symbols, name);
    if (!binding)
        ptx_fail(parser, PTX_MALFORMED, "`%.*s` is not declared", SHOW(name));
    if (binding->kind == BOUND_FUNCTION) {
        binding->function->address_taken = true;
        return (PtxRelocation){.function = binding->function};
    }
    if (binding->variable->space != PTX_SPACE_GLOBAL && binding->variable->space != PTX_SPACE_CONST)
        ptx_fail(parser, PTX_MALFORMED, "`%.*s` has no address before a launch", SHOW(name));
    return (PtxRelocation){.variable = binding->variable};
}

static PtxRelocation address(const Initializer *initializer)
{
    Parser *parser = initializer->parser;
    bool is_generic =
        looking_at(parser, "generic") && name_is(ptx_token_after(parser->token).name, "(");
    if (is_generic) {
        ptx_advance(parser);
        ptx_advance(parser);
    }
    PtxRelocation relocation = symbol(initializer);
    uint64_t addend = ptx_offset(parser);
    if (is_generic)
        ptx_expect(parser, ")");
    relocation.addend = (int64_t)(addend + ptx_offset(parser));
    return relocation;
}

// The 0xFF00( that picks one byte of a value: returns the byte's shift.
static uint8_t byte_mask(Parser *parser)
{
    uint64_t mask = ptx_number(parser, UINT64_MAX);
    int shift = mask ? __builtin_ctzll(mask) : 0;
    if (shift % 8 || mask >> shift != 0xff)
        ptx_fail(parser, PTX_MALFORMED, "a mask must select one whole byte");
    ptx_expect(parser, "(");
    return (uint8_t)shift;
}

static void element(const Initializer *initializer, uint64_t offset, uint64_t size)
{
    Parser *parser = initializer->parser;
    if (offset + size > MOST_BYTES)
        ptx_fail(parser, PTX_UNSUPPORTED, "an initializer is larger than 1 GiB");
    bool is_masked =
        parser->token.kind == TOKEN_NUMBER && name_is(ptx_token_after(parser->token).name, "(");
    uint8_t shift = is_masked ? byte_mask(parser) : 0;
    uint64_t value = 0;
    if (parser->token.kind == TOKEN_WORD && !looking_at(parser, "WARP_SZ")) {
        PtxRelocation relocation = address(initializer);
        relocation.offset = offset;
        relocation.size = (uint8_t)(is_masked ? 1 : LESSER(size, 8));
        relocation.shift = shift;
        LIST_ADD(&parser->relocations, relocation);
    } else if (is_masked) {
        value = ptx_integer(parser) >> shift & 0xff;
    } else {
        PtxType type = initializer->declaration->variable.type;
        value = ptx_constant_as(parser, ptx_expression(parser), type);
    }
    if (is_masked)
        ptx_expect(parser, ")");
    while (parser->initial.count < offset + size) {
        if (parser->initial.count % 1024 == 0)
            ptx_require_room(parser, 0);
        LIST_ADD(&parser->initial, 0);
    }
    memcpy(parser->initial.items + offset, &value, LESSER(size, sizeof value));
}

// Reads an element, or a row of dimension `level` in braces. Returns the offset after it.
static uint64_t element_or_row(const Initializer *initializer, uint32_t level, uint64_t start)
{
    Parser *parser = initializer->parser;
    const Declaration *declaration = initializer->declaration;
    if (level == declaration->dimension_count || !accept_token(parser, "{")) {
        uint64_t size = declaration->strides[declaration->dimension_count];
        element(initializer, start, size);
        return start + size;
    }
    uint64_t offset = start, end = start + declaration->strides[level];
    if (!looking_at(parser, "}")) {
        do
            offset = element_or_row(initializer, level + 1, offset);
        while (accept_token(parser, ","));
    }
    if (offset > end && (level || !declaration->is_unsized))
        ptx_fail(parser, PTX_MALFORMED, "too many initial values for `%.*s`",
                 SHOW(declaration->name));
    ptx_expect(parser, "}");
    return GREATER(offset, end);
}

// Reads "= ...", if it is there. `neighbors` are the variables of the enclosing body.
void ptx_initializer(Parser *parser, const Declaration *declaration, PtxVariable *variable,
                     const Hoisted *neighbors)
{
    if (!accept_token(parser, "="))
        return;
    if (variable->space != PTX_SPACE_GLOBAL && variable->space != PTX_SPACE_CONST)
        ptx_fail(parser, PTX_MALFORMED, "only global and constant variables have initializers");
    parser->initial.count = parser->relocations.count = 0;
    uint64_t end = element_or_row(&(Initializer){parser, declaration, neighbors}, 0, 0);
    variable->size = GREATER(variable->size, end);
    ptx_require_room(parser,
                     parser->initial.count + parser->relocations.count * sizeof(PtxRelocation));
    variable->initial = KEEP_LIST(parser, &parser->initial);
    variable->initial_size = parser->initial.count;
    variable->relocations = KEEP_LIST(parser, &parser->relocations);
    variable->relocation_count = (uint32_t)parser->relocations.count;
}
