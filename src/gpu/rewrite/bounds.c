// The code that judges an address: a few instructions that pass nearly all good accesses, and a
// call that decides the rest.
#include "gpu/rewrite/rewriter.h"

// Puts the bounds of the slot that %wsd1 lies in into two registers.
static void emit_lookup(const Rewriter *rewriter, Text *text, const char *low, const char *high)
{
    Region region = rewriter->options->region;
    emit(text, "shr.u64 %%wsd1, %%wsd1, %u; cvt.u32.u64 %%wsr1, %%wsd1;", region.slot_shift);
    emit(text, "and.b32 %%wsr1, %%wsr1, %u;", region.slot_count - 1);
    emit(text, "mad.wide.u32 %%wsd1, %%wsr1, %zu, 0x%" PRIx64 ";", sizeof(Bounds),
         region.start + SLOT_TABLE_OFFSET);
    emit(text, "ld.global.nc.v2.u64 {%s, %s}, [%%wsd1];", low, high);
}

static const char *name_bound(Rewriter *rewriter, const char *side, int argument)
{
    if (argument == NO_ARGUMENT)
        return arena_format(&rewriter->arena, "%%ws%s", side);
    return arena_format(&rewriter->arena, "%%ws%s_%d", side, argument);
}

void emit_argument_lookup(Rewriter *rewriter, Text *text, int argument)
{
    const Argument *pointer = &rewriter->arguments.items[argument];
    emit(text, "ld.param.u64 %%wsd1, [%s+%u];", pointer->parameter->name, pointer->offset);
    emit_lookup(rewriter, text, name_bound(rewriter, "low", argument),
                name_bound(rewriter, "high", argument));
}

static const char *name_space(PtxSpace space)
{
    return space == PTX_SPACE_SHARED  ? "shared"
           : space == PTX_SPACE_LOCAL ? "local"
           : space == PTX_SPACE_CONST ? "const"
                                      : "global";
}

// The hardware takes only the low half of a shared address.
static bool is_narrow(const Rewriter *rewriter, const Reach *reach)
{
    return reach->space == PTX_SPACE_SHARED ||
           register_bits(rewriter, reach->address->elements) == 32;
}

static void emit_variable_start(Text *text, const Reach *reach, const char *target)
{
    if (reach->space == PTX_SPACE_GENERIC)
        emit(text, "cvta.%s.u64 %s, %s;", name_space(reach->variable->space), target,
             reach->variable->name);
    else
        emit(text, "mov.u64 %s, %s;", target, reach->variable->name);
}

// The quick checks find the lowest address in %wsd0 and its low half in %wsr0, and narrow %wsp1.

static void emit_variable_test(Rewriter *rewriter, Text *text, const Reach *reach, uint64_t span)
{
    const PtxVariable *variable = reach->variable;
    if (variable->is_dynamic)
        emit(text,
             "mov.u32 %%wsr2, %%dynamic_smem_size; sub.s32 %%wsr2, %%wsr2, %" PRIu64 ";\n"
             "max.s32 %%wsr2, %%wsr2, 0; cvt.u64.u32 %%wsd2, %%wsr2;",
             LESSER(span - 1, INT32_MAX));
    else
        emit(text, "mov.u64 %%wsd2, %" PRIu64 "; cvt.u32.u64 %%wsr2, %%wsd2;",
             span > variable->size ? 0 : variable->size - span + 1);
    emit_variable_start(text, reach, "%wsd1");
    if (is_narrow(rewriter, reach))
        emit(text, "cvt.u32.u64 %%wsr1, %%wsd1; sub.s32 %%wsr1, %%wsr0, %%wsr1;\n"
                   "setp.lt.and.u32 %%wsp1, %%wsr1, %%wsr2, %%wsp1;");
    else
        emit(text, "sub.s64 %%wsd1, %%wsd0, %%wsd1;\n"
                   "setp.lt.and.u64 %%wsp1, %%wsd1, %%wsd2, %%wsp1;");
}

