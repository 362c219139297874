// The records of allocations, from creation until long after they are freed.
#include "memory/allocation.h"

#include <pthread.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/list.h"
#include "base/reserve.h"
#include "memory/contents.h"
#include "memory/restored.h"
#include "memory/territory.h"

enum { REMEMBERED_FREES = 16384, DEVICE_ALIGNMENT = 512, LARGE_ALIGNMENT = 2 << 20 };

typedef struct AllocationRecord {
    Allocation allocation;
    Territory *territory;                     // NULL for registered memory
    _Atomic(struct AllocationRecord *) older; // what was in the territory before
    struct AllocationRecord *newer;
    struct AllocationRecord *previous, *next; // in the chain for its stage of life
} Record;

typedef struct {
    Record *first, *last;
    size_t count;
} Chain;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static Chain live, freed, remembered;
static atomic_bool has_freed;
static LIST(Allocation *) registered; // live ones, by address
static uint64_t last_serial;
static bool has_restored;

static void chain_append(Chain *chain, Record *record)
{
    record->previous = chain->last;
    record->next = NULL;
    *(chain->last ? &chain->last->next : &chain->first) = record;
    chain->last = record;
    chain->count++;
}

static void chain_remove(Chain *chain, Record *record)
{
    *(record->previous ? &record->previous->next : &chain->first) = record->next;
    *(record->next ? &record->next->previous : &chain->last) = record->previous;
    chain->count--;
}

// Records are reused but never freed, so a lookup that holds no lock reads valid memory.
static Record *new_record(void)
{
    if (remembered.count <= REMEMBERED_FREES)
        return NEW(Record);
    Record *oldest = remembered.first;
    chain_remove(&remembered, oldest);
    if (oldest->newer)
        oldest->newer->older = NULL;
    else if (oldest->territory)
        oldest->territory->newest = NULL;
    oldest->newer = NULL;
    free((void *)oldest->allocation.name);
    return oldest;
}

static Allocation *add_record(const Allocation *made, Territory *territory)
{
    Record *record = new_record();
    Allocation *allocation = &record->allocation;
    memcpy(allocation, made, sizeof *made);
    allocation->serial = ++last_serial;
    bool starts_undefined = made->kind == ALLOCATION_DEVICE || made->kind == ALLOCATION_HEAP;
    byte_set_init(&allocation->defined, made->size, !starts_undefined);
    record->territory = territory;
    record->older = territory ? territory->newest : NULL;
    if (record->older)
        record->older->newer = record;
    if (territory)
        territory->newest = record;
    chain_append(&live, record);
    return allocation;
}

// Variables and heap blocks come by the hundred, and must leave the huge territories to arrays.
static Tier best_tier(AllocationKind kind)
{
    if (kind == ALLOCATION_HEAP)
        return TIER_MEDIUM;
    return kind == ALLOCATION_VARIABLE || kind == ALLOCATION_CONSTANT ? TIER_LARGE : TIER_HUGE;
}

static uint64_t alignment_for(const Allocation *allocation)
{
    uint64_t page = (uint64_t)getpagesize();
    if (allocation->size && allocation->size % LARGE_ALIGNMENT == 0)
        return LARGE_ALIGNMENT;
    return allocation_is_host_visible(allocation) || allocation->size > page ? page
                                                                             : DEVICE_ALIGNMENT;
}

Allocation *allocation_create(AllocationKind kind, uint64_t size, Actor actor)
{
    Allocation made = {.kind = kind, .size = size, .allocated = actor};
    uint64_t alignment = alignment_for(&made);
    Allocation *allocation = NULL;
    pthread_mutex_lock(&lock);
    Territory *territory;
    do
        territory = territory_claim(best_tier(kind), allocation_is_host_visible(&made), size,
                                    alignment, &made.address);
    while (territory && restored_near(made.address));
    if (territory && reserve_has_room(byte_set_least_cost(size)) && contents_create(&made))
        allocation = add_record(&made, territory);
    else if (territory)
        territory_vacate(territory);
    pthread_mutex_unlock(&lock);
    return allocation;
}

Allocation *allocation_restore(const Allocation *saved, uint64_t reach_start, uint64_t reach_end)
{
    Allocation made = {.address = saved->address, .size = saved->is_freed ? 0 : saved->size};
    if (!saved->is_freed && !contents_create(&made))
        return NULL;
    pthread_mutex_lock(&lock);
    Allocation *allocation = add_record(&made, NULL);
    pthread_mutex_unlock(&lock);
    allocation->kind = saved->kind;
    allocation->size = saved->size;
    allocation->is_freed = saved->is_freed;
    restored_add(allocation, reach_start, reach_end);
    has_restored = true;
    return allocation;
}

// The index of the first registered range that ends after `address`.
static size_t find_registered(uint64_t address)
{
    return LIST_SEARCH(&registered, range, (*range)->address + (*range)->size > address);
}

