// Building a finding.
#include "report/finding.h"

#include <string.h>

Finding *finding_new(FindingKind kind)
{
    Arena arena = {0};
    Finding *finding = ARENA_NEW(&arena, Finding);
    *finding = (Finding){.arena = arena, .kind = kind, .count = 1};
    return finding;
}

void finding_free(Finding *finding)
{
    if (!finding)
        return;
    Arena arena = finding->arena; // the finding itself is in it
    arena_release(&arena);
}

const char *finding_kind_name(FindingKind kind)
{
    static const char *const names[] = {
#define KIND(constant, name) [constant] = (name),
        FINDING_KINDS(KIND)
#undef KIND
    };
    return names[kind];
}

const char *finding_text(Finding *finding, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    const char *text = arena_vformat(&finding->arena, format, arguments);
    va_end(arguments);
    return text;
}

void finding_add_note(Finding *finding, const char *format, ...)
{
    Note **last = &finding->notes;
    while (*last)
        last = &(*last)->next;
    *last = ARENA_NEW(&finding->arena, Note);

    va_list arguments;
    va_start(arguments, format);
    (*last)->text = arena_vformat(&finding->arena, format, arguments);
    va_end(arguments);
}

Site *finding_add_site(Finding *finding, const char *role)
{
    Site **last = &finding->sites;
    while (*last)
        last = &(*last)->next;
    *last = ARENA_NEW(&finding->arena, Site);
    (*last)->role = role;
    return *last;
}

Site *finding_add_host_site(Finding *finding, const char *role, const HostStack *stack)
{
    if (!stack)
        return NULL;
    Site *site = finding_add_site(finding, role);
    site->host = stack;
    return site;
}

static const char *copy_text(Finding *finding, const char *text)
{
    return text ? arena_string(&finding->arena, text, strlen(text)) : NULL;
}

void site_add_frame(Finding *finding, Site *site, StackFrame frame)
{
    StackFrame **last = &site->stack;
    while (*last)
        last = &(*last)->outer;
    frame.function = copy_text(finding, frame.function);
    frame.file = copy_text(finding, frame.file);
    frame.outer = NULL;
    *last = arena_copy(&finding->arena, &frame, sizeof frame);
}
