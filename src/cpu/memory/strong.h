// Strong accesses: volatile, relaxed, acquiring and releasing loads and stores, and atomics.
#pragma once

#include "cpu/memory/access.h"

Handler strong_access;

// NULL if the form is not supported.
Handler *strong_choose_atomic(const Program *program, Arena *arena, OpDetail *detail,
                              const AccessSite *site);
