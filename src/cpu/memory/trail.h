// A warp's trail: the pointers that it recently loaded or changed. Together with what the text
// shows of a register's origins, it leads from an address back to an argument.
#pragma once

#include "check/bad_access.h"
#include "cpu/state.h"

// The operand that an instruction's pointer results come from, if they are worth noting; else NULL.
const Operand *trail_input(const Code *code, const OpDetail *detail);
bool trail_wants(const Code *code, const Operand *result);

// Before and after such an instruction. The op's slots are the register, its width, and for a
// result its position and whether it is loaded from local memory; the offset is added to the input.
Handler trail_note_input, trail_note_result;

void trail_clear(struct Trail *trail);

// The history of `address`, which `operand` of the running function gave. `operand` may be NULL.
Chain trail_follow(const Worker *worker, const PtxOperand *operand, uint64_t address,
                   unsigned lane);

View trail_view(const Worker *worker, const AccessSite *site, const PtxVariable *symbol,
                unsigned lane);
