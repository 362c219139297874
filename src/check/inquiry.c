// Tells a launch's first finding of each sort from its repeats.
#include "check/inquiry.h"

#include <string.h>

#include "report/channel.h"

typedef struct {
    uint64_t count; // not yet reported
    Finding *copy;  // only in the inquiry's own map
} Repeat;

Dim3 inquiry_block_index(const Inquiry *inquiry, uint32_t block)
{
    Dim3 shape = inquiry->cluster, grid = inquiry->grid;
    uint64_t size = dim3_volume(shape);
    Dim3 outer =
        dim3_at((Dim3){grid.x / shape.x, grid.y / shape.y, grid.z / shape.z}, block / size);
    Dim3 inner = dim3_at(shape, block % size);
    return (Dim3){outer.x * shape.x + inner.x, outer.y * shape.y + inner.y,
                  outer.z * shape.z + inner.z};
}

static const char *copy_text(Finding *finding, const char *text)
{
    return text ? arena_string(&finding->arena, text, strlen(text)) : NULL;
}

// As much of a finding as the launcher needs to merge it with the original.
static Finding *copy_finding(const Finding *original)
{
    Finding *copy = finding_new(original->kind);
    copy->message = copy_text(copy, original->message);
    copy->help = copy_text(copy, original->help);
    copy->kernel = original->kernel;
    for (const Site *site = original->sites; site; site = site->next) {
        Site *twin = finding_add_site(copy, site->role);
        twin->incidental = site->incidental;
        twin->ptx = copy_text(copy, site->ptx);
        twin->ptx_line = site->ptx_line;
        twin->host = site->host;
        for (const StackFrame *frame = site->stack; frame; frame = frame->outer)
            site_add_frame(copy, twin,
                           (StackFrame){frame->function, frame->file, frame->line, frame->column});
    }
    return copy;
}

Finding *witness_notice(Witness *witness, FindingKind kind, uint32_t first, uint32_t second,
                        unsigned count)
{
    uint64_t key = scramble((uint64_t)first << 32 | second) + kind;
    Repeat *repeat = map_get(&witness->repeats, key);
    if (repeat) {
        repeat->count += count;
        return NULL;
    }
    repeat = NEW(Repeat);
    map_put(&witness->repeats, key, repeat);

    Inquiry *inquiry = witness->inquiry;
    pthread_mutex_lock(&inquiry->lock);
    bool is_first = !map_get(&inquiry->findings, key);
    if (is_first)
        map_put(&inquiry->findings, key, NEW(Repeat));
    pthread_mutex_unlock(&inquiry->lock);
    if (!is_first) {
        repeat->count = count;
        return NULL;
    }
    witness->newest_key = key;
    Finding *finding = finding_new(kind);
    finding->count = count;
    finding->kernel = inquiry->kernel->name;
    finding->grid_size = inquiry->grid;
    finding->block_size = inquiry->block;
    return finding;
}

void witness_submit(Witness *witness, Finding *finding)
{
    Inquiry *inquiry = witness->inquiry;
    Site *launched = finding_add_host_site(finding, "launched", inquiry->launched);
    if (launched)
        launched->incidental = true;
    pthread_mutex_lock(&inquiry->lock);
    Repeat *repeat = map_get(&inquiry->findings, witness->newest_key);
    repeat->copy = copy_finding(finding);
    pthread_mutex_unlock(&inquiry->lock);
    report_finding(finding);
}

Site *witness_site(const Witness *witness, Finding *finding, const char *role, Place place,
                   ThreadId thread)
{
    const Inquiry *inquiry = witness->inquiry;
    Site *site = places_describe(inquiry->places, finding, role, place);
    site->has_thread = true;
    site->block = inquiry_block_index(inquiry, thread.block);
    site->thread = dim3_at(inquiry->block, thread.thread);
    return site;
}

void witness_leave(Witness *witness)
{
    FOR_EACH_ENTRY(entry, &witness->repeats) {
        pthread_mutex_lock(&witness->inquiry->lock);
        Repeat *total = map_get(&witness->inquiry->findings, entry->key);
        total->count += ((Repeat *)entry->value)->count;
        pthread_mutex_unlock(&witness->inquiry->lock);
        free(entry->value);
    }
    map_release(&witness->repeats);
    LIST_FREE(&witness->host);
}

void inquiry_close(Inquiry *inquiry)
{
    FOR_EACH_ENTRY(entry, &inquiry->findings) {
        Repeat *repeat = entry->value;
        repeat->copy->count = repeat->count;
        (repeat->count ? report_finding : finding_free)(repeat->copy);
        free(repeat);
    }
    map_release(&inquiry->findings);
}
