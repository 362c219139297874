// Whole warps access shared memory at addresses from a table, regular and scattered, with barriers
// between some steps. A race must be found exactly where the table has one.
#include <stdio.h>
#include <stdlib.h>

#include "base/list.h"
#include "base/settings.h"
#include "cpu/cpu.h"
#include "memory/allocation.h"
#include "report/channel.h"
#include "support/ptx_text.h"

enum { THREADS = 96, WIDEST = 16, SHARED_BYTES = 2 * THREADS * WIDEST, MOST_STEPS = 15000 };
enum { SIZES = 5, BARRIER = 2 * SIZES, IDLE = BARRIER + 1 };

// An action is twice the logarithm of a size, plus one for a store.
typedef struct {
    uint32_t action, offset;
} Move;

typedef struct {
    Move (*moves)[THREADS];
    unsigned count;
    unsigned least_store; // the logarithm of its size
    uint64_t random;
} Script;

static LIST(Finding *) findings;

static void collect(Finding *finding)
{
    LIST_ADD(&findings, finding);
}

static PtxFunction *kernel_for(unsigned least_store)
{
    static const char *const types[] = {"b8", "b16", "b32", "v2.b32", "v4.b32"};
    static const char *const values[] = {"%v0", "%v0", "%v0", "{%v0, %v1}", "{%v0, %v1, %v2, %v3}"};
    char *text;
    size_t size;
    FILE *out = open_memstream(&text, &size);
    fprintf(out,
            ".version 8.5\n.target sm_90\n.address_size 64\n"
            ".entry k(.param .u64 moves, .param .u32 count) {\n"
            ".shared .align 16 .b8 s[%d]; .reg .b32 %%v<4>, %%n, %%do, %%at, %%s;\n"
            ".reg .b64 %%move; .reg .pred %%p;\n"
            "ld.param.u64 %%move, [moves]; ld.param.u32 %%n, [count]; mov.b32 %%s, s;\n"
            "mov.b32 %%at, %%tid.x; mad.wide.u32 %%move, %%at, 8, %%move;\n"
            "NEXT: ld.global.v2.b32 {%%do, %%at}, [%%move]; add.s32 %%at, %%at, %%s;\n",
            SHARED_BYTES);
    for (unsigned at = 0; at < SIZES; at++) {
        fprintf(out, "setp.eq.s32 %%p, %%do, %u; @%%p ld.shared.%s %s, [%%at];\n", 2 * at,
                types[at], values[at]);
        if (at >= least_store)
            fprintf(out, "setp.eq.s32 %%p, %%do, %u; @%%p st.shared.%s [%%at], %s;\n", 2 * at + 1,
                    types[at], values[at]);
    }
    fprintf(out,
            "setp.eq.s32 %%p, %%do, %d; @%%p bar.sync 0;\n"
            "add.s64 %%move, %%move, %zu; sub.s32 %%n, %%n, 1;\n"
            "setp.ne.s32 %%p, %%n, 0; @%%p bra NEXT; ret; }\n",
            BARRIER, THREADS * sizeof(Move));
    fclose(out);
    PtxFunction *kernel = kernel_from(text);
    free(text);
    return kernel;
}

// Writing scripts

static unsigned below(Script *script, unsigned limit)
{
    return scramble(++script->random) % limit;
}

// Each thread has a piece of `1 << width` bytes to itself, and all read the upper half of memory.
static void add_step(Script *script, const unsigned *pieces, unsigned width)
{
    bool is_common = !below(script, 4), is_full = below(script, 2), is_uniform = below(script, 2);
    bool writes = !is_common && width >= script->least_store && below(script, 2);
    unsigned least = writes ? script->least_store : 0;
    unsigned size = least + below(script, width + 1 - least), room = 1U << (width - size);
    unsigned within = below(script, room);
    Move *moves = script->moves[script->count++];
    for (unsigned thread = 0; thread < THREADS; thread++) {
        unsigned piece =
            !is_common ? pieces[thread] : THREADS + (is_uniform ? 0 : below(script, 8));
        within = is_uniform ? within : below(script, room);
        moves[thread] = (Move){is_full || below(script, 3) ? 2 * size + writes : IDLE,
                               (piece << width) + (within << size)};
    }
}

