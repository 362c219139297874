// The order that streams and events give, against the transitive closure of what CUDA promises.
#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>
#include <string.h>

#include "device/buffer.h"
#include "device/copy.h"
#include "device/event.h"
#include "report/channel.h"

#include <cmocka.h>

enum { STREAMS = 5, STEPS = 60, BYTES = 200 };

typedef uint64_t Steps; // a bit for each step that comes before

static unsigned races;

static void count_race(Finding *finding)
{
    assert_int_equal(finding->kind, FINDING_STREAM_RACE);
    races++;
    finding_free(finding);
}

typedef struct {
    Stream *streams[STREAMS]; // the legacy stream, two blocking ones and two others
    Event *event;
    uint64_t address;
    Steps of_stream[STREAMS], of_event, of_host, of_byte[BYTES];
} World;

static Steps implied_before(const World *world, unsigned stream)
{
    const Steps *of = world->of_stream;
    return of[stream] | (stream == 0 ? of[1] | of[2] : stream <= 2 ? of[0] : 0);
}

static void write_bytes(World *world, unsigned stream, unsigned step, uint64_t random)
{
    uint64_t first = random % (BYTES - 8), length = 1 + (random >> 16) % 8;
    Steps before = implied_before(world, stream) | world->of_host, unordered = 0;
    for (uint64_t at = first; at < first + length; at++) {
        unordered |= world->of_byte[at] & ~before;
        world->of_byte[at] |= UINT64_C(1) << step;
    }
    world->of_stream[stream] = before | UINT64_C(1) << step;
    races = 0;
    Fill fill = {{world->address + first}, {length, 1, 1}, step, 1};
    assert_int_equal(fill_submit(fill, world->streams[stream]), CUDA_SUCCESS);
    assert_int_equal(races > 0, unordered != 0);
}

static void take_step(World *world, unsigned step, uint64_t random)
{
    unsigned stream = (unsigned)(random % STREAMS), choice = random >> 8 & 15;
    if (choice < 3) {
        event_record(world->event, world->streams[stream], 0);
        world->of_event = world->of_stream[stream] = implied_before(world, stream);
    } else if (choice < 6) {
        event_await_in_stream(world->streams[stream], world->event, 0);
        world->of_stream[stream] = implied_before(world, stream) | world->of_event;
    } else if (choice == 6) {
        stream_synchronize(world->streams[stream]);
        if (stream == 0)
            world->of_stream[0] = implied_before(world, 0);
        world->of_host |= world->of_stream[stream];
    } else {
        write_bytes(world, stream, step, random >> 16);
    }
}

static void races_are_the_unordered_overlaps(void **state)
{
    (void)state;
    report_set_sink(count_race);
    device_lock();
    *caller() = (Caller){"a test", 13};
    assert_int_equal(device_initialize(), CUDA_SUCCESS);
    for (uint64_t seed = 1; seed <= 500; seed++) {
        assert_int_equal(context_require(), CUDA_SUCCESS);
        World world = {.streams = {stream_default()}};
        for (unsigned at = 1; at < STREAMS; at++)
            world.streams[at] =
                stream_new(context_current(), at <= 2 ? STREAM_BLOCKING : STREAM_NON_BLOCKING, 0);
        Handle event;
        event_create(&event, seed % 2 ? CU_EVENT_DISABLE_TIMING : 0);
        world.event = handle_object(HANDLE_EVENT, event);
        buffer_allocate(&world.address, BYTES, ALLOCATION_DEVICE, 0);
        for (unsigned step = 0; step < STEPS; step++)
            take_step(&world, step, scramble(seed * STEPS + step));
        context_destroy(context_current());
    }
    device_unlock();
}

static void timelines_are_reused(void **state)
{
    (void)state;
    size_t before = order_host()->count;
    for (int count = 0; count < 1000; count++) {
        WorkClock clock = {0};
        Stamp stamp = order_stamp(&clock);
        assert_false(work_clock_covers(order_host(), stamp));
        work_clock_join(order_host(), &clock);
        assert_true(work_clock_covers(order_host(), stamp));
        LIST_FREE(&clock);
    }
    assert_in_range(order_host()->count, 1, before + 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(races_are_the_unordered_overlaps),
        cmocka_unit_test(timelines_are_reused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
