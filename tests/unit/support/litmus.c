// Invents kernels. Waits only ever depend on earlier steps, so none can deadlock.
#include "support/litmus.h"

enum { WORD = 4, NAMED_BARRIERS = 15, REDUCTIONS = 8, LONGEST_EPISODE = 24 };

typedef struct {
    Litmus *litmus;
    uint64_t random;
    unsigned carelessness;                // the percentage of parts that are left out or weakened
    unsigned flags, barriers, reductions; // used so far
    Actors exited;
} Author;

static unsigned below(Author *author, unsigned limit)
{
    return scramble(++author->random) % limit;
}

static bool chance(Author *author, unsigned percent)
{
    return below(author, 100) < percent;
}

static bool slips(Author *author)
{
    return chance(author, author->carelessness);
}

static void add(Author *author, Step step)
{
    Litmus *litmus = author->litmus;
    if (step.kind < STEP_WARP_BARRIER)
        step.actors &= ~author->exited;
    if (litmus->count < LITMUS_STEPS)
        litmus->steps[litmus->count++] = step;
}

static Actors warp_of(unsigned actor)
{
    return low_bits(LITMUS_LANES) << actor_warp(actor) * LITMUS_LANES;
}

static Actors block_of(const Author *author, unsigned actor)
{
    return low_bits(author->litmus->warps * LITMUS_LANES)
           << actor_block(actor) * LITMUS_WARPS * LITMUS_LANES;
}

static Actors everyone(const Author *author)
{
    Actors all = 0;
    for (unsigned block = 0; block < author->litmus->blocks; block++)
        all |= block_of(author, block * LITMUS_WARPS * LITMUS_LANES);
    return all;
}

static Actors cluster_of(const Author *author, unsigned actor)
{
    unsigned size = author->litmus->cluster * LITMUS_WARPS * LITMUS_LANES;
    return everyone(author) & low_bits(size) << actor / size * size;
}

// One of `actors` has not exited.
static unsigned pick(Author *author, Actors actors)
{
    for (;;) {
        unsigned actor = below(author, LITMUS_ACTORS);
        if (actors & ~author->exited & only(actor))
            return actor;
    }
}

// Wide enough for both, unless the author slips.
static Reach reach_for(Author *author, unsigned from, unsigned to)
{
    Reach least = block_of(author, from) & only(to)     ? FOR_BLOCK
                  : cluster_of(author, from) & only(to) ? FOR_CLUSTER
                                                        : FOR_DEVICE;
    if (slips(author))
        least = FOR_BLOCK;
    return chance(author, 60) ? least : least + below(author, FOR_SYSTEM + 1 - least);
}

// Completes a strong access that has its kind and address.
static void add_strong(Author *author, Step step, unsigned actor, Reach reach)
{
    step.actors = only(actor);
    step.is_strong = true;
    step.size = WORD;
    step.reach = reach;
    if (step.kind == STEP_REDUCE && author->reductions == REDUCTIONS)
        step.kind = STEP_EXCHANGE;
    if (step.kind == STEP_REDUCE)
        step.number = author->reductions++;
    step.is_volatile = step.kind <= STEP_WAIT && !step.is_shared && reach == FOR_SYSTEM &&
                       !step.acquires && !step.releases;
    add(author, step);
}

static void add_fence(Author *author, unsigned actor, Reach reach, bool is_for_release)
{
    bool is_one_way = chance(author, 20), releases = is_for_release != slips(author);
    if (!slips(author))
        add(author,
            (Step){STEP_FENCE, only(actor), .reach = reach, .acquires = !is_one_way || !releases,
                   .releases = !is_one_way || releases});
}

static void raise_flag(Author *author, Step flag, unsigned from, unsigned to)
{
    static const StepKind writes[] = {STEP_STORE, STEP_STORE, STEP_EXCHANGE, STEP_REDUCE};
    flag.releases = chance(author, 40);
    if (!flag.releases)
        add_fence(author, from, reach_for(author, from, to), true);
    flag.kind = writes[below(author, COUNT_OF(writes))];
    add_strong(author, flag, from, reach_for(author, from, to));
}

// Another write to the flag, which goes on with the release sequence or ends it.
static void meddle(Author *author, Step flag, unsigned actor)
{
    flag.kind = STEP_WAIT;
    add_strong(author, flag, actor, FOR_DEVICE);
    flag.kind = slips(author) ? STEP_STORE : chance(author, 50) ? STEP_EXCHANGE : STEP_REDUCE;
    flag.releases = chance(author, 30);
    add_strong(author, flag, actor, FOR_DEVICE);
}

static void await_flag(Author *author, Step flag, unsigned from, unsigned to)
{
    flag.kind = STEP_WAIT;
    flag.acquires = chance(author, 35);
    add_strong(author, flag, to, reach_for(author, from, to));
    if (flag.acquires)
        return;
    flag.kind = chance(author, 50) ? STEP_LOAD : STEP_EXCHANGE;
    flag.acquires = !slips(author);
    if (chance(author, 25))
        add_strong(author, flag, to, reach_for(author, from, to));
    else
        add_fence(author, to, reach_for(author, from, to), false);
}

static unsigned new_flag(Author *author)
{
    return author->flags++ * WORD;
}

static bool has_flags_left(const Author *author)
{
    return author->flags < LITMUS_FLAG_BYTES / WORD;
}

static void pass_by_flag(Author *author, unsigned from, unsigned to)
{
    if (!has_flags_left(author))
        return;
    Step flag = {.offset = new_flag(author),
                 .is_shared = (block_of(author, from) & only(to)) && chance(author, 50)};
    Actors others = flag.is_shared ? block_of(author, from) : everyone(author);
    raise_flag(author, flag, from, to);
    if (chance(author, 30))
        meddle(author, flag, pick(author, others));
    if (chance(author, 15)) {
        flag.kind = STEP_STORE;
        add_strong(author, flag, from, FOR_DEVICE);
    }
    await_flag(author, flag, from, to);
}

