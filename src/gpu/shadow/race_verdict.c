// Decides whether two accesses that no barrier orders are a race, and hands them to check/.
#include "base/settings.h"
#include "check/race.h"
#include "check/scope.h"
#include "gpu/shadow/traits.h"
#include "gpu/shadow/turns.h"
#include "gpu/shadow/verdicts.h"
#include "ptx/padding.h"
#include "ptx/references.h"
#include "report/channel.h"

// One of the two accesses.
typedef struct {
    uint64_t record;
    bool writes;
    Turn turn;
    const GpuKernel *kernel;           // NULL for a copy or a fill
    const PtxInstruction *instruction; // likewise
    ThreadId thread;
    unsigned size;
} Side;

typedef struct {
    Hearing *hearing;
    Side later, earlier;
    bool is_shared, is_across_turns;
    Distance distance;
    Whereabouts where;
} Conflict;

typedef enum { RACES, MAY_BE_ORDERED, IS_HARMLESS } Verdict;

static bool moves_matrix(const PtxInstruction *instruction)
{
    return ptx_row(instruction->opcode)->family == PTX_MULTIPLIES_MATRICES;
}

// Thread numbers wrap around in a very large grid, so two blocks can look like one.
static bool may_be_two_blocks(const Conflict *conflict)
{
    const Inquiry *inquiry = conflict->hearing->witness.inquiry;
    return !conflict->is_shared &&
           (conflict->distance == OTHER_BLOCK ||
            dim3_volume(inquiry->grid) * dim3_volume(inquiry->block) >> GRID_THREAD_BITS);
}

// The lane that gives a matrix row's address is not the one that gets or gives its bytes.
static Verdict judge_within_launch(const Conflict *conflict, const Traits *traits,
                                   const PtxInstruction *earlier)
{
    const PtxInstruction *later = conflict->later.instruction;
    bool is_far = conflict->distance == OTHER_BLOCK;
    if (ptx_is_strong(earlier) && ptx_is_strong(later)) {
        Scope scope = LESSER(scope_of(earlier, SCOPE_DEVICE), scope_of(later, SCOPE_DEVICE));
        if (!is_far || scope != SCOPE_BLOCK)
            return is_far && scope == SCOPE_CLUSTER ? MAY_BE_ORDERED : IS_HARMLESS;
    }
    if (conflict->distance == OTHER_LANE && (moves_matrix(earlier) || moves_matrix(later)))
        return IS_HARMLESS;
    bool may_be_ordered =
        (!conflict->is_shared && traits->has_children) ||
        (!is_far && may_be_ordered_in_block(traits, earlier)) ||
        (may_be_two_blocks(conflict) && may_be_ordered_across_blocks(traits, earlier));
    return may_be_ordered ? MAY_BE_ORDERED : RACES;
}

// A record holds only the low bits of its probe's number, so all that they fit have to race.
// A kernel that fences may have told the host, or another kernel, that it is done.
static Verdict judge(Conflict *conflict)
{
    Side *side = &conflict->earlier;
    const Program *program = side->kernel->program;
    Traits traits = traits_of(side->kernel->function);
    Verdict verdict = RACES;
    const Probe *probe;
    for (uint64_t number = (side->record >> RECORD_SITE_SHIFT) % SITE_COUNT;
         (probe = program_probe(program, number)); number += SITE_COUNT) {
        if (probe->kind != PROBE_ACCESS || probe->writes != side->writes ||
            !program_reaches(side->kernel->function, probe->instruction->function))
            continue;
        side->instruction = probe->instruction;
        side->size = probe->size;
        verdict = GREATER(verdict, !conflict->is_across_turns
                                       ? judge_within_launch(conflict, &traits, probe->instruction)
                                   : traits.has_wide_fences ? MAY_BE_ORDERED
                                                            : RACES);
    }
    if (verdict == MAY_BE_ORDERED)
        report_notice("the GPU engine cannot follow how `%s` orders its threads with fences, flags "
                      "or named barriers, and is silent on the accesses that those may order; the "
                      "CPU engine can decide them",
                      side->kernel->name);
    return side->instruction ? verdict : IS_HARMLESS;
}

// The device tells of only one word, so all that the two sides have in common has to be unused.
static bool is_in_unused_bytes(const Conflict *conflict)
{
    const Side *load = conflict->later.writes ? &conflict->earlier : &conflict->later;
    unsigned common = LESSER(conflict->later.size, conflict->earlier.size);
    return common && !load->writes && !settings()->strict &&
           ptx_are_unused(load->instruction, conflict->where.offset / common * common, common);
}

static Party party_of(const Side *side)
{
    return (Party){.call = side->turn.call,
                   .stack = side->turn.stack,
                   .stream_kind = side->turn.stream_kind,
                   .kernel = side->kernel ? side->kernel->function : NULL,
                   .instruction = side->instruction,
                   .writes = side->writes};
}

static void hear_across_turns(Conflict *conflict)
{
    conflict->earlier.kernel = conflict->earlier.turn.kernel;
    conflict->later.kernel = conflict->later.turn.kernel;
    if (!conflict->earlier.kernel || (judge(conflict) == RACES && !is_in_unused_bytes(conflict)))
        stream_race_report(party_of(&conflict->later), party_of(&conflict->earlier),
                           conflict->where.object.allocation, conflict->where.offset);
}

