// Puts the parts of a report into words.
#include "render/phrases.h"

#include <limits.h>
#include <string.h>
#include <unistd.h>

enum { LONGEST_NAME = 70, LONGEST_COMMAND = 200, MOST_KERNELS = 3 };

const char *short_path(const char *path)
{
    char directory[PATH_MAX];
    if (!getcwd(directory, sizeof directory))
        return path;
    size_t length = strlen(directory);
    return strncmp(path, directory, length) == 0 && path[length] == '/' ? path + length + 1 : path;
}

const char *phrase_count(Arena *arena, json_int_t count, const char *one, const char *many)
{
    return arena_format(arena, "%lld %s", count, count == 1 ? one : many);
}

const char *replace_template_arguments(Arena *arena, const char *name, const char *stand_in)
{
    char *brief = arena_allocate(arena, (strlen(stand_in) + 1) * (strlen(name) + 1)), *end = brief;
    unsigned depth = 0;
    for (const char *at = name; *at; at++) {
        if (*at == '<')
            depth++;
        else if (depth == 0)
            *end++ = *at;
        else if (*at == '>' && --depth == 0)
            end = stpcpy(end, stand_in);
    }
    return depth == 0 ? brief : name;
}

// Library templates have names of thousands of characters, nearly all of them arguments.
static const char *short_name(Arena *arena, const char *name)
{
    return strlen(name) <= LONGEST_NAME ? name : replace_template_arguments(arena, name, "<...>");
}

const char *phrase_frame(Arena *arena, const json_t *frame)
{
    const char *function = short_name(arena, text_at(frame, "function"));
    const char *module = basename(text_at(frame, "module"));
    if (number_at(frame, "line"))
        return arena_format(arena, "%s:%lld%s%s", short_path(text_at(frame, "file")),
                            number_at(frame, "line"), *function ? " in " : "", function);
    if (*function)
        return function;
    if (*module)
        return arena_format(arena, "%s+0x%llx", module, number_at(frame, "address"));
    return "an unknown place";
}

static const char *phrase_coordinates(Arena *arena, const json_t *site, const char *key)
{
    const json_t *list = json_object_get(site, key);
    if (!list)
        return "";
    return arena_format(
        arena, ", %s (%lld,%lld,%lld)", key, json_integer_value(json_array_get(list, 0)),
        json_integer_value(json_array_get(list, 1)), json_integer_value(json_array_get(list, 2)));
}

const char *phrase_thread(Arena *arena, const json_t *site)
{
    return arena_format(arena, "%s%s", phrase_coordinates(arena, site, "block"),
                        phrase_coordinates(arena, site, "thread"));
}

const char *phrase_site(Arena *arena, const json_t *site)
{
    const json_t *frame = site_own_frame(site);
    const char *place = phrase_frame(arena, frame);
    if (!number_at(frame, "line") && number_at(site, "ptx_line"))
        place = arena_format(arena, "PTX line %lld%s%s", number_at(site, "ptx_line"),
                             frame ? " in " : "", frame ? place : "");
    return arena_format(arena, "%s%s", place, phrase_thread(arena, site));
}

bool site_shows_ptx(const json_t *site)
{
    return *text_at(site, "ptx") && (flag_at(site, "show_ptx") || !site_source_line(site));
}

const char *phrase_process(Arena *arena, const json_t *process)
{
    const char *command = text_at(process, "command");
    const char *cut =
        strlen(command) > LONGEST_COMMAND ? strchr(command + LONGEST_COMMAND, ' ') : NULL;
    if (cut)
        command = arena_format(arena, "%.*s ...", (int)(cut - command), command);
    const char *rank = json_object_get(process, "rank")
                           ? arena_format(arena, " (rank %lld)", number_at(process, "rank"))
                           : "";
    return arena_format(arena, "process %lld%s: %s", number_at(process, "pid"), rank, command);
}

const char *phrase_dropped_check(Arena *arena, const json_t *dropped)
{
    return arena_format(arena, "the %s check was dropped: %s", text_at(dropped, "check"),
                        text_at(dropped, "reason"));
}

const char *phrase_unchecked_kernels(Arena *arena, const json_t *report)
{
    const char *phrase = NULL;
    FOR_EACH_AT(kernel, report, "unchecked_kernels") {
        if (kernel_index == MOST_KERNELS)
            return arena_format(arena, "%s and %zu more", phrase,
                                count_at(report, "unchecked_kernels") - MOST_KERNELS);
        phrase = arena_format(arena, "%s%s `%s`",
                              phrase ? phrase : "launches went unchecked:", phrase ? "," : "",
                              short_name(arena, text_of(kernel)));
    }
    return phrase;
}

const char *phrase_ending(Arena *arena, const json_t *run)
{
    int number = (int)number_at(run, "signal");
    return number ? arena_format(arena, "the program was ended by signal %d (%s)", number,
                                 strsignal(number))
                  : NULL;
}

static const char *phrase_if_any(Arena *arena, const json_t *report, const char *list,
                                 const char *one, const char *many)
{
    size_t count = count_at(report, list);
    return count ? arena_format(arena, ", %s", phrase_count(arena, (json_int_t)count, one, many))
                 : "";
}

const char *phrase_totals(Arena *arena, const json_t *report)
{
    const json_t *launches = json_object_get(report, "launches");
    const char *caveat = "";
    if (count_at(report, "unsupported"))
        caveat = "; the check is incomplete";
    else if (!flag_at(report, "cuda_used"))
        caveat = "; the program made no CUDA call";
    return arena_format(
        arena, "%s%s; %s checked, %lld unchecked%s%s",
        phrase_count(arena, (json_int_t)count_at(report, "findings"), "finding", "findings"),
        phrase_if_any(arena, report, "suppressed", "suppressed", "suppressed"),
        phrase_count(arena, number_at(launches, "checked"), "launch", "launches"),
        number_at(launches, "unchecked"),
        phrase_if_any(arena, report, "dropped_checks", "check dropped", "checks dropped"), caveat);
}
