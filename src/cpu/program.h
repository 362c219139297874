// A kernel in decoded form, with all that it can call. It is made on the first launch.
#pragma once

#include "check/record.h"
#include "cpu/op.h"
#include "ptx/origins.h"

// What a memory instruction does, for one of its addresses.
typedef struct AccessSite {
    uint32_t region;      // its entry in a block's cache
    uint32_t instruction; // index in its function
    Slot address;
    bool has_wide_address;
    PtxSpace space;
    uint8_t size, element_size, element_count, padding;
    bool is_signed;
    bool has_natural_widths; // no register is wider than 32 bits, unless its element is
    bool is_exempt;          // from the checks for races: its value does not matter
    uint32_t unused_bytes;   // likewise: a bit for each
    bool is_poll;            // a strong read that can steer the thread
    const Operand *data;     // the elements that are loaded or stored
    Record record;           // the part that is the same in every execution
    Signal signal;
    // The parts of a load that matter only to some lanes, each with the next. They leave their
    // addresses for a later op to check, and the load's own site is exempt in their bytes.
    const struct AccessSite *deferred;
    Slot deferred_lanes, deferred_addresses;
    const PtxOperand *operand; // the address; NULL if the instruction does not show it
    const PtxOrigin *view; // where its pointer comes from, if that may tell two shared arrays apart
} AccessSite;

// The shared arrays whose accesses can race between one barrier and the next, by shared_array_bit.
typedef struct {
    uint32_t reads, atomics;
} Phase;

#define EVERY_ACCESS ((Phase){UINT32_MAX, UINT32_MAX})

// The engine's part of an op's detail.
typedef struct {
    OpDetail detail;
    uint32_t instruction;  // index of the one that the op carries out or prepares for
    const Op *alone_until; // at the start of a block: no other path joins before this op
    Phase phase;           // of a barrier: what follows it
} OpInfo;

static inline const OpInfo *info_of(const Op *op)
{
    return (const OpInfo *)op->detail;
}

// One function. Its frame has predicates first, then 32-bit and then 64-bit registers.
typedef struct Code {
    const PtxFunction *function;
    uint32_t index; // in the program
    Op *ops;
    uint32_t op_count;
    uint32_t predicate_bytes, register_bytes;
    Slot *slot_of; // by register
    bool *steers;  // by register: a branch may depend on it
    const PtxPointer *pointers;
    const PtxFlow *flow;
    LIST(Operand) cleared; // slots that start at zero
    // Local memory: parameters that only ld.param and st.param reach, then what has an address.
    uint32_t *local_offset_of; // by variable
    uint32_t addressed_start, local_size;
} Code;

static inline bool variable_is_in_frame(const PtxVariable *variable)
{
    return variable->space == PTX_SPACE_LOCAL ||
           (variable->space == PTX_SPACE_PARAM &&
            !(variable->role == PTX_VARIABLE_PARAMETER && variable->owner->is_kernel));
}

// A slot that is filled from a special register or from the kernel's arguments.
typedef struct {
    Slot slot;
    PtxWidth width;
    PtxSpecial special;
    uint32_t offset; // in the arguments, if `size` is not 0
    uint8_t size;
    bool is_signed;
} Filling;

typedef struct {
    uint32_t size;
    LIST(Filling) fillings;
} BankPlan;

// A pointer through which the kernel may write global memory.
typedef struct {
    const PtxVariable *variable; // a kernel parameter, or a global variable
    uint32_t offset;
} WrittenBase;

typedef struct {
    Arena arena;
    const PtxKernel *kernel;
    Code *codes;  // in the order of the kernel's functions; without ops if one is not defined
    Map code_map; // by the function's index in its module
    Places places;
    uint32_t region_count;
    char *constants; // the bank; launches take turns
    BankPlan banks[BANK_COUNT];
    Slot carry;

    // What the kernel's instructions allow the checks to assume.
    bool synchronizes;      // through memory: it has fences, acquires or releases
    bool has_narrow_scopes; // among those
    bool may_wait;          // a strong read can steer a thread
    bool has_strong_writes;
    bool has_partial_barriers, has_asynchronous_operations;
    bool has_cluster_barrier;
    unsigned barrier_count; // above the number of any block barrier
    bool has_dynamic_shared, has_rival_views;
    unsigned store_sizes; // of those that may go to shared memory, ORed together
    unsigned swap_sizes;  // of its compare-and-swaps, likewise
    bool writes_anywhere; // otherwise only through `written`
    LIST(WrittenBase) written;
    Phase first_phase;
} Program;

// NULL, after a report, if the kernel cannot be run.
Program *program_of(PtxFunction *kernel);
void program_free(Program *program);

// Shared variables are numbered from 1 in the kernel's order; more than fit share the last number.
enum { MOST_SHARED_ARRAYS = 127, WATCH_ALWAYS = 31 };

static inline unsigned shared_array_number(const PtxKernel *kernel, uint32_t index)
{
    unsigned dynamic = 0;
    while (dynamic < kernel->shared_count &&
           kernel->shared[kernel->shared_count - 1 - dynamic].variable->is_dynamic)
        dynamic++;
    if (kernel->shared[index].variable->is_dynamic) // counted down from the top
        return MOST_SHARED_ARRAYS -
               LESSER(kernel->shared_count - 1 - index, MOST_SHARED_ARRAYS / 4);
    return LESSER(index + 1, MOST_SHARED_ARRAYS - LESSER(dynamic, MOST_SHARED_ARRAYS / 4 + 1));
}

// Every dynamic array has bit 0, since they overlap.
static inline uint32_t shared_array_bit(const PtxVariable *variable, unsigned number)
{
    return variable->is_dynamic ? 1 : UINT32_C(2) << number % (WATCH_ALWAYS - 1);
}
