// Words a race: who, on what, and which synchronization is missing.
#include <inttypes.h>
#include <string.h>

#include "check/describe.h"
#include "check/dialect.h"
#include "check/race.h"
#include "clients/julia_files.h"

typedef struct {
    Finding *finding;
    const Race *race;
    const Record *now, *earlier;
    const PtxInstruction *instruction, *earlier_instruction;
    const Dialect *words;
    Distance distance;
} Account;

static bool is_atomic(const PtxInstruction *instruction)
{
    return instruction->opcode == PTX_ATOM || instruction->opcode == PTX_RED;
}

static const char *name_action(const Record *record, const PtxInstruction *instruction)
{
    if (is_atomic(instruction))
        return "atomic update";
    if (record->strength != WEAK && !record->is_volatile)
        return record->writes ? "atomic write" : "atomic read";
    return record->writes ? "write" : "read";
}

// Every access of Julia's is on one line of a library.
static const PtxLocation *own_location(const PtxInstruction *instruction)
{
    const PtxLocation *location = instruction->location;
    while (location && location->inlined_at && julia_is_library(location->file))
        location = location->inlined_at;
    return location;
}

static bool on_one_line(const PtxInstruction *a, const PtxInstruction *b)
{
    const PtxLocation *one = own_location(a), *other = own_location(b);
    return a == b ||
           (one && other && one->line == other->line && strcmp(one->file, other->file) == 0);
}

static void explain_scope(const Account *account)
{
    finding_add_note(account->finding, "both are atomic, but at least one only within its own %s",
                     LESSER(account->now->strength, account->earlier->strength) == STRONG_IN_BLOCK
                         ? "block"
                         : "cluster");
    account->finding->help =
        finding_text(account->finding, "give both a scope that spans the device: %s",
                     account->words->wider_atomic);
}

// How to wait for a bulk copy or a wgmma; NULL for any other instruction.
static const char *bulk_wait_for(const PtxInstruction *instruction)
{
    if (instruction->opcode == PTX_WGMMA_MMA_ASYNC)
        return "wait for the product (wgmma.wait_group) before its tiles are refilled or handed "
               "back, and for the tiles to be filled before it starts";
    if (ptx_has(instruction, PTX_MOD_BULK_GROUP))
        return "put a barrier between filling the source and the copy; before reusing it, have the "
               "issuing thread wait (cp.async.bulk.wait_group) and then pass another barrier";
    if (ptx_has(instruction, PTX_MOD_MBARRIER_COMPLETE_TX_BYTES))
        return "wait on the copy's mbarrier, with this round's parity, before using its data; and "
               "start the copy only once every reader of the old data has passed a barrier";
    return NULL;
}

static void explain_bulk(const Account *account)
{
    const PtxInstruction *bulk =
        bulk_wait_for(account->instruction) ? account->instruction : account->earlier_instruction;
    finding_add_note(account->finding,
                     "%s runs from when it is issued until it is waited for; a barrier alone does "
                     "not complete it",
                     ptx_row(bulk->opcode)->name);
    account->finding->help = bulk_wait_for(bulk);
}

static void explain_copy(const Account *account)
{
    Finding *finding = account->finding;
    finding_add_note(finding, "an asynchronous operation runs until its own thread has waited for "
                              "it; a barrier alone does not complete it");
    const char *wait = "wait for it first (cp.async.wait_group or __pipeline_wait_prior, which "
                       "leave the newest N groups running, or its mbarrier)";
    finding->help = account->distance == SAME_THREAD
                        ? wait
                        : finding_text(finding,
                                       "%s, and after that put %s, before other threads touch "
                                       "those bytes",
                                       wait, account->words->block_barrier);
}

// The time before which the later thread has heard of the accesses of one in the earlier's block.
static uint32_t heard_of(const Account *account, unsigned warp, unsigned lane)
{
    const Race *race = account->race;
    return order_heard_of(race->access->warp, race->lane, account->earlier->block, warp, lane);
}