Allocation *allocation_register(void *bytes, uint64_t size, Actor actor)
{
    Allocation made = {.kind = ALLOCATION_REGISTERED,
                       .address = (uint64_t)bytes,
                       .size = size,
                       .bytes = bytes,
                       .allocated = actor};
    Allocation *allocation = NULL;
    pthread_mutex_lock(&lock);
    size_t at = find_registered(made.address);
    if (at == registered.count || registered.items[at]->address >= made.address + size) {
        allocation = add_record(&made, NULL);
        LIST_INSERT(&registered, at, allocation);
    }
    pthread_mutex_unlock(&lock);
    return allocation;
}

void allocation_set_name(Allocation *allocation, const char *name)
{
    size_t size = strlen(name) + 1;
    allocation->name = memcpy(allocate(size), name, size);
}

typedef struct ShadowPiece {
    struct ShadowPiece *next;
    char bytes[];
} ShadowPiece;

void *allocation_extend_shadow(Allocation *allocation, size_t size)
{
    ShadowPiece *piece = reallocate(NULL, sizeof *piece + size);
    piece->next = atomic_exchange(&allocation->shadow_pieces, piece);
    return piece->bytes;
}

void allocation_trim_shadow(Allocation *allocation)
{
    for (ShadowPiece *piece = atomic_exchange(&allocation->shadow_pieces, NULL), *next; piece;
         piece = next) {
        next = piece->next;
        free(piece);
    }
}

void allocation_free(Allocation *allocation, Actor actor)
{
    pthread_mutex_lock(&lock);
    if (!allocation->is_freed) {
        allocation->freed = actor;
        allocation->is_freed = true;
        contents_hide(allocation);
        if (allocation->kind == ALLOCATION_REGISTERED)
            LIST_REMOVE(&registered, find_registered(allocation->address));
        chain_remove(&live, (Record *)allocation);
        chain_append(&freed, (Record *)allocation);
        has_freed = true;
    }
    pthread_mutex_unlock(&lock);
}

static void collect(Record *record)
{
    Allocation *allocation = &record->allocation;
    contents_release(allocation);
    byte_set_release(&allocation->defined);
    sparse_free(allocation->shadow, allocation->shadow_size);
    allocation->shadow = NULL;
    allocation_trim_shadow(allocation);
    if (record->territory)
        territory_vacate(record->territory);
    chain_remove(&freed, record);
    chain_append(&remembered, record);
}

void allocation_collect(void)
{
    if (!has_freed)
        return;
    pthread_mutex_lock(&lock);
    has_freed = false;
    while (freed.first)
        collect(freed.first);
    pthread_mutex_unlock(&lock);
}

void allocation_collect_heap(void)
{
    pthread_mutex_lock(&lock);
    for (Record *record = freed.first, *next; record; record = next) {
        next = record->next;
        if (record->allocation.kind == ALLOCATION_HEAP)
            collect(record);
    }
    pthread_mutex_unlock(&lock);
}

static Allocation *registered_at(uint64_t address)
{
    pthread_mutex_lock(&lock);
    size_t at = find_registered(address);
    Allocation *found = at < registered.count ? registered.items[at] : NULL;
    pthread_mutex_unlock(&lock);
    return found && allocation_contains(found, address) ? found : NULL;
}

Allocation *allocation_near(uint64_t address)
{
    Allocation *restored = has_restored ? restored_near(address) : NULL;
    if (restored)
        return restored;
    Territory *territory = territory_at(address);
    if (!territory)
        return registered_at(address);
    Record *newest = territory->newest;
    for (Record *record = newest; record; record = record->older)
        if (allocation_contains(&record->allocation, address))
            return &record->allocation;
    return newest ? &newest->allocation : NULL;
}

void allocation_visit(void (*visit)(Allocation *allocation, void *argument), void *argument)
{
    LIST(Allocation *) found = {0};
    pthread_mutex_lock(&lock);
    for (Record *record = live.first; record; record = record->next)
        LIST_ADD(&found, &record->allocation);
    pthread_mutex_unlock(&lock);
    FOR_EACH_ITEM(allocation, &found)
        visit(*allocation, argument);
    LIST_FREE(&found);
}

static void forget_instruction(Actor *actor, const PtxModule *module)
{
    if (actor->instruction && actor->instruction->function->module == module)
        actor->instruction = NULL;
}

void allocation_forget_module(const PtxModule *module)
{
    const Chain *chains[] = {&live, &freed, &remembered};
    pthread_mutex_lock(&lock);
    for (size_t at = 0; at < COUNT_OF(chains); at++) {
        for (Record *record = chains[at]->first; record; record = record->next) {
            forget_instruction(&record->allocation.allocated, module);
            forget_instruction(&record->allocation.freed, module);
        }
    }
    pthread_mutex_unlock(&lock);
}
