// The wording that all renderers share. Results live in the arena and are not yet escaped.
#pragma once

#include "base/arena.h"
#include "render/document.h"

// `path` without the working directory, if it lies below that.
const char *short_path(const char *path);

// `Tile::put` for `Tile<int>::put` and "". The name itself if a bracket stays open: `operator<`.
const char *replace_template_arguments(Arena *arena, const char *name, const char *stand_in);

const char *phrase_count(Arena *arena, json_int_t count, const char *one, const char *many);
const char *phrase_frame(Arena *arena, const json_t *frame);     // "copy.cu:24 in copy_first"
const char *phrase_site(Arena *arena, const json_t *site);       // and its block and thread
const char *phrase_thread(Arena *arena, const json_t *site);     // only those, after a comma
const char *phrase_process(Arena *arena, const json_t *process); // "process 7 (rank 1): ./app"
const char *phrase_dropped_check(Arena *arena, const json_t *dropped);
const char *phrase_unchecked_kernels(Arena *arena, const json_t *report); // NULL if there are none
const char *phrase_ending(Arena *arena, const json_t *run); // NULL unless a signal ended it
const char *phrase_totals(Arena *arena, const json_t *report);

// Whether to show a site's instruction: it was asked for, or no source line can be shown.
bool site_shows_ptx(const json_t *site);
