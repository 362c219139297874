// A plain, slow reading of the PTX memory model (PTX ISA chapter 8), for one run of an invented
// kernel. It shares nothing with the race check: it builds the graph of events, and closes it.
#pragma once

#include "support/litmus.h"

typedef struct {
    // As with --strict. Otherwise a strong read acquires by itself.
    bool is_strict;
    // Also counts the orders that the race check grants on purpose, though the model does not. The
    // check must report a race if one is left with these, and only races that exist without them.
    bool is_generous;
} Rules;

typedef struct Causality Causality;

// Released with free().
Causality *causality_of(const Litmus *litmus, const LitmusLog log, Rules rules);

bool causality_has_race(const Causality *causality);
bool causality_races(const Causality *causality, unsigned step, unsigned actor, unsigned other_step,
                     unsigned other_actor);
