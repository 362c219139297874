// The report of one or more runs, held in the JSON form that --json saves (see docs/usage.md).
// Every renderer works from it alone, so a saved report renders exactly as the live one did.
#pragma once

#include <jansson.h>

#include "base/base.h"

enum { REPORT_SCHEMA = 1, MOST_FINDINGS = 10000 };

typedef struct {
    json_t *root;
    json_t *index; // each entry of the root's lists, by what tells it from the others
} Document;

Document document_new(void);
void document_release(Document *document);

// Takes `finding` into the list "findings" or "suppressed", or adds it to the one there that it
// repeats. Returns the finding that is in the list; NULL if it is new and the list is full.
json_t *document_add_finding(Document *document, const char *list, json_t *finding);

// Takes `value` into a list unless an equal one is there; says whether it was new.
bool document_add_once(Document *document, const char *list, json_t *value);

void document_add_launches(Document *document, json_int_t checked, json_int_t unchecked);

// Why `saved` is no report that can be merged, or NULL if it is one.
const char *document_objection(const json_t *saved);

// Adds everything in a saved report but its lists of findings, which the caller sorts out.
void document_merge_facts(Document *document, json_t *saved);

// A missing or mistyped member reads as "", 0, false or an empty list.
const char *text_at(const json_t *object, const char *key);
json_int_t number_at(const json_t *object, const char *key);
bool flag_at(const json_t *object, const char *key);
size_t count_at(const json_t *object, const char *key);
const char *text_of(const json_t *value);
void add_to_number(json_t *object, const char *key, json_int_t amount);

#define FOR_EACH_AT(item, object, key)                                                      \
    for (json_t *item##_list = json_object_get(object, key), *item; item##_list;            \
         item##_list = NULL)                                                                \
        for (size_t item##_index = 0; ((item) = json_array_get(item##_list, item##_index)); \
             item##_index++)

json_t *finding_first_site(const json_t *finding);

// The frame to show for a site: the innermost that is in the user's own source.
size_t site_own_depth(const json_t *site);
json_t *site_own_frame(const json_t *site);

// The text of the line that a site's excerpt centres on; NULL if it has none.
const char *site_source_line(const json_t *site);
