// The figures of the HTML report, as inline SVG. Each draws nothing if the finding lacks its facts.
#pragma once

#include <stdio.h>

#include "render/document.h"

enum { SITE_COLORS = 4 }; // the nth site has the CSS class "site" followed by n modulo this

void draw_object(FILE *out, const json_t *finding);
void draw_threads(FILE *out, const json_t *finding);
