// A saved report may have been edited: no value of any member may break a renderer.
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <stdlib.h>
#include <string.h>

#include "render/render.h"

static const char sample[] =
    "{\"schema\": 1, \"launches\": {\"checked\": 1, \"unchecked\": 1}, \"notices\": [\"n\"],"
    " \"runs\": [{\"command\": \"a\", \"signal\": 9}], \"unchecked_kernels\": [\"k\"],"
    " \"dropped_checks\": [{\"check\": \"race\", \"reason\": \"r\"}], \"unsupported\": [\"u\"],"
    " \"findings\": [{\"kind\": \"race\", \"message\": \"m\", \"help\": \"h\", \"count\": 2,"
    " \"grid_size\": [5000, 2, 1], \"block_size\": [64, 1, 1], \"notes\": [\"n\"],"
    " \"subject\": {\"description\": \"d\", \"size\": 8, \"offset\": 8, \"length\": 4},"
    " \"processes\": [{\"pid\": 1, \"command\": \"c\", \"rank\": 0}],"
    " \"sites\": [{\"role\": \"read\", \"block\": [1, 1, 0], \"thread\": [3, 0, 0], \"ptx\": \"p\","
    " \"excerpt\": {\"first_line\": 1, \"lines\": [\"x\", \"y\"]},"
    " \"stack\": [{\"function\": \"f\", \"file\": \"a.cu\", \"line\": 2}]}]}]}";

static const char replacements[] =
    "[null, true, 0, -1, 1.5, 4294967295, 9223372036854775807, -9223372036854775808, \"\","
    " \"\\u001b<script>\", [], [null], {}]";

static void render_all(json_t *saved)
{
    if (document_objection(saved))
        return;
    Document document = document_new();
    for (int copy = 0; copy < 2; copy++) {
        FOR_EACH_AT(finding, saved, "findings")
            document_add_finding(&document, "findings", json_deep_copy(finding));
        document_merge_facts(&document, saved);
    }
    char *text;
    size_t size;
    FILE *out = open_memstream(&text, &size);
    render_sarif(out, document.root);
    fflush(out);
    json_t *sarif = json_loads(text, 0, NULL);
    assert_int_equal(count_at(json_array_get(json_object_get(sarif, "runs"), 0), "results"),
                     count_at(document.root, "findings"));
    json_decref(sarif);

    render_html(out, document.root);
    fflush(out);
    assert_null(strstr(strstr(text, "<!DOCTYPE"), "<script"));
    FOR_EACH_AT(finding, document.root, "findings")
        render_text_finding(out, &(TextStyle){.width = 40}, finding);
    render_text_totals(out, &(TextStyle){0}, document.root);
    fclose(out);
    assert_null(memchr(text, '\033', size));
    free(text);
    document_release(&document);
}

static void set_member(json_t *parent, const char *key, size_t index, json_t *value)
{
    assert_int_equal(
        key ? json_object_set(parent, key, value) : json_array_set(parent, index, value), 0);
}

static void vary_members(json_t *root, json_t *parent, const json_t *values)
{
    void *member = json_object_iter(parent);
    for (size_t index = 0; member || index < json_array_size(parent); index++) {
        const char *key = json_object_iter_key(member);
        json_t *original =
            json_incref(key ? json_object_get(parent, key) : json_array_get(parent, index));
        for (size_t i = 0; i < json_array_size(values); i++) {
            set_member(parent, key, index, json_array_get(values, i));
            render_all(root);
        }
        set_member(parent, key, index, original);
        vary_members(root, original, values);
        json_decref(original);
        member = json_object_iter_next(parent, member);
    }
}

static void any_value_anywhere_renders(void **state)
{
    (void)state;
    json_t *root = json_loads(sample, 0, NULL), *values = json_loads(replacements, 0, NULL);
    assert_non_null(values);
    assert_null(document_objection(root));
    vary_members(root, root, values);
    json_decref(root);
    json_decref(values);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(any_value_anywhere_renders)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
