// Tells where a pointer came from, step by step.
#include "check/chain.h"

#include <inttypes.h>

#include "base/settings.h"
#include "check/describe.h"
#include "memory/layout.h"

// What a pointer's value means to a person.
static const char *locate(Finding *finding, uint64_t value)
{
    const Allocation *allocation = allocation_near(value);
    if (allocation)
        return finding_text(
            finding, "%s %s%s",
            describe_position(finding, (int64_t)(value - allocation->address), allocation->size),
            describe_allocation(finding, allocation),
            allocation->is_freed ? " that was freed" : "");
    const Layout *windows = settings()->engine == ENGINE_CPU ? layout() : NULL;
    if (windows && value - windows->shared < WINDOW_SIZE)
        return "an address in shared memory";
    if (windows && value - windows->local < WINDOW_SIZE)
        return "an address in local memory";
    const char *host = describe_host_address(value);
    if (host)
        return finding_text(finding, "0x%" PRIx64 ", an address in %s", value, host);
    return value ? finding_text(finding, "0x%" PRIx64, value) : "a null pointer";
}

// A load from shared or local memory has only an offset for its address.
static const char *locate_source(Finding *finding, Places *places, const Link *load)
{
    PtxSpace space = places_instruction(places, load->place)->spaces[0];
    if (ptx_is_shared(space))
        return "shared memory";
    return space == PTX_SPACE_LOCAL ? "local memory" : locate(finding, load->before);
}

static const char *name_argument(Finding *finding, const Link *link)
{
    uint32_t number = link->variable->argument;
    if (!number)
        return "an argument that the compiler added";
    if (link->variable->size <= sizeof(uint64_t))
        return finding_text(finding, "argument %u", number);
    return finding_text(finding, "argument %u at offset %u", number, link->offset);
}

static void tell_root(Finding *finding, const Link *link, bool is_only)
{
    const char *subject = is_only ? "the pointer" : "that value";
    if (link->kind == LINK_ARGUMENT)
        finding_add_note(finding, "%s is %s: %s", subject, name_argument(finding, link),
                         locate(finding, link->value));
    else if (!is_only)
        finding_add_note(finding, "%s comes from the address of `%s`", subject,
                         link->variable->name);
}

static void tell_step(Finding *finding, Places *places, const Link *link, bool is_first)
{
    bool is_change = link->kind == LINK_CHANGE;
    Site *site = places_describe(places, finding, is_change ? "changed" : "loaded", link->place);
    site->incidental = true;
    site->show_ptx = is_change;
    if (is_change)
        site->note = finding_text(finding, "the pointer 0x%" PRIx64 " was 0x%" PRIx64 " until here",
                                  link->value, link->before);
    else
        site->note = finding_text(finding, "%s was loaded here, from %s",
                                  is_first ? "the pointer" : "the pointer to that",
                                  locate_source(finding, places, link));
}

// The way from the kernel's argument to the bad address, in one line.
static void tell_route(Finding *finding, Places *places, const Chain *chain)
{
    const Link *root = &chain->links[chain->count - 1];
    const char *route = root->kind == LINK_ARGUMENT ? name_argument(finding, root)
                        : root->kind == LINK_VARIABLE
                            ? finding_text(finding, "`%s`", root->variable->name)
                            : "...";
    for (const Link *link = root; link >= chain->links; link--)
        if (link->kind == LINK_LOAD)
            route = finding_text(finding, "%s -> %s", route, locate_source(finding, places, link));
    finding_add_note(finding, "the chain of pointers: %s -> %s", route,
                     locate(finding, chain->links[0].value));
}

const Link *chain_first(const Chain *chain, LinkKind kind)
{
    for (const Link *link = chain->links; link < chain->links + chain->count; link++)
        if (link->kind == kind)
            return link;
    return NULL;
}

void chain_tell(Finding *finding, Places *places, const Chain *chain)
{
    bool has_loads = chain_first(chain, LINK_LOAD);
    for (unsigned at = 0; at < chain->count; at++) {
        const Link *link = &chain->links[at];
        if (link->kind == LINK_LOAD || link->kind == LINK_CHANGE)
            tell_step(finding, places, link, at == 0);
        else if (!has_loads)
            tell_root(finding, link, at == 0);
    }
    if (has_loads)
        tell_route(finding, places, chain);
}
