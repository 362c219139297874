// Writes an invented kernel as PTX, one line for each step.
#include <inttypes.h>

#include "support/litmus.h"

// %me is the thread's bit among the actors, and %peer that of the first lane of its warp.
static const char prologue[] =
    ".version 8.7\n.target sm_90\n.address_size 64\n"
    ".entry k(.param .u64 memory, .param .u64 log) { .shared .align 16 .b8 tile[%d]; "
    ".reg .pred %%p, %%q; .reg .b32 %%lane, %%actor, %%v, %%w, %%x, %%y, %%tries, %%s; "
    ".reg .b64 %%memory, %%log, %%me, %%peer, %%a; "
    "ld.param.u64 %%memory, [memory]; ld.param.u64 %%log, [log]; mov.u32 %%lane, %%laneid; "
    "mov.u32 %%v, %%tid.x; shr.u32 %%v, %%v, 5; mov.u32 %%w, %%ctaid.x; "
    "mad.lo.u32 %%v, %%w, %d, %%v; mul.lo.u32 %%v, %%v, %d; shl.b64 %%peer, 1, %%v; "
    "add.u32 %%actor, %%v, %%lane; setp.lt.u32 %%p, %%lane, %d; shl.b64 %%me, 1, %%actor; "
    "selp.b64 %%me, %%me, 0, %%p; mad.wide.u32 %%log, %%actor, 8, %%log;\n";

// Lanes that are no actors go along with their warp where all its actors do.
static void select_threads(FILE *out, Actors actors, bool whole_warps)
{
    fprintf(out, "and.b64 %%a, %s, %#" PRIx64 "; setp.ne.u64 %%p, %%a, 0; ",
            whole_warps ? "%peer" : "%me", actors);
}

static void print_order(FILE *out, const Step *step, const char *neither)
{
    static const char *const scopes[] = {"cta", "cluster", "gpu", "sys"};
    fprintf(out, ".%s.%s",
            step->acquires ? (step->releases ? "acq_rel" : "acquire")
                           : (step->releases ? "release" : neither),
            scopes[step->reach]);
}

static void print_operation(FILE *out, const Step *step)
{
    static const char *const names[] = {[STEP_LOAD] = "ld",
                                        [STEP_STORE] = "st",
                                        [STEP_WAIT] = "ld",
                                        [STEP_EXCHANGE] = "atom",
                                        [STEP_REDUCE] = "red"};
    fprintf(out, "@%%p %s", names[step->kind]);
    if (step->is_volatile)
        fputs(".volatile", out);
    else if (step->is_strong)
        print_order(out, step, "relaxed");
    fputs(step->is_shared ? ".shared" : ".global", out);
    const char *at = step->is_shared ? "[%s]" : "[%a]";
    const char *type = step->size == 1   ? "u8"
                       : step->size == 2 ? "u16"
                       : step->size == 4 ? "u32"
                       : step->size == 8 ? "v2.u32"
                                         : "v4.u32";
    const char *data = step->size <= 4 ? "%v" : step->size == 8 ? "{%v, %w}" : "{%v, %w, %x, %y}";
    if (step->kind == STEP_EXCHANGE)
        fprintf(out, ".exch.b32 %%v, %s, %%v; ", at);
    else if (step->kind == STEP_REDUCE)
        fprintf(out, ".or.b32 %s, %#x; ", at, 1U << (LITMUS_REDUCTION_BIT + step->number));
    else if (step->kind == STEP_STORE)
        fprintf(out, ".%s %s, %s; ", type, at, data);
    else
        fprintf(out, ".%s %s, %s; ", type, data, at);
}

static void print_access(FILE *out, const Step *step, unsigned index)
{
    select_threads(out, step->actors, false);
    if (step->is_shared)
        fprintf(out, "mov.u32 %%s, tile; mad.lo.u32 %%s, %%lane, %u, %%s; add.u32 %%s, %%s, %u; ",
                step->stride, step->offset);
    else
        fprintf(out, "mad.wide.u32 %%a, %%lane, %u, %%memory; add.u64 %%a, %%a, %u; ", step->stride,
                step->offset);
    fprintf(out, "add.u32 %%v, %%actor, %u; mov.u32 %%tries, 1; ", litmus_value(index, 0));
    if (step->size > 4)
        fputs("mov.u32 %w, %v; mov.u32 %x, %v; mov.u32 %y, %v; ", out);
    if (step->kind == STEP_WAIT)
        fprintf(out, "again%u: ", index);
    print_operation(out, step);
    if (step->kind == STEP_WAIT)
        fprintf(out,
                "setp.eq.and.u32 %%q, %%v, 0, %%p; @%%q mov.u32 %%tries, 2; @%%q bra again%u; ",
                index);
    if (step->kind == STEP_STORE || step->kind == STEP_REDUCE)
        return;
    if (step->is_strong)
        fprintf(out, "@%%p st.global.v2.u32 [%%log+%zu], {%%v, %%tries};",
                index * sizeof(Reading[LITMUS_ACTORS]));
    else // a load whose value is not used would not count
        fprintf(out, "@%%p st.global.u32 [%%log+%zu], %%v;",
                LITMUS_STEPS * sizeof(Reading[LITMUS_ACTORS]));
}

static void print_warp_barrier(FILE *out, const Step *step)
{
    uint32_t mask =
        (uint32_t)(step->actors >> __builtin_ctzll(step->actors) / LITMUS_LANES * LITMUS_LANES);
    bool is_whole = mask == low_bits(LITMUS_LANES);
    select_threads(out, step->actors, is_whole);
    fprintf(out, "@%%p bar.warp.sync %#x;", is_whole ? UINT32_MAX : mask);
}

static void print_named_barrier(FILE *out, const Step *step)
{
    int threads = __builtin_popcountll(step->actors) / LITMUS_LANES * 32;
    select_threads(out, step->leavers, true);
    fprintf(out, "@%%p barrier.arrive %u, %d; ", step->number, threads);
    select_threads(out, step->actors & ~step->leavers, true);
    fprintf(out, "@%%p barrier.sync %u, %d;", step->number, threads);
}

static void print_step(FILE *out, const Step *step, unsigned index)
{
    switch (step->kind) {
    case STEP_FENCE:
        select_threads(out, step->actors, false);
        fputs("@%p fence", out);
        print_order(out, step, "");
        fputs(";", out);
        break;
    case STEP_WARP_BARRIER:
        print_warp_barrier(out, step);
        break;
    case STEP_NAMED_BARRIER:
        print_named_barrier(out, step);
        break;
    case STEP_BLOCK_BARRIER:
        select_threads(out, step->actors, true);
        fputs("@%p barrier.sync 0;", out);
        break;
    case STEP_CLUSTER_BARRIER:
        select_threads(out, step->actors, true);
        fputs("@%p barrier.cluster.arrive; @%p barrier.cluster.wait;", out);
        break;
    case STEP_EXIT:
        select_threads(out, step->actors, __builtin_popcountll(step->actors) == LITMUS_LANES);
        fputs("@%p exit;", out);
        break;
    default:
        print_access(out, step, index);
    }
}

void litmus_print(FILE *out, const Litmus *litmus)
{
    fprintf(out, prologue, LITMUS_BYTES, LITMUS_WARPS, LITMUS_LANES, LITMUS_LANES);
    for (unsigned index = 0; index < litmus->count; index++) {
        print_step(out, &litmus->steps[index], index);
        fputc('\n', out);
    }
    fputs("ret; }\n", out);
}
