// A module from its creation to its release, and finding things in it.
#include "ptx/parser.h"

static PtxFunction *unaliased(PtxFunction *function)
{
    return !function->is_defined && function->body->aliased ? function->body->aliased : function;
}

// Initializers may name an alias before its .alias directive, so this comes last.
static void resolve_aliases(Parser *parser)
{
    FOR_EACH_ITEM(variable, &parser->variables) {
        for (uint32_t at = 0; at < (*variable)->relocation_count; at++) {
            PtxRelocation *relocation = &(*variable)->relocations[at];
            if (relocation->function) {
                relocation->function = unaliased(relocation->function);
                relocation->function->address_taken = true;
            }
        }
    }
    for (size_t unit = 0; unit < parser->unit_count; unit++) {
        FOR_EACH_ENTRY(entry, &parser->units[unit].symbols)
            for (Binding *binding = entry->value; binding; binding = binding->older)
                if (binding->kind == BOUND_FUNCTION)
                    binding->function = unaliased(binding->function);
    }
}

PtxModule *ptx_module_parse(const PtxText *units, size_t count, PtxError *error)
{
    PtxModule *module = NEW(PtxModule);
    Parser *parser = module->parser = ARENA_NEW(&module->arena, Parser);
    parser->module = module;
    parser->arena = &module->arena;
    parser->units = ARENA_ARRAY(parser->arena, Unit, count);
    parser->unit_count = count;
    parser->error = error;
    pthread_mutex_init(&parser->lock, NULL);
    *error = (PtxError){PTX_FINE};
    bool is_read = ptx_read_units(parser, units);
    LIST_FREE(&parser->initial);
    LIST_FREE(&parser->relocations);
    if (!is_read) {
        ptx_module_free(module);
        return NULL;
    }
    resolve_aliases(parser);
    module->functions = parser->functions.items;
    module->function_count = (uint32_t)parser->functions.count;
    module->variables = parser->variables.items;
    module->variable_count = (uint32_t)parser->variables.count;
    ptx_recognize_language(parser);
    return module;
}

void ptx_module_free(PtxModule *module)
{
    if (!module)
        return;
    Parser *parser = module->parser;
    for (Unit *unit = parser->units; unit < parser->units + parser->unit_count; unit++) {
        free(unit->text);
        map_release(&unit->symbols);
        map_release(&unit->files);
        map_release(&unit->base_names);
        map_release(&unit->string_labels);
        LIST_FREE(&unit->string_sections);
        LIST_FREE(&unit->strings);
    }
    map_release(&parser->exported);
    map_release(&parser->findable);
    map_release(&parser->mnemonics);
    map_release(&parser->hoisted);
    LIST_FREE(&parser->functions);
    LIST_FREE(&parser->variables);
    pthread_mutex_destroy(&parser->lock);
    arena_release(&module->arena);
    free(module);
}

PtxFunction *ptx_find_function(const PtxModule *module, const char *name)
{
    const Binding *binding = ptx_lookup(&module->parser->findable, name_of(name));
    return binding && binding->kind == BOUND_FUNCTION ? unaliased(binding->function) : NULL;
}

PtxVariable *ptx_find_variable(const PtxModule *module, const char *name)
{
    const Binding *binding = ptx_lookup(&module->parser->findable, name_of(name));
    return binding && binding->kind == BOUND_VARIABLE ? binding->variable : NULL;
}

size_t ptx_unit_count(const PtxModule *module)
{
    return module->parser->unit_count;
}

PtxText ptx_unit_text(const PtxModule *module, size_t unit)
{
    const char *text = module->parser->units[unit].text;
    return (PtxText){text, strlen(text)};
}

PtxText ptx_body_text(const PtxFunction *function)
{
    const char *start = function->body->start.name.text;
    return (PtxText){start, (size_t)(function->body->end - start)};
}
