// Has each access to shared and global memory recorded for the race and init checks.
#include <string.h>

#include "check/scope.h"
#include "gpu/rewrite/rewriter.h"

enum { LONGEST_VALUE = 16 };

bool reach_is_followed(const Reach *reach)
{
    PtxSpace space = reach->variable ? reach->variable->space : reach->space;
    return is_followed(reach->instruction) && !reach->length &&
           (space == PTX_SPACE_GENERIC || space == PTX_SPACE_GLOBAL || space == PTX_SPACE_SHARED);
}

void emit_own_address(Rewriter *rewriter, Text *text, const Reach *reach)
{
    emit_address(rewriter, text, reach, (int64_t)reach->address->value);
    if (emit_is_idle(rewriter, text, reach))
        emit(text, "selp.b64 %%wsd0, 0x%" PRIx64 ", %%wsd0, %%wsp2;", NO_ADDRESS);
}

static unsigned flags_of(const PtxInstruction *instruction)
{
    unsigned flags = 0;
    if (ptx_is_strong(instruction))
        flags |= ACCESS_IS_STRONG |
                 (scope_of(instruction, SCOPE_DEVICE) == SCOPE_DEVICE ? ACCESS_IS_WIDE : 0);
    if (instruction->opcode == PTX_ATOM || instruction->opcode == PTX_RED)
        flags |= ACCESS_IS_UPDATE | (ptx_has(instruction, PTX_MOD_EXCH) ? 0 : ACCESS_NEEDS_VALUE);
    return flags;
}

// The address is in %wsd0. A write's value is in %wsd3 and %wsd4 and its taints in %wsd5.
static void emit_follow(Rewriter *rewriter, Text *text, const Reach *reach, unsigned flags)
{
    const char *function =
        arena_format(&rewriter->arena, "__warpsan_%s_%s", reach->writes ? "write" : "read",
                     reach->space == PTX_SPACE_SHARED   ? "shared"
                     : reach->space == PTX_SPACE_GLOBAL ? "global"
                                                        : "generic");
    unsigned label = rewriter->follow_count++;
    bool has_shortcut = emit_shortcut(rewriter, text, reach, flags, label);
    flags |= flags_of(reach->instruction);
    const char *shape = name_shape(rewriter, reach->probe,
                                   reach->size | flags << (ACCESS_FLAGS_SHIFT - ACCESS_SIZE_SHIFT));
    emit(text, "mov.u64 %%wsd1, %s;", reach->variable ? reach->variable->name : "0");
    rewriter->needs_state = true;
    if (reach->writes)
        emit_call(text, "", NULL, function, "%wsblock", "%wsme", "%wsd0", shape, "%wsd1", "%wsd3",
                  "%wsd4", "%wsd5", NULL);
    else
        emit_call(text, "", "%wsd3", function, "%wsblock", "%wsme", "%wsd0", shape, "%wsd1", NULL);
    if (!reach->writes && flags & ACCESS_DEFINES)
        emit_loaded_taints(rewriter, text, reach);
    if (has_shortcut)
        emit(text, "$wsfollowed%u:", label);
}

// A piece of a vector register or of a 128-bit one has no name of its own.
static bool has_plain_bits(const Rewriter *rewriter, const PtxOperand *element)
{
    return element->kind == PTX_OPERAND_IMMEDIATE ||
           (element->kind == PTX_OPERAND_REGISTER &&
            !strchr(name_register(rewriter, element->index), '.'));
}

// Returns whether it could put the stored bytes into %wsd3 and %wsd4.
static bool emit_value(Rewriter *rewriter, Text *text, const Reach *reach)
{
    emit(text, "mov.b64 %%wsd3, 0; mov.b64 %%wsd4, 0;");
    if (reach->instruction->opcode != PTX_ST || reach->size > LONGEST_VALUE)
        return false;
    const PtxOperand *elements[PTX_MOST_LEAVES];
    uint32_t count = ptx_operand_leaves(&reach->instruction->operands[1], elements);
    for (uint32_t at = 0, width = 8 * reach->size / count; at < count; at++) {
        if (!has_plain_bits(rewriter, elements[at]))
            return false;
        const char *name = name_operand(rewriter, elements[at]);
        unsigned bits = register_bits(rewriter, elements[at]), half = 3 + at * width / 64;
        if (bits == 32)
            emit(text, "mov.b32 %%wsr1, %s; cvt.u64.u32 %%wsd1, %%wsr1;", name);
        else if (bits == 16)
            emit(text, "mov.b16 %%wsh, %s; cvt.u64.u16 %%wsd1, %%wsh;", name);
        else
            emit_widened(rewriter, text, "%wsd1", elements[at]);
        if (width < 64)
            emit(text, "and.b64 %%wsd1, %%wsd1, 0x%" PRIx64 "; shl.b64 %%wsd1, %%wsd1, %u;",
                 low_bits(width), at * width % 64);
        emit(text, "or.b64 %%wsd%u, %%wsd%u, %%wsd1;", half, half);
    }
    return true;
}

// From %wsd0 into %wsat and the probe's number.
static void keep_address(Rewriter *rewriter, const Reach *reach)
{
    emit(&rewriter->prologue, ".reg .b64 %%wsat%u; mov.b64 %%wsat%u, 0x%" PRIx64 ";", reach->probe,
         reach->probe, NO_ADDRESS);
    emit(&step_of(rewriter, reach->instruction)->before, "mov.b64 %%wsat%u, %%wsd0;", reach->probe);
}

