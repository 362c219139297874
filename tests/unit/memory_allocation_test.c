// Territories, contents and footprints.
#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>

#include "memory/footprint.h"
#include "memory/layout.h"

#include <cmocka.h>

static Allocation *create(AllocationKind kind, uint64_t size)
{
    Allocation *allocation = allocation_create(kind, size, (Actor){0});
    assert_non_null(allocation);
    return allocation;
}

static void destroy(Allocation *allocation, void *unused)
{
    (void)unused;
    allocation_free(allocation, (Actor){0});
    allocation_collect();
}

static int destroy_all(void **state)
{
    allocation_visit(destroy, *state);
    return 0;
}

static void wrapped_indices_stay_in_the_territory(void **state)
{
    (void)state;
    for (int count = 0; count < 200; count++) {
        Allocation *allocation = create(ALLOCATION_DEVICE, 400);
        assert_in_range(allocation->address, UINT64_C(1) << 40, UINT64_C(1) << 47);
        assert_int_equal(allocation->address % 256, 0);
        assert_ptr_equal(allocation_near(allocation->address + (uint64_t)UINT32_MAX * 16),
                         allocation);
        assert_ptr_equal(allocation_near(allocation->address - (UINT64_C(16) << 31)), allocation);
    }
    assert_null(allocation_near(0));
    assert_null(allocation_near(layout()->parameters));
    assert_null(allocation_near(layout()->end));
}

static void a_stale_pointer_outlasts_the_reuse_of_its_territory(void **state)
{
    Allocation *stale = create(ALLOCATION_DEVICE, 4096);
    destroy(stale, *state);
    for (int count = 0; count < 10000; count++)
        destroy(create(ALLOCATION_DEVICE, 4096), *state);
    assert_ptr_equal(allocation_near(stale->address + 8), stale);
    assert_true(stale->is_freed);
}

static void records_are_reused_in_the_end(void **state)
{
    Allocation *old = create(ALLOCATION_DEVICE, 8);
    uint64_t serial = old->serial;
    destroy(old, *state);
    for (int count = 0; count < 40000; count++) {
        Allocation *allocation = create(ALLOCATION_DEVICE, 8);
        assert_ptr_equal(allocation_near(allocation->address), allocation);
        destroy(allocation, *state);
    }
    assert_int_not_equal(old->serial, serial);
}

static void all_tiers_fill_and_a_large_array_still_fits(void **state)
{
    (void)state;
    for (int count = 0; count < 50000; count++) {
        Allocation *allocation = create(ALLOCATION_DEVICE, 24);
        assert_ptr_equal(allocation_near(allocation->address + 100000), allocation);
        assert_ptr_equal(allocation_near(allocation->address - 100000), allocation);
    }
    Allocation *large = create(ALLOCATION_DEVICE, UINT64_C(8) << 30);
    assert_ptr_equal(allocation_near(large->address + large->size - 1), large);
    assert_int_equal(large->bytes[large->size + 63], 0);
    assert_null(allocation_create(ALLOCATION_DEVICE, UINT64_MAX - 10, (Actor){0}));
}

static void only_device_and_heap_memory_starts_undefined(void **state)
{
    (void)state;
    assert_false(byte_set_has_all(&create(ALLOCATION_DEVICE, 9)->defined, 8, 1));
    assert_false(byte_set_has_all(&create(ALLOCATION_HEAP, 9)->defined, 8, 1));
    assert_true(byte_set_has_all(&create(ALLOCATION_VARIABLE, 9)->defined, 0, 9));
}

static void managed_contents_stay_open_while_the_address_is_closed(void **state)
{
    (void)state;
    Allocation *managed = create(ALLOCATION_MANAGED, 5000);
    ((uint8_t *)managed->address)[4999] = 7;
    assert_int_equal(mprotect((void *)managed->address, managed->size, PROT_NONE), 0);
    assert_int_equal(managed->bytes[4999], 7);
}

static void registered_ranges_do_not_overlap(void **state)
{
    static char host[100];
    Allocation *late = allocation_register(host + 50, 10, (Actor){0});
    Allocation *early = allocation_register(host + 40, 10, (Actor){0});
    assert_null(allocation_register(host + 59, 5, (Actor){0}));
    assert_null(allocation_register(host, 41, (Actor){0}));
    assert_ptr_equal(allocation_near((uint64_t)host + 49), early);
    assert_ptr_equal(allocation_near((uint64_t)host + 50), late);
    assert_null(allocation_near((uint64_t)host + 60));
    destroy(early, *state);
    assert_null(allocation_near((uint64_t)host + 49));
}

static void a_footprint_names_the_narrowest_instruction(void **state)
{
    (void)state;
    Allocation *device = create(ALLOCATION_DEVICE, 100);
    Footprint *footprint = footprint_new(false);
    assert_false(footprint_wants(footprint, device));
    assert_true(footprint_wants(footprint, create(ALLOCATION_PINNED, 100)));
    PtxInstruction wide, narrow;
    footprint_attribute(footprint, device, TOUCH_WRITE, &wide, 0, 50);
    footprint_attribute(footprint, device, TOUCH_WRITE, &narrow, 60, 64);
    footprint_attribute(footprint, device, TOUCH_WRITE, &wide, 90, 100);
    const Touch *touch = footprint_find(footprint, device->serial);
    assert_ptr_equal(touch_instruction(touch, TOUCH_WRITE, 61), &narrow);
    assert_ptr_equal(touch_instruction(touch, TOUCH_WRITE, 95), &wide);
    assert_null(touch_instruction(touch, TOUCH_READ, 61));
    footprint_free(footprint);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_teardown(wrapped_indices_stay_in_the_territory, destroy_all),
        cmocka_unit_test_teardown(a_stale_pointer_outlasts_the_reuse_of_its_territory, destroy_all),
        cmocka_unit_test_teardown(records_are_reused_in_the_end, destroy_all),
        cmocka_unit_test_teardown(all_tiers_fill_and_a_large_array_still_fits, destroy_all),
        cmocka_unit_test_teardown(only_device_and_heap_memory_starts_undefined, destroy_all),
        cmocka_unit_test_teardown(managed_contents_stay_open_while_the_address_is_closed,
                                  destroy_all),
        cmocka_unit_test_teardown(registered_ranges_do_not_overlap, destroy_all),
        cmocka_unit_test_teardown(a_footprint_names_the_narrowest_instruction, destroy_all),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
