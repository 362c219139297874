// The renderers. Each takes parts of a report in the form that document.h describes.
#pragma once

#include <stdio.h>

#include "render/document.h"

typedef struct {
    bool color;
    size_t width;        // of the terminal, or 0
    bool name_processes; // also the one that the user started
} TextStyle;

typedef enum { REMARK_ERROR, REMARK_WARNING, REMARK_NOTE } RemarkLevel;

void render_text_finding(FILE *out, const TextStyle *style, const json_t *finding);
void render_text_remark(FILE *out, const TextStyle *style, RemarkLevel level, const char *text);
void render_text_totals(FILE *out, const TextStyle *style, const json_t *report);

void render_json(FILE *out, const json_t *report);
void render_sarif(FILE *out, const json_t *report);
void render_html(FILE *out, const json_t *report);
