// Finds what a name stands for: in a map of bindings, or in the vocabulary of PTX.
#include "ptx/parser.h"

static uint64_t hash_name(Name name)
{
    return hash_bytes(name.text, name.length, 0);
}

Binding *ptx_lookup(const Map *map, Name name)
{
    Binding *binding = map_get(map, hash_name(name));
    while (binding && (binding->name.length != name.length ||
                       memcmp(binding->name.text, name.text, name.length) != 0))
        binding = binding->older;
    return binding;
}

Binding *ptx_bind(Arena *arena, Map *map, Name name, Binding meaning)
{
    uint64_t hash = hash_name(name);
    meaning.name = name;
    meaning.older = map_get(map, hash);
    Binding *binding = arena_copy(arena, &meaning, sizeof meaning);
    map_put(map, hash, binding);
    return binding;
}

// Bindings are undone in the reverse of the order in which they were made.
void ptx_unbind(Map *map, const Binding *binding)
{
    if (binding->older)
        map_put(map, hash_name(binding->name), binding->older);
    else
        map_remove(map, hash_name(binding->name));
}

PtxType ptx_type_named(Name name)
{
    for (int type = PTX_NO_TYPE + 1; type < PTX_TYPE_COUNT; type++)
        if (name_is(name, ptx_type((PtxType)type)->name))
            return (PtxType)type;
    return PTX_NO_TYPE;
}

PtxSpace ptx_space_named(Name name)
{
    static const struct {
        const char *name;
        PtxSpace space;
    } spaces[] = {
        {"global", PTX_SPACE_GLOBAL},     {"const", PTX_SPACE_CONST},
        {"shared", PTX_SPACE_SHARED},     {"shared::cta", PTX_SPACE_SHARED},
        {"local", PTX_SPACE_LOCAL},       {"shared::cluster", PTX_SPACE_SHARED_CLUSTER},
        {"param", PTX_SPACE_PARAM},       {"param::entry", PTX_SPACE_PARAM},
        {"param::func", PTX_SPACE_PARAM},
    };
    for (size_t at = 0; at < COUNT_OF(spaces); at++)
        if (name_is(name, spaces[at].name))
            return spaces[at].space;
    return PTX_SPACE_GENERIC;
}

int ptx_modifier_named(Name name)
{
    if (name_is(name, "NaN"))
        return PTX_MOD_NAN;
    for (int modifier = 0; modifier < PTX_MODIFIER_COUNT; modifier++)
        if (name_is(name, ptx_modifier_name((PtxModifier)modifier)))
            return modifier;
    return -1;
}

int ptx_special_named(Name name)
{
    for (int special = 0; special < PTX_SPECIAL_COUNT; special++)
        if (name_is(name, ptx_special_name((PtxSpecial)special)))
            return special;
    return -1;
}
