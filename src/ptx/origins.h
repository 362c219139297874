// Where the pointers in a function's registers come from, as far as its text shows.
#pragma once

#include "ptx/module.h"

typedef enum {
    PTX_ORIGIN_PARAMETER, // read from formal parameter `variable`, at `offset`
    PTX_ORIGIN_VARIABLE,  // the address of `variable`
    PTX_ORIGIN_LOAD,      // `instruction` read it from memory, or from a call's result
    PTX_ORIGIN_CHANGE,    // `instruction` masked, shifted or cut a pointer
    PTX_ORIGIN_UNKNOWN,   // a shuffle, two halves joined, or more origins than fit
} PtxOriginKind;

typedef struct {
    PtxOriginKind kind;
    const PtxVariable *variable;
    uint32_t offset; // for a vector load, of the element in the loaded bytes
    const PtxInstruction *instruction;
} PtxOrigin;

enum { PTX_MOST_ORIGINS = 4 };

// Every value that the register may be an offset from. Scaled and widened integers are offsets, and
// have no origin; an unscaled 64-bit value may be either, and has one.
typedef struct {
    PtxOrigin origins[PTX_MOST_ORIGINS];
    uint8_t count;
    bool becomes_address; // it may be the base of an access: here, or after it leaves the function
} PtxPointer;

// One for each register.
PtxPointer *ptx_pointers(Arena *arena, const PtxFunction *function);

// The same for any operand: a register, a variable, or an address by its base. An address has at
// least one origin.
PtxPointer ptx_operand_pointer(const PtxPointer *pointers, const PtxOperand *operand);
