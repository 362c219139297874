// Local memory, and the parameters of calls, which live there too.
#pragma once

#include "cpu/memory/access.h"

// Whether a load or store names a variable of the running frame and stays inside it, so that it
// needs no address. `offset`, which may be NULL, gets its place in the frame.
bool local_is_direct(const Code *code, const PtxInstruction *instruction, int64_t *offset);

// For those; the op's offset is that place.
Handler local_load_direct, local_store_direct;

// For addresses that are expected to be local.
Handler local_load, local_store;

// Carry the op out if all lanes use one offset in a frame of their own.
bool local_try_load(Worker *worker, const Op *op);
bool local_try_store(Worker *worker, const Op *op);

// The address of the op's offset in the running frame, into its first slot, whose width is the
// second.
Handler local_take_address;

// Visitors whose argument is a parcel.
void local_read_lane(Worker *worker, const Request *request, Frame *frame, uint32_t offset,
                     unsigned lane, void *parcel);
void local_write_lane(Worker *worker, const Request *request, Frame *frame, uint32_t offset,
                      unsigned lane, void *parcel);

void local_copy_variable(Worker *worker, Frame *to, const PtxVariable *to_variable,
                         const Frame *from, const PtxVariable *from_variable, LaneMask lanes);

// A variable of the running frame, as far as it fits.
void local_get_bytes(void *bytes, size_t size, const Frame *frame, const PtxVariable *variable,
                     unsigned lane);
uint64_t local_get(const Frame *frame, const PtxVariable *variable, unsigned lane);
// False unless an undefined value was stored in the variable's first word.
bool local_get_taint(const Worker *worker, const PtxVariable *variable, unsigned lane,
                     Taint *taint);
void local_set(Frame *frame, const PtxVariable *variable, unsigned lane, uint64_t value);
