// Swaps the functions of compiler libraries for wrappers as they are bound, by a call or by dlsym.
#include "loader/compilers.h"

#include <dlfcn.h>
#include <link.h>
#include <stdlib.h>
#include <string.h>

#include "loader/loader.h"

static Compiler *const compilers[] = {&nvrtc, &nvjitlink};

unsigned compilers_notice(void *library, const char *path)
{
    const char *name = basename(path);
    for (size_t at = 0; at < COUNT_OF(compilers); at++) {
        Compiler *compiler = compilers[at];
        if (!compiler->library && strncmp(name, compiler->file, strlen(compiler->file)) == 0 &&
            !strstr(name, "builtins")) {
            compiler->library = library;
            return LA_FLG_BINDTO;
        }
    }
    return LA_FLG_BINDFROM;
}

// An object's cookie is its link map.
static Compiler *compiler_of(uintptr_t cookie)
{
    for (size_t at = 0; at < COUNT_OF(compilers); at++)
        if ((uintptr_t)compilers[at]->library == cookie)
            return compilers[at];
    return NULL;
}

// NOLINTNEXTLINE(readability-non-const-parameter): the signature is glibc's
EXPORTED unsigned la_objclose(uintptr_t *cookie)
{
    Compiler *compiler = compiler_of(*cookie);
    if (!compiler)
        return 0;
    for (const CompilerFunction *function = compiler->functions; function->name; function++)
        *function->real = NULL;
    compiler->library = NULL;
    return 0;
}

// nvJitLink's header renames nvJitLinkCreate to __nvJitLinkCreate_13_0, and so on.
static bool names_function(const char *symbol, const char *name)
{
    bool is_versioned = strncmp(symbol, "__", 2) == 0;
    symbol += is_versioned ? 2 : 0;
    return strncmp(symbol, name, strlen(name)) == 0 &&
           symbol[strlen(name)] == (is_versioned ? '_' : '\0');
}

// NOLINTBEGIN(readability-non-const-parameter): the signature is glibc's
EXPORTED uintptr_t la_symbind64(Elf64_Sym *symbol, unsigned index, uintptr_t *from, uintptr_t *to,
                                unsigned *flags, const char *name)
{
    (void)index;
    (void)from;
    (void)flags;
    const Compiler *compiler = compiler_of(*to);
    for (const CompilerFunction *function = compiler ? compiler->functions : NULL;
         function && function->name; function++) {
        if (names_function(name, function->name)) {
            *function->real = (void *)symbol->st_value;
            return function->wrapper ? (uintptr_t)function->wrapper : symbol->st_value;
        }
    }
    return symbol->st_value;
}
// NOLINTEND(readability-non-const-parameter)

// The lookup passes through la_symbind64, which records it. A library that was loaded as a
// dependency can be searched only once it has been opened too.
static bool find_function(const Compiler *compiler, const CompilerFunction *function)
{
    const struct link_map *map = compiler->library;
    void *library = dlmopen(LM_ID_BASE, map->l_name, RTLD_LAZY | RTLD_NOLOAD);
    bool is_found = library && dlsym(library, function->name) && *function->real;
    if (library)
        dlclose(library);
    return is_found;
}

bool compiler_complete(Compiler *compiler)
{
    for (const CompilerFunction *function = compiler->functions; function->name; function++)
        if (!*function->real && !find_function(compiler, function))
            return false;
    return true;
}

const char **options_with(const char *const *options, size_t count, const char *extra)
{
    const char **longer = (const char **)calloc(count + 1, sizeof(char *));
    for (size_t at = 0; longer && at <= count; at++)
        longer[at] = at < count ? options[at] : extra;
    return longer;
}

bool has_option(const char *const *options, size_t count, const char *option)
{
    for (size_t at = 0; options && at < count; at++)
        if (options[at] && strcmp(options[at], option) == 0)
            return true;
    return false;
}
