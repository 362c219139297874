// The hash map against a plain array.
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/map.h"

static void agrees_with_an_array(void **state)
{
    (void)state;
    enum { KEYS = 500, STEPS = 50000 };
    static char values[KEYS];
    bool is_present[KEYS] = {0};
    Map map = {0};
    for (uint64_t step = 0; step < STEPS; step++) {
        uint64_t key = scramble(step) % KEYS;
        void *expected = is_present[key] ? &values[key] : NULL;
        assert_ptr_equal(map_get(&map, key), expected);
        is_present[key] = scramble(~step) % 2;
        if (is_present[key])
            map_put(&map, key, &values[key]);
        else
            assert_ptr_equal(map_remove(&map, key), expected);
    }
    map_release(&map);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(agrees_with_an_array)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
