// Reads a function's header: its results, name, parameters and directives (ISA 11.2, 11.4).
#include "ptx/parser.h"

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

void ptx_unknown_directive(Parser *parser)
{
    if (parser->token.kind != TOKEN_DOTTED)
        ptx_expected(parser, "a directive");
    ptx_fail(parser, PTX_UNSUPPORTED, "the directive `%.*s` is not supported here",
             SHOW(parser->token.name));
}

// One that is unknown is refused with the body, so that the module's other kernels still run.
static void put_off_directive(Parser *parser, PtxBody *body)
{
    body->unknown_directive = parser->token;
    do
        ptx_advance(parser);
    while (parser->token.kind == TOKEN_NUMBER || looking_at(parser, ","));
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
        put_off_directive(parser, function->body);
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

PtxFunction ptx_function_header(Parser *parser, Name *name)
{
    PtxFunction function = {.module = parser->module, .is_kernel = looking_at(parser, ".entry")};
    ptx_advance(parser);
    if (looking_at(parser, ".attribute"))
        ptx_unknown_directive(parser);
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
    function.body = ARENA_NEW(parser->arena, PtxBody);
    while (parser->token.kind == TOKEN_DOTTED)
        function_directive(parser, &function);
    function.body->unit = parser->unit;
    function.body->start = parser->token;
    function.body->results_in_registers = results.in_register;
    function.body->parameters_in_registers = parameters.in_register;
    return function;
}
