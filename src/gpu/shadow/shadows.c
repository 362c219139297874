// Gives each allocation its cells and written bytes, and keeps the kernels' tables of them in step.
#include "gpu/shadow/shadows.h"

#include <pthread.h>

#include "base/settings.h"
#include "gpu/shadow/staging.h"
#include "gpu/shadow/storage.h"
#include "report/channel.h"

#define SHADOWS_ADDRESS(field) (engine_region()->start + SHADOWS_OFFSET + offsetof(Shadows, field))

_Static_assert(sizeof(Shadows) <= SINK_OFFSET - SHADOWS_OFFSET, "the sink follows them");

// One of the two things that the checks keep for each word.
typedef struct {
    unsigned check, bytes_per_word;
    size_t table; // its offset in Shadows
    Store store;
} Layer;

enum { CELLS, WRITTEN, LAYER_COUNT };

typedef struct {
    Slots slots;
    Storage storage[LAYER_COUNT];
} Shade;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static Layer layers[LAYER_COUNT] = {
    [CELLS] = {CHECKS_RACES, sizeof(Cell), offsetof(Shadows, cells)},
    [WRITTEN] = {CHECKS_INIT, 1, offsetof(Shadows, written)},
};
static Map shades; // by first slot
static Store pool_store = {.skips_clearing = true, .may_take_all = true};
static Store lent_store = {.may_take_all = true};
static Storage pool, lent;
static bool is_provided, has_unforgiven;

unsigned shadow_checks(void)
{
    const Settings *chosen = settings();
    unsigned checks = (chosen->check_races ? CHECKS_RACES : 0) |
                      (chosen->check_sync ? CHECKS_SYNC : 0) |
                      (chosen->check_init ? CHECKS_INIT : 0);
    return checks && chosen->strict ? checks | CHECKS_STRICTLY : checks;
}

void shadows_drop(unsigned checks, const char *reason)
{
    checks &= shadow_checks();
    if (checks & CHECKS_RACES)
        report_dropped_check("race", reason);
    if (checks & CHECKS_SYNC)
        report_dropped_check("sync", reason);
    if (checks & CHECKS_INIT)
        report_dropped_check("init", reason);
}

static uint64_t table_of(const Layer *layer)
{
    return engine_region()->start + SHADOWS_OFFSET + layer->table;
}

static void publish(const Layer *layer, Slots slots, uint64_t entry)
{
    engine_fill(table_of(layer) + slots.first * sizeof entry, &entry, sizeof entry, slots.count);
}

static void drop_for_room(const Layer *layer)
{
    shadows_drop(layer->check, "the GPU has no room for its state of some allocations; a smaller "
                               "input, or fewer checks at once, would leave some");
}

// The bytes that say what is written are the smaller part, and get their room first.
void shadows_attach(Slots slots, Bounds bounds)
{
    if (!(shadow_checks() & (CHECKS_RACES | CHECKS_INIT)))
        return;
    Shade *shade = NEW(Shade);
    shade->slots = slots;
    uint64_t words = (bounds.end - bounds.start + WORD - 1) / WORD;
    pthread_mutex_lock(&lock);
    map_put(&shades, slots.first, shade);
    for (unsigned at = LAYER_COUNT; at--;) {
        Layer *layer = &layers[at];
        if (!(shadow_checks() & layer->check))
            continue;
        Storage storage = shade->storage[at] =
            store_take(&layer->store, words * layer->bytes_per_word);
        if (storage.chunk)
            publish(layer, slots, storage.address - bounds.start / WORD * layer->bytes_per_word);
        else
            drop_for_room(layer);
    }
    has_unforgiven = true;
    pthread_mutex_unlock(&lock);
}

static void take_away(Shade *shade, unsigned at)
{
    if (shade->storage[at].chunk)
        publish(&layers[at], shade->slots, 0);
    store_give_back(&layers[at].store, &shade->storage[at]);
}

void shadows_detach(Slots slots)
{
    pthread_mutex_lock(&lock);
    Shade *shade = map_remove(&shades, slots.first);
    for (unsigned at = 0; shade && at < LAYER_COUNT; at++)
        take_away(shade, at);
    pthread_mutex_unlock(&lock);
    free(shade);
}

// Kernels lose sight of it first, since other threads may go on launching them.
static bool give_up_layer(unsigned at)
{
    uint64_t before = layers[at].store.bytes;
    if (engine_clear(table_of(&layers[at]), MOST_SLOTS * sizeof(uint64_t)) != CUDA_SUCCESS ||
        DRIVER(cuCtxSynchronize)() != CUDA_SUCCESS)
        return false;
    FOR_EACH_ENTRY(entry, &shades)
        store_give_back(&layers[at].store, &((Shade *)entry->value)->storage[at]);
    if (layers[at].store.bytes < before)
        drop_for_room(&layers[at]);
    return layers[at].store.bytes < before;
}

uint64_t shadows_held(void)
{
    pthread_mutex_lock(&lock);
    uint64_t held = layers[CELLS].store.bytes + layers[WRITTEN].store.bytes;
    pthread_mutex_unlock(&lock);
    return held;
}

bool shadows_make_room(uint64_t size)
{
    size_t free_bytes = 0, total;
    DRIVER(cuMemGetInfo)(&free_bytes, &total);
    uint64_t held = shadows_held();
    pthread_mutex_lock(&lock);
    bool has_made_room = held && size <= free_bytes + held && !engine_has_captures() &&
                         DRIVER(cuCtxSynchronize)() == CUDA_SUCCESS &&
                         (give_up_layer(CELLS) || give_up_layer(WRITTEN));
    pthread_mutex_unlock(&lock);
    return has_made_room;
}

// Without room for them, blocks and accesses say so as they come.
void shadows_provide(void)
{
    pthread_mutex_lock(&lock);
    if (!is_provided) {
        uint32_t words =
            LESSER(engine_attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT) * POOL_WORDS_PER_SM,
                   MOST_POOL_WORDS);
        if (!pool.chunk)
            pool = store_take(&pool_store, (uint64_t)words * UNITS_PER_WORD * POOL_UNIT);
        if (!lent.chunk && shadow_checks() & CHECKS_RACES)
            lent = store_take(&lent_store, sizeof(LentLines));
        Fixtures given = {(char *)pool.address, (LentLines *)lent.address, pool.chunk ? words : 0};
        engine_clear(SHADOWS_ADDRESS(current), offsetof(Shadows, told));
        is_provided = engine_write(SHADOWS_ADDRESS(fixtures), &given, sizeof given) == CUDA_SUCCESS;
    }
    pthread_mutex_unlock(&lock);
}

void shadows_note_ended_launch(void)
{
    pthread_mutex_lock(&lock);
    is_provided = false;
    pthread_mutex_unlock(&lock);
}

// The bytes stay mapped, since running kernels may still go to them.
void shadows_forgive(void)
{
    staging_excuse_all();
    pthread_mutex_lock(&lock);
    if (has_unforgiven && engine_enter(NULL) == CUDA_SUCCESS &&
        engine_clear(table_of(&layers[WRITTEN]), MOST_SLOTS * sizeof(uint64_t)) == CUDA_SUCCESS)
        has_unforgiven = false;
    pthread_mutex_unlock(&lock);
}

void shadows_forget_turns(void)
{
    pthread_mutex_lock(&lock);
    store_clear(&layers[CELLS].store);
    store_clear(&lent_store);
    engine_clear(SHADOWS_ADDRESS(told), TOLD_SIZE * sizeof(uint64_t));
    pthread_mutex_unlock(&lock);
}
