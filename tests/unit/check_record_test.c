// The layout of a record, and what thinning keeps.
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "check/record.h"

static void words_match_the_bit_fields(void **state)
{
    (void)state;
    assert_int_equal(((Record){.block = 5, .bytes = 3}).author, 5 | 3 << BYTES_SHIFT);
    assert_int_equal(((Record){.place = 7, .warp = 9}).action, 7 | 9 << WARP_SHIFT);
    assert_int_equal(((Record){.warp = 31}).action, WARP_FIELD);
    assert_int_equal(((Record){.writes = true}).action, WRITES_FLAG);
    assert_int_equal(((Record){.is_wide = true}).action, WIDE_FLAG);
    assert_int_equal(((Record){.strength = STRONG_IN_DEVICE}).action, STRENGTH_FIELD);
    assert_int_equal(((Record){.is_spaced = true}).action, SPACED_FLAG);
    assert_int_equal(((Record){.spacing = {31, 32, 127, 64, 32}}).lanes,
                     spacing_word(31, 32, 127, 64, 32));
}

static void spaced_lanes_own_their_bytes(void **state)
{
    (void)state;
    Record record = {.words = UINT32_MAX, .is_spaced = true};
    record.spacing = (Spacing){.first_lane = 4, .count = 3, .offset = 16, .stride = 8, .size = 2};
    assert_int_equal(record_lanes_at(&record, 15), 0);
    assert_int_equal(record_lanes_at(&record, 17), lane_bit(4));
    assert_int_equal(record_lanes_at(&record, 18), 0);
    assert_int_equal(record_lanes_at(&record, 32), lane_bit(6));
    assert_int_equal(record_lanes_at(&record, 40), 0);
}

static Record read_by(uint32_t block, unsigned warp, unsigned lane, uint32_t time)
{
    return (Record){.words = 1,
                    .lanes = lane_bit(lane),
                    .time = time,
                    .block = block,
                    .bytes = 0xf,
                    .warp = warp};
}

static void thinning_keeps_the_newest_at_each_distance(void **state)
{
    (void)state;
    Record records[] = {read_by(2, 0, 0, 0), read_by(1, 0, 0, 1), read_by(0, 2, 0, 2),
                        read_by(0, 1, 0, 3), read_by(0, 0, 2, 4), read_by(0, 0, 1, 5),
                        read_by(0, 0, 0, 6), read_by(0, 0, 0, 7)};
    uint32_t crowded[CLASS_COUNT] = {0};
    assert_int_equal(records_thin(records, COUNT_OF(records), 1, OTHER_CLUSTER, crowded), 4);
    for (unsigned at = 0; at < 4; at++)
        assert_int_equal(records[at].time, 2 * at + 1);
    assert_int_equal(crowded[CLASS_READ], 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(words_match_the_bit_fields),
        cmocka_unit_test(spaced_lanes_own_their_bytes),
        cmocka_unit_test(thinning_keeps_the_newest_at_each_distance),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
