// Numbers call paths as threads first take them.
#include "check/place.h"

#include "check/describe.h"

enum { DEEPEST_PATH = 24 };

static uint64_t key_of(Place call, const PtxFunction *callee)
{
    return (uint64_t)call << 32 | callee->index;
}

#define NO_CALL UINT32_MAX

// NULL if the numbers have run out.
static CallPath *add_path(Places *places, CallPath path)
{
    if (path.function->instruction_count >= (1U << PLACE_BITS) - places->next_place)
        return NULL;
    CallPath *added = NEW(CallPath);
    *added = path;
    added->first_place = places->next_place;
    places->next_place += path.function->instruction_count;
    LIST_ADD(&places->paths, added);
    return added;
}

bool places_init(Places *places, const PtxKernel *kernel)
{
    *places = (Places){.lock = PTHREAD_MUTEX_INITIALIZER};
    for (uint32_t at = 0; at < kernel->function_count; at++) {
        const PtxFunction *function = kernel->functions[at];
        CallPath *path = add_path(places, (CallPath){.function = function});
        if (!path)
            return false;
        map_put(&places->known, key_of(NO_CALL, function), path);
    }
    return true;
}

void places_release(Places *places)
{
    FOR_EACH_ITEM(path, &places->paths)
        free(*path);
    LIST_FREE(&places->paths);
    map_release(&places->known);
}

const CallPath *places_enter(Places *places, const CallPath *caller, Place call,
                             const PtxFunction *callee)
{
    pthread_mutex_lock(&places->lock);
    CallPath *path = map_get(&places->known, key_of(call, callee));
    if (!path) {
        const PtxInstruction *instruction =
            &caller->function->instructions[call - caller->first_place];
        if (caller->depth < DEEPEST_PATH)
            path = add_path(places, (CallPath){.function = callee,
                                               .caller = caller,
                                               .call = instruction,
                                               .depth = caller->depth + 1});
        if (!path)
            path = map_get(&places->known, key_of(NO_CALL, callee));
        map_put(&places->known, key_of(call, callee), path);
    }
    pthread_mutex_unlock(&places->lock);
    return path;
}

const CallPath *places_path(Places *places, Place place)
{
    pthread_mutex_lock(&places->lock);
    size_t later = LIST_SEARCH(&places->paths, other, (*other)->first_place > place);
    const CallPath *path = places->paths.items[later - 1];
    pthread_mutex_unlock(&places->lock);
    return path;
}

const PtxInstruction *places_instruction(Places *places, Place place)
{
    const CallPath *path = places_path(places, place);
    return &path->function->instructions[place - path->first_place];
}

Site *places_describe(Places *places, Finding *finding, const char *role, Place place)
{
    Site *site = describe_instruction(finding, role, places_instruction(places, place));
    for (const CallPath *path = places_path(places, place); path->caller; path = path->caller)
        describe_caller(finding, site, path->call);
    return site;
}
