// Numba's mangling is a small part of Itanium's: it has no substitutions.
#include "ptx/python.h"

#include <stdlib.h>
#include <string.h>

#include "base/mangling.h"

// An array is its owner, its parent, its length, its element size and its data, then a size and a
// stride for each dimension.
enum { ARRAY_HEAD = 5, DEEPEST_TYPE = 32, MOST_PARAMETERS = 1 << 15 };

static bool ends_with(MangledWord word, const char *ending)
{
    size_t length = strlen(ending);
    return word.length >= length && memcmp(word.text + word.length - length, ending, length) == 0;
}

// Returns how many parameters a value of the type takes, or a literal number's value.
static uint64_t read_type(const char **at, unsigned depth)
{
    if (strncmp(*at, "Li", 2) == 0) {
        uint64_t value = strtoull(*at + 2, (char **)at, 10);
        *at += **at == 'E';
        return LESSER(value, MOST_PARAMETERS);
    }
    MangledWord name = mangled_word(at);
    if (!name.length) {
        *at += strnlen(*at, **at == 'D' ? 2 : 1);
        return 1;
    }
    uint64_t first_two[2] = {0}, sum = 0, count = 0;
    if (**at == 'I') {
        for (++*at; **at && **at != 'E' && depth < DEEPEST_TYPE; count++) {
            uint64_t inner = read_type(at, depth + 1);
            sum += inner;
            if (count < 2)
                first_two[count] = inner;
        }
        *at += **at == 'E';
    }
    uint64_t total = ends_with(name, "Array")      ? ARRAY_HEAD + 2 * first_two[1]
                     : ends_with(name, "UniTuple") ? first_two[0] * first_two[1]
                     : ends_with(name, "Tuple")    ? sum
                     : ends_with(name, "complex64") || ends_with(name, "complex128") ? 2
                                                                                     : 1;
    return LESSER(total, MOST_PARAMETERS);
}

// After _ZN, the names of the modules and the function, tags that start with B, and E.
static const char *argument_types(const char *name)
{
    if (strncmp(name, "_ZN", 3) != 0)
        return "";
    const char *at = name + 3;
    while (mangled_word(&at).length)
        at += *at == 'B';
    return *at == 'E' ? at + 1 : "";
}

void ptx_number_numba_arguments(PtxFunction *kernel)
{
    uint64_t total = 0;
    for (const char *at = argument_types(kernel->name); *at;)
        total += read_type(&at, 0);
    if (total != kernel->parameter_count)
        return;
    PtxVariable **parameter = kernel->parameters;
    uint32_t number = 1;
    for (const char *at = argument_types(kernel->name); *at; number++)
        for (uint64_t left = read_type(&at, 0); left > 0; left--)
            (*parameter++)->argument = number;
}

void ptx_number_triton_arguments(PtxFunction *kernel)
{
    static const char mark[] = "_argument", element_mark[] = "$element_";
    for (uint32_t at = 0; at < kernel->parameter_count; at++) {
        const char *name = kernel->parameters[at]->name, *last = strrchr(name, '_');
        if (last && ends_with((MangledWord){name, (size_t)(last - name)}, mark))
            kernel->parameters[at]->argument = (uint32_t)strtoul(last + 1, NULL, 10);
        const char *element = strstr(name, element_mark);
        if (element)
            kernel->parameters[at]->element_size =
                (uint8_t)strtoul(element + strlen(element_mark), NULL, 10);
    }
}
