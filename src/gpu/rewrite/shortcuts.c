// A few instructions that do the work of a call of kernel/shadow_checks.cu for the commonest
// accesses, and go past it. They leave to the call whatever may be a finding.
//
// The address is in %wsd0, and a write's value and taints are where the call expects them. %wsp1
// gathers the reasons to make the call.
#include <stddef.h>

#include "gpu/rewrite/rewriter.h"

enum { MOST_FLAG_WORDS = 4, MOST_CELL_WORDS = 2 };
enum { OLDEST_TARGET_WITH_SCOPES = 70 };

// In a longer function they would cost more time to compile than they save.
enum { MOST_INSTRUCTIONS = 2000 };

#define THREAD_FIELD (((1U << BLOCK_THREAD_BITS) - 1) << RECORD_THREAD_SHIFT)
#define WEAK_FLAG (1U << (RECORD_THREAD_SHIFT + BLOCK_THREAD_BITS))

static unsigned words_in(const Reach *reach)
{
    return (reach->size + WORD - 1) / WORD;
}

static uint32_t all_written(const Reach *reach)
{
    return FOUR_WORDS_WRITTEN & low_bits(8 * words_in(reach));
}

// The bytes are at %wsd1, where `guard` holds.
static void emit_written_test(Text *text, const Reach *reach, const char *guard)
{
    emit(text, "mov.b32 %%wsr1, %u; %sld.global.u%u %%wsr1, [%%wsd1];", all_written(reach), guard,
         8 * words_in(reach));
    emit(text, "setp.ne.or.u32 %%wsp1, %%wsr1, %u, %%wsp1;", all_written(reach));
}

// Shared memory

// `record` is a 64-bit register. For a strong access, a strong record is as good as its own.
static void emit_rival_test(Text *text, const Reach *reach, const char *record)
{
    emit(text, "mov.b64 {%%wsr1, %%wsr2}, %s; xor.b32 %%wsr2, %%wsr2, %%wstime;", record);
    if (ptx_is_strong(reach->instruction))
        emit(text,
             "and.b32 %%wsr0, %%wsr1, %u; setp.eq.u32 %%wsp2, %%wsr0, 0;\n"
             "selp.b32 %%wsr1, %%wsthread, %%wsr1, %%wsp2;",
             WEAK_FLAG);
    emit(text, "xor.b32 %%wsr1, %%wsr1, %%wsthread; and.b32 %%wsr1, %%wsr1, %u;", THREAD_FIELD);
    emit(text, "setp.lt.u32 %%wsp2, %%wsr2, %u; setp.ne.and.u32 %%wsp2, %%wsr1, 0, %%wsp2;",
         1U << WARP_TIME_BITS);
    emit(text, "or.pred %%wsp1, %%wsp1, %%wsp2;");
}

// Into %wsd6, with %wsr3 for its value.
static void emit_record(Text *text, const Reach *reach)
{
    emit(text, "or.b32 %%wsr3, %%wsr3, %u; or.b32 %%wsr3, %%wsr3, %%wsthread;",
         (ptx_is_strong(reach->instruction) ? 0 : WEAK_FLAG) |
             reach->probe % SITE_COUNT << RECORD_SITE_SHIFT | WHOLE_WORD << RECORD_BYTES_SHIFT);
    emit(text, "mov.b64 %%wsd6, {%%wsr3, %%wstime};");
}

// The cell is at `cell` from %wsd2, here and in the next.
static void emit_read(Text *text, const Reach *reach, size_t cell)
{
    size_t read = cell + offsetof(Cell, read);
    emit(text, "mov.b32 %%wsr3, 0;");
    emit_record(text, reach);
    emit(text,
         "ld.relaxed.cta.global.u64 %%wsd7, [%%wsd2+%zu]; setp.lt.u64 %%wsp2, %%wsd7, %%wsd6;",
         read);
    emit(text, "@%%wsp2 st.relaxed.cta.global.u64 [%%wsd2+%zu], %%wsd6;", read);
    emit(text, "ld.relaxed.cta.global.u64 %%wsd7, [%%wsd2+%zu];", cell);
    emit_rival_test(text, reach, "%wsd7");
}

// The second look shows a lane that has stored its own record at the same moment.
static void emit_write(Text *text, const Reach *reach, size_t cell, unsigned word)
{
    emit(text, "shr.u64 %%wsd6, %%wsd3, %u; cvt.u32.u64 %%wsr3, %%wsd6;", 32 * word);
    emit(text, "mul.lo.u32 %%wsr3, %%wsr3, %u; mul.hi.u32 %%wsr3, %%wsr3, %d;", VALUE_MULTIPLIER,
         VALUE_HASHES);
    emit_record(text, reach);
    emit(text, "ld.relaxed.cta.global.u64 %%wsd7, [%%wsd2+%zu];", cell);
    emit_rival_test(text, reach, "%wsd7");
    if (ptx_is_strong(reach->instruction))
        emit(text, "setp.lt.and.u64 %%wsp2, %%wsd7, %%wsd6, !%%wsp1;");
    else
        emit(text, "not.pred %%wsp2, %%wsp1;");
    emit(text, "@%%wsp2 st.relaxed.cta.global.u64 [%%wsd2+%zu], %%wsd6;", cell);
    emit(text, "ld.relaxed.cta.global.v2.u64 {%%wsd6, %%wsd7}, [%%wsd2+%zu];", cell);
    emit_rival_test(text, reach, "%wsd6");
    emit_rival_test(text, reach, "%wsd7");
}

