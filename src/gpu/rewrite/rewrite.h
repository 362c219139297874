// Puts checks into the text of a PTX module. Names, parameters and variables stay as they are, so
// the result can stand in for the module in every CUDA call.
#pragma once

#include "check/place.h"
#include "gpu/protocol.h"
#include "ptx/origins.h"

// A value that a pointer may have come from. The clues of an access are a tree, whose root is the
// address itself.
typedef enum { CLUE_ARGUMENT, CLUE_VARIABLE, CLUE_LOAD, CLUE_CHANGE } ClueKind;

typedef struct {
    ClueKind kind;
    int parent;    // the clue whose input this one explains, or NO_CLUE for the address
    unsigned word; // in the Trail: its value, and after it the input of a load or change
    const PtxVariable *variable;
    uint32_t offset; // in the argument, or in the loaded vector
    const PtxInstruction *instruction;
} Clue;

enum { NO_CLUE = -1 };

typedef enum {
    PROBE_ACCESS,
    PROBE_TRAP,
    PROBE_ASSERTION,
    PROBE_MALLOC,
    PROBE_FREE,
    PROBE_PLACE // for the other checks, whose questions have topics
} ProbeKind;

// A place in the rewritten code that may put a question to the host.
typedef struct {
    ProbeKind kind;
    const PtxInstruction *instruction;
    // Of an access:
    PtxSpace space;
    bool reads, writes;
    const PtxVariable *variable; // that it must stay in, or NULL
    uint32_t size;
    const PtxOrigin *parameter; // that its pointer came in, if that makes a view of shared memory
    const Clue *clues;
    unsigned clue_count;
} Probe;

// A kernel that must get by with `registers` for each thread.
typedef struct {
    const PtxFunction *kernel;
    unsigned registers;
} RegisterLimit;

typedef struct {
    Region region;
    uint32_t key;    // tells this module's probes from those of others; not 0
    unsigned checks; // beside the memory check: see shadow/layout.h
    const RegisterLimit *limits;
    size_t limit_count;
} RewriteOptions;

typedef struct {
    uint32_t offset; // among the kernel's arguments
    bool is_written; // through it
} PointerArgument;

// None unless all that the kernel writes in allocations goes through them.
typedef struct {
    PointerArgument *items;
    unsigned count;
} PointerArguments;

typedef struct {
    Arena arena;
    char **units; // terminated
    size_t unit_count;
    LIST(Probe) probes;
    PointerArguments *pointers; // by function
} Rewritten;

// False, with `error` set, if a function does not parse. Release the result in either case.
bool rewrite_module(Rewritten *result, const PtxModule *module, size_t unit_count,
                    const RewriteOptions *options, PtxError *error);
void rewritten_release(Rewritten *rewritten);

// The PTX of kernel/service.cu, which the caller frees.
char *rewrite_service(Region region, unsigned checks);
