// An instruction is a run of ops with its index, or no op at all if the decoder found it needless.
#include "cpu/trace.h"

#include <ctype.h>
#include <inttypes.h>
#include <string.h>

#include "base/settings.h"
#include "cpu/taint.h"
#include "cpu/warp.h"
#include "report/channel.h"

enum { INSTRUCTION_WIDTH = 44, LONGEST_INSTRUCTION = 200 };

// A lone x counts through all three dimensions.
static bool index_within(Dim3 at, Dim3 size, uint64_t *index)
{
    *index = at.x + size.x * (at.y + (uint64_t)size.y * at.z);
    return at.y || at.z ? at.x < size.x && at.y < size.y && at.z < size.z
                        : *index < dim3_volume(size);
}

bool trace_begin(Tracer *tracer, const Launch *launch)
{
    Dim3 block, thread;
    uint64_t block_index, thread_index;
    if (!settings()->trace || launch->is_unselected ||
        !settings_read_trace(settings()->trace, &block, &thread))
        return false;
    if (!index_within(block, launch->grid, &block_index) ||
        !index_within(thread, launch->block, &thread_index)) {
        report_notice("--trace: a launch of `%s` has no such block or thread",
                      launch->kernel->name);
        return false;
    }
    *tracer = (Tracer){dim3_at(launch->grid, block_index), (uint32_t)thread_index};
    block = tracer->block;
    thread = dim3_at(launch->block, thread_index);
    report_trace("trace of `%s`, block (%u,%u,%u), thread (%u,%u,%u)\n", launch->kernel->name,
                 block.x, block.y, block.z, thread.x, thread.y, thread.z);
    return true;
}

static void show_value(PtxType type, uint64_t value)
{
    const PtxTypeRow *row = ptx_type(type ? type : PTX_B64);
    unsigned bits = LESSER(GREATER(row->bits, 8), 64);
    union {
        uint64_t word;
        float single;
        double twice;
    } as = {value & low_bits(bits)};
    int64_t with_sign = (int64_t)(as.word << (64 - bits)) >> (64 - bits);
    if (type == PTX_PRED)
        report_trace("%s", value ? "true" : "false");
    else if (type == PTX_F32)
        report_trace("%.9g", as.single);
    else if (type == PTX_F64)
        report_trace("%.17g", as.twice);
    else if (row->class == PTX_SIGNED && with_sign == (int32_t)with_sign)
        report_trace("%" PRId64, with_sign);
    else if (row->class == PTX_FLOAT || as.word >> (row->class == PTX_BITS ? 24 : 32))
        report_trace("0x%" PRIx64, as.word);
    else
        report_trace("%" PRIu64, as.word);
}

static Operand operand_of(const Worker *worker, uint32_t index)
{
    const Code *code = worker->frame->code;
    return (Operand){code->slot_of[index], ptx_width(code->function->registers[index].type)};
}

static void show_registers(const Worker *worker, const PtxInstruction *instruction, bool results)
{
    unsigned lane = worker->tracer->thread % WARP_SIZE;
    const PtxOperand *leaves[PTX_MOST_LEAVES];
    const char *separator = results ? " -> " : " ";
    for (uint32_t at = 0, count = ptx_leaves(instruction, leaves); at < count; at++) {
        const PtxOperand *leaf = leaves[at];
        if (leaf->kind != PTX_OPERAND_REGISTER || !(results ? leaf->is_written : leaf->is_read))
            continue;
        Operand operand = operand_of(worker, leaf->index);
        report_trace("%s%s = ", separator, instruction->function->registers[leaf->index].name);
        show_value(leaf->type, operand_get(&worker->registers, &operand, lane));
        if (taint_lanes(worker->frame, &operand) & lane_bit(lane))
            report_trace(" (undefined)");
        separator = ", ";
    }
}