static ThreadId earlier_thread(const Conflict *conflict)
{
    ThreadId own = conflict->later.thread;
    uint64_t number = conflict->earlier.record >> RECORD_THREAD_SHIFT;
    if (conflict->is_shared)
        return (ThreadId){own.block, number % (1 << BLOCK_THREAD_BITS)};
    const Inquiry *inquiry = conflict->hearing->witness.inquiry;
    uint64_t threads = dim3_volume(inquiry->block), period = UINT64_C(1) << GRID_THREAD_BITS;
    uint64_t last = (own.block + UINT64_C(1)) * threads - 1, back = (last - number) % period;
    uint64_t ahead = last - back + period;
    bool is_ahead =
        back > last || (back > period / 2 && ahead < dim3_volume(inquiry->grid) * threads);
    number = is_ahead ? ahead : last - back;
    return (ThreadId){(uint32_t)(number / threads), (uint32_t)(number % threads)};
}

static Record record_of(const Conflict *conflict, const Side *side)
{
    const PtxInstruction *instruction = side->instruction;
    Record record = {.block = side->thread.block,
                     .is_volatile = ptx_has(instruction, PTX_MOD_VOLATILE)};
    record.place = program_place(conflict->hearing->program, instruction);
    record.warp = side->thread.thread / WARP_SIZE;
    record.writes = side->writes;
    record.strength =
        ptx_is_strong(instruction) ? STRONG_IN_BLOCK + scope_of(instruction, SCOPE_DEVICE) : WEAK;
    return record;
}

// The last strong read before `access` whose value is compared: likely a flag, a ticket or a lock.
static const PtxInstruction *poll_before(const PtxInstruction *access)
{
    Arena arena = {0};
    const PtxReferences *references = ptx_references(&arena, access->function);
    const PtxInstruction *poll = NULL;
    for (const PtxInstruction *at = access->function->instructions; at < access; at++)
        if (ptx_is_strong(at) && at->operands->kind == PTX_OPERAND_REGISTER)
            for (const PtxReference *reader = references[at->operands->index].readers; reader;
                 reader = reader->next)
                poll = reader->instruction->opcode == PTX_SETP ? at : poll;
    arena_release(&arena);
    return poll;
}

// The threads know nothing of each other, as far as this engine can tell.
static void report(const Conflict *conflict)
{
    Hearing *hearing = conflict->hearing;
    const Side *later = &conflict->later;
    LaunchOrder launch = {.cluster_size = 1};
    BlockOrder block = {0};
    order_begin_block(&block, &launch, later->thread.block, MOST_WARPS);
    WarpOrder *warp = &block.warps[later->thread.thread / WARP_SIZE];
    const PtxInstruction *poll =
        poll_before(later->instruction) ?: poll_before(conflict->earlier.instruction);
    if (poll && conflict->distance == OTHER_BLOCK) {
        block.has_polled = true;
        block.poll = program_place(hearing->program, poll);
        block.poll_time = warp->poll_time = block.floor;
        warp->polled = ALL_LANES;
    }
    bool is_in_flight =
        later->instruction->opcode == PTX_CP_ASYNC && (later->record & VALUE_MASK) == VALUE_UPDATED;
    Access access = {.issued = is_in_flight ? &(Knowledge){0} : NULL,
                     .witness = &hearing->witness,
                     .warp = warp,
                     .shadow = &(Shadow){.span = conflict->is_shared ? SCOPE_BLOCK : SCOPE_DEVICE},
                     .object = &conflict->where.object,
                     .size = hearing->probe->size,
                     .record = record_of(conflict, later)};
    Record earlier = record_of(conflict, &conflict->earlier);
    race_report(&(Race){&access, &earlier, later->thread.thread % WARP_SIZE,
                        conflict->earlier.thread.thread % WARP_SIZE, conflict->where.offset});
    order_end_block(&block);
}

static void hear_within_launch(Conflict *conflict)
{
    ThreadId own = conflict->later.thread, other = earlier_thread(conflict);
    conflict->earlier.thread = other;
    conflict->earlier.kernel = &conflict->hearing->kernel;
    conflict->distance = other.block != own.block                             ? OTHER_BLOCK
                         : other.thread / WARP_SIZE != own.thread / WARP_SIZE ? OTHER_WARP
                                                                              : OTHER_LANE;
    if (conflict->earlier.kernel->function->is_kernel && judge(conflict) == RACES &&
        !is_in_unused_bytes(conflict))
        report(conflict);
}

static bool find_turn(Side *side)
{
    return turns_find((unsigned)(side->record >> RECORD_TURN_SHIFT), &side->turn);
}

void verdict_on_race(Hearing *hearing)
{
    const uint64_t *details = hearing->question->details, flags = details[4];
    Allocation storage;
    Conflict conflict = {
        .hearing = hearing,
        .later = {details[0], flags & RACE_LATER_WRITES,
                  .instruction = hearing->probe ? hearing->probe->instruction : NULL,
                  .thread = hearing->thread, .size = hearing->probe ? hearing->probe->size : 0},
        .earlier = {details[1], flags & RACE_EARLIER_WRITES},
        .is_shared = flags & RACE_IS_SHARED,
        .where = verdict_locate(hearing, hearing->probe, flags & RACE_IS_SHARED, details[2],
                                details[3], &storage)};
    if (!conflict.is_shared && !(find_turn(&conflict.later) && find_turn(&conflict.earlier)))
        return;
    conflict.is_across_turns =
        !conflict.is_shared && (details[0] ^ details[1]) >> RECORD_TURN_SHIFT;
    if (conflict.is_across_turns)
        hear_across_turns(&conflict);
    else if (hearing->probe)
        hear_within_launch(&conflict);
}
