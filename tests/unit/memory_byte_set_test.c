// Byte sets against plain arrays, across page boundaries and with a last page that is not whole.
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include <string.h>

#include "memory/byte_set.h"

enum { SIZE = 3 * 32768 + 77, STEPS = 600 };

static uint64_t draw(uint64_t limit)
{
    static uint64_t count;
    return scramble(++count) % limit;
}

static void assert_same(const ByteSet *set, const bool *members)
{
    for (uint64_t from = 0; from < SIZE;) {
        const bool *other = memchr(members + from, !members[from], SIZE - from);
        uint64_t end = other ? (uint64_t)(other - members) : SIZE;
        assert_int_equal(byte_set_find(set, from, SIZE, !members[from]), end);
        assert_int_equal(byte_set_bits(set, end - 1, other ? 2 : 1), members[from] ? 1
                                                                     : other       ? 2
                                                                                   : 0);
        from = end;
    }
    assert_true(!set->is_full || !memchr(members, false, SIZE));
}

static void agrees_with_an_array(void **state)
{
    (void)state;
    static bool members[SIZE];
    ByteSet set;
    byte_set_init(&set, SIZE, false);
    for (unsigned step = 0; step < STEPS; step++) {
        uint64_t length = draw(2) ? draw(200) : draw(SIZE + 1);
        uint64_t offset = draw(SIZE - length + 1), from = draw(SIZE - length + 1), action = draw(5);
        if (draw(3) == 0) {
            offset -= offset % 8;
            length -= length % 8;
        }
        if (action < 2) {
            (action ? byte_set_add : byte_set_remove)(&set, offset, length);
            memset(members + offset, (int)action, length);
        } else if (action == 2) {
            byte_set_copy(&set, offset, &set, from, length);
            memmove(members + offset, members + from, length);
        } else if (action == 3) {
            uint64_t bits = draw(UINT64_MAX) & low_bits(LESSER(length, 64));
            byte_set_add_bits(&set, offset, bits);
            for (; bits; bits &= bits - 1)
                members[offset + (unsigned)__builtin_ctzll(bits)] = true;
        } else {
            byte_set_settle(&set);
        }
        assert_same(&set, members);
    }
    byte_set_release(&set);
}

static void settles_as_full_until_a_byte_goes(void **state)
{
    (void)state;
    ByteSet set;
    byte_set_init(&set, SIZE, false);
    byte_set_add(&set, 1, SIZE - 1);
    byte_set_settle(&set);
    assert_false(set.is_full);
    byte_set_add(&set, 0, 1);
    byte_set_settle(&set);
    assert_true(set.is_full);
    byte_set_remove(&set, SIZE - 1, 1);
    byte_set_settle(&set);
    assert_false(set.is_full);
    byte_set_release(&set);
}

static void finds_the_first_common_byte(void **state)
{
    (void)state;
    ByteSet a, b;
    byte_set_init(&a, SIZE, false);
    byte_set_init(&b, SIZE, false);
    byte_set_add(&a, 10, 70000);
    byte_set_add(&b, 70010, 5);
    assert_int_equal(byte_set_first_common(&a, &b), SIZE);
    byte_set_add(&b, 70009, 1);
    assert_int_equal(byte_set_first_common(&a, &b), 70009);
    byte_set_release(&a);
    byte_set_release(&b);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(agrees_with_an_array),
        cmocka_unit_test(settles_as_full_until_a_byte_goes),
        cmocka_unit_test(finds_the_first_common_byte),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
