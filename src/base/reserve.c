// The reserve is a stack of slices that are never touched. They count against the limits of a
// process, and take none of the machine's memory.
#include "base/reserve.h"

#include <stdlib.h>
#include <sys/mman.h>

#include "base/spin_lock.h"

enum {
    SLICE_BYTES = 1 << 20,
    USUAL_SLICES = 32, // glibc may have to copy a block of this size to make it grow
    SLICES_PER_THREAD = 4,
    MOST_THREADS = 32,
    SPARE_SLICES = 8, // may be spent before work is refused
};

typedef struct {
    void *bytes;
    bool is_mapped;
} Slice;

static SpinLock lock;
static Slice slices[USUAL_SLICES + SLICES_PER_THREAD * MOST_THREADS + SPARE_SLICES];
static atomic_uint held, needed;

static _Thread_local struct {
    bool is_short;
    void (*alarm)(void *argument);
    void *argument;
} thread;

// A mapping helps every thread once it is given back. But what was freed may be stuck in the heap.
static bool take_slice(void)
{
    void *pages =
        mmap(NULL, SLICE_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    Slice slice = pages != MAP_FAILED ? (Slice){pages, true} : (Slice){malloc(SLICE_BYTES)};
    if (slice.bytes)
        slices[held++] = slice;
    return slice.bytes;
}

static bool give_slice_back(void)
{
    if (!held)
        return false;
    Slice slice = slices[--held];
    if (slice.is_mapped)
        munmap(slice.bytes, SLICE_BYTES);
    else
        free(slice.bytes);
    return true;
}

// The last slice that the system has is left to the program.
static bool refill(void)
{
    spin_lock(&lock);
    unsigned before = held;
    while (held < needed + SPARE_SLICES && take_slice())
        continue;
    if (held > before && held < needed + SPARE_SLICES)
        give_slice_back();
    bool is_enough = held >= needed;
    spin_unlock(&lock);
    return is_enough;
}

// Under a tight limit a smaller reserve is better than one that leaves nothing to work with.
bool reserve_start(unsigned threads)
{
    unsigned wanted = USUAL_SLICES + SLICES_PER_THREAD * LESSER(threads, MOST_THREADS);
    while (!has_room_twice_over((size_t)(wanted + SPARE_SLICES) * SLICE_BYTES)) {
        wanted = wanted * 3 / 4;
        if (wanted < SLICES_PER_THREAD)
            return false;
    }
    needed = wanted;
    return reserve_renew();
}

bool reserve_renew(void)
{
    thread.is_short = held < needed && !refill();
    return !thread.is_short;
}

bool reserve_is_short(void)
{
    return thread.is_short;
}

bool reserve_has_room(size_t size)
{
    if (size > SLICE_BYTES && needed && !thread.is_short) {
        void *volatile trial = malloc(size); // or the compiler leaves both calls out
        if (!trial)
            reserve_note_shortage();
        free(trial);
    }
    return !thread.is_short;
}

void reserve_set_alarm(void (*alarm)(void *argument), void *argument)
{
    thread.alarm = alarm;
    thread.argument = argument;
}

void reserve_note_shortage(void)
{
    thread.is_short = needed;
    if (thread.alarm)
        thread.alarm(thread.argument);
}

bool reserve_spend(void)
{
    reserve_note_shortage();
    spin_lock(&lock);
    bool has_given = give_slice_back();
    spin_unlock(&lock);
    return has_given;
}
