// The program that `warpsan launch` and `warpsan replay` run in place of the user's. It is
// installed beside the libraries, so that reports leave its frames out.
#pragma once

#include <cuda.h>
#include <errno.h>

#include "base/list.h"
#include "ptx/module.h"
#include "report/channel.h"

// `arguments` are the launch's own options, as --name=value, then --, the file and the values.
bool launch_from_words(char **arguments);

typedef struct {
    PtxType type;
    uint64_t count;
    CUdeviceptr address;
    uint32_t argument; // from 1
} Buffer;

typedef LIST(Buffer) Buffers;

// Fills a parameter's bytes from a text such as 7, f32[64]=0 or "u32[4] u64:4", and allocates the
// buffers that it names. False after a report.
bool argument_read(const char *text, const PtxVariable *parameter, uint8_t *bytes,
                   Buffers *buffers);

bool buffer_print(const Buffer *buffer);

// Why file_read has just failed.
static inline const char *why_unread(void)
{
    return errno == EINVAL ? "it is no regular file" : strerror(errno);
}

// Reports why the command cannot be carried out, and is false.
#define REFUSE(...) (report_unsupported(__VA_ARGS__), false)
