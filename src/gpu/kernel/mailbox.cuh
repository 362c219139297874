// How a thread puts a question to the host.
#pragma once

#include "gpu/protocol.h"

#define ENTRY_POINT extern "C" __device__ __noinline__
#define HELPER static __device__ __forceinline__

// The rewriter puts the region's address in the place of this name.
HELPER volatile DeviceState *device_state()
{
    uint64_t address;
    asm("mov.u64 %0, WARPSAN_REGION;" : "=l"(address));
    return (volatile DeviceState *)__cvta_global_to_generic(address);
}

// In one piece, since another thread may be replacing it.
HELPER Bounds load_bounds(const volatile Bounds *place)
{
    Bounds bounds;
    asm volatile("ld.volatile.v2.u64 {%0, %1}, [%2];"
                 : "=l"(bounds.start), "=l"(bounds.end)
                 : "l"(place));
    return bounds;
}

HELPER void store_bounds(volatile Bounds *place, Bounds bounds)
{
    asm volatile("st.volatile.v2.u64 [%0], {%1, %2};" ::"l"(place), "l"(bounds.start),
                 "l"(bounds.end));
}

// Reading first keeps the atomics of a full device from drowning the holder.
HELPER bool try_lock(volatile uint32_t *lock)
{
    if (*lock || atomicCAS((uint32_t *)lock, 0, 1))
        return false;
    __threadfence();
    return true;
}

HELPER void unlock(volatile uint32_t *lock)
{
    __threadfence();
    atomicExch((uint32_t *)lock, 0);
}

HELPER uint32_t dynamic_shared_size()
{
    uint32_t size;
    asm("mov.u32 %0, %%dynamic_smem_size;" : "=r"(size));
    return size;
}

HELPER void put_triple(volatile uint32_t *to, uint3 value)
{
    to[0] = value.x;
    to[1] = value.y;
    to[2] = value.z;
}

// The caller holds the mailbox's lock, and has filled in what is particular to its question. A
// fatal answer does not return: the thread makes the fault that the GPU would have reported.
ENTRY_POINT void __warpsan_ask(uint32_t topic, uint64_t probe)
{
    volatile Mailbox *mailbox = device_state()->mailbox;
    volatile Question *question = &mailbox->question;
    question->topic = topic;
    question->probe = probe;
    question->dynamic_size = dynamic_shared_size();
    put_triple(question->grid, gridDim);
    put_triple(question->block, blockDim);
    put_triple(question->block_index, blockIdx);
    put_triple(question->thread_index, threadIdx);
    uint32_t number = mailbox->answered + 1;
    __threadfence_system();
    mailbox->asked = number;
    while (mailbox->answered != number)
        ;
    __threadfence_system();
    uint32_t answer = mailbox->answer;
    if (answer == ANSWER_GO_ON)
        return;
    if (answer == ANSWER_LAUNCH_FAILED)
        __trap();
    uint64_t target = answer == ANSWER_MISALIGNED ? (uint64_t)device_state() + 1 : 0;
    asm volatile("st.volatile.global.u32 [%0], 0;" ::"l"(target));
    __threadfence_system();
    __trap();
}

// Runs `act` with the lock. The lanes of a warp that runs in lockstep must not wait for each other,
// so it is given back inside the loop.
template <typename Action> HELPER void with_lock(volatile uint32_t *lock, Action act)
{
    for (bool is_done = false; !is_done;) {
        if (try_lock(lock)) {
            act();
            unlock(lock);
            is_done = true;
        }
    }
}

template <typename Action> HELPER void with_mailbox(Action act)
{
    with_lock(&device_state()->mailbox_lock, [&] { act(&device_state()->mailbox->question); });
}