// Whether it has heard from a neighbour of the earlier thread, but not from that thread itself.
static bool heard_only_of_neighbour(const Account *account)
{
    const Record *earlier = account->earlier;
    uint32_t own = heard_of(account, earlier->warp, account->race->earlier_lane);
    bool of_neighbour = false;
    for (unsigned warp = 0; warp < MOST_WARPS; warp++) {
        for (unsigned lane = 0; lane < WARP_SIZE; lane++) {
            uint32_t time = heard_of(account, warp, lane);
            if (time < own)
                return false;
            of_neighbour |=
                time > own && (account->distance == OTHER_BLOCK || warp == earlier->warp);
        }
    }
    return of_neighbour;
}

static bool has_polled_since_barrier(const Account *account)
{
    const WarpOrder *warp = account->race->access->warp;
    return warp->poll_time >= warp->block->floor && (warp->polled & lane_bit(account->race->lane));
}

static const char *advise_signal(const Account *account)
{
    Finding *finding = account->finding;
    const BlockOrder *block = account->race->access->warp->block;
    const Record *earlier = account->earlier;
    const char *fence = account->words->fence, *barrier = account->words->block_barrier;
    if (block->poll_time >= block->floor && !has_polled_since_barrier(account))
        return finding_text(finding,
                            "only the thread that reads the flag waits for it: put %s after the "
                            "wait, so that the rest of its block waits too",
                            barrier);
    if (heard_of(account, earlier->warp, account->race->earlier_lane) > earlier->time)
        return finding_text(finding,
                            "the other side released its work, but this side does not acquire it: "
                            "put %s after reading the flag",
                            fence);
    if (account->distance == OTHER_BLOCK &&
        (block->flaw == FLAW_FOR_BLOCK || block->flaw == FLAW_FOR_CLUSTER))
        return finding_text(finding,
                            "the fence or release before the flag reaches only its own %s: both "
                            "sides need a wider scope, such as %s",
                            block->flaw == FLAW_FOR_BLOCK ? "block" : "cluster", fence);
    if (block->flaw == FLAW_OVERWRITTEN)
        return finding_text(finding,
                            "the flag was last set by a store with no fence before it, which drops "
                            "what was released through it earlier: put %s before that store, or "
                            "pass the flag on with an atomic such as %s",
                            fence, account->words->atomic);
    if (heard_only_of_neighbour(account))
        return finding_text(finding,
                            "a flag speaks only for the thread that sets it: put %s between the "
                            "other access and that thread's fence and flag",
                            barrier);
    return finding_text(finding,
                        "a relaxed atomic orders nothing but itself: put %s after the other access "
                        "and before setting the flag or unlocking, and another after reading the "
                        "flag or locking",
                        fence);
}

// The threads seem to synchronize through a flag or a lock, but not well enough.
static void explain_signal(const Account *account)
{
    const Access *access = account->race->access;
    Site *poll = places_describe(access->witness->inquiry->places, account->finding, "signal",
                                 access->warp->block->poll);
    poll->incidental = true;
    poll->note = "this flag, counter or lock does not order the two accesses";
    account->finding->help = advise_signal(account);
}

static const char *advise_other_block(const Account *account)
{
    const LaunchOrder *launch = account->race->access->warp->block->launch;
    const char *barrier = account->words->block_barrier;
    if (account->now->block / launch->cluster_size ==
        account->earlier->block / launch->cluster_size) {
        finding_add_note(account->finding, "%s does not order the blocks of a cluster", barrier);
        return "put a cluster barrier (cluster.sync()) between the two accesses";
    }
    finding_add_note(account->finding,
                     "blocks run in any order: %s does not order different blocks, and printing "
                     "only changes the timing",
                     barrier);
    const char *remedy =
        "split the kernel between the two accesses, and do the later part in a second launch";
    if (!launch->has_signals)
        return remedy;
    return finding_text(account->finding,
                        "%s; if a flag or hand-made barrier is meant to order them, every thread "
                        "has to wait for it, or pass %s after the one that does",
                        remedy, barrier);
}