static bool has_shared_shortcut(const Rewriter *rewriter, const Reach *reach, unsigned flags)
{
    if (!(flags & ACCESS_MAY_RACE) && !reach->writes)
        return words_in(reach) <= MOST_FLAG_WORDS;
    return reach->size >= WORD && words_in(reach) <= MOST_CELL_WORDS &&
           (!reach->writes || flags & ACCESS_HAS_VALUE) &&
           rewriter->function->module->target >= OLDEST_TARGET_WITH_SCOPES;
}

static void emit_shared_shortcut(Rewriter *rewriter, Text *text, const Reach *reach, unsigned flags)
{
    emit(text, "cvt.u32.u64 %%wsr0, %%wsd0; and.b32 %%wsr0, %%wsr0, %d;", SHARED_OFFSET_BITS);
    emit(text, "shr.u32 %%wsr1, %%wsr0, 2; mad.wide.u32 %%wsd1, %%wsr1, 1, %%wswritten;");
    if (reach->writes)
        emit(text, "setp.ne.u64 %%wsp1, %%wsd5, 0;");
    if (flags & ACCESS_DEFINES && reach->writes)
        emit(text, "st.global.u%u [%%wsd1], %u;", 8 * words_in(reach), all_written(reach));
    else if (flags & ACCESS_DEFINES)
        emit_written_test(text, reach, "");
    rewriter->needs_written = true;
    if (!(flags & ACCESS_MAY_RACE))
        return;
    if (!is_leaf_kernel(rewriter))
        emit_time(text);
    emit(text, "mad.wide.u32 %%wsd2, %%wsr0, %zu, %%wsblock;", sizeof(Cell) / WORD);
    for (unsigned word = 0; word < words_in(reach); word++) {
        if (reach->writes)
            emit_write(text, reach, sizeof(Block) + word * sizeof(Cell), word);
        else
            emit_read(text, reach, sizeof(Block) + word * sizeof(Cell));
    }
}

// Global memory

static bool has_global_shortcut(const Rewriter *rewriter, const Reach *reach, unsigned flags)
{
    return !reach->writes && words_in(reach) <= MOST_FLAG_WORDS && reach->argument != NO_ARGUMENT &&
           (!(flags & ACCESS_MAY_RACE) || may_be_quiet(rewriter, reach->argument));
}

static void emit_global_shortcut(Rewriter *rewriter, Text *text, const Reach *reach, unsigned flags)
{
    Region region = rewriter->options->region;
    if (flags & ACCESS_MAY_RACE)
        emit(text, "and.b32 %%wsr1, %%wsquiet, %u; setp.eq.u32 %%wsp1, %%wsr1, 0;",
             1U << reach->argument);
    if (!(flags & ACCESS_DEFINES))
        return;
    emit(text, "sub.s64 %%wsd1, %%wsd0, 0x%" PRIx64 "; shr.u64 %%wsd1, %%wsd1, %u;", region.start,
         region.slot_shift);
    emit(text, "setp.lt.u64 %%wsp2, %%wsd1, %u; cvt.u32.u64 %%wsr1, %%wsd1;", region.slot_count);
    emit(text, "mad.wide.u32 %%wsd1, %%wsr1, %zu, 0x%" PRIx64 ";", sizeof(uint64_t),
         region.start + SHADOWS_OFFSET + offsetof(Shadows, written));
    emit(text, "mov.b64 %%wsd2, 0; @%%wsp2 ld.global.nc.u64 %%wsd2, [%%wsd1];");
    emit(text, "setp.ne.u64 %%wsp2, %%wsd2, 0; shr.u64 %%wsd1, %%wsd0, 2; add.s64 %%wsd1, %%wsd1, "
               "%%wsd2;");
    emit_written_test(text, reach, "@%wsp2 ");
}

bool emit_shortcut(Rewriter *rewriter, Text *text, const Reach *reach, unsigned flags,
                   unsigned label)
{
    bool is_shared = reach->space == PTX_SPACE_SHARED;
    if (rewriter->function->instruction_count > MOST_INSTRUCTIONS ||
        !(is_shared ? has_shared_shortcut : has_global_shortcut)(rewriter, reach, flags))
        return false;
    if (reach->instruction->guard != PTX_UNGUARDED || !(flags & ACCESS_DEFINES))
        emit(text, "setp.eq.u64 %%wsp1, %%wsd0, 0x%" PRIx64 "; @%%wsp1 bra $wsfollowed%u;",
             NO_ADDRESS, label);
    emit(text, "mov.pred %%wsp1, 0;");
    (is_shared ? emit_shared_shortcut : emit_global_shortcut)(rewriter, text, reach, flags);
    emit(text, "@!%%wsp1 bra $wsfollowed%u;", label);
    return true;
}
