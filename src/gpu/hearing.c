// Judges an access that a kernel could not: first by where its pointer came from, and then by its
// own value.
#include "gpu/hearing.h"

#include "check/bad_access.h"
#include "check/describe.h"
#include "gpu/driver.h"
#include "gpu/records.h"
#include "gpu/shadow/staging.h"

// A mask that moves a pointer by less than this only aligns it.
enum { NULL_REACH = 1 << 20, LEAST_CHANGE = 4096, ALLOWED_PIECE = 2 << 20 };

static uint64_t distance_between(uint64_t one, uint64_t other)
{
    return LESSER(one - other, other - one);
}

static Link link_of(const Hearing *hearing, const Clue *clue, uint64_t address)
{
    const uint64_t *words = hearing->question->trail.words + clue->word;
    if (clue->kind == CLUE_VARIABLE)
        return (Link){LINK_VARIABLE, address, .variable = clue->variable};
    if (clue->kind == CLUE_ARGUMENT)
        return (Link){LINK_ARGUMENT, words[0], .variable = clue->variable, .offset = clue->offset};
    return (Link){clue->kind == CLUE_LOAD ? LINK_LOAD : LINK_CHANGE, words[0], words[1],
                  program_place(hearing->program, clue->instruction)};
}

// Of the values that an address may be an offset from, one in an allocation is the pointer, unless
// another is right beside the address. Otherwise it is the nearest. A load or change that this
// thread has not made holds zeros.
static int choose_clue(const Hearing *hearing, int parent, uint64_t address, Link *best)
{
    int chosen = NO_CLUE;
    uint64_t least = UINT64_MAX;
    for (int at = 0; at < (int)hearing->probe->clue_count; at++) {
        const Clue *clue = &hearing->probe->clues[at];
        if (clue->parent != parent)
            continue;
        Link link = link_of(hearing, clue, address);
        uint64_t distance = distance_between(link.value, address) / 2;
        if (distance >= LEAST_CHANGE && !allocation_near(link.value) &&
            !allocation_near(link.before * (link.kind == LINK_CHANGE)))
            distance |= UINT64_C(1) << 63;
        if (distance < least && (link.before || !clue->instruction)) {
            least = distance;
            chosen = at;
            *best = link;
        }
    }
    return chosen;
}

static Chain follow(const Hearing *hearing)
{
    Chain chain = {0};
    Link link;
    uint64_t address = hearing->question->address;
    for (int clue = NO_CLUE; chain.count < MOST_LINKS; address = link.before) {
        if ((clue = choose_clue(hearing, clue, address, &link)) == NO_CLUE)
            break;
        if (link.kind != LINK_CHANGE || distance_between(link.value, link.before) >= LEAST_CHANGE)
            chain.links[chain.count++] = link;
    }
    return chain;
}

static Actor actor_of(uint64_t number)
{
    Program *program;
    const Probe *probe = program_find_probe(number, &program);
    return (Actor){.instruction = probe ? probe->instruction : NULL};
}

const Allocation *hearing_object_near(const Hearing *hearing, uint64_t address, Allocation *block)
{
    const Question *question = hearing->question;
    if (address != question->address || !question->heap_block) {
        const Allocation *allocation = allocation_near(address);
        return allocation && allocation->kind != ALLOCATION_HEAP ? allocation : NULL;
    }
    *block = (Allocation){.address = question->heap_block + sizeof(HeapHeader),
                          .size = question->heap_header.size,
                          .kind = ALLOCATION_HEAP,
                          .is_freed = question->heap_header.freed != 0,
                          .allocated = actor_of(question->heap_header.allocated),
                          .freed = actor_of(question->heap_header.freed)};
    return block;
}

static bool is_inside(const BadAccess *bad)
{
    return (uint64_t)bad->offset < bad->object.size &&
           bad->size <= bad->object.size - (uint64_t)bad->offset;
}

static void blame_object(BadAccess *bad, Object object, uint64_t start)
{
    bad->object = object;
    bad->offset = (int64_t)(bad->address - start);
    if (object.kind == OBJECT_ALLOCATION && object.allocation->is_freed)
        bad->badness = BAD_FREED;
    else
        bad->badness = is_inside(bad) ? BAD_ALIGNMENT : BAD_BOUNDS;
}

