// Calls that make a stream write a word of memory, or wait for one.
#include <string.h>

#include "api/call.h"
#include "device/buffer.h"
#include "device/copy.h"

static CUresult check_word(uint64_t address, unsigned size)
{
    if (address % size)
        return mistake(CUDA_ERROR_INVALID_VALUE, "align the word to its size",
                       "%s is given an address that is no multiple of %u", caller()->name, size);
    Work probe;
    return fill_prepare(&probe, (Fill){{address}, {size, 1, 1}, 0, 1});
}

static CUresult write_word(Stream *stream, uint64_t address, uint64_t value, unsigned size)
{
    TRY(check_word(address, size));
    for (unsigned at = 0; at < size; at += sizeof(uint32_t))
        TRY(fill_submit((Fill){{address + at}, {4, 1, 1}, (uint32_t)(value >> 8 * at), 4}, stream));
    return CUDA_SUCCESS;
}

static bool is_met(uint64_t word, uint64_t value, unsigned size, unsigned flags)
{
    uint64_t mask = low_bits(8 * size);
    switch (flags & ~(unsigned)CU_STREAM_WAIT_VALUE_FLUSH) {
    case CU_STREAM_WAIT_VALUE_GEQ:
        return ((word - value) & mask) <= mask / 2;
    case CU_STREAM_WAIT_VALUE_EQ:
        return word == (value & mask);
    case CU_STREAM_WAIT_VALUE_AND:
        return word & value;
    default:
        return ~(word | value) & mask;
    }
}

// Work runs in the order of submission, so only earlier work can end the wait. Which piece did is
// not known: the stream is ordered after them all.
static CUresult await_word(Stream *stream, uint64_t address, uint64_t value, unsigned size,
                           unsigned flags)
{
    TRY(check_flags(flags, CU_STREAM_WAIT_VALUE_NOR | CU_STREAM_WAIT_VALUE_FLUSH));
    if (stream->capture)
        return unsupported_with("a captured stream");
    queue_drain();
    TRY(check_word(address, size));
    const Allocation *allocation = buffer_at(address);
    uint64_t word = 0;
    memcpy(&word, allocation->bytes + (address - allocation->address), size);
    if (!is_met(word, value, size, flags))
        return unsupported_with("a value that is written only after the call");
    work_clock_join(stream_begin(stream), &stream->context->all_work);
    stream_advance(stream);
    return CUDA_SUCCESS;
}

static unsigned word_size(void)
{
    return strstr(caller()->name, "64") ? 8 : 4;
}

static CUresult write_value(Stream *stream, uint64_t address, uint64_t value)
{
    return write_word(stream, address, value, word_size());
}

static CUresult await_value(Stream *stream, uint64_t address, uint64_t value, unsigned flags)
{
    return await_word(stream, address, value, word_size(), flags);
}

// Barriers and flushes have nothing to do here.
static CUresult run_batch(Stream *stream, unsigned count, const CUstreamBatchMemOpParams *steps)
{
    for (const CUstreamBatchMemOpParams *step = steps; step < steps + count; step++) {
        CUstreamBatchMemOpType type = step->operation;
        if (type == CU_STREAM_MEM_OP_WRITE_VALUE_32 || type == CU_STREAM_MEM_OP_WRITE_VALUE_64)
            TRY(write_word(stream, step->writeValue.address, step->writeValue.value64,
                           type == CU_STREAM_MEM_OP_WRITE_VALUE_64 ? 8 : 4));
        else if (type == CU_STREAM_MEM_OP_WAIT_VALUE_32 || type == CU_STREAM_MEM_OP_WAIT_VALUE_64)
            TRY(await_word(stream, step->waitValue.address, step->waitValue.value64,
                           type == CU_STREAM_MEM_OP_WAIT_VALUE_64 ? 8 : 4, step->waitValue.flags));
        else if (type != CU_STREAM_MEM_OP_BARRIER && type != CU_STREAM_MEM_OP_FLUSH_REMOTE_WRITES)
            return unsupported_with("this type of operation");
    }
    return CUDA_SUCCESS;
}

const Call stream_value_calls[] = {
    CALL("cuStreamWriteValue32+ cuStreamWriteValue64+", "s", write_value),
    CALL("cuStreamWaitValue32+ cuStreamWaitValue64+", "s", await_value),
    CALL("cuStreamBatchMemOp+", "s.o", run_batch),
    {0},
};
