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

// Counts the entries of the list in parentheses that starts at the current token.
static uint32_t count_formals(const Parser *parser)
{
    uint32_t count = 0;
    if (!looking_at(parser, "("))
        return 0;
    for (Token token = parser->token; token.kind != TOKEN_END && !name_is(token.name, ")");
         token = ptx_token_after(token))
        count += name_is(token.name, ".param") || name_is(token.name, ".reg");
    return count;
}

typedef struct {
    PtxVariable **variables;
    bool *in_register;
    uint32_t count;
} Formals;

static Formals formals(Parser *parser, PtxVariableRole role)
{
    Formals list = {.count = count_formals(parser)};
    list.variables = ARENA_ARRAY(parser->arena, PtxVariable *, list.count);
    list.in_register = ARENA_ARRAY(parser->arena, bool, list.count);
    if (!accept_token(parser, "("))
        return list;
    for (uint32_t at = 0; at < list.count; at++) {
        if (at)
            ptx_expect(parser, ",");
        if (!looking_at(parser, ".param") && !looking_at(parser, ".reg"))
            ptx_expected(parser, "`.param`");
        Declaration specifiers = ptx_specifiers(parser);
        PtxVariable variable = ptx_declarator(parser, &specifiers).variable;
        variable.space = PTX_SPACE_PARAM;
        variable.role = role;
        variable.position = at;
        variable.argument = at + 1;
        list.variables[at] = arena_copy(parser->arena, &variable, sizeof variable);
        list.in_register[at] = specifiers.is_register;
    }
    ptx_expect(parser, ")");
    return list;
}

static Dim3 extent(Parser *parser)
{
    Dim3 size = {(uint32_t)ptx_number(parser, UINT32_MAX), 1, 1};
    if (accept_token(parser, ","))
        size.y = (uint32_t)ptx_number(parser, UINT32_MAX);
    if (accept_token(parser, ","))
        size.z = (uint32_t)ptx_number(parser, UINT32_MAX);
    return size;
}

static _Noreturn void unknown_directive(Parser *parser)
{
    if (parser->token.kind != TOKEN_DOTTED)
        ptx_expected(parser, "a directive");
    ptx_fail(parser, PTX_UNSUPPORTED, "the directive `%.*s` is not supported here",
             SHOW(parser->token.name));
}

static void function_directive(Parser *parser, PtxFunction *function)
{
    if (accept_token(parser, ".maxntid"))
        function->most_threads = extent(parser);
    else if (accept_token(parser, ".reqntid"))
        function->required_threads = extent(parser);
    else if (accept_token(parser, ".reqnctapercluster"))
        function->required_cluster = extent(parser);
    else if (accept_token(parser, ".pragma"))
        ptx_skip_statement(parser);
    else if (accept_token(parser, ".maxnreg") || accept_token(parser, ".minnctapersm") ||
             accept_token(parser, ".maxnctapersm") || accept_token(parser, ".maxclusterrank") ||
             accept_token(parser, ".abi_preserve") || accept_token(parser, ".abi_preserve_control"))
        ptx_number(parser, UINT32_MAX);
    else if (!accept_token(parser, ".noreturn") && !accept_token(parser, ".explicitcluster"))
        unknown_directive(parser);
}

static void lay_out_arguments(Parser *parser, PtxFunction *kernel)
{
    uint64_t size = 0;
    for (uint32_t at = 0; at < kernel->parameter_count; at++) {
        PtxVariable *parameter = kernel->parameters[at];
        parameter->offset = (uint32_t)align_up(size, parameter->alignment);
        size = parameter->offset + parameter->size;
        if (size > MOST_BYTES)
            ptx_fail(parser, PTX_UNSUPPORTED, "the parameters are larger than 1 GiB");
    }
    kernel->parameter_size = (uint32_t)size;
}

static PtxFunction function_header(Parser *parser, Name *name)
{
    PtxFunction function = {.module = parser->module, .is_kernel = looking_at(parser, ".entry")};
    ptx_advance(parser);
    if (looking_at(parser, ".attribute"))
        unknown_directive(parser);
    Formals results = function.is_kernel ? (Formals){0} : formals(parser, PTX_VARIABLE_RESULT);
    *name = ptx_take(parser, TOKEN_WORD, "the function's name");
    Formals parameters = formals(parser, PTX_VARIABLE_PARAMETER);
    function.name = arena_string(parser->arena, name->text, name->length);
    function.results = results.variables;
    function.result_count = results.count;
    function.parameters = parameters.variables;
    function.parameter_count = parameters.count;
    if (function.is_kernel)
        lay_out_arguments(parser, &function);
    while (parser->token.kind == TOKEN_DOTTED)
        function_directive(parser, &function);
    function.body = ARENA_NEW(parser->arena, PtxBody);
    function.body->unit = parser->unit;
    function.body->start = parser->token;
    function.body->results_in_registers = results.in_register;
    function.body->parameters_in_registers = parameters.in_register;
    return function;
}