static const char *advise_within_block(const Account *account)
{
    Finding *finding = account->finding;
    const Dialect *words = account->words;
    const WarpOrder *warp = account->race->access->warp;
    if (heard_of(account, account->earlier->warp, account->race->earlier_lane) > warp->block->floor)
        finding_add_note(finding,
                         "the two threads have synchronized, but that orders only what the "
                         "other did before it arrived, and its access came later");
    else if (account->distance == OTHER_LANE && (warp->informed & lane_bit(account->race->lane)))
        finding_add_note(finding, "a warp barrier orders only the lanes that its mask names");
    else if (account->distance == OTHER_LANE)
        finding_add_note(finding, "no barrier lies between them, and the lanes of a warp need not "
                                  "run in lockstep");
    else if (warp->floor > warp->block->floor)
        finding_add_note(finding, "no block barrier lies between them, and a barrier of a warp or "
                                  "tile does not order different warps");
    else
        finding_add_note(finding, "no block barrier lies between them");
    if (account->distance == OTHER_LANE) // other warps may race here too, and count as repeats
        return finding_text(finding,
                            "put %s between the two accesses if the data stays within each warp, "
                            "and otherwise %s",
                            words->warp_barrier, words->block_barrier);
    return finding_text(finding, "put %s between the two accesses, where every thread reaches it",
                        words->block_barrier);
}

static void explain_missing_barrier(const Account *account, bool is_update)
{
    Finding *finding = account->finding;
    const char *remedy = account->distance == OTHER_BLOCK ? advise_other_block(account)
                                                          : advise_within_block(account);
    if (is_update)
        finding->help =
            finding_text(finding,
                         "if threads are meant to update one element, use an atomic such "
                         "as %s; if not, give each its own, or %s",
                         account->words->atomic, remedy);
    else if (is_atomic(account->instruction) != is_atomic(account->earlier_instruction))
        finding->help =
            finding_text(finding, "an atomic is safe only against other atomics: %s", remedy);
    else
        finding->help = remedy;
}

static bool assigns(const PtxInstruction *instruction, const PtxOperand *operand)
{
    const PtxOperand *result = instruction->operands;
    return instruction->operand_count && operand->kind == PTX_OPERAND_REGISTER &&
           result->kind == PTX_OPERAND_REGISTER && result->is_written &&
           result->index == operand->index;
}

// Whether a plain load starts a loop that does little but read its address again.
static bool is_plain_poll(const Record *record, const PtxInstruction *load)
{
    enum { LONGEST_POLL = 4 };
    if (record->strength != WEAK || load->opcode != PTX_LD)
        return false;
    const PtxFunction *function = load->function;
    const PtxInstruction *end = function->instructions + function->instruction_count;
    const PtxOperand *base = ptx_address_operand(load, 0)->elements;
    for (const PtxInstruction *at = load; at < end && at - load < LONGEST_POLL; at++) {
        if (assigns(at, base))
            return false;
        if (at->opcode != PTX_BRA)
            continue;
        const PtxInstruction *start = &function->instructions[at->operands[0].index];
        if (start > load || load - start >= LONGEST_POLL)
            continue;
        while (start < load && !assigns(start, base))
            start++;
        return start == load;
    }
    return false;
}

static void explain_plain_poll(const Account *account)
{
    finding_add_note(account->finding, "the read waits in a loop, but the compiler and the cache "
                                       "may keep giving it the first value");
    account->finding->help =
        finding_text(account->finding,
                     "read and write the flag atomically or as volatile; if it guards other data, "
                     "also put %s before setting it and after reading it",
                     account->words->fence);
}

