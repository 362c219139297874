// Every object that has a global address. Each owns a territory much larger than itself, so an
// address alone tells which object it strayed from. Safe under threads.
#pragma once

#include "memory/byte_set.h"
#include "ptx/module.h"
#include "report/finding.h"

typedef enum {
    ALLOCATION_DEVICE,
    ALLOCATION_MANAGED,
    ALLOCATION_PINNED,
    ALLOCATION_REGISTERED, // the program's own host memory; its territory is just its bytes
    ALLOCATION_VARIABLE,   // a module's global variable
    ALLOCATION_CONSTANT,   // a module's constant variable
    ALLOCATION_HEAP,       // from malloc in device code
} AllocationKind;

// Who allocated or freed: host code, or a thread of a kernel.
typedef struct {
    const HostStack *host;
    const PtxInstruction *instruction;
} Actor;

// What device code allocates from.
typedef struct {
    _Atomic uint64_t in_use; // bytes
} Heap;

typedef struct Allocation {
    uint64_t address, size; // aligned to 256 bytes at least, unless registered or on the heap
    uint8_t *bytes;         // the contents, aligned like `address` to 16 bytes, and never protected
    AllocationKind kind;
    uint64_t serial; // tells this allocation from others that the record holds before and after
    bool has_shared_pages; // a reserved range, into whose contents others map pages
    atomic_bool has_pools; // now or earlier; see pools.h
    atomic_bool is_freed;
    bool is_variable, is_array; // of a module, which may be managed; a CUDA array
    bool is_read_only;          // for kernels, by the way it was registered
    const HostStack *released;  // set once the host has freed it, even if its stream has not yet
    const char *name;           // of a variable; see allocation_set_name
    Actor allocated, freed;
    ByteSet defined; // always full where the host can write unseen

    // State of the race check, which maps it on first use. It is unmapped with the contents.
    _Atomic(void *) shadow;
    size_t shadow_size;
    _Atomic(struct ShadowPiece *) shadow_pieces;

    Heap *_Atomic heap;            // that a block counts against, or NULL
    struct AllocationOwner *owner; // the device layer's
} Allocation;

// NULL if there is no memory for it. The contents are zero, and at least 64 bytes after them may be
// read. Heap blocks and device memory start undefined.
Allocation *allocation_create(AllocationKind kind, uint64_t size, Actor actor);

// Makes the program's own memory known; nothing after it may be read. NULL if some of it already
// is.
Allocation *allocation_register(void *bytes, uint64_t size, Actor actor);

// For a replay: an allocation with the kind, address, size and `is_freed` of `saved`, which the
// host cannot see whatever its kind. It starts undefined. See restored.h. NULL if there is no
// memory.
Allocation *allocation_restore(const Allocation *saved, uint64_t reach_start, uint64_t reach_end);

// The name is copied.
void allocation_set_name(Allocation *allocation, const char *name);

// Says that a range is about to be written as a whole, so that it can get huge pages.
void allocation_will_fill(const Allocation *allocation, uint64_t offset, uint64_t length);

// Zeroes a very large range by giving its pages back. False, with nothing done, for any other.
bool allocation_clear_lazily(const Allocation *allocation, uint64_t offset, uint64_t length);

// More state for the race check, not zeroed. It goes with the contents, or when it is trimmed.
void *allocation_extend_shadow(Allocation *allocation, size_t size);
void allocation_trim_shadow(Allocation *allocation);

// Marks it freed. The contents stay readable until allocation_collect. The record is used again
// once many later ones have been freed, so a pointer to it always stays valid.
void allocation_free(Allocation *allocation, Actor actor);

// Releases the contents of what was freed. No launch may be running.
void allocation_collect(void);

// The same for heap blocks alone, during a launch whose workers all pause.
void allocation_collect_heap(void);

// The allocation, live or freed, whose territory holds `address`; NULL if there is none. It takes
// no lock for addresses in the region of layout.h.
Allocation *allocation_near(uint64_t address);

// Visits every allocation that is live now, oldest first. The visitor may free them.
void allocation_visit(void (*visit)(Allocation *allocation, void *argument), void *argument);

// Clears the references to the instructions of a module that is about to be freed.
void allocation_forget_module(const PtxModule *module);

static inline bool allocation_contains(const Allocation *allocation, uint64_t address)
{
    return address - allocation->address < allocation->size;
}

static inline bool allocation_contains_range(const Allocation *allocation, uint64_t address,
                                             uint64_t size)
{
    return allocation_contains(allocation, address) &&
           size <= allocation->address + allocation->size - address;
}

static inline bool allocation_is_writable(const Allocation *allocation)
{
    return allocation->kind != ALLOCATION_CONSTANT && !allocation->is_read_only;
}

static inline bool allocation_is_on_host(const Allocation *allocation)
{
    return allocation->kind == ALLOCATION_PINNED || allocation->kind == ALLOCATION_REGISTERED;
}

static inline bool allocation_is_host_visible(const Allocation *allocation)
{
    return allocation->kind == ALLOCATION_MANAGED || allocation_is_on_host(allocation);
}
