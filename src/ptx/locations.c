// Source locations: .file, .loc, and the chains of calls that were inlined (ISA 11.5).
#include <fnmatch.h>

#include "ptx/parser.h"

// Reads the escape after a backslash, and leaves `at` on its last character.
static char escape(const char **at, const char *end)
{
    if (**at < '0' || **at > '7')
        return (char)(**at == 'n' ? '\n' : **at == 't' ? '\t' : **at == 'r' ? '\r' : **at);
    unsigned value = 0;
    for (int digit = 0; digit < 3 && *at < end && **at >= '0' && **at <= '7'; digit++)
        value = value * 8 + (unsigned)(*(*at)++ - '0');
    --*at;
    return (char)value;
}

static char *string(Parser *parser)
{
    Name name = parser->token.name;
    if (parser->token.kind != TOKEN_STRING || name.length < 2 || name.text[name.length - 1] != '"')
        ptx_expected(parser, "a string in quotes");
    ptx_advance(parser);
    char *text = arena_allocate(parser->arena, name.length), *next = text;
    const char *end = name.text + name.length - 1;
    for (const char *at = name.text + 1; at < end; at++) {
        if (*at == '\\') {
            at++;
            *next++ = escape(&at, end);
        } else {
            *next++ = *at;
        }
    }
    return text;
}

void ptx_file_directive(Parser *parser)
{
    uint64_t number = ptx_number(parser, UINT32_MAX);
    char *path = string(parser);
    if (parser->token.kind == TOKEN_STRING) { // LLVM can give the directory separately
        char *name = string(parser);
        path = *name == '/' || !*path ? name : arena_format(parser->arena, "%s/%s", path, name);
    }
    while (accept_token(parser, ",")) // time and size
        ptx_number(parser, UINT64_MAX);
    map_put(&parser->unit->files, number, path);
    const char *slash = strrchr(path, '/');
    if (slash)
        ptx_bind(parser->arena, &parser->unit->base_names, name_of(slash + 1),
                 (Binding){.string = path});
}

static void decode_strings(Parser *parser)
{
    Unit *unit = parser->unit;
    FOR_EACH_ITEM(section, &unit->string_sections) {
        for (Token token = *section; token.kind != TOKEN_END && !name_is(token.name, "}");
             token = ptx_token_after(token)) {
            if (token.kind == TOKEN_NUMBER)
                LIST_ADD(&unit->strings, (char)strtoul(token.name.text, NULL, 0));
            else if (token.kind == TOKEN_WORD)
                ptx_bind(parser->arena, &unit->string_labels, token.name,
                         (Binding){.number = (uint32_t)unit->strings.count});
        }
    }
    LIST_ADD(&unit->strings, '\0');
}

// A label in .debug_str, or that section's own name, and an offset. NULL if nothing is there.
static const char *function_name(Parser *parser)
{
    Unit *unit = parser->unit;
    if (!unit->strings.count)
        decode_strings(parser);
    const Binding *label = ptx_lookup(&unit->string_labels, parser->token.name);
    bool is_known = label || looking_at(parser, ".debug_str");
    ptx_advance(parser);
    uint64_t offset = (label ? label->number : 0) + ptx_offset(parser);
    return is_known && offset < unit->strings.count - 1 ? unit->strings.items + offset : NULL;
}

// `key` identifies the place among those of a body.
static PtxLocation *place(Parser *parser, uint64_t *key)
{
    uint32_t numbers[3];
    for (size_t at = 0; at < COUNT_OF(numbers); at++)
        numbers[at] = (uint32_t)ptx_number(parser, UINT32_MAX);
    *key = hash_bytes(numbers, sizeof numbers, 0);
    PtxLocation location = {.file = map_get(&parser->unit->files, numbers[0]),
                            .line = numbers[1],
                            .column = numbers[2]};
    return arena_copy(parser->arena, &location, sizeof location);
}

// Takes ":number" off the end of a frame.
static bool trailing_number(Name *frame, uint32_t *number)
{
    uint32_t at = frame->length;
    while (at && frame->text[at - 1] >= '0' && frame->text[at - 1] <= '9')
        at--;
    if (!at || at == frame->length || frame->text[at - 1] != ':')
        return false;
    *number = (uint32_t)strtoul(frame->text + at, NULL, 10);
    frame->length = at - 1;
    return true;
}

// A frame is "path:line" or "path:line:column".
static PtxLocation *comment_frame(Parser *parser, Name frame)
{
    PtxLocation location = {0};
    while (frame.length && strchr(" ]\r", frame.text[frame.length - 1]))
        frame.length--;
    if (!trailing_number(&frame, &location.line))
        return NULL;
    uint32_t last = location.line;
    if (trailing_number(&frame, &location.line))
        location.column = last;
    // clang leaves the folder out. Julia does so only for Base, whose array.jl is not the user's.
    const Binding *known = parser->module->language == PTX_FROM_JULIA
                               ? NULL
                               : ptx_lookup(&parser->unit->base_names, frame);
    location.file = known ? known->string : arena_string(parser->arena, frame.text, frame.length);
    return arena_copy(parser->arena, &location, sizeof location);
}

// LLVM gives the callers only in a comment: // inner.jl:39 @[ middle.jl:96 @[ outer.jl:60 ] ]
static void comment_chain(Parser *parser, PtxLocation *location)
{
    static const char opening[] = " @[ ";
    const size_t length = sizeof opening - 1;
    const char *at = parser->previous_end + strspn(parser->previous_end, " \t");
    if (strncmp(at, "//", 2) != 0)
        return;
    const char *end = strchrnul(at, '\n');
    at = memmem(at, (size_t)(end - at), opening, length);
    while (at) {
        const char *start = at + length;
        at = memmem(start, (size_t)(end - start), opening, length);
        PtxLocation *caller =
            comment_frame(parser, (Name){start, (uint32_t)((at ? at : end) - start)});
        // @kernel wraps the user's lines, which should have the kernel's name.
        bool is_wrapper = caller && !fnmatch("*/KernelAbstractions/*/macros.jl", caller->file, 0);
        if (caller && caller->line && !is_wrapper) {
            location->inlined_at = caller;
            location = caller;
        }
    }
}

void ptx_loc_directive(Parser *parser)
{
    Draft *draft = &parser->draft;
    uint64_t key, caller_key;
    PtxLocation *location = place(parser, &key);
    while (accept_token(parser, ",")) {
        if (accept_token(parser, "function_name")) {
            location->function = function_name(parser);
            continue;
        }
        ptx_expect(parser, "inlined_at");
        // The caller's own chain is that of the latest .loc for its place.
        const PtxLocation *caller = place(parser, &caller_key);
        const PtxLocation *latest = map_get(&draft->locations, caller_key);
        if (caller->file)
            location->inlined_at = latest ? latest : caller;
    }
    if (!location->inlined_at)
        comment_chain(parser, location);
    if (!location->file) {
        draft->location = NULL;
        return;
    }
    map_put(&draft->locations, key, location);
    // Line 0 marks code that belongs to no one line. What is near says more than nothing does.
    if (location->line)
        draft->location = location;
    else if (location->inlined_at && location->inlined_at->line)
        draft->location = location->inlined_at;
}
