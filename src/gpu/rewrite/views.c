// Has the accesses to dynamic shared memory logged where two views of it may overlap. The host
// judges the log with check/alias.
#include "gpu/rewrite/rewriter.h"

static bool may_be_dynamic(const Reach *reach)
{
    if (!reach_is_followed(reach))
        return false;
    return reach->variable ? reach->variable->is_dynamic
                           : reach->space != PTX_SPACE_GLOBAL && reach->argument == NO_ARGUMENT;
}

// Where the pointer was read from, if that makes it a view of its own.
static bool find_slot(const Rewriter *rewriter, const Reach *reach, PtxOrigin *origin)
{
    PtxPointer pointer = ptx_operand_pointer(rewriter->pointers, reach->address);
    *origin = pointer.origins[0];
    if (pointer.count != 1)
        return false;
    if (origin->kind == PTX_ORIGIN_LOAD)
        return origin->instruction->opcode == PTX_LD && !is_part_of_call(origin->instruction);
    return origin->kind == PTX_ORIGIN_PARAMETER && !rewriter->function->is_kernel;
}

// Returns the register that keeps the address of the pointer's slot.
static const char *keep_slot(Rewriter *rewriter, const Reach *reach, const PtxOrigin *origin)
{
    Step *load = step_of(rewriter, origin->instruction);
    const char *name = arena_format(&rewriter->arena, "%%wsslot%u", reach->probe);
    emit(&rewriter->prologue, ".reg .b64 %s; mov.b64 %s, 0;", name, name);
    if (!load->reaches)
        return name;
    emit_address(rewriter, &load->before, load->reaches,
                 (int64_t)(load->reaches->address->value + origin->offset));
    emit(&load->before, "%s%s.u64 %s, %%wsd0;", name_guard(rewriter, origin->instruction),
         load->reaches->space == PTX_SPACE_LOCAL ? "cvta.local" : "mov", name);
    return name;
}

static void log_access(Rewriter *rewriter, const Reach *reach)
{
    Text *text = &step_of(rewriter, reach->instruction)->before;
    const char *slot = "0";
    PtxOrigin origin;
    if (find_slot(rewriter, reach, &origin)) {
        if (origin.kind == PTX_ORIGIN_LOAD)
            slot = keep_slot(rewriter, reach, &origin);
        else
            rewriter->result->probes.items[reach->probe].parameter =
                arena_copy(&rewriter->result->arena, &origin, sizeof origin);
    }
    emit_own_address(rewriter, text, reach);
    emit_call(text, "", NULL, "__warpsan_log", "%wsblock", "%wsd0",
              name_shape(rewriter, reach->probe, reach->space == PTX_SPACE_GENERIC), slot, NULL);
    rewriter->needs_state = true;
}

// One that the kernel's first line can name.
static const PtxVariable *dynamic_symbol_in(const PtxFunction *kernel)
{
    for (uint32_t at = 0; at < kernel->instruction_count; at++) {
        const PtxOperand *leaves[PTX_MOST_LEAVES];
        for (uint32_t nth = ptx_leaves(&kernel->instructions[at], leaves); nth--;)
            if (leaves[nth]->kind == PTX_OPERAND_VARIABLE && leaves[nth]->variable->is_dynamic &&
                !leaves[nth]->variable->owner)
                return leaves[nth]->variable;
    }
    return NULL;
}

static bool has_dynamic_arrays(const PtxModule *module)
{
    for (uint32_t at = 0; at < module->variable_count; at++)
        if (module->variables[at]->is_dynamic)
            return true;
    return false;
}

void log_views(Rewriter *rewriter)
{
    const PtxFunction *function = rewriter->function;
    LIST(const Reach *) reaches = {0};
    bool has_rivals = rewriter->traits.dynamic_arrays > 1 || rewriter->traits.calls;
    for (const Step *step = rewriter->steps; step < rewriter->steps + function->instruction_count;
         step++) {
        for (unsigned nth = 0; nth < step->reach_count; nth++) {
            if (!may_be_dynamic(&step->reaches[nth]))
                continue;
            LIST_ADD(&reaches, &step->reaches[nth]);
            has_rivals |= find_slot(rewriter, &step->reaches[nth], &(PtxOrigin){0});
        }
    }
    if (function->is_kernel && has_rivals)
        rewriter->logged_symbol = dynamic_symbol_in(function);
    if (function->is_kernel ? rewriter->logged_symbol != NULL
                            : has_dynamic_arrays(function->module))
        FOR_EACH_ITEM(reach, &reaches)
            log_access(rewriter, *reach);
    LIST_FREE(&reaches);
}
