// Matches a Julia kernel's arguments with its parameters. CUDA.jl passes its own state first, then
// what a closure has captured, and no parameter for an argument without data, such as a Val.
#include "ptx/julia.h"

#include <ctype.h>
#include <fnmatch.h>
#include <string.h>

#include "base/list.h"
#include "base/mangling.h"

enum { DEEPEST_TYPE = 100, LONGEST_KNOWN_NAME = 32 };

// How likely a type is to be without data. A name does not always tell.
typedef enum { HOLDS_ARRAY, HOLDS_DATA, MAY_BE_EMPTY, LIKELY_EMPTY, EMPTY } Content;

typedef struct {
    const char *at;
    LIST(Content) seen; // what S_, S0_, ... stand for
} Signature;

static Content content_by_name(const char *name)
{
    static const struct {
        const char *pattern;
        Content content;
    } known[] = {
        {"CuDeviceArray", HOLDS_ARRAY},    {"?(U)Int+([0-9])", HOLDS_DATA},
        {"?(B)Float+([0-9])", HOLDS_DATA}, {"@(Bool|Char|Complex|LLVMPtr|CuPtr)", HOLDS_DATA},
        {"@(Val|Type|StaticInt)", EMPTY},  {"[!A-Z]*", LIKELY_EMPTY}, // a function
    };
    for (size_t at = 0; at < COUNT_OF(known); at++)
        if (fnmatch(known[at].pattern, name, FNM_EXTMATCH) == 0)
            return known[at].content;
    return MAY_BE_EMPTY;
}

static Content read_name(Signature *signature)
{
    char name[LONGEST_KNOWN_NAME] = "";
    MangledWord word = mangled_word(&signature->at);
    memcpy(name, word.text, LESSER(word.length, sizeof name - 1));
    // Symbols and tuples among a type's parameters look like names, but are never substituted.
    if (isalpha((unsigned char)*name))
        LIST_ADD(&signature->seen, content_by_name(name));
    return content_by_name(name);
}

static void skip_past(Signature *signature, char last)
{
    signature->at = strchrnul(signature->at, last);
    signature->at += *signature->at != '\0';
}

static Content read_substitution(Signature *signature)
{
    size_t index = signature->at[1] == '_' ? 0 : strtoul(signature->at + 1, NULL, 36) + 1;
    skip_past(signature, '_');
    return index < signature->seen.count ? signature->seen.items[index] : MAY_BE_EMPTY;
}

static Content read_type(Signature *signature, unsigned depth)
{
    char first = *signature->at;
    if (first == 'L') {
        skip_past(signature, 'E');
        return EMPTY;
    }
    if (first == 'P' && depth < DEEPEST_TYPE) {
        signature->at++;
        read_type(signature, depth + 1);
        LIST_ADD(&signature->seen, HOLDS_DATA);
        return HOLDS_DATA;
    }
    if (first != 'S' && !isdigit((unsigned char)first)) {
        signature->at += first != '\0';
        return EMPTY; // v is Nothing
    }
    Content content = first == 'S' ? read_substitution(signature) : read_name(signature);
    if (*signature->at != 'I' || depth == DEEPEST_TYPE)
        return content;
    if (strncmp(signature->at, "IJEE", 4) == 0)
        signature->at += 2;
    for (signature->at++; *signature->at && *signature->at != 'E';)
        if (read_type(signature, depth + 1) == HOLDS_ARRAY && content != EMPTY)
            content = HOLDS_ARRAY;
    skip_past(signature, 'E');
    LIST_ADD(&signature->seen, content);
    return content;
}

// NULL if the name is not mangled, as when the user chose it.
static const char *argument_types(const char *name)
{
    if (strncmp(name, "_Z", 2) != 0)
        return NULL;
    const char *rest = name + 2;
    return mangled_word(&rest).length ? rest : NULL;
}

bool ptx_is_kernel_abstraction(const char *name)
{
    static const char context[] = "16CompilerMetadataI";
    const char *types = argument_types(name);
    return types && strncmp(types, context, strlen(context)) == 0;
}

typedef LIST(Content) Contents;

// Takes the likeliest for empty until at most `room` arguments are left, and returns how many are.
static uint32_t settle_doubts(Contents *arguments, uint32_t room)
{
    uint32_t passed = 0;
    FOR_EACH_ITEM(content, arguments)
        passed += *content != EMPTY;
    for (int doubt = LIKELY_EMPTY; doubt >= HOLDS_ARRAY; doubt--) {
        FOR_EACH_ITEM(content, arguments) {
            if (passed > room && *content == (Content)doubt) {
                *content = EMPTY;
                passed--;
            }
        }
    }
    return passed;
}

void ptx_number_julia_arguments(PtxFunction *kernel)
{
    uint32_t count = kernel->parameter_count;
    uint32_t hidden = count && kernel->parameters[0]->type == PTX_B8;
    Signature signature = {argument_types(kernel->name)};
    for (uint32_t at = 0; at < count; at++)
        kernel->parameters[at]->argument = signature.at ? 0 : at + 1 - hidden;
    Contents arguments = {0};
    while (signature.at && *signature.at)
        LIST_ADD(&arguments, read_type(&signature, 0));
    uint32_t next = count - settle_doubts(&arguments, count - hidden);
    uint32_t first_number = ptx_is_kernel_abstraction(kernel->name) ? 0 : 1;
    for (uint32_t at = 0; at < arguments.count; at++)
        if (arguments.items[at] != EMPTY)
            kernel->parameters[next++]->argument = first_number + at;
    LIST_FREE(&arguments);
    LIST_FREE(&signature.seen);
}