static bool can_check_at_uses(const PtxLoadUse *load)
{
    for (const PtxUse *use = load->uses; use < load->uses + load->use_count; use++)
        if (is_part_of_call(use->instruction))
            return false;
    return true;
}

// Takes the address out of %wsd0 where it does not hold.
static void emit_condition(Rewriter *rewriter, Text *text, PtxCondition condition)
{
    const char *name = name_register(rewriter, condition.index);
    PtxType type = rewriter->function->registers[condition.index].type;
    if (type != PTX_PRED)
        emit(text, "setp.ne.b%u %%wsp1, %s, 0;", ptx_type(type)->bits, name);
    emit(text, "@%s%s mov.b64 %%wsd0, 0x%" PRIx64 ";", condition.negated ? "" : "!",
         type == PTX_PRED ? name : "%wsp1", NO_ADDRESS);
}

// A value that only some threads go on to use races only in those.
static void check_at_uses(Rewriter *rewriter, const Reach *reach, const PtxLoadUse *load)
{
    keep_address(rewriter, reach);
    for (const PtxUse *use = load->uses; use < load->uses + load->use_count; use++) {
        Text *text = &step_of(rewriter, use->instruction)->before;
        emit(text, "mov.b64 %%wsd0, %%wsat%u;", reach->probe);
        for (unsigned at = 0; at < use->condition_count; at++)
            emit_condition(rewriter, text, use->conditions[at]);
        emit_follow(rewriter, text, reach, ACCESS_MAY_RACE);
    }
}

static void follow_read(Rewriter *rewriter, const Reach *reach)
{
    const PtxInstruction *instruction = reach->instruction;
    Text *text = &step_of(rewriter, instruction)->before;
    bool is_load = instruction->opcode == PTX_LD || instruction->opcode == PTX_LDU;
    const PtxLoadUse *load = &rewriter->uses[index_of(instruction)];
    PtxUsage usage =
        is_load && !ptx_is_strong(instruction) && !rewriter_checks(rewriter, CHECKS_STRICTLY)
            ? load->usage
            : PTX_USED;
    bool races = rewriter_checks(rewriter, CHECKS_RACES) && !reach->is_quiet;
    bool asks = is_load && rewriter_checks(rewriter, CHECKS_INIT);
    emit_own_address(rewriter, text, reach);
    if (races && usage == PTX_USED_UNDER_GUARD && can_check_at_uses(load))
        check_at_uses(rewriter, reach, load);
    races &= usage == PTX_USED;
    if (asks)
        emit_defined_results(rewriter, text, instruction);
    if (races || asks)
        emit_follow(rewriter, text, reach,
                    (races ? ACCESS_MAY_RACE : 0) | (asks ? ACCESS_DEFINES : 0));
}

bool waits_for_all_copies(const PtxInstruction *instruction)
{
    return instruction->opcode == PTX_CP_ASYNC_WAIT_ALL ||
           (instruction->opcode == PTX_CP_ASYNC_WAIT_GROUP && !instruction->operands->value);
}

static bool may_complete_copies(const PtxInstruction *instruction)
{
    return instruction->opcode == PTX_CP_ASYNC_WAIT_ALL ||
           instruction->opcode == PTX_CP_ASYNC_WAIT_GROUP ||
           instruction->opcode == PTX_CP_ASYNC_MBARRIER_ARRIVE;
}

// A copy is still under way when its thread comes to wait for all, unless anything before that may
// have completed it. Its write is then recorded again, and told from the first by its value.
static void record_at_waits(Rewriter *rewriter, const Reach *reach)
{
    const PtxFunction *function = rewriter->function;
    keep_address(rewriter, reach);
    for (const PtxInstruction *wait = function->instructions;
         wait < function->instructions + function->instruction_count; wait++) {
        if (!may_complete_copies(wait))
            continue;
        Text *text = &step_of(rewriter, wait)->before;
        if (waits_for_all_copies(wait)) {
            emit(text, "mov.b64 %%wsd0, %%wsat%u; mov.b64 %%wsd5, 0;", reach->probe);
            emit_follow(rewriter, text, reach, ACCESS_MAY_RACE | ACCESS_IS_UPDATE);
        }
        emit(text, "mov.b64 %%wsat%u, 0x%" PRIx64 ";", reach->probe, NO_ADDRESS);
    }
}

static void follow_write(Rewriter *rewriter, const Reach *reach)
{
    Text *text = &step_of(rewriter, reach->instruction)->before;
    unsigned flags = (rewriter_checks(rewriter, CHECKS_RACES) ? ACCESS_MAY_RACE : 0) |
                     (rewriter_checks(rewriter, CHECKS_INIT) ? ACCESS_DEFINES : 0);
    if (emit_value(rewriter, text, reach))
        flags |= ACCESS_HAS_VALUE;
    emit_stored_taints(rewriter, text, reach);
    emit_own_address(rewriter, text, reach);
    emit_follow(rewriter, text, reach, flags);
    if (reach->instruction->opcode == PTX_CP_ASYNC && is_leaf_kernel(rewriter) &&
        rewriter_checks(rewriter, CHECKS_RACES))
        record_at_waits(rewriter, reach);
}

void follow_accesses(Rewriter *rewriter, const PtxInstruction *instruction)
{
    const Step *step = step_of(rewriter, instruction);
    for (unsigned nth = 0; nth < step->reach_count; nth++) {
        const Reach *reach = &step->reaches[nth];
        if (reach_is_followed(reach) && rewriter_checks(rewriter, CHECKS_RACES | CHECKS_INIT))
            (reach->writes ? follow_write : follow_read)(rewriter, reach);
    }
}
