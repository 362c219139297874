// Builds causality order for one run, by the definitions, and looks for conflicts outside it.
#include "support/causality.h"

#include <string.h>

enum { MOST_EVENTS = LITMUS_STEPS * LITMUS_LANES, NOBODY = LITMUS_ACTORS };

typedef struct {
    uint64_t words[(MOST_EVENTS + 63) / 64];
} Events;

// One thread's part in a step. A barrier is a single event of NOBODY.
typedef struct {
    const Step *step;
    unsigned index, actor;
    uint32_t seen;   // by a strong read
    Events before;   // in base causality order
    Events observed; // the writes before it in observation order
} Event;

struct Causality {
    const Litmus *litmus;
    Rules rules;
    unsigned count;
    Event events[MOST_EVENTS];
};

#define FOR_EACH_EVENT(event, causality)              \
    for (__auto_type event = &(causality)->events[0]; \
         event < (causality)->events + (causality)->count; event++)

static void include(const Causality *all, Events *set, const Event *event)
{
    set->words[(event - all->events) / 64] |= UINT64_C(1) << (event - all->events) % 64;
}

static bool holds(const Causality *all, const Events *set, const Event *event)
{
    return set->words[(event - all->events) / 64] >> (event - all->events) % 64 & 1;
}

static void unite(Events *set, const Events *more)
{
    for (size_t at = 0; at < COUNT_OF(set->words); at++)
        set->words[at] |= more->words[at];
}

// Properties of events

static bool is_access(const Event *event)
{
    return event->step->kind <= STEP_REDUCE;
}

static bool writes(const Event *event)
{
    return is_access(event) && event->step->kind != STEP_LOAD && event->step->kind != STEP_WAIT;
}

// A reduction is none, as far as acquiring goes (8.8).
static bool is_strong_read(const Event *event)
{
    return event->step->is_strong && event->step->kind != STEP_STORE &&
           event->step->kind != STEP_REDUCE;
}

static unsigned address_of(const Event *event)
{
    unsigned memory = event->step->is_shared ? 1 + actor_block(event->actor) : 0;
    return memory * LITMUS_BYTES + event->step->offset +
           actor_lane(event->actor) * event->step->stride;
}

static bool overlap(const Event *a, const Event *b)
{
    return is_access(a) && is_access(b) && address_of(a) < address_of(b) + b->step->size &&
           address_of(b) < address_of(a) + a->step->size;
}

static bool reaches(const Causality *all, const Event *from, const Event *to)
{
    unsigned blocks = from->step->reach == FOR_BLOCK     ? 1
                      : from->step->reach == FOR_CLUSTER ? all->litmus->cluster
                                                         : LITMUS_BLOCKS;
    return actor_block(from->actor) / blocks == actor_block(to->actor) / blocks;
}

// 8.7
static bool are_morally_strong(const Causality *all, const Event *a, const Event *b)
{
    return a->actor == b->actor ||
           (a->step->is_strong && b->step->is_strong && reaches(all, a, b) && reaches(all, b, a));
}

// Program order and barriers

typedef struct {
    const Event *latest[LITMUS_ACTORS];
    Actors exited;
} Threads;

static Event *add_event(Causality *all, Threads *threads, unsigned index, unsigned actor)
{
    Event *event = &all->events[all->count++];
    *event = (Event){&all->litmus->steps[index], index, actor};
    Actors arriving = actor == NOBODY ? event->step->actors : only(actor);
    for (unsigned each = 0; each < LITMUS_ACTORS; each++) {
        if ((arriving & only(each)) && threads->latest[each])
            include(all, &event->before, threads->latest[each]);
        if (arriving & ~event->step->leavers & ~threads->exited & only(each))
            threads->latest[each] = event;
    }
    return event;
}

static void list_events(Causality *all, const LitmusLog log)
{
    Threads threads = {0};
    for (unsigned index = 0; index < all->litmus->count; index++) {
        const Step *step = &all->litmus->steps[index];
        if (step->kind == STEP_EXIT)
            threads.exited |= step->actors;
        else if (step->kind >= STEP_WARP_BARRIER && (step->actors & ~threads.exited))
            add_event(all, &threads, index, NOBODY);
        for (unsigned actor = 0; step->kind <= STEP_FENCE && actor < LITMUS_ACTORS; actor++) {
            if (!(step->actors & only(actor)))
                continue;
            if (log[index][actor].tries > 1) // one stands for all the reads that saw nothing
                add_event(all, &threads, index, actor);
            add_event(all, &threads, index, actor)->seen = log[index][actor].value;
        }
    }
}

static void close_transitively(Causality *all)
{
    FOR_EACH_EVENT(middle, all)
    FOR_EACH_EVENT(later, all)
    if (holds(all, &later->before, middle))
        unite(&later->before, &middle->before);
}

// Observation (8.9.2)

static bool has_read_from(const Event *read, const Event *write)
{
    if (write->step->kind == STEP_REDUCE)
        return read->seen >> (LITMUS_REDUCTION_BIT + write->step->number) & 1;
    return (read->seen & low_bits(LITMUS_REDUCTION_BIT)) ==
           litmus_value(write->index, write->actor);
}