// With each run of white space as one space.
static void show_text(const PtxInstruction *instruction)
{
    char text[LONGEST_INSTRUCTION + 1];
    size_t length = 0;
    for (uint32_t at = 0; at < instruction->text_length && length < LONGEST_INSTRUCTION; at++) {
        if (!isspace((unsigned char)instruction->text[at]))
            text[length++] = instruction->text[at];
        else if (length && text[length - 1] != ' ')
            text[length++] = ' ';
    }
    text[length] = '\0';
    report_trace("%7u |   %-*s", instruction->line, INSTRUCTION_WIDTH, text);
}

static void close_line(Worker *worker, bool with_results)
{
    Tracer *tracer = worker->tracer;
    if (tracer->open && with_results)
        show_registers(worker, tracer->open, true);
    if (tracer->open)
        report_trace("\n");
    tracer->open = NULL;
}

static void open_line(Worker *worker, const PtxInstruction *instruction, bool with_inputs)
{
    Tracer *tracer = worker->tracer;
    close_line(worker, false);
    const PtxLocation *location = instruction->location, *last = tracer->location;
    if (location && location->file && location->line &&
        (!last || last->line != location->line || last->file != location->file)) {
        report_trace(TRACE_SOURCE_MARK "%u %s\n", location->line, location->file);
        tracer->location = location;
    }
    show_text(instruction);
    if (instruction->guard != PTX_UNGUARDED) {
        Operand guard = operand_of(worker, (uint32_t)instruction->guard);
        if (operand_get(&worker->registers, &guard, tracer->thread % WARP_SIZE) ==
            instruction->guard_negated) {
            report_trace(" skipped\n");
            return;
        }
    }
    if (with_inputs)
        show_registers(worker, instruction, false);
    tracer->open = instruction;
}

// These have no ops since their results are in place already.
static void show_needless(Worker *worker, uint32_t first, uint32_t end)
{
    for (uint32_t at = first; at < end; at++) {
        open_line(worker, &worker->frame->code->function->instructions[at], false);
        close_line(worker, true);
    }
}

// Whether the op before or after `op` exists and is in the same basic block.
static bool shares_block(const Code *code, const Op *op, ptrdiff_t step)
{
    return (size_t)(op - code->ops + step) < code->op_count &&
           code->flow->block_of[info_of(op + step)->instruction] ==
               code->flow->block_of[info_of(op)->instruction];
}

static const Op *show_step(Worker *worker, const Op *op, LaneMask lane)
{
    const Frame *frame = worker->frame;
    const Code *code = frame->code;
    uint32_t index = info_of(op)->instruction;
    const PtxBlock *block = &code->flow->blocks[code->flow->block_of[index]];
    uint32_t first = shares_block(code, op, -1) ? info_of(op - 1)->instruction + 1 : block->first;
    if (first <= index) {
        show_needless(worker, first, index);
        open_line(worker, &code->function->instructions[index], true);
    }
    const Op *next = taint_step(worker, op);
    bool goes_on = worker->frame == frame && (worker->registers.active & lane) && next == op + 1 &&
                   !launch_has_failed(worker);
    if (!goes_on || !shares_block(code, op, 1) || info_of(next)->instruction != index)
        close_line(worker, goes_on);
    if (goes_on && !shares_block(code, op, 1))
        show_needless(worker, index + 1, block->first + block->count);
    return next;
}

const Op *trace_run(Worker *worker, const Op *op)
{
    const Tracer *tracer = worker->tracer;
    ThreadId own = thread_of(worker->warp, tracer->thread % WARP_SIZE);
    Dim3 block = inquiry_block_index(&worker->grid->inquiry, own.block);
    bool is_traced = own.thread == tracer->thread && block.x == tracer->block.x &&
                     block.y == tracer->block.y && block.z == tracer->block.z;
    LaneMask lane = is_traced ? lane_bit(tracer->thread % WARP_SIZE) : 0;
    while (op < worker->stop)
        op = worker->registers.active & lane ? show_step(worker, op, lane) : taint_step(worker, op);
    return op;
}
