// Finds what a kernel reaches, and lays out its shared memory.
#include <stdio.h>

#include "ptx/parser.h"

enum { LEAST_DYNAMIC_ALIGNMENT = 16 };

typedef struct {
    Parser *parser;
    Map seen; // functions and variables, by address
    LIST(PtxFunction *) functions;
    LIST(PtxSharedVariable) shared;
    bool calls_indirectly;
} Reach;

static bool is_new(Reach *reach, void *object)
{
    if (map_get(&reach->seen, (uintptr_t)object))
        return false;
    map_put(&reach->seen, (uintptr_t)object, object);
    return true;
}

static void reach_function(Reach *reach, PtxFunction *function)
{
    if (is_new(reach, function))
        LIST_ADD(&reach->functions, function);
}

// Any mention of a function outside a call takes its address. This only lexes, so that a body that
// does not parse fails no kernel that cannot reach it.
static void scan_for_addresses(const PtxBody *body)
{
    bool in_call = false;
    for (Token token = body->start; token.name.text < body->end && token.kind != TOKEN_END;
         token = ptx_token_after(token)) {
        in_call = name_is(token.name, "call") || (in_call && !name_is(token.name, ";"));
        if (token.kind != TOKEN_WORD || in_call)
            continue;
        const Binding *binding = ptx_lookup(&body->unit->symbols, token.name);
        if (binding && binding->kind == BOUND_FUNCTION)
            binding->function->address_taken = true;
    }
}

// The pointer may come from another kernel, whose body has not been parsed.
static void reach_indirectly(Reach *reach)
{
    Parser *parser = reach->parser;
    if (reach->calls_indirectly)
        return;
    reach->calls_indirectly = true;
    FOR_EACH_ITEM(function, &parser->functions)
        if ((*function)->is_defined && !parser->knows_taken_addresses)
            scan_for_addresses((*function)->body);
    parser->knows_taken_addresses = true;
    FOR_EACH_ITEM(function, &parser->functions)
        if ((*function)->address_taken && !(*function)->is_kernel &&
            ((*function)->is_defined || !(*function)->body->aliased))
            reach_function(reach, *function);
}

static void reach_from(Reach *reach, const PtxInstruction *instruction)
{
    if (instruction->opcode == PTX_CALL && instruction->operands[1].function)
        reach_function(reach, instruction->operands[1].function);
    else if (instruction->opcode == PTX_CALL)
        reach_indirectly(reach);
    const PtxOperand *leaves[PTX_MOST_LEAVES];
    for (uint32_t at = 0, count = ptx_leaves(instruction, leaves); at < count; at++) {
        PtxVariable *variable = leaves[at]->variable;
        if (variable && variable->space == PTX_SPACE_SHARED && is_new(reach, variable))
            LIST_ADD(&reach->shared, (PtxSharedVariable){.variable = variable});
    }
}

// Static ones first, in the order of their declarations.
static int compare_shared(const void *left, const void *right)
{
    const PtxVariable *a = ((const PtxSharedVariable *)left)->variable;
    const PtxVariable *b = ((const PtxSharedVariable *)right)->variable;
    if (a->is_dynamic != b->is_dynamic)
        return a->is_dynamic - b->is_dynamic;
    if (a->owner != b->owner)
        return !a->owner || (b->owner && a->owner->index < b->owner->index) ? -1 : 1;
    return (a->index > b->index) - (a->index < b->index);
}

// Returns the size up to the dynamic arrays.
static uint64_t lay_out_shared(PtxKernel *kernel)
{
    uint64_t size = 0, alignment = LEAST_DYNAMIC_ALIGNMENT;
    qsort(kernel->shared, kernel->shared_count, sizeof *kernel->shared, compare_shared);
    for (uint32_t at = 0; at < kernel->shared_count; at++) {
        const PtxVariable *variable = kernel->shared[at].variable;
        if (variable->is_dynamic) {
            alignment = GREATER(alignment, variable->alignment);
        } else {
            size = align_up(size, variable->alignment);
            kernel->shared[at].offset = (uint32_t)size;
            size += variable->size;
        }
    }
    kernel->static_shared_size = (uint32_t)size;
    kernel->dynamic_shared_offset = (uint32_t)align_up(size, alignment);
    for (uint32_t at = 0; at < kernel->shared_count; at++)
        if (kernel->shared[at].variable->is_dynamic)
            kernel->shared[at].offset = kernel->dynamic_shared_offset;
    return align_up(size, alignment);
}

static uint64_t local_size(const PtxFunction *function)
{
    uint64_t size = 0;
    for (uint32_t at = 0; at < function->variable_count; at++)
        if (function->variables[at]->space == PTX_SPACE_LOCAL)
            size =
                align_up(size, function->variables[at]->alignment) + function->variables[at]->size;
    return size;
}

static const PtxKernel *describe(Reach *reach, PtxFunction *entry, PtxError *error)
{
    reach_function(reach, entry);
    for (size_t next = 0; next < reach->functions.count; next++) {
        PtxFunction *function = reach->functions.items[next];
        if ((function->is_defined || function == entry) && !ptx_parse_body(function, error))
            return NULL;
        for (uint32_t at = 0; at < function->instruction_count; at++)
            reach_from(reach, &function->instructions[at]);
    }
    PtxKernel kernel = {.functions = KEEP_LIST(reach->parser, &reach->functions),
                        .function_count = (uint32_t)reach->functions.count,
                        .shared = KEEP_LIST(reach->parser, &reach->shared),
                        .shared_count = (uint32_t)reach->shared.count,
                        .local_size = (uint32_t)local_size(entry)};
    if (lay_out_shared(&kernel) <= MOST_BYTES && local_size(entry) <= MOST_BYTES)
        return arena_copy(reach->parser->arena, &kernel, sizeof kernel);
    error->status = PTX_UNSUPPORTED;
    snprintf(error->message, sizeof error->message,
             "PTX line %u: %.160s has more than 1 GiB of shared or local variables",
             entry->body->start.line, entry->name);
    return NULL;
}

const PtxKernel *ptx_kernel(PtxFunction *kernel, PtxError *error)
{
    Reach reach = {.parser = kernel->module->parser};
    pthread_mutex_lock(&reach.parser->lock);
    if (!kernel->body->kernel)
        kernel->body->kernel = describe(&reach, kernel, error);
    const PtxKernel *described = kernel->body->kernel;
    pthread_mutex_unlock(&reach.parser->lock);
    map_release(&reach.seen);
    LIST_FREE(&reach.functions);
    LIST_FREE(&reach.shared);
    return described;
}
