// Parses a function's body: scopes, declarations and labels.
#include <stdio.h>

#include "base/reserve.h"
#include "ptx/padding.h"
#include "ptx/parser.h"

static Binding *bind_local(Parser *parser, Name name, Binding meaning)
{
    Draft *draft = &parser->draft;
    const Binding *other = ptx_lookup(&draft->names, name);
    // %r and %r<N> declare different names.
    if (other && other->depth == draft->depth && !other->range == !meaning.range)
        ptx_fail(parser, PTX_MALFORMED, "`%.*s` is declared twice", SHOW(name));
    meaning.depth = draft->depth;
    Binding *binding = ptx_bind(&draft->scratch, &draft->names, name, meaning);
    LIST_ADD(&draft->bindings, binding);
    return binding;
}

static void bind_variable(Parser *parser, PtxVariable *variable)
{
    bind_local(parser, name_of(variable->name),
               (Binding){.kind = BOUND_VARIABLE, .variable = variable});
}

static Binding *bind_register(Parser *parser, Name name, PtxType type, uint8_t vector,
                              uint32_t range)
{
    return bind_local(parser, name,
                      (Binding){.kind = BOUND_REGISTER,
                                .type = type,
                                .vector = vector,
                                .range = range,
                                .number = parser->draft.declaration_count++});
}

PtxVariable *ptx_add_variable(Parser *parser, PtxVariable *variable)
{
    variable = arena_copy(parser->arena, variable, sizeof *variable);
    variable->owner = parser->draft.function;
    variable->index = (uint32_t)parser->draft.variables.count;
    if (variable->space == PTX_SPACE_PARAM)
        variable->role = PTX_VARIABLE_ARGUMENT;
    LIST_ADD(&parser->draft.variables, variable);
    return variable;
}

void ptx_emit(Parser *parser, const PtxInstruction *instruction)
{
    Draft *draft = &parser->draft;
    if (draft->instructions.count == MOST_INSTRUCTIONS)
        ptx_fail(parser, PTX_UNSUPPORTED, "more than %d instructions", MOST_INSTRUCTIONS);
    LIST_ADD(&draft->instructions, *instruction);
    draft->ends_in_label = false;
}

// An instruction of our own, which takes its guard and its place from `cause`.
static PtxInstruction implied(const PtxInstruction *cause, PtxOpcode opcode)
{
    return (PtxInstruction){.opcode = opcode,
                            .guard = cause->guard,
                            .guard_negated = cause->guard_negated,
                            .vector = 1,
                            .location = cause->location,
                            .function = cause->function,
                            .line = cause->line,
                            .text = cause->text,
                            .text_length = cause->text_length};
}

// Engines see only .param variables in calls. For a parameter that is written as a register, this
// emits the ld.param or st.param between the two.
void ptx_emit_transfer(Parser *parser, const PtxInstruction *cause, PtxOpcode opcode,
                       PtxVariable *variable, PtxOperand value)
{
    const PtxTypeRow *type = ptx_type(variable->type);
    if (type->bits > 64 || type->bits != variable->size * 8)
        ptx_fail(parser, PTX_UNSUPPORTED,
                 "a predicate, a vector or an array cannot be passed in a register; use .param");
    bool loads = opcode == PTX_LD;
    PtxOperand *operands = ARENA_ARRAY(parser->arena, PtxOperand, 3);
    operands[!loads] = ptx_fit_value(parser, value, variable->type, loads);
    operands[loads] =
        (PtxOperand){.kind = PTX_OPERAND_ADDRESS, .count = 1, .elements = operands + 2};
    operands[2] = (PtxOperand){
        .kind = PTX_OPERAND_VARIABLE, .type = PTX_U64, .is_read = true, .variable = variable};
    PtxInstruction transfer = implied(cause, opcode);
    transfer.type_count = 1;
    transfer.types[0] = variable->type;
    transfer.spaces[0] = PTX_SPACE_PARAM;
    transfer.operand_count = 2;
    transfer.operands = operands;
    ptx_emit(parser, &transfer);
}

