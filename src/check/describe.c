// Wording that the checks share.
#include "check/describe.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/host_maps.h"

static void add_frames(Finding *finding, Site *site, const PtxInstruction *instruction)
{
    const char *function = instruction->function->name;
    if (!instruction->location)
        site_add_frame(finding, site, (StackFrame){.function = function});
    for (const PtxLocation *at = instruction->location; at; at = at->inlined_at)
        site_add_frame(finding, site,
                       (StackFrame){.function = at->inlined_at ? at->function : function,
                                    .file = at->file,
                                    .line = at->line,
                                    .column = at->column});
}

Site *describe_instruction(Finding *finding, const char *role, const PtxInstruction *instruction)
{
    Site *site = finding_add_site(finding, role);
    site->ptx = arena_string(&finding->arena, instruction->text, instruction->text_length);
    site->ptx_line = instruction->line;
    add_frames(finding, site, instruction);
    return site;
}

void describe_caller(Finding *finding, Site *site, const PtxInstruction *call)
{
    add_frames(finding, site, call);
}

const char *describe_size(Finding *finding, uint64_t size)
{
    // "an" goes before eight, eleven and eighteen, and their multiples by powers of a thousand.
    uint64_t group = size;
    while (group >= 1000)
        group /= 1000;
    bool vowel = group == 8 || group == 11 || group == 18 || group / 10 == 8 || group / 100 == 8;
    return finding_text(finding, "%s %" PRIu64 "-byte", vowel ? "an" : "a", size);
}

const char *plural(uint64_t count)
{
    return count == 1 ? "" : "s";
}

const char *describe_position(Finding *finding, int64_t offset, uint64_t size)
{
    uint64_t before = -(uint64_t)offset, past = (uint64_t)offset - size;
    if (offset < 0)
        return finding_text(finding, "%" PRIu64 " byte%s before", before, plural(before));
    if ((uint64_t)offset < size)
        return offset ? finding_text(finding, "byte %" PRId64 " of", offset) : "the start of";
    if (!past)
        return "just past the end of";
    return finding_text(finding, "%" PRIu64 " byte%s past the end of", past, plural(past));
}

const char *describe_allocation(Finding *finding, const Allocation *allocation)
{
    static const char *const nouns[] = {
        [ALLOCATION_DEVICE] = "allocation",
        [ALLOCATION_MANAGED] = "managed allocation",
        [ALLOCATION_PINNED] = "pinned host allocation",
        [ALLOCATION_REGISTERED] = "registered host range",
        [ALLOCATION_VARIABLE] = "device variable",
        [ALLOCATION_CONSTANT] = "constant variable",
        [ALLOCATION_HEAP] = "allocation on the device heap",
    };
    const char *noun = nouns[allocation->kind];
    if (allocation->name)
        return finding_text(finding, "the %" PRIu64 "-byte %s `%s`", allocation->size, noun,
                            allocation->name);
    if (allocation->kind == ALLOCATION_VARIABLE)
        return "a device variable, or other memory that warpsan has no record of";
    return finding_text(finding, "%s %s", describe_size(finding, allocation->size), noun);
}

static void add_actor(Finding *finding, const char *role, Actor actor)
{
    Site *site = actor.instruction ? describe_instruction(finding, role, actor.instruction)
                                   : finding_add_host_site(finding, role, actor.host);
    if (site)
        site->incidental = true;
}

void describe_history(Finding *finding, const Allocation *allocation)
{
    if (allocation->is_freed)
        add_actor(finding, "freed", allocation->freed);
    if (!allocation->name)
        add_actor(finding, "allocated", allocation->allocated);
}

// `name` is the mapping's in /proc/self/maps. The program's zeroed globals follow it without one.
// So do a library's, but those merge with whatever is mapped next.
static const char *name_mapping(const char *name, bool follows_file)
{
    if (strncmp(name, "[stack", strlen("[stack")) == 0)
        return "the host's stack";
    if (strncmp(name, "[heap", strlen("[heap")) == 0)
        return "the host's heap";
    if (name[0] == '/' || follows_file)
        return HOST_GLOBALS;
    return "ordinary host memory";
}

HostRanges describe_host_ranges(void)
{
    HostRanges ranges = {0};
    HostMaps all = host_maps_read();
    char *program = realpath("/proc/self/exe", NULL);
    uint64_t file_end = 0;
    FOR_EACH_ITEM(map, &all.maps) {
        if (map->is_readable)
            LIST_ADD(&ranges, (HostRange){map->start, map->end,
                                          name_mapping(map->name, map->start == file_end)});
        bool is_program = program && strncmp(map->name, program, strlen(program)) == 0;
        file_end = is_program && map->is_writable ? map->end : 0;
    }
    free(program);
    host_maps_release(&all);
    return ranges;
}

static const HostRanges *assumed_host;

void describe_assume_host(const HostRanges *ranges)
{
    assumed_host = ranges;
}

const char *describe_host_address_again(HostRanges *kept, uint64_t address)
{
    if (!assumed_host && !kept->count)
        *kept = describe_host_ranges();
    const char *description = NULL;
    FOR_EACH_ITEM(range, assumed_host ? assumed_host : kept)
        if (address >= range->start && address < range->end)
            description = range->description;
    return description;
}

const char *describe_host_address(uint64_t address)
{
    HostRanges ranges = {0};
    const char *description = describe_host_address_again(&ranges, address);
    LIST_FREE(&ranges);
    return description;
}
