// What CUDA.jl's runtime does inside kernels: exceptions and random numbers.
#pragma once

#include "check/inquiry.h"
#include "check/object.h"

bool julia_is_runtime_state(const Inquiry *inquiry, const Object *object);
void julia_note_exit(Witness *witness, Place place, ThreadId thread, unsigned thread_count);
