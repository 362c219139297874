// Checks copies and fills, and submits them with the waiting that CUDA promises for each kind.
#pragma once

#include "device/stream.h"

// Where the program says that one side of a copy is.
typedef enum { ON_HOST, ON_DEVICE, ANYWHERE } Residence;

typedef struct {
    Residence to, from;
} Direction;

static inline Copy linear_copy(uint64_t to, uint64_t from, uint64_t size)
{
    return (Copy){{to, size, size}, {from, size, size}, {size, 1, 1}};
}

// These check the request and make it into work. An empty box gives WORK_NOTHING.
CUresult copy_prepare(Work *work, Copy copy, Direction direction);
CUresult fill_prepare(Work *work, Fill fill);

// Checks that the memory of prepared work is still there.
CUresult copy_check_again(const Work *work);

// `stream` is NULL for the calls that have none.
CUresult copy_submit(Copy copy, Direction direction, Stream *stream);
CUresult fill_submit(Fill fill, Stream *stream);
