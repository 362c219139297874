// What the parts of the rewriter share. Nothing outside this folder includes it.
//
// All that the rewriter declares starts with __warpsan, %ws or $ws. Scratch registers are %wsp
// (predicates), %wsr (32 bits) and %wsd (64 bits) with a number.
#pragma once

#include <inttypes.h>

#include "gpu/rewrite/rewrite.h"
#include "gpu/shadow/layout.h"
#include "gpu/shadow/traits.h"
#include "ptx/flow.h"
#include "ptx/origins.h"
#include "ptx/references.h"
#include "ptx/uses.h"

typedef LIST(char) Text;

void text_add(Text *text, const char *bytes, size_t size);
void emit(Text *text, const char *format, ...) PRINTF_LIKE(2, 3); // adds a line

// The memory that one address operand reaches.
typedef struct {
    const PtxInstruction *instruction;
    const PtxOperand *address;
    PtxSpace space;
    bool reads, writes;
    uint32_t size, alignment; // the size is the most that it can be, or 0 if there is no limit
    const PtxOperand *length; // the size, where only the running thread knows it
    const PtxOperand *unless; // a predicate that cancels the access
    unsigned lanes;           // if not 0, only so many of the warp's first lanes give an address

    unsigned judge;
    const PtxVariable *variable; // for JUDGE_BY_VARIABLE
    int argument;                // in the rewriter's `arguments`, or NO_ARGUMENT
    uint32_t probe;
    bool is_checked;
    bool is_quiet; // a read that cannot race
} Reach;

enum { MOST_REACHES = 2, NO_ARGUMENT = -1 };

// A pointer among the kernel's arguments, whose bounds are kept in %wslow and %wshigh.
typedef struct {
    const PtxVariable *parameter;
    uint32_t offset;
    bool is_used_in_loop;  // then they are looked up at the kernel's start
    uint32_t looked_up_in; // otherwise: the block that did it last, or PTX_UNREACHABLE
} Argument;

// What the rewriter knows of one instruction, and what it does to it.
typedef struct {
    Reach *reaches;
    unsigned reach_count;
    bool starts_run; // a label, brace or declaration comes before it
    bool is_nested;  // in an inner scope, whose registers the rest of the function cannot name
    bool is_moved;   // its text is now before an earlier instruction
    int kept;        // the number of the registers that keep its input and result, or 0
    Text before, instead, after;
} Step;

typedef struct {
    Arena arena; // for this function only
    Rewritten *result;
    const RewriteOptions *options;
    const PtxFunction *function;
    const PtxFlow *flow;
    const PtxPointer *pointers;
    const PtxReferences *references;
    uint32_t *dominators; // by block: the immediate one
    bool *is_in_loop;     // by block
    bool maps_addresses;  // into other blocks' shared memory
    Step *steps;          // by instruction
    LIST(Argument) arguments;
    Text prologue, epilogue;
    unsigned label_count, kept_count;

    // For the race, sync and init checks:
    Traits traits; // of a kernel
    const PtxLoadUse *uses;
    bool *is_tracked;          // by register: it has a taint
    bool needs_state;          // some code reads %wsblock and %wsme
    bool needs_written;        // and %wswritten, %wsthread and %wstime, for shared memory
    bool only_counts_barriers; // and need not ask whether all threads are at the same one
    unsigned follow_count;
    const PtxVariable *logged_symbol; // a dynamic shared array, if the kernel logs its accesses
} Rewriter;

static inline bool rewriter_checks(const Rewriter *rewriter, unsigned any_of)
{
    return rewriter->options->checks & any_of;
}

static inline bool is_leaf_kernel(const Rewriter *rewriter)
{
    return rewriter->function->is_kernel && !rewriter->traits.calls;
}

static inline uint32_t index_of(const PtxInstruction *instruction)
{
    return (uint32_t)(instruction - instruction->function->instructions);
}

static inline Step *step_of(const Rewriter *rewriter, const PtxInstruction *instruction)
{
    return &rewriter->steps[index_of(instruction)];
}

static inline uint32_t block_of(const Rewriter *rewriter, const PtxInstruction *instruction)
{
    return rewriter->flow->block_of[index_of(instruction)];
}

