// What signal handlers need to know of the processor.
#pragma once

#include <signal.h>
#include <ucontext.h>

#include "base/base.h"

// QEMU 7 calls signal handlers with a stack that is not aligned.
#ifdef __x86_64__
#define SIGNAL_HANDLER __attribute__((force_align_arg_pointer))
#else
#define SIGNAL_HANDLER
#endif

// Whether the access that faulted was a write. False where that is not told.
static inline bool machine_was_writing(const ucontext_t *machine)
{
#ifdef __x86_64__
    return machine->uc_mcontext.gregs[REG_ERR] & 2;
#else
    enum { WRITE_NOT_READ = 1 << 6 };
    const uint8_t *records = machine->uc_mcontext.__reserved;
    for (const struct _aarch64_ctx *head; (head = (const void *)records)->magic;
         records += head->size)
        if (head->magic == ESR_MAGIC)
            return ((const struct esr_context *)head)->esr & WRITE_NOT_READ;
    return false;
#endif
}
