// Sets a launch's outcome, and starts the finding that explains it.
#include "cpu/failure.h"

#include "report/channel.h"

bool worker_fail(Worker *worker, LaunchOutcome outcome)
{
    LaunchOutcome before = LAUNCH_FINISHED;
    worker->stop = NULL;
    return atomic_compare_exchange_strong(&worker->grid->outcome, &before, outcome);
}

Finding *failure_begin(Worker *worker, LaunchOutcome outcome, FindingKind kind, const char *role,
                       Place place, unsigned lane)
{
    const Place no_place = 1U << PLACE_BITS; // so that it repeats no other finding
    if (!worker_fail(worker, outcome))
        return NULL;
    Finding *finding = witness_notice(&worker->witness, kind, place, no_place, 1);
    witness_site(&worker->witness, finding, role, place, thread_of(worker->warp, lane));
    return finding;
}

Finding *failure_trap(Worker *worker, const Op *op, unsigned lane, LaunchOutcome outcome)
{
    Finding *finding =
        failure_begin(worker, outcome, FINDING_TRAP, "trapped", place_of(worker->frame, op), lane);
    if (finding)
        finding->count = lane_count(worker->registers.active);
    return finding;
}

void failure_submit(Worker *worker, Finding *finding, const char *message, const char *help)
{
    if (!finding)
        return;
    finding->message = finding_text(finding, "%s", message);
    finding->help = help;
    witness_submit(&worker->witness, finding);
}

const Op *failure_stop(Worker *worker, const Op *op, unsigned lane, LaunchOutcome outcome,
                       const char *message, const char *help)
{
    failure_submit(worker, failure_trap(worker, op, lane, outcome), message, help);
    return op;
}

const Op *fail_as_unsupported(Registers *registers, const Op *op)
{
    const PtxInstruction *instruction = op->detail->instruction;
    if (worker_fail(worker_of(registers), LAUNCH_UNSUPPORTED))
        report_unsupported("the CPU engine cannot run `%.*s` (in `%s`, PTX line %u); leave that "
                           "kernel out of the run, or build it for an older architecture",
                           (int)instruction->text_length, instruction->text,
                           instruction->function->name, instruction->line);
    return op;
}
