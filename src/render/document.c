// Builds and merges reports.
#include "render/document.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/arena.h"
#include "base/list.h"

static const char *const fact_lists[] = {"dropped_checks", "unchecked_kernels", "unsupported",
                                         "notices", "runs"};

const char *text_of(const json_t *value)
{
    return json_is_string(value) ? json_string_value(value) : "";
}

const char *text_at(const json_t *object, const char *key)
{
    return text_of(json_object_get(object, key));
}

json_int_t number_at(const json_t *object, const char *key)
{
    return json_integer_value(json_object_get(object, key));
}

bool flag_at(const json_t *object, const char *key)
{
    const json_t *value = json_object_get(object, key);
    return json_is_true(value);
}

size_t count_at(const json_t *object, const char *key)
{
    return json_array_size(json_object_get(object, key));
}

void add_to_number(json_t *object, const char *key, json_int_t amount)
{
    json_int_t sum;
    if (__builtin_add_overflow(number_at(object, key), amount, &sum))
        sum = INT64_MAX;
    json_object_set_new(object, key, json_integer(sum));
}

json_t *finding_first_site(const json_t *finding)
{
    return json_array_get(json_object_get(finding, "sites"), 0);
}

size_t site_own_depth(const json_t *site)
{
    FOR_EACH_AT(frame, site, "stack")
        if (number_at(frame, "line") && !flag_at(frame, "library"))
            return frame_index;
    FOR_EACH_AT(frame, site, "stack")
        if (!flag_at(frame, "library"))
            return frame_index;
    return 0;
}

json_t *site_own_frame(const json_t *site)
{
    return json_array_get(json_object_get(site, "stack"), site_own_depth(site));
}

const char *site_source_line(const json_t *site)
{
    const json_t *excerpt = json_object_get(site, "excerpt");
    size_t row =
        (size_t)number_at(site_own_frame(site), "line") - (size_t)number_at(excerpt, "first_line");
    return json_string_value(json_array_get(json_object_get(excerpt, "lines"), row));
}

Document document_new(void)
{
    json_t *root = json_pack("{s:i, s:s, s:b, s:{s:i, s:i}, s:[], s:[]}", "schema", REPORT_SCHEMA,
                             "version", WARPSAN_VERSION, "cuda_used", false, "launches", "checked",
                             0, "unchecked", 0, "findings", "suppressed");
    for (size_t i = 0; i < COUNT_OF(fact_lists); i++)
        json_object_set_new(root, fact_lists[i], json_array());
    return (Document){root, json_object()};
}

void document_release(Document *document)
{
    json_decref(document->root);
    json_decref(document->index);
}

static const char *place_of(Arena *arena, const json_t *site)
{
    const json_t *frame = site_own_frame(site);
    if (number_at(frame, "line"))
        return arena_format(arena, "%s:%lld", text_at(frame, "file"), number_at(frame, "line"));
    const char *symbol = text_at(frame, "symbol");
    return arena_format(arena, "%s:%lld:%s:%lld", *symbol ? symbol : text_at(frame, "function"),
                        number_at(site, "ptx_line"), text_at(frame, "module"),
                        number_at(frame, "address"));
}

static int compare_texts(const void *left, const void *right)
{
    return strcmp(*(const char *const *)left, *(const char *const *)right);
}

// The kind and the set of source places; the message where there is no place.
static char *identity_of(const char *list, const json_t *finding)
{
    Arena arena = {0};
    LIST(const char *) places = {0};
    FOR_EACH_AT(site, finding, "sites")
        if (!flag_at(site, "incidental"))
            LIST_ADD(&places, place_of(&arena, site));
    if (places.count == 0)
        LIST_ADD(&places, text_at(finding, "message"));
    qsort(places.items, places.count, sizeof *places.items, compare_texts);

    char *identity;
    size_t size;
    FILE *out = open_memstream(&identity, &size);
    fprintf(out, "%s %s", list, text_at(finding, "kind"));
    for (size_t i = 0; i < places.count; i++)
        if (i == 0 || strcmp(places.items[i], places.items[i - 1]) != 0)
            fprintf(out, "\n%s", places.items[i]);
    fclose(out);
    LIST_FREE(&places);
    arena_release(&arena);
    return identity;
}

