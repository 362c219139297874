// Stands between a program and NVIDIA's compiler libraries. They hand out machine code, so the PTX
// that it came from is put in the store on the way, with line information.
#pragma once

#include "base/base.h"

typedef struct {
    const char *name;
    void **real;   // set once the function has been bound
    void *wrapper; // NULL for a function that is only called
} CompilerFunction;

typedef struct {
    const char *file; // the start of the library's name
    const CompilerFunction *functions;
    void *_Atomic library; // a second copy of it in one process is left alone
} Compiler;

extern Compiler nvrtc, nvjitlink;

// Finds the functions that the program has not asked for. Not for use inside the dynamic loader.
bool compiler_complete(Compiler *compiler);

// `options` and then `extra`, in an array that the caller frees. NULL if there is no memory.
const char **options_with(const char *const *options, size_t count, const char *extra);
bool has_option(const char *const *options, size_t count, const char *option);

// For la_objopen: the flags that let the loader see the bindings of this object.
unsigned compilers_notice(void *library, const char *path);