// The formals are the first bindings of a body, in the order of its variables.
static void transfer_formal(Parser *parser, const PtxInstruction *cause, PtxOpcode opcode,
                            PtxVariable *formal)
{
    const Binding *binding = parser->draft.bindings.items[formal->index];
    if (binding->kind == BOUND_REGISTER)
        ptx_emit_transfer(parser, cause, opcode, formal,
                          ptx_register_operand(parser, binding, binding->name, 0));
}

void ptx_emit_return(Parser *parser, const PtxInstruction *instruction)
{
    const PtxFunction *function = parser->draft.function;
    for (uint32_t at = 0; at < function->result_count; at++)
        transfer_formal(parser, instruction, PTX_ST, function->results[at]);
    ptx_emit(parser, instruction);
}

static void declare_formals(Parser *parser, PtxVariable **formals, const bool *in_register,
                            uint32_t count)
{
    for (uint32_t at = 0; at < count; at++) {
        LIST_ADD(&parser->draft.variables, formals[at]);
        if (in_register[at])
            bind_register(parser, name_of(formals[at]->name), formals[at]->type, 1, 0);
        else
            bind_variable(parser, formals[at]);
    }
}

static void hoisted_declaration(Parser *parser)
{
    const char *statement = parser->token.name.text;
    const Hoisted *last = map_get(&parser->hoisted, (uintptr_t)statement);
    if (!last)
        ptx_fail(parser, PTX_UNSUPPORTED, "this declaration must start a line of its own");
    for (const Hoisted *each = last; each && each->statement == statement; each = each->next)
        bind_variable(parser, each->variable);
    parser->token = last->after;
    ptx_expect(parser, ";");
}

static void local_declaration(Parser *parser, bool is_extern)
{
    Declaration specifiers = ptx_specifiers(parser);
    if (is_extern && specifiers.variable.space != PTX_SPACE_SHARED)
        ptx_fail(parser, PTX_UNSUPPORTED, "inside a function, only .shared can be .extern");
    specifiers.variable.is_dynamic = is_extern;
    do {
        Declaration declared = ptx_declarator(parser, &specifiers);
        if (declared.is_register)
            bind_register(parser, declared.name, declared.variable.type, declared.vector,
                          declared.range);
        else
            bind_variable(parser, ptx_add_variable(parser, &declared.variable));
    } while (accept_token(parser, ","));
    ptx_expect(parser, ";");
}

static PtxOperand *branch_targets(Parser *parser)
{
    PtxOperand *list = ARENA_NEW(parser->arena, PtxOperand);
    Draft *draft = &parser->draft;
    size_t first = draft->label_uses.count;
    do {
        LabelUse use = {.line = parser->token.line};
        use.name = ptx_take(parser, TOKEN_WORD, "a label");
        LIST_ADD(&draft->label_uses, use);
    } while (accept_token(parser, ","));
    ptx_expect(parser, ";");
    list->kind = PTX_OPERAND_LIST;
    list->count = (uint32_t)(draft->label_uses.count - first);
    list->elements = ARENA_ARRAY(parser->arena, PtxOperand, list->count);
    for (uint32_t at = 0; at < list->count; at++)
        draft->label_uses.items[first + at].operand = &list->elements[at];
    return list;
}

static void label(Parser *parser)
{
    Name name = parser->token.name;
    ptx_advance(parser);
    ptx_advance(parser);
    // An indirect call is checked against the function that it reaches, when it runs.
    if (looking_at(parser, ".callprototype") || looking_at(parser, ".calltargets")) {
        ptx_skip_statement(parser);
        return;
    }
    Binding meaning = {.kind = BOUND_LABEL, .number = (uint32_t)parser->draft.instructions.count};
    if (accept_token(parser, ".branchtargets"))
        meaning.targets = branch_targets(parser);
    else
        parser->draft.ends_in_label = true;
    bind_local(parser, name, meaning);
}