static void add_process(json_t *finding, json_t *process)
{
    FOR_EACH_AT(present, finding, "processes")
        if (json_equal(present, process))
            return;
    json_array_append(json_object_get(finding, "processes"), process);
}

json_t *document_add_finding(Document *document, const char *list, json_t *finding)
{
    char *identity = identity_of(list, finding);
    json_t *kept = json_object_get(document->index, identity);
    if (kept) {
        add_to_number(kept, "count", number_at(finding, "count"));
        FOR_EACH_AT(process, finding, "processes")
            add_process(kept, process);
    } else if (count_at(document->root, list) < MOST_FINDINGS) {
        kept = finding;
        json_object_set(document->index, identity, kept);
        json_array_append(json_object_get(document->root, list), kept);
    }
    json_decref(finding);
    free(identity);
    return kept;
}

bool document_add_once(Document *document, const char *list, json_t *value)
{
    json_t *entry = json_pack("[so]", list, value);
    char *identity = json_dumps(entry, JSON_COMPACT | JSON_SORT_KEYS);
    bool is_new = !json_object_get(document->index, identity);
    if (is_new) {
        json_object_set(document->index, identity, value);
        json_array_append(json_object_get(document->root, list), value);
    }
    free(identity);
    json_decref(entry);
    return is_new;
}

void document_add_launches(Document *document, json_int_t checked, json_int_t unchecked)
{
    json_t *launches = json_object_get(document->root, "launches");
    add_to_number(launches, "checked", checked);
    add_to_number(launches, "unchecked", unchecked);
}

static bool has_list(const json_t *object, const char *key)
{
    const json_t *value = json_object_get(object, key);
    return json_is_array(value);
}

static bool has_count(const json_t *object, const char *key)
{
    const json_t *value = json_object_get(object, key);
    return json_is_integer(value) && json_integer_value(value) >= 0;
}

// Anything else would read as an empty list, and the run as a complete one.
static bool are_lists_or_absent(const json_t *saved)
{
    for (size_t i = 0; i < COUNT_OF(fact_lists); i++)
        if (json_object_get(saved, fact_lists[i]) && !has_list(saved, fact_lists[i]))
            return false;
    return true;
}

static bool are_findings(const json_t *saved, const char *list)
{
    FOR_EACH_AT(finding, saved, list)
        if (!*text_at(finding, "kind") || number_at(finding, "count") < 1 ||
            !has_list(finding, "sites"))
            return false;
    return true;
}

const char *document_objection(const json_t *saved)
{
    const json_t *launches = json_object_get(saved, "launches");
    if (number_at(saved, "schema") > REPORT_SCHEMA)
        return "a newer warpsan wrote it";
    if (number_at(saved, "schema") != REPORT_SCHEMA)
        return "it has no \"schema\": 1";
    if (!has_count(launches, "checked") || !has_count(launches, "unchecked"))
        return "it has no whole numbers of checked and unchecked launches";
    if (!has_list(saved, "findings"))
        return "it has no list of findings";
    if (!are_findings(saved, "findings") || !are_findings(saved, "suppressed"))
        return "a finding lacks its kind, count or sites";
    return are_lists_or_absent(saved) ? NULL : "one of its lists is no list";
}

void document_merge_facts(Document *document, json_t *saved)
{
    const json_t *launches = json_object_get(saved, "launches");
    json_int_t checked = number_at(launches, "checked");
    json_int_t unchecked = number_at(launches, "unchecked");
    document_add_launches(document, checked, unchecked);
    if (flag_at(saved, "cuda_used") || checked || unchecked || count_at(saved, "findings"))
        json_object_set_new(document->root, "cuda_used", json_true());
    for (size_t i = 0; i < COUNT_OF(fact_lists); i++)
        FOR_EACH_AT(fact, saved, fact_lists[i])
            document_add_once(document, fact_lists[i], json_incref(fact));
    json_object_update_missing(document->root, saved);
}
