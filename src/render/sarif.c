// The report as SARIF 2.1.0, for code scanning and editors. Sections are those of the standard.
#include <ctype.h>
#include <limits.h>
#include <string.h>
#include <unistd.h>

#include "render/phrases.h"
#include "render/render.h"

#define SCHEMA_URI \
    "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"
#define ROOT_ID "SRCROOT"

// Brackets would make a link (3.11.6) and braces a placeholder (3.11.5).
static json_t *message(Arena *arena, const char *text)
{
    char *escaped = arena_allocate(arena, 2 * strlen(text) + 1), *end = escaped;
    for (; *text; text++) {
        if (*text == '[' || *text == ']' || *text == '\\')
            *end++ = '\\';
        else if (*text == '{' || *text == '}')
            *end++ = *text;
        *end++ = *text;
    }
    return json_pack("{s:s}", "text", escaped);
}

static const char *uri_of(Arena *arena, const char *path)
{
    char *uri = arena_allocate(arena, 3 * strlen(path) + sizeof "file://");
    char *end = stpcpy(uri, *path == '/' ? "file://" : "");
    for (const unsigned char *at = (const unsigned char *)path; *at; at++) {
        if (isalnum(*at) || strchr("/-._~", *at))
            *end++ = (char)*at;
        else
            end += snprintf(end, sizeof "%XX", "%%%02X", *at);
    }
    return uri;
}

static json_t *location(Arena *arena, const json_t *frame)
{
    json_t *result = json_object();
    const char *path = short_path(text_at(frame, "file"));
    if (*path && number_at(frame, "line") > 0)
        json_object_set_new(result, "physicalLocation",
                            json_pack("{s:{s:s, s:s*}, s:{s:I}}", "artifactLocation", "uri",
                                      uri_of(arena, path), "uriBaseId",
                                      *path == '/' ? NULL : ROOT_ID, "region", "startLine",
                                      number_at(frame, "line")));
    if (*text_at(frame, "function"))
        json_object_set_new(result, "logicalLocations",
                            json_pack("[{s:s, s:s}]", "fullyQualifiedName",
                                      text_at(frame, "function"), "kind", "function"));
    return result;
}

static json_t *site_message(Arena *arena, const json_t *site)
{
    const char *note = *text_at(site, "note") ? text_at(site, "note") : text_at(site, "role");
    return message(arena, arena_format(arena, "%s (%s)", note, phrase_site(arena, site)));
}

static json_t *stack(Arena *arena, const json_t *site)
{
    json_t *frames = json_array();
    FOR_EACH_AT(frame, site, "stack")
        json_array_append_new(frames, json_pack("{s:o}", "location", location(arena, frame)));
    return json_pack("{s:o, s:o}", "message", site_message(arena, site), "frames", frames);
}

static void append_once(json_t *list, json_t *value)
{
    for (size_t i = 0; i < json_array_size(list); i++) {
        if (json_equal(json_array_get(list, i), value)) {
            json_decref(value);
            return;
        }
    }
    json_array_append_new(list, value);
}

static json_t *explanation(Arena *arena, const json_t *finding)
{
    const char *text = text_at(finding, "message");
    FOR_EACH_AT(note, finding, "notes")
        text = arena_format(arena, "%s\n%s", text, text_of(note));
    if (*text_at(finding, "help"))
        text = arena_format(arena, "%s\nhelp: %s", text, text_at(finding, "help"));
    return message(arena, text);
}

static json_t *result(const json_t *finding, bool suppressed)
{
    Arena arena = {0};
    json_t *locations = json_array(), *related = json_array(), *stacks = json_array();
    FOR_EACH_AT(site, finding, "sites") {
        json_t *place = location(&arena, site_own_frame(site));
        json_object_set_new(place, "id", json_integer((json_int_t)site_index));
        json_object_set_new(place, "message", site_message(&arena, site));
        json_array_append_new(site_index == 0 ? locations : related, place);
        append_once(stacks, stack(&arena, site));
    }
    json_t *packed =
        json_pack("{s:s, s:s, s:o, s:I, s:o, s:o, s:o, s:o}", "ruleId", text_at(finding, "kind"),
                  "level", "error", "message", explanation(&arena, finding), "occurrenceCount",
                  number_at(finding, "count"), "locations", locations, "relatedLocations", related,
                  "stacks", stacks, "suppressions",
                  suppressed ? json_pack("[{s:s}]", "kind", "external") : json_array());
    arena_release(&arena);
    return packed;
}

static void add_notification(Arena *arena, json_t *list, const char *level, const char *text)
{
    if (text)
        json_array_append_new(
            list, json_pack("{s:s, s:o}", "level", level, "message", message(arena, text)));
}

static json_t *invocation(Arena *arena, const json_t *report)
{
    json_t *notifications = json_array();
    FOR_EACH_AT(problem, report, "unsupported")
        add_notification(arena, notifications, "error", text_of(problem));
    FOR_EACH_AT(dropped, report, "dropped_checks")
        add_notification(arena, notifications, "warning", phrase_dropped_check(arena, dropped));
    add_notification(arena, notifications, "warning", phrase_unchecked_kernels(arena, report));
    FOR_EACH_AT(notice, report, "notices")
        add_notification(arena, notifications, "note", text_of(notice));
    add_notification(arena, notifications, "note", phrase_totals(arena, report));
    return json_pack("{s:b, s:o}", "executionSuccessful", count_at(report, "unsupported") == 0,
                     "toolExecutionNotifications", notifications);
}

static json_t *source_root(Arena *arena)
{
    char directory[PATH_MAX];
    if (!getcwd(directory, sizeof directory))
        return NULL;
    const char *uri =
        uri_of(arena, arena_format(arena, "%s%s", directory, directory[1] ? "/" : ""));
    return json_pack("{s:{s:s}}", ROOT_ID, "uri", uri);
}

void render_sarif(FILE *out, const json_t *report)
{
    static const char *const lists[] = {"findings", "suppressed"};
    Arena arena = {0};
    json_t *rules = json_array(), *results = json_array();
    for (size_t i = 0; i < COUNT_OF(lists); i++) {
        FOR_EACH_AT(finding, report, lists[i]) {
            append_once(rules, json_pack("{s:s}", "id", text_at(finding, "kind")));
            json_array_append_new(results, result(finding, i > 0));
        }
    }
    json_t *log = json_pack("{s:s, s:s, s:[{s:{s:{s:s, s:s, s:o}}, s:o*, s:[o], s:o}]}", "$schema",
                            SCHEMA_URI, "version", "2.1.0", "runs", "tool", "driver", "name",
                            "warpsan", "version", WARPSAN_VERSION, "rules", rules,
                            "originalUriBaseIds", source_root(&arena), "invocations",
                            invocation(&arena, report), "results", results);
    render_json(out, log);
    json_decref(log);
    arena_release(&arena);
}
