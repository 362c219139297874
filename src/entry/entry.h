// How a CUDA call gets from its exported name to the code. Every name is a stub that puts a number
// in a scratch register and jumps to warpsan_enter. This file is also read by the assembler.
#pragma once

// The number: an index into the driver's or the runtime's sorted names, and above it the runtime's
// major version, or 0 for the driver.
#define ENTRY_INDEX_BITS 11
#define STUB_SIZE 16

// warpsan_enter gathers a call's arguments as words: those in registers, then those on the stack.
#ifdef __x86_64__
#define REGISTER_WORDS 6
#else
#define REGISTER_WORDS 8
#endif
#define CALL_WORDS 20

#ifdef __ASSEMBLER__
// clang-format off
.macro stub name, number
    .balign STUB_SIZE
    .globl \name
    .type \name, %function
\name:
#ifdef __x86_64__
    mov $(\number), %r11d
    jmp *warpsan_enter@GOTPCREL(%rip)
#else
    mov w9, #(\number)
    adrp x16, :got:warpsan_enter
    ldr x16, [x16, :got_lo12:warpsan_enter]
    br x16
#endif
    .size \name, . - \name
.endm

.section .note.GNU-stack, "", %progbits
.text
// clang-format on
#endif
