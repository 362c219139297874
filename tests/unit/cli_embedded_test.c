// Finding the line of compiled source in the file whose string it came from.
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

#include "cli/cache.h"
#include "cli/embedded.h"
#include "image/captured.h"
#include "render/document.h"

#define SOURCE "void scale(float *x)\n{\n    x[i] *= 2;\n}\n"

static Arena arena;
static const char *folder;

static const char *save(const char *name, const char *text)
{
    const char *path = arena_format(&arena, "%s/%s", folder, name);
    FILE *file = fopen(path, "we");
    assert_non_null(file);
    fputs(text, file);
    fclose(file);
    return path;
}

// Where line 3 of SOURCE is placed, when it is launched from `script` beside `sibling`.
static const char *place(const char *script, const char *sibling)
{
    save("kernels.py", sibling);
    json_t *finding = json_pack("{s:[{s:[{s:s, s:i}]}, {s:b, s:[{s:s, s:i}]}]}", "sites", "stack",
                                "file", save(KEPT_SOURCES "/copy.cu", SOURCE), "line", 3, "host",
                                true, "stack", "file", save("main.py", script), "line", 1);
    embedded_relocate(&arena, finding);
    const json_t *frame = site_own_frame(finding_first_site(finding));
    const char *text =
        arena_format(&arena, "%s:%lld", basename(text_at(frame, "file")), number_at(frame, "line"));
    json_decref(finding);
    return text;
}

static void finds_the_string(void **state)
{
    (void)state;
    assert_string_equal(place("import a\ncode = '''" SOURCE "'''", ""), "main.py:4");
    assert_string_equal(place("\xef\xbb\xbf#\r\nKernel('T x', 'x[i] *= 2')\r\n", ""), "main.py:2");
    assert_string_equal(place("import kernels", "code = '''\n" SOURCE "'''"), "kernels.py:4");
}

static void prefers_the_longest_agreement_and_then_the_stack(void **state)
{
    (void)state;
    assert_string_equal(place("void other()\n{\nx[i] *= 2;\n}\n" SOURCE, ""), "main.py:7");
    assert_string_equal(place(SOURCE, SOURCE), "main.py:3");
}

static void keeps_the_copy_when_in_doubt(void **state)
{
    (void)state;
    assert_string_equal(place(SOURCE "#\n" SOURCE, ""), "copy.cu:3");
    assert_string_equal(place("'max[i] *= 2'\n'x[i] *= 25'", ""), "copy.cu:3");
}

int main(void)
{
    char pattern[] = "/tmp/warpsan-test-XXXXXX";
    if (!mkdtemp(pattern))
        return 1;
    setenv(CACHE_VARIABLE, pattern, true);
    folder = cache_open(&arena).folder;
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(finds_the_string),
        cmocka_unit_test(prefers_the_longest_agreement_and_then_the_stack),
        cmocka_unit_test(keeps_the_copy_when_in_doubt),
    };
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    cache_close(&(Cache){folder, .is_temporary = true});
    arena_release(&arena);
    return failures;
}