static void emit_window_test(Text *text, const char *address, const char *target, uint64_t span)
{
    emit(text, "mov.u32 %%wsr2, %%total_smem_size; cvt.u64.u32 %%wsd2, %%wsr2;");
    emit(text, "add.s64 %%wsd2, %%wsd2, %" PRId64 "; max.s64 %%wsd2, %%wsd2, 0;",
         RESERVED_SHARED_BYTES + 1 - (int64_t)span);
    emit(text, "and.b64 %%wsd1, %s, 0x%" PRIx64 ";", address, SHARED_OFFSET_MASK);
    emit(text, "setp.lt.and.u64 %s, %%wsd1, %%wsd2, %s;", target, target);
}

// Signed comparisons keep a group that wraps around zero from passing.
static void emit_address_test(Rewriter *rewriter, Text *text, const Reach *reach, uint64_t span)
{
    const char *low = name_bound(rewriter, "low", reach->argument);
    const char *high = name_bound(rewriter, "high", reach->argument);
    if (reach->argument == NO_ARGUMENT) {
        emit(text, "mov.b64 %%wsd1, %%wsd0;");
        emit_lookup(rewriter, text, low, high);
    }
    emit(text, "setp.ge.s64 %%wsp2, %%wsd0, %s;", low);
    emit(text, "add.s64 %%wsd1, %%wsd0, %" PRIu64 "; and.b64 %%wsd2, %s, -%u;",
         span - LESSER(span, reach->alignment), high, reach->alignment);
    emit(text, "setp.lt.and.s64 %%wsp2, %%wsd1, %%wsd2, %%wsp2;");
    if (reach->space == PTX_SPACE_GENERIC && reach->argument == NO_ARGUMENT) {
        emit(text, "isspacep.shared %%wsp3, %%wsd0; cvta.to.shared.u64 %%wsd3, %%wsd0;");
        emit_window_test(text, "%wsd3", "%wsp3", span);
        emit(text, "or.pred %%wsp2, %%wsp2, %%wsp3;\n"
                   "isspacep.local %%wsp3, %%wsd0; or.pred %%wsp2, %%wsp2, %%wsp3;");
        if (rewriter->maps_addresses)
            emit(text, "isspacep.shared::cluster %%wsp3, %%wsd0; isspacep.shared %%wsp4, %%wsd0;\n"
                       "xor.pred %%wsp3, %%wsp3, %%wsp4; or.pred %%wsp2, %%wsp2, %%wsp3;");
    }
    emit(text, "and.pred %%wsp1, %%wsp1, %%wsp2;");
}

void emit_address(Rewriter *rewriter, Text *text, const Reach *reach, int64_t offset)
{
    const PtxOperand *base = reach->address->elements;
    if (register_bits(rewriter, base) == 32) {
        emit(text, "add.s32 %%wsr0, %s, %d; cvt.u64.u32 %%wsd0, %%wsr0;",
             name_operand(rewriter, base), (int32_t)offset);
        return;
    }
    if (base->variable && reach->space == PTX_SPACE_GENERIC)
        emit(text, "cvta.%s.u64 %%wsd0, %s;", name_space(base->variable->space),
             base->variable->name);
    else
        emit_widened(rewriter, text, "%wsd0", base);
    emit(text, "add.s64 %%wsd0, %%wsd0, %" PRId64 "; cvt.u32.u64 %%wsr0, %%wsd0;", offset);
}

bool emit_is_idle(Rewriter *rewriter, Text *text, const Reach *reach)
{
    const PtxInstruction *instruction = reach->instruction;
    if (instruction->guard == PTX_UNGUARDED && !reach->unless && !reach->length && !reach->lanes)
        return false;
    if (instruction->guard == PTX_UNGUARDED)
        emit(text, "mov.pred %%wsp2, 0;");
    else
        emit(text, "%s.pred %%wsp2, %s;", instruction->guard_negated ? "mov" : "not",
             name_register(rewriter, (uint32_t)instruction->guard));
    if (reach->unless)
        emit(text, "%s.pred %%wsp3, %s; or.pred %%wsp2, %%wsp2, %%wsp3;",
             reach->unless->is_negated ? "not" : "mov", name_operand(rewriter, reach->unless));
    if (reach->length)
        emit(text, "setp.eq.or.u32 %%wsp2, %s, 0, %%wsp2;", name_operand(rewriter, reach->length));
    if (reach->lanes)
        emit(text, "mov.u32 %%wsr1, %%laneid; setp.ge.or.u32 %%wsp2, %%wsr1, %u, %%wsp2;",
             reach->lanes);
    return true;
}