static void blame_variable(const Hearing *hearing, BadAccess *bad, Allocation *storage)
{
    const PtxVariable *variable = hearing->probe->variable;
    Bounds bounds = hearing->question->trail.bounds;
    Object object = {OBJECT_SHARED, bounds.end - bounds.start, .variable = variable};
    if (variable->space == PTX_SPACE_LOCAL) {
        object.kind = OBJECT_LOCAL;
        object.function = variable->owner;
    } else if (variable->space != PTX_SPACE_SHARED) {
        *storage = (Allocation){.address = bounds.start,
                                .size = object.size,
                                .kind = variable->space == PTX_SPACE_CONST ? ALLOCATION_CONSTANT
                                                                           : ALLOCATION_VARIABLE,
                                .name = variable->name};
        object = object_of_allocation(storage);
    }
    blame_object(bad, object, bounds.start);
}

// Several steps may make one cut, as a pair of shifts does. `*base` becomes the value before them.
static bool was_spoiled(const Chain *chain, uint64_t *base)
{
    for (unsigned at = 0; at < chain->count && chain->links[at].kind == LINK_CHANGE; at++)
        if (allocation_near(*base = chain->links[at].before))
            return true;
    return false;
}

static void blame_value(BadAccess *bad)
{
    uint64_t base = bad->chain.count ? bad->chain.links[0].value : bad->address;
    if (was_spoiled(&bad->chain, &base)) {
        bad->badness = BAD_CHANGED;
    } else if (allocation_near(bad->address) && bad->space == PTX_SPACE_SHARED) {
        bad->badness = BAD_SPACE;
        bad->real_space = "a pointer to global memory";
    } else if ((bad->real_space = describe_host_address(base))) {
        bad->badness = BAD_HOST;
    } else {
        bad->badness =
            !base || (bad->address < NULL_REACH && !bad->chain.count) ? BAD_NULL : BAD_WILD;
        if (bad->space != PTX_SPACE_GENERIC && bad->space != PTX_SPACE_GLOBAL)
            bad->badness = BAD_WILD;
    }
}

// Memory that the engine has no record of, such as a module's variables, a graph's allocations and
// the driver's own workspace, gets the benefit of the doubt.
static bool judge_address(const Hearing *hearing, BadAccess *bad, Allocation *block,
                          Bounds *allowed)
{
    uint64_t address = bad->address, base;
    const Allocation *allocation = hearing_object_near(hearing, address, block);
    if (bad->chain.count && allocation != block &&
        !(allocation && allocation_contains(allocation, address)))
        allocation = hearing_object_near(hearing, bad->chain.links[0].value, block) ?: allocation;
    if (allocation) {
        blame_object(bad, object_of_allocation(allocation), allocation->address);
        *allowed = (Bounds){allocation->address, allocation->address + allocation->size};
        return bad->badness == BAD_ALIGNMENT;
    }
    blame_value(bad);
    if (region_holds(address) || was_spoiled(&bad->chain, &base) || !driver_has_mapped(address))
        return false;
    uint64_t piece = address / ALLOWED_PIECE * ALLOWED_PIECE;
    Bounds open = records_open_around(address);
    *allowed = records_clip(open.end ? open : (Bounds){piece, piece + ALLOWED_PIECE}, address);
    return true;
}

uint32_t hearing_judge_access(Hearing *hearing, Bounds *allowed)
{
    const Question *question = hearing->question;
    const Probe *probe = hearing->probe;
    unsigned judge = (unsigned)(question->shape >> SHAPE_JUDGE_SHIFT);
    uint16_t alignment = (uint16_t)(question->shape >> SHAPE_ALIGNMENT_SHIFT);
    bool is_aligned = question->address % alignment == 0;
    Allocation storage;
    BadAccess bad = {.place = hearing->place,
                     .thread = hearing->thread,
                     .action = !probe->writes ? "read"
                               : probe->reads ? "atomic update"
                                              : "write",
                     .space = probe->space,
                     .address = question->address,
                     .size = (uint32_t)question->shape,
                     .lanes = 1,
                     .chain = follow(hearing)};
    if (judge == JUDGE_BY_VARIABLE)
        blame_variable(hearing, &bad, &storage);
    else if (judge != JUDGE_BY_ADDRESS)
        blame_value(&bad);
    else if (judge_address(hearing, &bad, &storage, allowed) && is_aligned) {
        staging_excuse(bad.address);
        return ANSWER_GO_ON;
    }
    if (!is_aligned && bad.badness == BAD_WILD &&
        (judge != JUDGE_BY_ADDRESS || driver_has_mapped(bad.address)))
        bad.badness = BAD_BARE_ALIGNMENT;
    bad_access_report(&hearing->witness, &bad);
    return bad.badness == BAD_ALIGNMENT || bad.badness == BAD_BARE_ALIGNMENT
               ? ANSWER_MISALIGNED
               : ANSWER_ILLEGAL_ADDRESS;
}
