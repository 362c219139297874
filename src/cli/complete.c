// From the finding type to the JSON report's form of it.
#include "cli/complete.h"

#include "base/mangling.h"
#include "cli/chapel.h"
#include "cli/cupy.h"
#include "cli/embedded.h"
#include "cli/host_frames.h"
#include "cli/julia.h"
#include "cli/names.h"
#include "cli/sources.h"
#include "render/characters.h"
#include "render/document.h"

typedef struct {
    Symbols *symbols;
    const char *libraries;
    Arena *arena;
    const char *kernel; // demangled
} Completion;

static void set_text(json_t *object, const char *key, const char *text)
{
    if (text)
        json_object_set_new(object, key, json_text(text));
}

static void set_number(json_t *object, const char *key, uint64_t number)
{
    if (number)
        json_object_set_new(object, key, json_integer((json_int_t)LESSER(number, INT64_MAX)));
}

static void set_flag(json_t *object, const char *key, bool flag)
{
    if (flag)
        json_object_set_new(object, key, json_true());
}

static void set_coordinates(json_t *object, const char *key, Dim3 at)
{
    json_object_set_new(object, key,
                        json_pack("[III]", (json_int_t)at.x, (json_int_t)at.y, (json_int_t)at.z));
}

// Version 0.1.0 showed such a name as it is, so suppressions may spell it that way.
static void set_symbol(json_t *object, const char *key, const char *name)
{
    if (name && without_static_prefix(name) != name)
        set_text(object, key, name);
}

static json_t *sentence(Arena *arena, const char *text)
{
    return json_text(text ? demangle_quoted(arena, text) : "");
}

// The excerpt is read here, while the path still has the bytes that JSON cannot hold.
static json_t *add_frame(Arena *arena, json_t *site, const char *function, const char *file,
                         uint32_t line)
{
    file = file && line ? source_tidy_path(arena, file) : NULL;
    json_t *frame = json_pack("{s:o, s:o, s:o}", "function", json_text(function), "file",
                              json_text(file), "line", file ? json_integer(line) : json_null());
    set_flag(frame, "library", file && source_is_library(arena, file));
    json_array_append_new(json_object_get(site, "stack"), frame);
    if (site_own_frame(site) == frame) {
        json_object_del(site, "excerpt");
        if (file)
            json_object_set_new(site, "excerpt", source_excerpt(file, line));
    }
    return frame;
}

static void add_host_frames(const Completion *completion, json_t *site, const HostStack *stack)
{
    SourceFrames frames = host_frames(completion->symbols, completion->arena, stack,
                                      completion->libraries, completion->kernel);
    FOR_EACH_ITEM(source, &frames) {
        json_t *frame =
            add_frame(completion->arena, site, source->function, source->file, source->line);
        if (source->file || !source->place.module)
            continue;
        set_text(frame, "module", source->place.module);
        set_number(frame, "address", source->place.address);
        set_flag(frame, "library", source_is_library(completion->arena, source->place.module));
    }
    LIST_FREE(&frames);
}

static json_t *complete_site(const Completion *completion, const Site *site)
{
    Arena *arena = completion->arena;
    json_t *result = json_pack("{s:o}", "role", sentence(arena, site->role));
    set_text(result, "note", demangle_quoted(arena, site->note));
    set_flag(result, "incidental", site->incidental);
    set_flag(result, "host", site->host != NULL);
    if (site->has_thread) {
        set_coordinates(result, "block", site->block);
        set_coordinates(result, "thread", site->thread);
    }
    json_object_set_new(result, "stack", json_array());
    for (const StackFrame *frame = site->stack; frame; frame = frame->outer) {
        json_t *added =
            add_frame(arena, result, demangle(arena, frame->function), frame->file, frame->line);
        set_number(added, "column", frame->column);
        set_symbol(added, "symbol", frame->function);
    }
    if (site->host)
        add_host_frames(completion, result, site->host);
    set_text(result, "ptx", site->ptx);
    set_number(result, "ptx_line", site->ptx_line);
    set_flag(result, "show_ptx", site->show_ptx);
    return result;
}

static json_t *complete_subject(Arena *arena, const Subject *subject)
{
    return json_pack("{s:o, s:I, s:I, s:I}", "description", sentence(arena, subject->description),
                     "size", (json_int_t)subject->size, "offset", (json_int_t)subject->offset,
                     "length", (json_int_t)subject->length);
}

json_t *complete_finding(Symbols *symbols, const char *libraries, Finding *finding)
{
    Arena *arena = &finding->arena;
    Completion completion = {symbols, libraries, arena, demangle(arena, finding->kernel)};
    json_t *sites = json_array(), *notes = json_array();
    for (const Site *site = finding->sites; site; site = site->next)
        json_array_append_new(sites, complete_site(&completion, site));
    for (const Note *note = finding->notes; note; note = note->next)
        json_array_append_new(notes, sentence(arena, note->text));

    json_t *result =
        json_pack("{s:s, s:o, s:o, s:o}", "kind", finding_kind_name(finding->kind), "message",
                  sentence(arena, finding->message), "help", sentence(arena, finding->help),
                  "kernel", json_text(completion.kernel));
    set_symbol(result, "kernel_symbol", finding->kernel);
    set_number(result, "count", GREATER(finding->count, 1));
    if (dim3_volume(finding->block_size)) {
        set_coordinates(result, "grid_size", finding->grid_size);
        set_coordinates(result, "block_size", finding->block_size);
    }
    if (finding->subject.description)
        json_object_set_new(result, "subject", complete_subject(arena, &finding->subject));
    json_object_set_new(result, "notes", notes);
    json_object_set_new(result, "sites", sites);
    embedded_relocate(arena, result);
    cupy_point_at_caller(result);
    return result;
}

static const char *kernel_hint(Finding *finding)
{
    const char *kernel = finding->kernel ? finding->kernel : "";
    if (julia_function_name(&finding->arena, kernel))
        return "run Julia without -g0 to see source lines in kernels";
    if (chapel_function_name(&finding->arena, kernel))
        return "compile with chpl -g to see the lines inside loops";
    return "compile with -lineinfo (nvcc) to see source lines in kernels";
}

const char *site_hint(Finding *finding, const json_t *site)
{
    const json_t *frame = site_own_frame(site);
    if (!flag_at(site, "host")) {
        FOR_EACH_AT(any, site, "stack")
            if (number_at(any, "line"))
                return NULL;
        return kernel_hint(finding);
    }
    if (frame && !number_at(frame, "line") && !flag_at(frame, "library"))
        return "compile with -g to see source lines in host code";
    return NULL;
}
