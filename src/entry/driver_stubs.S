// The driver's names, and the one way in that all names share.
#include "entry/entry.h"

    .balign STUB_SIZE
    .globl driver_stubs
    .hidden driver_stubs
driver_stubs:
.set number, 0
#define ENTRY(name) stub name, number; .set number, number + 1
#include "driver_entries.def"

// Calls call_dispatch(number, words, return address, address for a returned struct).
    .balign 16
    .globl warpsan_enter
    .type warpsan_enter, %function
warpsan_enter:
    .cfi_startproc
#ifdef __x86_64__
    push %rbp
    .cfi_def_cfa_offset 16
    .cfi_offset %rbp, -16
    mov %rsp, %rbp
    .cfi_def_cfa_register %rbp
    .set word, CALL_WORDS - REGISTER_WORDS
    .rept word
    .set word, word - 1
    pushq 16 + 8 * word(%rbp)
    .endr
    push %r9
    push %r8
    push %rcx
    push %rdx
    push %rsi
    push %rdi
    mov %r11d, %edi
    mov %rsp, %rsi
    mov 8(%rbp), %rdx
    xor %ecx, %ecx // it is the first word
    call call_dispatch
    leave
    .cfi_def_cfa %rsp, 8
    ret
#else
    stp x29, x30, [sp, #-16]!
    .cfi_def_cfa_offset 16
    .cfi_offset x29, -16
    .cfi_offset x30, -8
    mov x29, sp
    .cfi_def_cfa_register x29
    .set word, CALL_WORDS - REGISTER_WORDS
    .rept word / 2
    .set word, word - 2
    ldp x10, x11, [x29, #16 + 8 * word]
    stp x10, x11, [sp, #-16]!
    .endr
    stp x6, x7, [sp, #-16]!
    stp x4, x5, [sp, #-16]!
    stp x2, x3, [sp, #-16]!
    stp x0, x1, [sp, #-16]!
    mov w0, w9
    mov x1, sp
    mov x2, x30
    mov x3, x8
    bl call_dispatch
    mov sp, x29
    ldp x29, x30, [sp], #16
    .cfi_def_cfa sp, 0
    ret
#endif
    .cfi_endproc
    .size warpsan_enter, . - warpsan_enter