// text.c
const char *name_register(const Rewriter *rewriter, uint32_t index);
const char *name_operand(Rewriter *rewriter, const PtxOperand *operand); // a register or a number
const char *name_guard(Rewriter *rewriter, const PtxInstruction *instruction); // "@!%p1 " or ""
unsigned register_bits(const Rewriter *rewriter, const PtxOperand *operand);
// Puts a register, a number or a variable's address into the 64-bit register `target`.
void emit_widened(Rewriter *rewriter, Text *text, const char *target, const PtxOperand *operand);
// Calls a function of kernel/checks.cu with 64-bit registers or numbers. The list ends with NULL.
void emit_call(Text *text, const char *guard, const char *result, const char *function, ...);
uint32_t add_probe(Rewriter *rewriter, Probe probe);
const char *name_probe(Rewriter *rewriter, uint32_t number);
const char *name_shape(Rewriter *rewriter, uint32_t probe, uint32_t high_half);

// survey.c
void survey_function(Rewriter *rewriter);
bool dominates(const Rewriter *rewriter, uint32_t block, uint32_t other);

// reach.c
void find_reaches(Rewriter *rewriter, const PtxInstruction *instruction);

// clues.c
bool is_pointer_argument(const Rewriter *rewriter, const PtxOrigin *origin);
void find_clues(Rewriter *rewriter, const Reach *reach, Probe *probe);
void emit_trail(Rewriter *rewriter, Text *text, const Probe *probe);

// batch.c
void check_accesses(Rewriter *rewriter);

// bounds.c: accesses that one comparison covers, since they differ only in a constant offset.
typedef struct {
    const Reach *first;
    int64_t lowest, highest;
} Group;

void emit_argument_lookup(Rewriter *rewriter, Text *text, int argument);
// Puts the base plus `offset` into %wsd0, and its low half into %wsr0.
void emit_address(Rewriter *rewriter, Text *text, const Reach *reach, int64_t offset);
// Sets %wsp2 where a thread makes no access. False, with no code, if every thread makes one.
bool emit_is_idle(Rewriter *rewriter, Text *text, const Reach *reach);
// Clears %wsp0 unless all of the group is good.
void emit_quick_check(Rewriter *rewriter, Text *text, const Group *group);
void emit_full_check(Rewriter *rewriter, Text *text, const Reach *reach);

// calls.c
void rewrite_call(Rewriter *rewriter, const PtxInstruction *call);
void rewrite_trap(Rewriter *rewriter, const PtxInstruction *trap);

// shadow.c
void add_shadow_checks(Rewriter *rewriter);
bool is_part_of_call(const PtxInstruction *instruction); // so that no other call may come before it

// follow.c
bool reach_is_followed(const Reach *reach);
void emit_own_address(Rewriter *rewriter, Text *text, const Reach *reach); // or NO_ADDRESS: %wsd0
bool waits_for_all_copies(const PtxInstruction *instruction);              // of cp.async
void follow_accesses(Rewriter *rewriter, const PtxInstruction *instruction);

// quiet.c
void find_quiet_reads(Rewriter *rewriter);
bool may_be_quiet(const Rewriter *rewriter, int argument);

// shortcuts.c: returns whether the access has one, which ends at $wsfollowed and the label.
bool emit_shortcut(Rewriter *rewriter, Text *text, const Reach *reach, unsigned flags,
                   unsigned label);

// taint.c
void find_tracked_registers(Rewriter *rewriter);
const char *name_taint(Rewriter *rewriter, const PtxOperand *operand);       // "0" if it has none
void emit_loaded_taints(Rewriter *rewriter, Text *text, const Reach *reach); // from %wsd3
void emit_defined_results(Rewriter *rewriter, Text *text, const PtxInstruction *load);
void emit_stored_taints(Rewriter *rewriter, Text *text, const Reach *reach); // into %wsd5
void check_uses(Rewriter *rewriter, const PtxInstruction *instruction);
void pass_taints_on(Rewriter *rewriter, const PtxInstruction *instruction);

// views.c
void log_views(Rewriter *rewriter);

// meetings.c
void survey_barriers(Rewriter *rewriter);
void emit_state(Rewriter *rewriter); // into the prologue
void emit_time(Text *text);          // loads %wstime
bool follows_shuffle(const Rewriter *rewriter, const PtxInstruction *shuffle);
void follow_meeting(Rewriter *rewriter, const PtxInstruction *instruction);
void gather_lanes(Rewriter *rewriter); // the last pass, whatever the checks
