// Equal host stacks are one object and different ones are not, whether unwound or recognized.
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <pthread.h>

#include "report/host_stack.h"

enum { TURNS = 6, PATHS = 1 << TURNS };

static volatile unsigned lefts, rights; // keep the two calls distinct, and from being tail calls

// All paths end equally deep in the stack, and differ only in their return addresses.
static NEVER_INLINE const HostStack *descend(unsigned path, unsigned turns)
{
    const HostStack *stack;
    if (turns == 0) {
        stack = host_stack_here();
        __asm__ volatile("");
    } else if (path & 1) {
        lefts++;
        stack = descend(path >> 1, turns - 1);
        lefts++;
    } else {
        rights++;
        stack = descend(path >> 1, turns - 1);
        rights++;
    }
    return stack;
}

static void paths_are_told_apart(void **state)
{
    (void)state;
    const HostStack *first[PATHS] = {0};
    for (volatile unsigned step = 0; step < 9 * PATHS; step++) {
        unsigned path = step / 3 % PATHS; // thrice in a row, and again after it was forgotten
        const HostStack *stack = descend(path, TURNS);
        if (!first[path])
            first[path] = stack;
        for (unsigned other = 0; other < PATHS; other++)
            assert_int_equal(first[other] == stack, other == path);
    }
}

static void *capture_on_thread(void *unused)
{
    (void)unused;
    return (void *)descend(1, 2);
}

static void threads_share_stacks(void **state)
{
    (void)state;
    void *stacks[2];
    for (size_t i = 0; i < COUNT_OF(stacks); i++) {
        pthread_t thread;
        assert_int_equal(pthread_create(&thread, NULL, capture_on_thread, NULL), 0);
        pthread_join(thread, &stacks[i]);
    }
    assert_ptr_equal(stacks[0], stacks[1]);
}

static void deep_stack_is_cut(void **state)
{
    (void)state;
    assert_int_equal(descend(0, 1000)->count, MAX_HOST_FRAMES);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(paths_are_told_apart),
        cmocka_unit_test(threads_share_stacks),
        cmocka_unit_test(deep_stack_is_cut),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
