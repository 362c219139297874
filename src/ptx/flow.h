// A function's control flow, and what follows from it for registers.
#pragma once

#include "ptx/module.h"

typedef struct {
    uint32_t first, count; // instructions; only the last can be a branch, ret, exit or trap
    uint32_t *successors, *predecessors; // blocks
    uint32_t successor_count, predecessor_count;
} PtxBlock;

// The blocks that the entry reaches, in an order for reconvergence: the entry is first, only a
// loop's back edges go backwards, and a loop's blocks stand together, before all that it exits to.
// Lanes that always run the earliest waiting block therefore meet again where their paths join.
typedef struct {
    const PtxFunction *function;
    PtxBlock *blocks;
    uint32_t block_count;
    uint32_t *block_of; // by instruction; PTX_UNREACHABLE if it is in no block
} PtxFlow;

#define PTX_UNREACHABLE UINT32_MAX

PtxFlow *ptx_flow(Arena *arena, const PtxFunction *function);

typedef enum { PTX_WIDTH_PREDICATE, PTX_WIDTH_32, PTX_WIDTH_64, PTX_WIDTH_COUNT } PtxWidth;

PtxWidth ptx_width(PtxType type); // types narrower than 32 bits have PTX_WIDTH_32

// Registers of one width share a slot if no thread needs both at once. An instruction's results
// never share a slot with its other registers, so it may write one before it has read them all.
typedef struct {
    uint32_t *slot_of;     // by register, counted within its width
    bool *read_unassigned; // by register: some path reads it before any assignment
    uint32_t slot_count[PTX_WIDTH_COUNT];
} PtxSlots;

PtxSlots *ptx_assign_slots(Arena *arena, const PtxFlow *flow);
