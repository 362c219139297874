// enter_library: see loader.h. It keeps every register that can hold an argument.
#include "entry/entry.h"

    .globl enter_library
    .hidden enter_library
    .type enter_library, %function
enter_library:
#ifdef __x86_64__
    mov library_entrance(%rip), %r10
    test %r10, %r10
    jnz 1f
    .irp register, rdi, rsi, rdx, rcx, r8, r9, r11
    push %\register
    .endr
    call load_library
    mov %rax, %r10
    .irp register, r11, r9, r8, rcx, rdx, rsi, rdi
    pop %\register
    .endr
1:  jmp *%r10
#else
    adrp x16, library_entrance
    add x16, x16, :lo12:library_entrance
    ldar x16, [x16]
    cbnz x16, 1f
    stp x29, x30, [sp, #-96]!
    stp x0, x1, [sp, #16]
    stp x2, x3, [sp, #32]
    stp x4, x5, [sp, #48]
    stp x6, x7, [sp, #64]
    stp x8, x9, [sp, #80]
    bl load_library
    mov x16, x0
    ldp x0, x1, [sp, #16]
    ldp x2, x3, [sp, #32]
    ldp x4, x5, [sp, #48]
    ldp x6, x7, [sp, #64]
    ldp x8, x9, [sp, #80]
    ldp x29, x30, [sp], #96
1:  br x16
#endif
    .size enter_library, . - enter_library