// Resolves the uses, from `first` on, of the labels of the scope that is ending.
static void resolve_labels(Parser *parser, size_t first)
{
    Draft *draft = &parser->draft;
    size_t kept = first;
    for (size_t at = first; at < draft->label_uses.count; at++) {
        LabelUse use = draft->label_uses.items[at];
        const Binding *binding = ptx_lookup(&draft->names, use.name);
        if (binding && binding->depth == draft->depth && binding->kind == BOUND_LABEL &&
            !binding->targets) {
            *use.operand = (PtxOperand){.kind = PTX_OPERAND_LABEL, .index = binding->number};
        } else if (draft->depth > 1) {
            draft->label_uses.items[kept++] = use;
        } else {
            parser->token.line = use.line;
            ptx_fail(parser, PTX_MALFORMED, "there is no label `%.*s`", SHOW(use.name));
        }
    }
    draft->label_uses.count = kept;
}

static void scope(Parser *parser);

// Only one means anything here (PTX ISA 12.2).
static void pragma(Parser *parser)
{
    static const char prefix[] = "\"used_bytes_mask ";
    Name string = parser->token.name;
    if (string.length > strlen(prefix) && memcmp(string.text, prefix, strlen(prefix)) == 0)
        parser->draft.used_bytes = (uint32_t)strtoul(string.text + strlen(prefix), NULL, 0);
    ptx_skip_statement(parser);
}

static void instruction(Parser *parser)
{
    Draft *draft = &parser->draft;
    size_t index = draft->instructions.count;
    ptx_instruction(parser);
    if (draft->used_bytes && draft->instructions.count == index + 1 &&
        draft->instructions.items[index].opcode == PTX_LD)
        draft->instructions.items[index].unused_bytes = ~draft->used_bytes;
    draft->used_bytes = 0;
}

static void directive(Parser *parser)
{
    if (accept_token(parser, ".loc"))
        ptx_loc_directive(parser);
    else if (looking_at(parser, ".global") || looking_at(parser, ".const"))
        hoisted_declaration(parser);
    else if (ptx_at_declaration(parser))
        local_declaration(parser, false);
    else if (accept_token(parser, ".extern"))
        local_declaration(parser, true);
    else if (accept_token(parser, ".pragma"))
        pragma(parser);
    else if (accept_token(parser, ".file"))
        ptx_file_directive(parser);
    else
        ptx_fail(parser, PTX_UNSUPPORTED, "the directive `%.*s` is not supported in a function",
                 SHOW(parser->token.name));
}

static void statement(Parser *parser)
{
    ptx_require_room(parser, 0);
    if (parser->token.kind == TOKEN_DOTTED)
        directive(parser);
    else if (looking_at(parser, "{"))
        scope(parser);
    else if (parser->token.kind == TOKEN_WORD && name_is(ptx_token_after(parser->token).name, ":"))
        label(parser);
    else if (!accept_token(parser, ";"))
        instruction(parser);
}

static void scope(Parser *parser)
{
    Draft *draft = &parser->draft;
    size_t first_binding = draft->bindings.count, first_use = draft->label_uses.count;
    if (++draft->depth > MOST_NESTING)
        ptx_fail(parser, PTX_UNSUPPORTED, "scopes nest more than %d deep", MOST_NESTING);
    ptx_expect(parser, "{");
    while (!looking_at(parser, "}"))
        statement(parser);
    resolve_labels(parser, first_use);
    while (draft->bindings.count > first_binding)
        ptx_unbind(&draft->names, draft->bindings.items[--draft->bindings.count]);
    if (--draft->depth)
        ptx_advance(parser);
}

