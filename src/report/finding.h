// A finding: what happened, where, why, and what to do. Checks build one and submit it; the
// launcher merges, completes and renders it.
#pragma once

#include "base/arena.h"

// The constant, then the name that reports use. The names are part of the contract.
#define FINDING_KINDS(KIND)                                        \
    KIND(FINDING_OUT_OF_BOUNDS, "out-of-bounds")                   \
    KIND(FINDING_USE_AFTER_FREE, "use-after-free")                 \
    KIND(FINDING_USE_AFTER_SCOPE, "use-after-scope")               \
    KIND(FINDING_MISALIGNED, "misaligned")                         \
    KIND(FINDING_HOST_POINTER, "host-pointer")                     \
    KIND(FINDING_WILD_POINTER, "wild-pointer")                     \
    KIND(FINDING_DEVICE_POINTER_ON_HOST, "device-pointer-on-host") \
    KIND(FINDING_UNINITIALIZED, "uninitialized")                   \
    KIND(FINDING_SHARED_ALIAS, "shared-alias")                     \
    KIND(FINDING_RACE, "race")                                     \
    KIND(FINDING_STREAM_RACE, "stream-race")                       \
    KIND(FINDING_BARRIER_DIVERGENCE, "barrier-divergence")         \
    KIND(FINDING_WARP_SYNC, "warp-sync")                           \
    KIND(FINDING_DEADLOCK, "deadlock")                             \
    KIND(FINDING_INVALID_FREE, "invalid-free")                     \
    KIND(FINDING_LEAK, "leak")                                     \
    KIND(FINDING_API_ERROR, "api-error")                           \
    KIND(FINDING_TRAP, "trap")

typedef enum {
#define KIND(constant, name) constant,
    FINDING_KINDS(KIND)
#undef KIND
        FINDING_KIND_COUNT
} FindingKind;

// Where host code was when it made a CUDA call. Equal stacks are one object, which lives as long as
// the process does.
typedef struct HostStack HostStack;

// The calling thread's stack, without warpsan's own frames.
const HostStack *host_stack_here(void);

typedef struct StackFrame {
    const char *function; // may be mangled, or NULL
    const char *file;     // NULL without line information
    uint32_t line, column;
    struct StackFrame *outer;
} StackFrame;

// One place that a finding names, in device code (`stack`, `ptx`) or in host code (`host`).
typedef struct Site {
    const char *role; // one word for tools: read, write, changed, allocated, launched and so on
    const char *note; // what happened here, for people. Without one a host site gets a single line
    bool incidental;  // history only: does not tell this finding from another of its kind
    bool has_thread;
    Dim3 block, thread;
    StackFrame *stack; // innermost first
    const char *ptx;   // the instruction
    uint32_t ptx_line;
    bool show_ptx; // show the instruction even where the source line is known
    const HostStack *host;
    struct Site *next;
} Site;

typedef struct Note {
    const char *text;
    struct Note *next;
} Note;

// The object that a finding is about, and the bytes of it that matter.
typedef struct {
    const char *description; // NULL if there is no such object
    uint64_t size;
    int64_t offset;
    uint64_t length;
} Subject;

// Any text here may hold mangled names between backquotes; the launcher demangles them.
typedef struct {
    Arena arena; // owns the finding and everything in it
    FindingKind kind;
    const char *message; // one line: lower case, no full stop
    const char *help;
    const char *kernel;         // mangled, or NULL
    Dim3 grid_size, block_size; // of the kernel's launch; zero if there is none
    uint64_t count;
    Subject subject;
    Site *sites; // the first is where it happened
    Note *notes; // the explanation, a sentence each
} Finding;

Finding *finding_new(FindingKind kind); // with a count of 1
void finding_free(Finding *finding);
const char *finding_kind_name(FindingKind kind);

// A string that lives as long as the finding.
const char *finding_text(Finding *finding, const char *format, ...) PRINTF_LIKE(2, 3);
void finding_add_note(Finding *finding, const char *format, ...) PRINTF_LIKE(2, 3);
Site *finding_add_site(Finding *finding, const char *role);
// Does nothing and returns NULL if `stack` is NULL.
Site *finding_add_host_site(Finding *finding, const char *role, const HostStack *stack);
// Appends an outer frame. The strings are copied.
void site_add_frame(Finding *finding, Site *site, StackFrame frame);
