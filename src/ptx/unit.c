// Reads the statements at module scope (ISA 11) and links units as it goes: all declarations of one
// exported name share one object, which the strongest definition fills.
#include "ptx/parser.h"

typedef enum { PRIVATE, EXTERN, VISIBLE, WEAK } Linkage;

static Linkage linkage_directive(Parser *parser)
{
    if (accept_token(parser, ".extern"))
        return EXTERN;
    if (accept_token(parser, ".visible"))
        return VISIBLE;
    return accept_token(parser, ".weak") || accept_token(parser, ".common") ? WEAK : PRIVATE;
}

static PtxVariable *new_variable(Parser *parser)
{
    PtxVariable *variable = ARENA_NEW(parser->arena, PtxVariable);
    variable->index = (uint32_t)parser->variables.count;
    variable->is_undefined = true;
    LIST_ADD(&parser->variables, variable);
    return variable;
}

static PtxFunction *new_function(Parser *parser)
{
    PtxFunction *function = ARENA_NEW(parser->arena, PtxFunction);
    function->index = (uint32_t)parser->functions.count;
    LIST_ADD(&parser->functions, function);
    return function;
}

// Returns the binding that knows whether the name's definition is weak.
static Binding *declare(Parser *parser, Name name, BindingKind kind, Linkage linkage)
{
    Binding *own = ptx_lookup(&parser->unit->symbols, name);
    Binding *exported = ptx_lookup(&parser->exported, name);
    Binding *known = own ? own : linkage != PRIVATE ? exported : NULL;
    if (known && known->kind != kind)
        ptx_fail(parser, PTX_MALFORMED, "`%.*s` is both a function and a variable", SHOW(name));
    if (!own) {
        Binding meaning = known ? *known : (Binding){.kind = kind};
        if (!known && kind == BOUND_FUNCTION)
            meaning.function = new_function(parser);
        else if (!known)
            meaning.variable = new_variable(parser);
        own = ptx_bind(parser->arena, &parser->unit->symbols, name, meaning);
    }
    if (!ptx_lookup(&parser->findable, name) || (linkage != PRIVATE && !exported))
        ptx_bind(parser->arena, &parser->findable, name, *own);
    if (linkage != PRIVATE && !exported)
        exported = ptx_bind(parser->arena, &parser->exported, name, *own);
    return exported && exported->variable == own->variable ? exported : own;
}

// Whether a new definition becomes the one that counts.
static bool prevails(Parser *parser, Binding *binding, bool was_defined, Linkage linkage)
{
    if (was_defined && linkage == WEAK)
        return false;
    if (was_defined && !binding->is_weak)
        ptx_fail(parser, PTX_MALFORMED, "`%.*s` is defined twice", SHOW(binding->name));
    binding->is_weak = linkage == WEAK;
    return true;
}

static void fill_variable(PtxVariable *variable, const Declaration *declaration)
{
    uint32_t index = variable->index;
    *variable = declaration->variable;
    variable->index = index;
}

static void module_variable(Parser *parser, Declaration *declaration, Linkage linkage)
{
    Binding *binding = declare(parser, declaration->name, BOUND_VARIABLE, linkage);
    PtxVariable *variable = binding->variable, *declared = &declaration->variable;
    if (variable->name && variable->space != declared->space)
        ptx_fail(parser, PTX_MALFORMED, "`%s` is declared in two state spaces", variable->name);
    if (linkage == EXTERN) {
        declared->is_dynamic = declared->space == PTX_SPACE_SHARED;
        declared->is_undefined = !declared->is_dynamic;
        if (!variable->name)
            fill_variable(variable, declaration);
        variable->alignment = GREATER(variable->alignment, declared->alignment);
    } else if (prevails(parser, binding, !variable->is_undefined && !variable->is_dynamic,
                        linkage)) {
        fill_variable(variable, declaration);
        ptx_initializer(parser, declaration, variable, NULL);
    } else {
        ptx_initializer(parser, declaration, declared, NULL);
        variable->size = GREATER(variable->size, declared->size); // as .common demands
    }
}