static void add_phase(Script *script, unsigned steps, bool is_shuffled)
{
    unsigned pieces[THREADS] = {0}, width = below(script, SIZES);
    for (unsigned thread = 0; thread < THREADS; thread++) {
        unsigned other = is_shuffled ? below(script, thread + 1) : thread;
        pieces[thread] = pieces[other];
        pieces[other] = thread;
    }
    while (steps--)
        add_step(script, pieces, width);
    for (unsigned thread = 0; thread < THREADS; thread++)
        script->moves[script->count][thread] = (Move){BARRIER};
    script->count++;
}

// One thread goes where another goes in the same step or one nearby.
static void add_slip(Script *script)
{
    unsigned step = below(script, script->count), other = step + below(script, 4);
    Move *move = &script->moves[step][below(script, THREADS)];
    if (move->action < BARRIER && other < script->count)
        move->offset =
            script->moves[other][below(script, THREADS)].offset & -(1U << move->action / 2);
}

// Judging

// Marks each thread that takes part in a race.
static bool find_racers(const Script *script, bool racers[THREADS])
{
    static unsigned __int128 touchers[SHARED_BYTES], writers[SHARED_BYTES];
    unsigned __int128 all = 0;
    for (unsigned step = 0; step < script->count; step++) {
        for (unsigned thread = 0; thread < THREADS; thread++) {
            Move move = script->moves[step][thread];
            for (unsigned at = 0; move.action < BARRIER && at < 1U << move.action / 2; at++) {
                touchers[move.offset + at] |= (unsigned __int128)1 << thread;
                writers[move.offset + at] |= move.action % 2;
            }
        }
        for (unsigned at = 0; script->moves[step]->action == BARRIER && at < SHARED_BYTES; at++) {
            all |= writers[at] && (touchers[at] & (touchers[at] - 1)) ? touchers[at] : 0;
            touchers[at] = writers[at] = 0;
        }
    }
    for (unsigned thread = 0; thread < THREADS; thread++)
        racers[thread] = all >> thread & 1;
    return all;
}

static bool judge(const Script *script, const Allocation *table)
{
    PtxFunction *kernel = kernel_for(script->least_store);
    uint64_t arguments[] = {table->address, script->count};
    assert_int_equal(cpu_run(&(Launch){.kernel = kernel,
                                       .grid = {1, 1, 1},
                                       .block = {THREADS, 1, 1},
                                       .cluster = {1, 1, 1},
                                       .arguments = (const uint8_t *)arguments,
                                       .multiprocessors = 1,
                                       .resident_blocks = 1}),
                     LAUNCH_FINISHED);
    bool racers[THREADS], races = find_racers(script, racers);
    assert_int_equal(findings.count > 0, races);
    for (; findings.count; finding_free(findings.items[--findings.count]))
        for (const Site *site = findings.items[findings.count - 1]->sites; site; site = site->next)
            assert_true(!site->has_thread || racers[site->thread.x]);
    cpu_forget(kernel->module);
    ptx_module_free(kernel->module);
    return races;
}

// Scripts of `phases` stretches between barriers, of up to `steps` steps each.
static void try_scripts(unsigned count, unsigned phases, unsigned steps)
{
    settings()->strict = true; // so that stores of one value race, and loads that nothing uses
    settings()->check_init = false;
    report_set_sink(collect);
    findings.count = 0; // a failed test leaves some
    Allocation *table =
        allocation_create(ALLOCATION_DEVICE, sizeof(Move[MOST_STEPS][THREADS]), (Actor){0});
    unsigned racy = 0;
    for (unsigned seed = 0; seed < count; seed++) {
        Script script = {(void *)table->bytes, 0, seed % 3, scramble(seed)};
        for (unsigned phase = 0; phase < phases; phase++)
            add_phase(&script, steps - below(&script, steps / 4 + 1), below(&script, 2));
        for (unsigned slips = seed % 4; slips--;)
            add_slip(&script);
        racy += judge(&script, table);
    }
    assert_in_range(racy, 1, count - 1);
    allocation_free(table, (Actor){0});
    allocation_collect();
    LIST_FREE(&findings);
}

static void short_kernels(void **state)
{
    (void)state;
    try_scripts(1500, 3, 6);
}

static void more_accesses_than_a_journal_holds(void **state)
{
    (void)state;
    try_scripts(12, 2, 2000);
}

static void more_barriers_than_a_cell_counts(void **state)
{
    (void)state;
    try_scripts(8, MOST_STEPS / 3, 2);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(short_kernels),
        cmocka_unit_test(more_accesses_than_a_journal_holds),
        cmocka_unit_test(more_barriers_than_a_cell_counts),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
