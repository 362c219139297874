// The tables of calls against NVIDIA's names, and the layouts that differ between CUDA versions.
#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>
#include <string.h>

#include "api/properties.h"

#include <cmocka.h>

static const char *const names[] = {
#define ENTRY(name) #name,
#include "driver_entries.def"
#include "runtime_entries.def"
};

static bool is_exported(const char *word, size_t length)
{
    for (size_t at = 0; at < COUNT_OF(names); at++)
        if (strlen(names[at]) == length && memcmp(names[at], word, length) == 0)
            return true;
    return false;
}

static void every_name_in_a_table_is_one_of_cuda(void **state)
{
    (void)state;
    for (const Call *const *table = call_tables; *table; table++) {
        for (const Call *call = *table; call->names; call++) {
            for (const char *word = call->names; *word; word += strspn(word, " ")) {
                int length = (int)strcspn(word, " +@");
                if (!is_exported(word, (size_t)length))
                    fail_msg("%.*s is not exported", length, word);
                word += strcspn(word, " ");
            }
        }
    }
}

static void versions_choose_between_rows(void **state)
{
    (void)state;
    assert_ptr_equal(call_find("cudaGraphGetEdges", 13), call_find("cudaGraphGetEdges_v2", 12));
    assert_ptr_equal(call_find("cudaGraphGetEdges", 12), call_find("cuGraphGetEdges", 0));
    assert_ptr_not_equal(call_find("cudaGraphGetEdges", 12), call_find("cudaGraphGetEdges", 13));
    assert_ptr_equal(call_find("cuMemcpyHtoD_v2_ptds", 0), call_find("cuMemcpyHtoD_v2", 0));
    assert_null(call_find("cuMemcpyHtoD", 0)); // its pointers have 32 bits
}

static void properties_fit_the_callers_version(void **state)
{
    (void)state;
    union {
        struct cudaDeviceProp current;
        int words[300];
    } filled;
    memset(&filled, -1, sizeof filled);
    caller()->runtime = 11;
    properties_get(&filled, 0);
    assert_int_equal(filled.words[388 / 4], 132);  // multiProcessorCount, before CUDA 13
    assert_int_equal(filled.words[720 / 4], 1024); // reservedSharedMemPerBlock, the last in CUDA 11
    assert_int_equal(filled.words[728 / 4], -1);
    caller()->runtime = CUDART_VERSION / 1000;
    properties_get(&filled, 0);
    assert_int_equal(filled.current.multiProcessorCount, 132);
    assert_int_equal(filled.current.maxThreadsPerMultiProcessor, 2048);
    assert_int_equal(filled.current.reservedSharedMemPerBlock, 1024);
    assert_int_equal(filled.current.clusterLaunch, 1);
    assert_int_equal(filled.words[sizeof filled.current / 4 - 1], 0);
    assert_int_equal(filled.words[sizeof filled.current / 4], -1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_name_in_a_table_is_one_of_cuda),
        cmocka_unit_test(versions_choose_between_rows),
        cmocka_unit_test(properties_fit_the_callers_version),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
