// Keeps the origins of undefined values, and words their use.
#include "check/undefined.h"

#include <inttypes.h>

#include "base/lanes.h"
#include "check/dialect.h"

enum { STORED_TAINTS = 1 << 14 };

typedef struct StoredTaint {
    uint64_t cell;
    Taint taint;
} StoredTaint;

void sources_release(Sources *sources)
{
    LIST_FREE(&sources->all);
    map_release(&sources->numbers);
    free(sources->stored);
    sources->stored = NULL;
}

static uint32_t number_of(Sources *sources, Source source)
{
    uint64_t key = scramble(source.place) ^ (uintptr_t)source.object.allocation;
    uintptr_t count = (uintptr_t)map_get(&sources->numbers, key);
    if (!count) {
        LIST_ADD(&sources->all, source);
        count = sources->all.count;
        map_put(&sources->numbers, key, (void *)count); // NOLINT(performance-no-int-to-ptr)
    }
    return (uint32_t)count - 1;
}

Taint taint_of_load(Sources *sources, Place place, const Object *object, uint64_t offset)
{
    return (Taint){.source = number_of(sources, (Source){.place = place, .object = *object}),
                   .offset = (uint32_t)LESSER(offset, UINT32_MAX)};
}

Taint taint_of_absent_lane(Sources *sources, Place place, unsigned lane)
{
    return (Taint){.source = number_of(sources, (Source){.place = place, .is_absent_lane = true}),
                   .offset = lane};
}

void taint_remember(Sources *sources, uint64_t cell, Taint taint)
{
    if (!sources->stored)
        sources->stored = NEW_ARRAY(StoredTaint, STORED_TAINTS);
    sources->stored[scramble(cell) % STORED_TAINTS] = (StoredTaint){cell, taint};
}

bool taint_recall(const Sources *sources, uint64_t cell, Taint *taint)
{
    const StoredTaint *stored =
        sources->stored ? &sources->stored[scramble(cell) % STORED_TAINTS] : NULL;
    if (!stored || stored->cell != cell)
        return false;
    *taint = stored->taint;
    return true;
}

static const char *const consequences[] = {
    [USE_BRANCH] = "decides a branch",
    [USE_ADDRESS] = "is used in an address",
    [USE_STORE] = "goes into a result that is stored",
    [USE_ATOMIC] = "goes into an atomic update",
    [USE_PRINT] = "is printed or passed to the runtime",
    [USE_OPERAND] = "controls an instruction",
};

static void word_absent_lane(Finding *finding, Site *shuffle, Taint taint, Use use)
{
    finding->message = finding_text(finding, "a value shuffled from a lane that takes no part %s",
                                    consequences[use]);
    shuffle->note =
        finding_text(finding,
                     "this shuffle read lane %u, which is not in its mask or has exited, "
                     "so the value is undefined",
                     taint.offset);
    finding->help = "keep the whole warp in the shuffle and give spare lanes a neutral value, or "
                    "ignore the result wherever the source lane is absent";
}

static const char *advise(Finding *finding, const Object *object, const Dialect *words)
{
    if (object->kind == OBJECT_SHARED)
        return finding_text(finding,
                            "shared memory starts undefined in every block, and nothing in it "
                            "survives from an earlier block or launch: write every element that is "
                            "read, then %s; keep lasting state in global memory",
                            words->block_barrier);
    if (object->kind == OBJECT_LOCAL)
        return "give the local variable or array a value before it is read";
    if (object->allocation->kind == ALLOCATION_HEAP)
        return "malloc does not clear memory: write it before it is read";
    return finding_text(
        finding,
        "%s does not clear memory: write these bytes first, with a kernel, a copy or "
        "%s, and check that its length is in bytes and covers them",
        words->allocate, words->clear);
}

static void word_load(Finding *finding, Site *load, const Object *object, Taint taint, Use use)
{
    static const char *const memories[] = {
        [OBJECT_ALLOCATION] = "global", [OBJECT_SHARED] = "shared", [OBJECT_LOCAL] = "local"};
    finding->message = finding_text(finding, "a value from never-written %s memory %s",
                                    memories[object->kind], consequences[use]);
    const char *where = taint.offset == UINT32_MAX ? "beyond the first 4 GiB"
                                                   : finding_text(finding, "byte %u", taint.offset);
    load->note =
        finding_text(finding, "it was loaded here, from %s of %s, which nothing had written", where,
                     object_describe(finding, object));
    object_set_subject(finding, object, taint.offset, 1);
}

void undefined_report(Witness *witness, const Sources *sources, Taint taint, Use use, Place place,
                      ThreadId thread, unsigned count)
{
    const Source *source = &sources->all.items[taint.source];
    FindingKind kind = source->is_absent_lane ? FINDING_WARP_SYNC : FINDING_UNINITIALIZED;
    // Without source lines, the loads of an unrolled loop are told apart by their use alone.
    Place key = witness->inquiry->kernel->instructions[0].location ? source->place : place;
    Finding *finding = witness_notice(witness, kind, key, UINT32_MAX, count);
    if (!finding)
        return;
    // One bad load is one finding, wherever its value goes.
    witness_site(witness, finding, "used", place, thread)->incidental = true;
    Site *origin = places_describe(witness->inquiry->places, finding,
                                   source->is_absent_lane ? "shuffled" : "loaded", source->place);
    if (source->is_absent_lane) {
        word_absent_lane(finding, origin, taint, use);
    } else {
        word_load(finding, origin, &source->object, taint, use);
        finding->help = advise(finding, &source->object, dialect_of(witness->inquiry->kernel));
    }
    witness_submit(witness, finding);
}
