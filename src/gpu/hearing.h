// One question from a kernel, with all that the host knows about it. The records are locked.
#pragma once

#include "check/inquiry.h"
#include "gpu/program.h"
#include "memory/allocation.h"

typedef struct {
    const Question *question;
    const LoggedAccess *log;
    Program *program;
    const Probe *probe;
    GpuKernel kernel;
    Witness witness;
    Place place;
    ThreadId thread;
    uint32_t answer; // ANSWER_GO_ON unless the launch has to end
} Hearing;

// As allocation_near, but it also knows the heap block of the question, which it builds in `block`.
const Allocation *hearing_object_near(const Hearing *hearing, uint64_t address, Allocation *block);

// Reports the access unless it is good, and returns the answer.
uint32_t hearing_judge_access(Hearing *hearing, Bounds *allowed);