static void module_variables(Parser *parser, Linkage linkage)
{
    Declaration specifiers = ptx_specifiers(parser);
    PtxSpace space = specifiers.variable.space;
    if (specifiers.is_register || space == PTX_SPACE_LOCAL || space == PTX_SPACE_PARAM)
        ptx_fail(parser, PTX_UNSUPPORTED, ".reg, .local and .param need an enclosing function");
    do {
        Declaration declaration = ptx_declarator(parser, &specifiers);
        module_variable(parser, &declaration, linkage);
    } while (accept_token(parser, ","));
    ptx_expect(parser, ";");
}

static void hoist_variables(Parser *parser, PtxBody *body)
{
    const char *statement = parser->token.name.text;
    Declaration specifiers = ptx_specifiers(parser);
    do {
        Declaration declaration = ptx_declarator(parser, &specifiers);
        Hoisted hoisted = {new_variable(parser), statement, .next = body->hoisted};
        body->hoisted = arena_copy(parser->arena, &hoisted, sizeof hoisted);
        fill_variable(hoisted.variable, &declaration);
        ptx_initializer(parser, &declaration, hoisted.variable, body->hoisted);
        body->hoisted->after = parser->token;
    } while (accept_token(parser, ","));
    map_put(&parser->hoisted, (uintptr_t)statement, body->hoisted);
    ptx_expect(parser, ";");
}

// `body` is NULL for a section.
static void skip_block(Parser *parser, PtxBody *body)
{
    Token start = parser->token;
    ptx_expect(parser, "{");
    unsigned depth = 1;
    while (ptx_skip_block(&parser->token, &depth)) {
        ptx_advance(parser);
        if (accept_token(parser, ".file"))
            ptx_file_directive(parser);
        else if (body)
            hoist_variables(parser, body);
        else
            ptx_advance(parser);
    }
    if (depth) {
        parser->token = start;
        ptx_fail(parser, PTX_MALFORMED, "this `{` is never closed");
    }
    ptx_advance(parser);
}

static void function_statement(Parser *parser, Linkage linkage)
{
    Name name;
    PtxFunction header = ptx_function_header(parser, &name);
    Binding *binding = declare(parser, name, BOUND_FUNCTION, linkage);
    PtxFunction *function = binding->function;
    header.is_defined = !accept_token(parser, ";");
    bool counts = header.is_defined ? prevails(parser, binding, function->is_defined, linkage)
                                    : !function->name;
    if (header.is_defined) {
        skip_block(parser, counts ? header.body : NULL);
        header.body->end = parser->previous_end;
    }
    if (!counts)
        return;
    header.index = function->index;
    header.address_taken = function->address_taken;
    *function = header;
    for (uint32_t at = 0; at < header.parameter_count; at++) {
        header.parameters[at]->owner = function;
        header.parameters[at]->index = at;
    }
    for (uint32_t at = 0; at < header.result_count; at++) {
        header.results[at]->owner = function;
        header.results[at]->index = header.parameter_count + at;
    }
}

static Binding *declared_function(Parser *parser)
{
    Name name = ptx_take(parser, TOKEN_WORD, "a function's name");
    Binding *binding = ptx_lookup(&parser->unit->symbols, name);
    if (!binding || binding->kind != BOUND_FUNCTION)
        ptx_fail(parser, PTX_MALFORMED, "`%.*s` is no declared function", SHOW(name));
    return binding;
}

static void alias_directive(Parser *parser)
{
    PtxFunction *alias = declared_function(parser)->function;
    ptx_expect(parser, ",");
    alias->body->aliased = declared_function(parser)->function;
    ptx_expect(parser, ";");
}

static void version_directive(Parser *parser)
{
    ptx_expect(parser, ".version");
    Name name = parser->token.name;
    char *end;
    unsigned long major = strtoul(name.text, &end, 10);
    if (parser->token.kind != TOKEN_NUMBER || major > 99 || *end != '.' || end[1] < '0' ||
        end[1] > '9')
        ptx_expected(parser, "a version such as 8.5");
    uint32_t version = (uint32_t)major * 10 + (uint32_t)(end[1] - '0');
    parser->module->version = GREATER(parser->module->version, version);
    ptx_advance(parser);
}