static void pass_by_named_barrier(Author *author, unsigned from, unsigned to)
{
    if (author->barriers == NAMED_BARRIERS)
        return;
    Step step = {STEP_NAMED_BARRIER, warp_of(from) | warp_of(to), .number = ++author->barriers};
    if (chance(author, 30))
        step.actors |= warp_of(pick(author, block_of(author, to)));
    if (warp_of(from) != warp_of(to) && chance(author, 50))
        step.leavers = warp_of(slips(author) ? to : from);
    add(author, step);
}

static void pass_in_warp(Author *author, Actors lanes, unsigned member)
{
    if (slips(author))
        lanes = only(member);
    lanes |= chance(author, 40) ? warp_of(member) : only(pick(author, warp_of(member)));
    add(author, (Step){STEP_WARP_BARRIER, lanes});
}

// Orders what `from` has done before what `to` does next.
static void pass(Author *author, unsigned from, unsigned to)
{
    bool by_barrier = chance(author, 60), is_near = block_of(author, from) & only(to);
    if (from == to || slips(author))
        return;
    if (by_barrier && (warp_of(from) & only(to)))
        pass_in_warp(author, only(from) | only(to), to);
    else if (by_barrier && is_near && chance(author, 50))
        pass_by_named_barrier(author, from, to);
    else if (by_barrier && is_near)
        add(author, (Step){STEP_BLOCK_BARRIER, block_of(author, to)});
    else if (by_barrier && (cluster_of(author, from) & only(to)))
        add(author, (Step){STEP_CLUSTER_BARRIER, cluster_of(author, to)});
    else
        pass_by_flag(author, from, to);
}

// `actor` exits, perhaps with all its warp, but `staying` does not.
static void leave(Author *author, unsigned actor, unsigned staying)
{
    Actors leaving = chance(author, 50) ? only(actor) : warp_of(actor);
    if (leaving & only(staying))
        return;
    add(author, (Step){STEP_EXIT, leaving});
    author->exited |= leaving;
}

// Plain accesses of any size by one lane or several, somewhere in the bytes from `data.offset`.
static void touch_data(Author *author, Step data, unsigned owner)
{
    data.kind = chance(author, 60) ? STEP_STORE : STEP_LOAD;
    data.size = 1 << below(author, 5);
    data.actors = only(owner);
    if (chance(author, 35)) {
        data.actors |= warp_of(owner) & scramble(++author->random);
        bool collides = data.kind == STEP_LOAD ? chance(author, 30) : slips(author);
        data.stride = collides ? 0 : data.size << below(author, 2);
    }
    data.offset += below(author, data.size < WORD ? 8 / data.size : 1) * data.size;
    if (data.actors != only(owner))
        pass_in_warp(author, data.actors, owner);
    add(author, data);
    if (data.actors != only(owner))
        pass_in_warp(author, data.actors, owner);
}

// Plain and strong accesses to one word.
static void touch_counter(Author *author, Step counter, unsigned owner)
{
    static const StepKind kinds[] = {STEP_LOAD, STEP_STORE, STEP_EXCHANGE, STEP_REDUCE};
    counter.kind = kinds[below(author, COUNT_OF(kinds))];
    counter.actors = only(owner);
    counter.size = WORD;
    if (counter.kind <= STEP_STORE && chance(author, 60))
        add(author, counter);
    else
        add_strong(author, counter, owner, below(author, FOR_SYSTEM + 1));
}

static unsigned pick_near(Author *author, unsigned actor)
{
    Actors circles[] = {warp_of(actor), block_of(author, actor), cluster_of(author, actor),
                        everyone(author)};
    return pick(author, circles[below(author, COUNT_OF(circles))]);
}

// One piece of memory goes from thread to thread, at times through some that do not touch it.
static void tell_story(Author *author)
{
    bool is_counter = chance(author, 30) && has_flags_left(author);
    Step subject = {.is_shared = chance(author, 40),
                    .offset =
                        is_counter ? new_flag(author) : LITMUS_FLAG_BYTES + 16 * below(author, 3)};
    unsigned owner = pick(author, everyone(author));
    Actors home = block_of(author, owner);
    for (unsigned turns = 2 + below(author, 4); turns--;) {
        (is_counter ? touch_counter : touch_data)(author, subject, owner);
        for (unsigned hops = turns ? 1 + below(author, 3) : 0; hops--;) {
            if (author->litmus->count + LONGEST_EPISODE > LITMUS_STEPS)
                return;
            bool goes_home = !hops && subject.is_shared && (home & ~author->exited);
            unsigned next = goes_home ? pick(author, home) : pick_near(author, owner);
            pass(author, owner, next);
            if (chance(author, 15))
                leave(author, owner, next);
            owner = next;
        }
    }
}

void litmus_invent(Litmus *litmus, uint64_t seed)
{
    static const unsigned levels[] = {0, 2, 5, 12};
    Author author = {.litmus = litmus, .random = scramble(seed)};
    author.carelessness = levels[below(&author, COUNT_OF(levels))];
    litmus->count = 0;
    litmus->warps = 1 + below(&author, LITMUS_WARPS);
    litmus->cluster = chance(&author, 30) ? 2 : 1;
    litmus->blocks = litmus->cluster * (1 + below(&author, LITMUS_BLOCKS / litmus->cluster));
    tell_story(&author);
    if (chance(&author, 25) && litmus->count < LITMUS_STEPS / 2)
        tell_story(&author);
}