static void function_statement(Parser *parser, Linkage linkage)
{
    Name name;
    PtxFunction header = function_header(parser, &name);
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

static PtxFunction *unaliased(PtxFunction *function)
{
    return !function->is_defined && function->body->aliased ? function->body->aliased : function;
}

// Initializers may name an alias before its .alias directive, so this comes last.
static void resolve_aliases(Parser *parser)
{
    FOR_EACH_ITEM(variable, &parser->variables) {
        for (uint32_t at = 0; at < (*variable)->relocation_count; at++) {
            PtxRelocation *relocation = &(*variable)->relocations[at];
            if (relocation->function) {
                relocation->function = unaliased(relocation->function);
                relocation->function->address_taken = true;
            }
        }
    }
    for (size_t unit = 0; unit < parser->unit_count; unit++) {
        const Map *symbols = &parser->units[unit].symbols;
        for (size_t at = 0; at < symbols->capacity; at++)
            for (Binding *binding = symbols->entries[at].value; binding; binding = binding->older)
                if (binding->kind == BOUND_FUNCTION)
                    binding->function = unaliased(binding->function);
    }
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
        unknown_directive(parser);
    else if (ptx_number(parser, 64) != 64)
        ptx_fail(parser, PTX_UNSUPPORTED, "only 64-bit addresses are supported");
}

static void read_unit(Parser *parser, PtxText text)
{
    parser->token = (Token){.line = 1};
    if (text.size > PTX_MOST_TEXT_BYTES)
        ptx_fail(parser, PTX_UNSUPPORTED, "the text is larger than 1 GiB");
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
    while (parser->token.kind != TOKEN_END)
        module_statement(parser);
    for (size_t at = (size_t)(parser->token.name.text - copy); at < text.size; at++)
        if (copy[at])
            ptx_fail(parser, PTX_MALFORMED, "the text goes on after a NUL byte");
}

static bool read_units(Parser *parser, const PtxText *units)
{
    if (setjmp(parser->failure))
        return false;
    for (parser->unit = parser->units; parser->unit < parser->units + parser->unit_count;
         parser->unit++)
        read_unit(parser, units[parser->unit - parser->units]);
    return true;
}

PtxModule *ptx_module_parse(const PtxText *units, size_t count, PtxError *error)
{
    PtxModule *module = NEW(PtxModule);
    Parser *parser = module->parser = ARENA_NEW(&module->arena, Parser);
    parser->module = module;
    parser->arena = &module->arena;
    parser->units = ARENA_ARRAY(parser->arena, Unit, count);
    parser->unit_count = count;
    parser->error = error;
    pthread_mutex_init(&parser->lock, NULL);
    *error = (PtxError){PTX_FINE};
    bool is_read = read_units(parser, units);
    LIST_FREE(&parser->initial);
    LIST_FREE(&parser->relocations);
    if (!is_read) {
        ptx_module_free(module);
        return NULL;
    }
    resolve_aliases(parser);
    module->functions = parser->functions.items;
    module->function_count = (uint32_t)parser->functions.count;
    module->variables = parser->variables.items;
    module->variable_count = (uint32_t)parser->variables.count;
    ptx_recognize_language(parser);
    return module;
}

void ptx_module_free(PtxModule *module)
{
    if (!module)
        return;
    Parser *parser = module->parser;
    for (Unit *unit = parser->units; unit < parser->units + parser->unit_count; unit++) {
        free(unit->text);
        map_release(&unit->symbols);
        map_release(&unit->files);
        map_release(&unit->base_names);
        map_release(&unit->string_labels);
        LIST_FREE(&unit->string_sections);
        LIST_FREE(&unit->strings);
    }
    map_release(&parser->exported);
    map_release(&parser->findable);
    map_release(&parser->mnemonics);
    LIST_FREE(&parser->functions);
    LIST_FREE(&parser->variables);
    pthread_mutex_destroy(&parser->lock);
    arena_release(&module->arena);
    free(module);
}

PtxFunction *ptx_find_function(const PtxModule *module, const char *name)
{
    const Binding *binding = ptx_lookup(&module->parser->findable, name_of(name));
    return binding && binding->kind == BOUND_FUNCTION ? unaliased(binding->function) : NULL;
}

PtxVariable *ptx_find_variable(const PtxModule *module, const char *name)
{
    const Binding *binding = ptx_lookup(&module->parser->findable, name_of(name));
    return binding && binding->kind == BOUND_VARIABLE ? binding->variable : NULL;
}

size_t ptx_unit_count(const PtxModule *module)
{
    return module->parser->unit_count;
}

PtxText ptx_unit_text(const PtxModule *module, size_t unit)
{
    const char *text = module->parser->units[unit].text;
    return (PtxText){text, strlen(text)};
}

PtxText ptx_body_text(const PtxFunction *function)
{
    const char *start = function->body->start.name.text;
    return (PtxText){start, (size_t)(function->body->end - start)};
}
