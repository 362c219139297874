// The host's judgement of what the race, sync and init checks have seen. The kernel goes on.
#pragma once

#include "check/object.h"
#include "gpu/hearing.h"

// What a probe's address lies in, and where. A variable is built in `storage`.
typedef struct {
    Object object;
    uint64_t offset;
} Whereabouts;

Whereabouts verdict_locate(const Hearing *hearing, const Probe *probe, bool is_shared,
                           uint64_t address, uint64_t start, Allocation *storage);

// Each for one topic. A copy's questions have no probe.
void verdict_on_race(Hearing *hearing);
void verdict_on_undefined(Hearing *hearing);
void verdict_on_barriers(Hearing *hearing);
void verdict_on_outsider(Hearing *hearing);
void verdict_on_log(Hearing *hearing);
void verdict_on_holes(Hearing *hearing);
void verdict_on_shortage(Hearing *hearing);