// The place of a body's brace, for the instructions that are implied there.
static PtxInstruction at_brace(const Parser *parser)
{
    return (PtxInstruction){.guard = PTX_UNGUARDED,
                            .location = parser->draft.location,
                            .function = parser->draft.function,
                            .line = parser->token.line,
                            .text = parser->token.name.text,
                            .text_length = 1};
}

static bool runs_off_the_end(const Draft *draft)
{
    if (!draft->instructions.count || draft->ends_in_label)
        return true;
    const PtxInstruction *last = &draft->instructions.items[draft->instructions.count - 1];
    return last->guard != PTX_UNGUARDED || !ptx_ends_block(last);
}

static bool draft_body(Parser *parser, PtxFunction *function)
{
    if (setjmp(parser->failure))
        return false;
    const PtxBody *body = function->body;
    if (body->unknown_directive.kind != TOKEN_END) {
        parser->token = body->unknown_directive;
        ptx_unknown_directive(parser);
    }
    declare_formals(parser, function->parameters, body->parameters_in_registers,
                    function->parameter_count);
    declare_formals(parser, function->results, body->results_in_registers, function->result_count);
    PtxInstruction brace = at_brace(parser);
    for (uint32_t at = 0; at < function->parameter_count; at++)
        transfer_formal(parser, &brace, PTX_LD, function->parameters[at]);
    scope(parser);
    if (runs_off_the_end(&parser->draft)) {
        brace = at_brace(parser);
        PtxInstruction last = implied(&brace, PTX_RET);
        ptx_emit_return(parser, &last);
    }
    const Draft *draft = &parser->draft;
    ptx_require_room(parser, draft->instructions.count * sizeof(PtxInstruction) +
                                 draft->registers.count * sizeof(PtxRegister));
    return true;
}

static void keep_draft(Parser *parser, PtxFunction *function)
{
    const Draft *draft = &parser->draft;
    function->instructions = KEEP_LIST(parser, &draft->instructions);
    function->instruction_count = (uint32_t)draft->instructions.count;
    function->registers = KEEP_LIST(parser, &draft->registers);
    function->register_count = (uint32_t)draft->registers.count;
    function->variables = KEEP_LIST(parser, &draft->variables);
    function->variable_count = (uint32_t)draft->variables.count;
    ptx_find_padding(function);
}

static void release_draft(Draft *draft)
{
    arena_release(&draft->scratch);
    map_release(&draft->names);
    map_release(&draft->register_indexes);
    map_release(&draft->locations);
    LIST_FREE(&draft->bindings);
    LIST_FREE(&draft->label_uses);
    LIST_FREE(&draft->instructions);
    LIST_FREE(&draft->registers);
    LIST_FREE(&draft->variables);
    *draft = (Draft){0};
}

bool ptx_parse_body(PtxFunction *function, PtxError *error)
{
    Parser *parser = function->module->parser;
    PtxBody *body = function->body;
    if (!function->is_defined) {
        error->status = PTX_MALFORMED;
        snprintf(error->message, sizeof error->message, "%s is declared but not defined",
                 function->name);
        return false;
    }
    if (!body->is_parsed) {
        parser->unit = body->unit;
        parser->token = body->start;
        parser->error = error;
        parser->nesting = 0;
        parser->draft.function = function;
        bool is_drafted = draft_body(parser, function);
        if (is_drafted)
            keep_draft(parser, function);
        release_draft(&parser->draft);
        if (!is_drafted && reserve_is_short())
            return false; // another attempt may succeed
        body->error = is_drafted ? NULL : arena_copy(parser->arena, error, sizeof *error);
        body->is_parsed = true;
    }
    if (body->error)
        *error = *body->error;
    return !body->error;
}

bool ptx_function_parse(PtxFunction *function, PtxError *error)
{
    pthread_mutex_t *lock = &function->module->parser->lock;
    pthread_mutex_lock(lock);
    bool is_parsed = ptx_parse_body(function, error);
    pthread_mutex_unlock(lock);
    return is_parsed;
}