void emit_quick_check(Rewriter *rewriter, Text *text, const Group *group)
{
    const Reach *reach = group->first;
    uint64_t span = (uint64_t)(group->highest - group->lowest) + reach->size;
    emit_address(rewriter, text, reach, group->lowest);
    emit(text, "and.b32 %%wsr1, %%wsr0, %u; setp.eq.u32 %%wsp1, %%wsr1, 0;", reach->alignment - 1);
    if (!reach->size)
        emit(text, "mov.pred %%wsp1, 0;");
    else if (reach->judge == JUDGE_BY_VARIABLE)
        emit_variable_test(rewriter, text, reach, span);
    else if (reach->judge == JUDGE_BY_WINDOW)
        emit_window_test(text, "%wsd0", "%wsp1", span);
    else if (reach->judge == JUDGE_BY_ADDRESS)
        emit_address_test(rewriter, text, reach, align_up(span, reach->alignment));
    if (emit_is_idle(rewriter, text, reach))
        emit(text, "or.pred %%wsp1, %%wsp1, %%wsp2;");
    emit(text, "and.pred %%wsp0, %%wsp0, %%wsp1;");
}

// A narrow address gets the upper half that makes its distance from the variable a signed number.
static void emit_variable_bounds(Rewriter *rewriter, Text *text, const Reach *reach)
{
    emit_variable_start(text, reach, "%wsd1");
    if (is_narrow(rewriter, reach))
        emit(text, "cvt.u32.u64 %%wsr1, %%wsd1; sub.s32 %%wsr1, %%wsr0, %%wsr1;\n"
                   "cvt.s64.s32 %%wsd0, %%wsr1; add.s64 %%wsd0, %%wsd0, %%wsd1;");
    if (reach->variable->is_dynamic)
        emit(text, "mov.u32 %%wsr2, %%dynamic_smem_size; cvt.u64.u32 %%wsd2, %%wsr2;\n"
                   "add.s64 %%wsd2, %%wsd2, %%wsd1;");
    else
        emit(text, "add.s64 %%wsd2, %%wsd1, %" PRIu64 ";", reach->variable->size);
    emit(text, "st.local.v2.u64 [__warpsan_trail], {%%wsd1, %%wsd2};");
}

// An argument that points outside the region, as to managed memory, gets its bounds here.
void emit_full_check(Rewriter *rewriter, Text *text, const Reach *reach)
{
    const char *bounds =
        arena_format(&rewriter->arena, "{%s, %s}", name_bound(rewriter, "low", reach->argument),
                     name_bound(rewriter, "high", reach->argument));
    emit_address(rewriter, text, reach, (int64_t)reach->address->value);
    if (reach->judge == JUDGE_BY_VARIABLE)
        emit_variable_bounds(rewriter, text, reach);
    else if (reach->argument != NO_ARGUMENT)
        emit(text, "st.local.v2.u64 [__warpsan_trail], %s;", bounds);
    emit_trail(rewriter, text, &rewriter->result->probes.items[reach->probe]);
    if (reach->length)
        emit_widened(rewriter, text, "%wsd1", reach->length);
    else
        emit(text, "mov.u64 %%wsd1, %u;", reach->size - reach->instruction->padding);
    if (emit_is_idle(rewriter, text, reach))
        emit(text, "selp.b64 %%wsd1, 0, %%wsd1, %%wsp2;");
    emit(text, "or.b64 %%wsd1, %%wsd1, 0x%" PRIx64 "; mov.u64 %%wsd2, __warpsan_trail;",
         (uint64_t)reach->judge << SHAPE_JUDGE_SHIFT | (uint64_t)reach->alignment
                                                           << SHAPE_ALIGNMENT_SHIFT);
    emit_call(text, "", NULL, "__warpsan_access", name_probe(rewriter, reach->probe), "%wsd0",
              "%wsd1", "%wsd2", NULL);
    if (reach->argument != NO_ARGUMENT)
        emit(text, "ld.local.v2.u64 %s, [__warpsan_trail];", bounds);
}