static void explain(const Account *account)
{
    const Access *access = account->race->access;
    const BlockOrder *block = access->warp->block;
    const Record *now = account->now, *earlier = account->earlier;
    if (account->race->same_value)
        finding_add_note(account->finding,
                         "both store the same value, which is harmless on today's GPUs");
    if (now->strength != WEAK && earlier->strength != WEAK && account->distance == OTHER_BLOCK)
        explain_scope(account);
    else if (bulk_wait_for(account->instruction) || bulk_wait_for(account->earlier_instruction))
        explain_bulk(account);
    else if ((access->issued && earlier->time >= access->issued->time) ||
             account->earlier_instruction->opcode == PTX_CP_ASYNC)
        explain_copy(account);
    else if (is_plain_poll(now, account->instruction) ||
             is_plain_poll(earlier, account->earlier_instruction))
        explain_plain_poll(account);
    else if (block->has_polled && block->poll != now->place && block->poll != earlier->place &&
             (account->distance == OTHER_BLOCK || has_polled_since_barrier(account)))
        explain_signal(account);
    else
        explain_missing_barrier(account,
                                on_one_line(account->instruction, account->earlier_instruction));
}

static ThreadId thread_of(const Record *record, unsigned lane)
{
    return (ThreadId){record->block, record->warp * WARP_SIZE + lane};
}

// Without source lines the launcher cannot merge the copies of an unrolled loop, so then all races
// with one write count as one.
static Finding *notice(const Race *race)
{
    Witness *witness = race->access->witness;
    const Record *now = &race->access->record, *earlier = race->earlier;
    Place first = LESSER(now->place, earlier->place), second = GREATER(now->place, earlier->place);
    if (!witness->inquiry->kernel->instructions[0].location)
        first = second = now->writes ? now->place : earlier->place;
    return witness_notice(witness, FINDING_RACE, first, second, 1);
}

void race_report(const Race *race)
{
    const Access *access = race->access;
    if (dialect_is_runtime_state(access->witness->inquiry, access->object) ||
        access->witness->inquiry->races_by_design)
        return;
    Finding *finding = access->warp->block->launch->out_of_time ? NULL : notice(race);
    if (!finding)
        return;
    Witness *witness = access->witness;
    const Record *now = &access->record, *earlier = race->earlier;
    Account account = {
        .finding = finding,
        .race = race,
        .now = now,
        .earlier = earlier,
        .instruction = places_instruction(witness->inquiry->places, now->place),
        .earlier_instruction = places_instruction(witness->inquiry->places, earlier->place),
        .words = dialect_of(witness->inquiry->kernel),
        .distance = now->block != earlier->block       ? OTHER_BLOCK
                    : now->warp != earlier->warp       ? OTHER_WARP
                    : race->lane != race->earlier_lane ? OTHER_LANE
                                                       : SAME_THREAD,
    };
    static const char *const whose[] = {
        [SAME_THREAD] = "in the same thread",
        [OTHER_LANE] = "by another lane of its warp",
        [OTHER_WARP] = "in another warp of its block",
        [OTHER_BLOCK] = "in another block",
    };
    const char *action = name_action(earlier, account.earlier_instruction);
    finding->message = finding_text(finding, "%s of %s memory races with %s %s %s",
                                    name_action(now, account.instruction),
                                    access->shadow->span == SCOPE_DEVICE ? "global" : "shared",
                                    action[0] == 'a' ? "an" : "a", action, whose[account.distance]);
    witness_site(witness, finding, now->writes ? "write" : "read", now->place,
                 thread_of(now, race->lane));
    witness_site(witness, finding, earlier->writes ? "write" : "read", earlier->place,
                 thread_of(earlier, race->earlier_lane))
        ->note = finding_text(finding, "the other %s", action);
    uint64_t offset = race->offset - access->object_offset;
    finding_add_note(finding, "both access byte %" PRIu64 " of %s", offset,
                     object_describe(finding, access->object));
    explain(&account);
    object_set_subject(finding, access->object, (int64_t)offset,
                       access->size - offset % access->size);
    witness_submit(witness, finding);
}