static void target_directive(Parser *parser)
{
    do {
        Name name = ptx_take(parser, TOKEN_WORD, "a target such as sm_90");
        if (!strncmp(name.text, "sm_", 3) || !strncmp(name.text, "compute_", 8)) {
            uint32_t target = (uint32_t)strtoul(strchr(name.text, '_') + 1, NULL, 10);
            parser->module->target = GREATER(parser->module->target, target);
        } else if (name_is(name, "map_f64_to_f32")) {
            parser->narrows_doubles = true;
        } else if (!name_is(name, "debug") && strncmp(name.text, "texmode_", 8) != 0) {
            ptx_fail(parser, PTX_UNSUPPORTED, "the target `%.*s` is not supported", SHOW(name));
        }
    } while (accept_token(parser, ","));
}

static void section_directive(Parser *parser)
{
    bool holds_strings = looking_at(parser, ".debug_str");
    ptx_advance(parser);
    if (holds_strings)
        LIST_ADD(&parser->unit->string_sections, parser->token);
    skip_block(parser, NULL);
}

static void module_statement(Parser *parser)
{
    Linkage linkage = linkage_directive(parser);
    if (looking_at(parser, ".entry") || looking_at(parser, ".func"))
        function_statement(parser, linkage);
    else if (ptx_at_declaration(parser))
        module_variables(parser, linkage);
    else if (accept_token(parser, ".file"))
        ptx_file_directive(parser);
    else if (accept_token(parser, ".section"))
        section_directive(parser);
    else if (accept_token(parser, ".alias"))
        alias_directive(parser);
    else if (accept_token(parser, ".pragma"))
        ptx_skip_statement(parser);
    else if (accept_token(parser, ".target"))
        target_directive(parser);
    else if (!accept_token(parser, ".address_size"))
        ptx_unknown_directive(parser);
    else if (ptx_number(parser, 64) != 64)
        ptx_fail(parser, PTX_UNSUPPORTED, "only 64-bit addresses are supported");
}

static void read_unit(Parser *parser, PtxText text)
{
    parser->token = (Token){.line = 1};
    if (text.size > PTX_MOST_TEXT_BYTES)
        ptx_fail(parser, PTX_UNSUPPORTED, "the text is larger than 1 GiB");
    ptx_require_room(parser, text.size);
    char *copy = parser->unit->text = reallocate(NULL, text.size + 1);
    if (text.size)
        memcpy(copy, text.text, text.size);
    copy[text.size] = '\0';
    for (char *at = copy; (at = strchr(at, '\r')); at++) // alone, it ends a line too
        *at = at[1] == '\n' ? '\r' : '\n';
    if (!strncmp(copy, "\xff\xfe", 2) || !strncmp(copy, "\xfe\xff", 2))
        ptx_fail(parser, PTX_MALFORMED, "this is UTF-16 text; save the file as UTF-8");
    parser->token.name.text = copy + (strncmp(copy, "\xef\xbb\xbf", 3) ? 0 : 3);
    ptx_advance(parser);
    version_directive(parser);
    ptx_expect(parser, ".target");
    target_directive(parser);
    while (parser->token.kind != TOKEN_END) {
        ptx_require_room(parser, 0);
        module_statement(parser);
    }
    for (size_t at = (size_t)(parser->token.name.text - copy); at < text.size; at++)
        if (copy[at])
            ptx_fail(parser, PTX_MALFORMED, "the text goes on after a NUL byte");
}

bool ptx_read_units(Parser *parser, const PtxText *units)
{
    if (setjmp(parser->failure))
        return false;
    for (parser->unit = parser->units; parser->unit < parser->units + parser->unit_count;
         parser->unit++)
        read_unit(parser, units[parser->unit - parser->units]);
    return true;
}
