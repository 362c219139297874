// Strong accesses: volatile, relaxed, acquiring and releasing loads and stores, and atomics.
#pragma once

#include "cpu/memory/access.h"

Handler strong_access;

// What red does, with the operands in `values` as a parcel has them. False if the launch has
// failed.
bool strong_reduce(Worker *worker, const Request *request, PtxModifier operation, PtxType type,
                   const uint8_t *values);

// NULL if the form is not supported.
Handler *strong_choose_atomic(const Program *program, Arena *arena, OpDetail *detail,
                              const AccessSite *site);