// The log does not tell in which order reductions came, so all of them must be for both ends.
static bool is_chain_strong(const Causality *all, const Event *read, const Event *write)
{
    FOR_EACH_EVENT(link, all)
    if (link->step->kind == STEP_REDUCE && has_read_from(read, link) &&
        !(are_morally_strong(all, link, read) && are_morally_strong(all, link, write)))
        return false;
    // A plain store can start a chain through its own thread's atomic. But then it races with the
    // first read by another thread, and the check does not tell the later ones from that.
    return write->step->is_strong && are_morally_strong(all, read, write);
}

static void observe(const Causality *all, const Event *read, Events *observed)
{
    FOR_EACH_EVENT(write, all)
    {
        if (!writes(write) || !overlap(read, write) || !has_read_from(read, write) ||
            !(all->rules.is_generous || is_chain_strong(all, read, write)))
            continue;
        include(all, observed, write);
        if (write->step->kind == STEP_EXCHANGE)
            observe(all, write, observed);
        // The check does not let a plain store end a release sequence.
        FOR_EACH_EVENT(other, all)
        if (all->rules.is_generous && !write->step->is_strong && writes(other) &&
            overlap(write, other))
            include(all, observed, other);
    }
}

// Synchronization (8.8 and 8.9.4)

static bool starts_release(const Causality *all, const Event *first, const Event *write)
{
    bool is_fence = first->step->kind == STEP_FENCE;
    if (!first->step->releases || !write->step->is_strong)
        return false;
    if (first->actor == write->actor)
        return first <= write && (is_fence || overlap(first, write));
    // By default a fence counts for those that meet its thread at a barrier afterwards.
    return all->rules.is_generous && !all->rules.is_strict && is_fence &&
           holds(all, &write->before, first);
}

static bool completes_acquire(const Causality *all, const Event *first, const Event *read,
                              const Event *last)
{
    if (first->actor != read->actor && !reaches(all, first, read))
        return false;
    if (last == read && !all->rules.is_strict)
        return true;
    return last->actor == read->actor && last >= read && last->step->acquires &&
           (last->step->kind == STEP_FENCE || overlap(last, read)) && reaches(all, last, first);
}

static void synchronize(const Causality *all, const Event *write, const Event *read, Events *edges)
{
    FOR_EACH_EVENT(first, all)
    if (starts_release(all, first, write))
        FOR_EACH_EVENT(last, all)
    if (completes_acquire(all, first, read, last))
        include(all, &edges[last - all->events], first);
}

Causality *causality_of(const Litmus *litmus, const LitmusLog log, Rules rules)
{
    Causality *all = reallocate(NULL, sizeof *all);
    all->litmus = litmus;
    all->rules = rules;
    all->count = 0;
    list_events(all, log);
    close_transitively(all);
    Events edges[MOST_EVENTS];
    memset(edges, 0, all->count * sizeof *edges);
    FOR_EACH_EVENT(read, all)
    {
        if (!is_strong_read(read))
            continue;
        observe(all, read, &read->observed);
        FOR_EACH_EVENT(write, all)
        if (holds(all, &read->observed, write))
            synchronize(all, write, read, edges);
    }
    FOR_EACH_EVENT(event, all)
    unite(&event->before, &edges[event - all->events]);
    close_transitively(all);
    return all;
}

// Races (8.7.1 and 8.9.5)

static bool precedes(const Causality *all, const Event *a, const Event *b)
{
    FOR_EACH_EVENT(read, all)
    {
        // For the check a strong read observes all strong writes that came before, in any way.
        bool observes = all->rules.is_generous ? is_strong_read(read) && writes(a) &&
                                                     a->step->is_strong && overlap(a, read)
                                               : holds(all, &read->observed, a);
        if (observes && holds(all, &b->before, read))
            return true;
    }
    return holds(all, &b->before, a);
}

static bool race(const Causality *all, const Event *a, const Event *b)
{
    if (!overlap(a, b) || !(writes(a) || writes(b)) || are_morally_strong(all, a, b))
        return false;
    // Stores of less than a word can have the same value, which is no race by default.
    if (all->rules.is_generous && !all->rules.is_strict && writes(a) && writes(b) &&
        LESSER(a->step->size, b->step->size) < sizeof(uint32_t))
        return false;
    return !precedes(all, a, b) && !precedes(all, b, a);
}

bool causality_has_race(const Causality *causality)
{
    FOR_EACH_EVENT(a, causality)
    FOR_EACH_EVENT(b, causality)
    if (a < b && race(causality, a, b))
        return true;
    return false;
}

bool causality_races(const Causality *causality, unsigned step, unsigned actor, unsigned other_step,
                     unsigned other_actor)
{
    FOR_EACH_EVENT(a, causality)
    if (a->index == step && a->actor == actor)
        FOR_EACH_EVENT(b, causality)
    if (b->index == other_step && b->actor == other_actor && race(causality, a, b))
        return true;
    return false;
}
