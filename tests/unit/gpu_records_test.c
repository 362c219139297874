// Where the GPU engine places allocations, and how it finds them again.
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "gpu/records.h"

#define MIB (UINT64_C(1) << 20)

static const Region region = {UINT64_C(1) << 45, 28, 64};

static void allocations_keep_their_distance_and_rest_when_freed(void **state)
{
    (void)state;
    records_use_region(region);
    Record *small = records_place(100), *large = records_place(300 * MIB);
    uint64_t stale = small->allocation.address, start = large->allocation.address;
    assert_ptr_equal(record_near(stale - 64 * MIB), small);
    assert_ptr_equal(record_near(stale + 64 * MIB), small);
    assert_ptr_equal(record_near(start - 300 * MIB), large);
    assert_ptr_equal(record_near(start + 600 * MIB), large);

    small->allocation.is_freed = true;
    for (unsigned left = region.slot_count - large->first_slot - large->slot_count; left; left--)
        assert_true(records_place(100)->allocation.address > start);
    assert_true(record_near(stale)->allocation.is_freed);
    assert_int_equal(records_place(100)->allocation.address, stale);
    assert_null(records_place(100));
    assert_null(records_place(UINT64_MAX));
}

static void foreign_memory_is_near_up_to_the_end_of_its_gap(void **state)
{
    (void)state;
    for (uint64_t at = 9; at > 0; at--)
        records_add_foreign(ALLOCATION_MANAGED, at * 1000, 100, 50);
    for (uint64_t at = 1000; at <= 9000; at += 1000) {
        assert_null(record_near(at - 1));
        assert_int_equal(allocation_near(at + 149)->address, at);
        assert_null(record_near(at + 150));
    }
    Bounds between = records_clip((Bounds){0, MIB}, 4500);
    assert_int_equal(between.start, 4150);
    assert_int_equal(between.end, 5000);

    records_add_foreign(ALLOCATION_PINNED, 2050, 1000, 0);
    assert_null(record_near(2000));
    assert_int_equal(allocation_near(3000)->kind, ALLOCATION_PINNED);
    assert_int_equal(allocation_near(4000)->kind, ALLOCATION_MANAGED);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(allocations_keep_their_distance_and_rest_when_freed),
        cmocka_unit_test(foreign_memory_is_near_up_to_the_end_of_its_gap),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
