// Turns the details of a question into the terms of check/, for all topics but races.
#include "gpu/shadow/verdicts.h"

#include "check/alias.h"
#include "check/host_mistakes.h"
#include "check/undefined.h"
#include "check/waits.h"
#include "gpu/shadow/turns.h"
#include "ptx/kernel.h"

Whereabouts verdict_locate(const Hearing *hearing, const Probe *probe, bool is_shared,
                           uint64_t address, uint64_t start, Allocation *storage)
{
    const PtxVariable *variable = probe ? probe->variable : NULL;
    if (is_shared && !variable)
        return (Whereabouts){{OBJECT_SHARED}, address};
    if (is_shared) {
        uint64_t size = variable->is_dynamic ? hearing->question->dynamic_size : variable->size;
        return (Whereabouts){{OBJECT_SHARED, size, .variable = variable},
                             (address - start) & SHARED_OFFSET_BITS};
    }
    const Allocation *allocation = variable ? NULL : allocation_near(address);
    if (!allocation) {
        *storage = (Allocation){.address = variable ? start : address,
                                .size = variable ? variable->size : 0,
                                .kind = ALLOCATION_VARIABLE,
                                .name = variable ? variable->name : NULL};
        allocation = storage;
    }
    return (Whereabouts){object_of_allocation(allocation), address - allocation->address};
}

void verdict_on_undefined(Hearing *hearing)
{
    const uint64_t *details = hearing->question->details, address = details[2];
    const Probe *source = program_probe(hearing->program, (details[0] >> TAINT_SHIFT) - 1);
    if (!source)
        return;
    Place place = program_place(hearing->program, source->instruction);
    Sources sources = {0};
    Allocation storage;
    Taint taint;
    if (source->instruction->opcode == PTX_SHFL) {
        taint = taint_of_absent_lane(&sources, place, address % WARP_SIZE);
    } else {
        bool is_shared = source->space == PTX_SPACE_SHARED || address <= SHARED_OFFSET_BITS;
        Whereabouts origin =
            verdict_locate(hearing, source, is_shared, address, details[3], &storage);
        taint = taint_of_load(&sources, place, &origin.object, origin.offset);
    }
    undefined_report(&hearing->witness, &sources, taint, (Use)details[1], hearing->place,
                     hearing->thread, 1);
    sources_release(&sources);
}

static Wait own_wait(const Hearing *hearing)
{
    return (Wait){.place = hearing->place, .thread = hearing->thread, .threads = 1};
}

void verdict_on_barriers(Hearing *hearing)
{
    const uint64_t *details = hearing->question->details;
    const Probe *other = program_probe(hearing->program, details[0]);
    // The GPU would count each part of a warp as a whole one, and could then wait for ever.
    if (details[1] / WARP_SIZE == hearing->thread.thread / WARP_SIZE)
        hearing->answer = ANSWER_LAUNCH_FAILED;
    if (other)
        waits_report_divergence(&hearing->witness,
                                (Wait){.place = program_place(hearing->program, other->instruction),
                                       .thread = {hearing->thread.block, (uint32_t)details[1]}},
                                own_wait(hearing));
}

void verdict_on_outsider(Hearing *hearing)
{
    waits_report_outsiders(&hearing->witness, own_wait(hearing),
                           (LaneMask)hearing->question->details[0]);
}

// NULL if the kernel has several.
static const PtxVariable *only_dynamic_array(PtxFunction *kernel)
{
    PtxError error;
    const PtxKernel *reach = ptx_kernel(kernel, &error);
    const PtxSharedVariable *last = reach->shared + reach->shared_count - 1;
    return reach->shared_count > 1 && last[-1].variable->is_dynamic ? NULL : last->variable;
}

// False if the access is through an array that cannot be told.
static bool replay(const Hearing *hearing, Aliasing *aliasing, LoggedAccess logged)
{
    const Probe *probe = program_probe(hearing->program, logged.probe);
    uint32_t offset = (logged.where >> BLOCK_THREAD_BITS) - (uint32_t)hearing->question->details[1];
    uint32_t size = hearing->question->dynamic_size;
    if (!probe || offset >= size || probe->size > size - offset)
        return true;
    View view = {probe->variable ?: only_dynamic_array(hearing->kernel.function), logged.slot};
    if (probe->parameter)
        view = (View){view.symbol,
                      (uintptr_t)probe->parameter->variable +
                          ((uint64_t)probe->parameter->offset << 48),
                      (uintptr_t)probe->instruction->function};
    ViewAccess access = {view,
                         program_place(hearing->program, probe->instruction),
                         {hearing->thread.block, logged.where % (1 << BLOCK_THREAD_BITS)},
                         offset,
                         probe->size};
    if (probe->reads)
        aliasing_read(aliasing, &access);
    if (probe->writes)
        aliasing_write(aliasing, &access);
    return view.symbol;
}

// What the block did after the log was full may have touched any byte.
void verdict_on_log(Hearing *hearing)
{
    uint64_t count = hearing->question->details[0];
    uint32_t size = hearing->question->dynamic_size;
    if (!hearing->kernel.function->is_kernel)
        return;
    Aliasing *aliasing = aliasing_new(size);
    bool is_clear = true;
    for (uint64_t at = 0; at < LESSER(count, LOG_SIZE) && is_clear; at++)
        is_clear = replay(hearing, aliasing, hearing->log[at]);
    if (count > LOG_SIZE)
        aliasing_read(aliasing, &(ViewAccess){.size = size});
    if (is_clear)
        aliasing_end_block(aliasing, &hearing->witness);
    aliasing_free(aliasing);
}

void verdict_on_holes(Hearing *hearing)
{
    const uint64_t *details = hearing->question->details;
    const Allocation *allocation = allocation_near(details[0]);
    Turn turn;
    if (allocation && turns_find((unsigned)details[3], &turn))
        explain_undefined_copy(turn.call, turn.stack, allocation, details[0] - allocation->address,
                               details[1], details[2]);
}

void verdict_on_shortage(Hearing *hearing)
{
    if (hearing->question->details[0] == SHORT_OF_POOL)
        shadows_drop(CHECKS_RACES | CHECKS_SYNC | CHECKS_INIT,
                     "the GPU has no room for the state of some blocks");
    else
        shadows_drop(CHECKS_RACES, "a launch touches more managed, pinned and variable memory than "
                                   "the GPU engine follows (16 MiB at most); use cudaMalloc, or a "
                                   "smaller input");
}
