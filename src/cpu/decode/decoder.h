// What the parts of the engine use to turn their instructions into ops.
#pragma once

#include "check/scope.h"
#include "cpu/program.h"
#include "ptx/uses.h"

enum { SCRATCH_SLOTS = 3, MOST_DEFERRED_LOADS = 256 };

typedef struct {
    Slot slot;
    PtxWidth width;
    uint64_t value;
} Constant;

typedef struct {
    Program *program;
    Map constants; // of Slot: all that are outside the frame
    LIST(Constant) constant_values;

    // The function at hand.
    Code *code;
    const PtxLoadUse *uses;
    LIST(Op) ops;
    uint32_t used[PTX_WIDTH_COUNT], capacity[PTX_WIDTH_COUNT]; // frame slots
    Slot scratch[PTX_WIDTH_COUNT][SCRATCH_SLOTS], sinks[PTX_WIDTH_COUNT];
    unsigned scratch_used[PTX_WIDTH_COUNT];
    bool is_too_complex; // the instruction at hand needs more scratch slots than there are
    unsigned deferrals_left;
    Map deferred; // by the instruction of a use: its list of loads
} Decoder;

// Gives `op` its handler, or returns NULL if the form is not supported. The op's detail and
// operands are there already.
typedef Handler *Chooser(Decoder *decoder, Op *op, OpInfo *info);

Chooser choose_access, choose_control, choose_exchange, choose_order;

void decode_function(Decoder *decoder, Code *code);

// Slots

void slots_plan(Decoder *decoder);
Slot slot_new(Decoder *decoder, PtxWidth width); // one that nothing else uses
Slot slot_constant(Decoder *decoder, PtxWidth width, uint64_t value);
Slot slot_special(Decoder *decoder, PtxSpecial special, PtxWidth width);

// The slot of a leaf whose value is the same throughout a thread's life. False if it is none such.
bool slot_if_fixed(Decoder *decoder, const PtxOperand *leaf, PtxWidth width, Slot *slot);

// Likewise for element `element` of what a load reads, if that is a kernel argument.
bool slot_if_argument(Decoder *decoder, const PtxInstruction *load, unsigned element,
                      PtxWidth width, Slot *slot);

// Whether the instruction only copies its operand; cvta between generic and global addresses does.
bool is_copy(const PtxInstruction *instruction);

// Has the race check of those bytes of a load done at their uses. False if there is no room for
// that.
bool decode_defer(Decoder *decoder, AccessSite *site, const PtxLoadUse *uses, uint32_t bytes);

// Memory

// A site for the instruction's `nth` address, of `size` bytes. It sets the op's offset for the
// first.
AccessSite *decode_site(Decoder *decoder, Op *op, unsigned nth, PtxSpace space, unsigned size,
                        bool writes);

// Surveys: what the scheduler and the checks may assume; see Code and Program

void survey_steering(Arena *arena, Code *code);
void survey_program(Program *program);
void survey_phases(Program *program);

// By register: whether those blocks compute from it what they store, or where. To be freed.
bool *survey_stored(const Code *code, uint32_t first_block, uint32_t last_block);

// Whether it is a strong read that can steer its thread.
bool is_poll(const Code *code, const PtxInstruction *instruction);
