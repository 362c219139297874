// One function for each way in which an access can be bad.
#include "check/bad_access.h"

#include <inttypes.h>
#include <string.h>

#include "check/describe.h"
#include "check/dialect.h"
#include "check/numba.h"

typedef struct {
    Finding *finding;
    const BadAccess *bad;
    const Inquiry *inquiry;
    const Dialect *words;
    const char *what; // "4-byte read"
} Telling;

static const char *space_name(PtxSpace space)
{
    static const char *const names[] = {
        [PTX_SPACE_GENERIC] = "device",        [PTX_SPACE_GLOBAL] = "global",
        [PTX_SPACE_CONST] = "constant",        [PTX_SPACE_SHARED] = "shared",
        [PTX_SPACE_SHARED_CLUSTER] = "shared", [PTX_SPACE_LOCAL] = "local",
        [PTX_SPACE_PARAM] = "parameter"};
    return names[space];
}

static const char *advise_bounds(const Telling *telling)
{
    enum { LARGEST_STEP_BACK = 1 << 16 };
    const BadAccess *bad = telling->bad;
    uint64_t distance = bad->offset < 0 ? -(uint64_t)bad->offset : (uint64_t)bad->offset;
    uint64_t below_zero = (UINT64_C(1) << 32) - (uint64_t)bad->offset / bad->size;
    if (below_zero && below_zero <= LARGEST_STEP_BACK)
        return finding_text(telling->finding,
                            "the index is -%" PRIu64 " in unsigned 32-bit arithmetic, which wraps "
                            "around: test for the lower edge before subtracting",
                            below_zero);
    if (bad->object.kind == OBJECT_SHARED && bad->object.variable->is_dynamic && bad->offset >= 0)
        return finding_text(telling->finding,
                            "the launch sets the size of dynamic shared memory, in bytes (%s): ask "
                            "for more, or keep the index within it",
                            telling->words->dynamic_size);
    if (distance > bad->object.size && distance >= (UINT64_C(1) << 28))
        return "the index is far off: look for a 32-bit product or difference that overflows, and "
               "compute it in 64 bits";
    if (bad->offset < 0)
        return "the index is negative: skip such elements, or look for an overflow in computing it";
    if (distance < bad->object.size)
        return "the access starts inside but ends outside: handle the last elements one by one, or "
               "pad the size to a multiple of the access";
    if (bad->object.kind == OBJECT_ALLOCATION && telling->words->guard)
        return telling->words->guard;
    if (bad->object.kind == OBJECT_ALLOCATION && !bad->object.allocation->name)
        return "check the index against the length before the access (a grid that is rounded up "
               "has spare threads), and check that the size was allocated in bytes";
    return "keep the index below the array's length, or make the array larger";
}

// A compiler that joins the accesses of neighboring elements may have told us their size.
static uint64_t element_size(const BadAccess *bad)
{
    const Link *root = bad->chain.count ? &bad->chain.links[0] : NULL;
    return root && root->kind == LINK_ARGUMENT && root->variable->element_size
               ? root->variable->element_size
               : bad->size;
}

// A vector with padding, from an array that cannot be one of vectors, is most likely the
// compiler's.
static bool note_joined_elements(const Telling *telling)
{
    const BadAccess *bad = telling->bad;
    const PtxInstruction *load = places_instruction(telling->inquiry->places, bad->place);
    int64_t element = LESSER(load->padding, (int64_t)bad->size / load->vector);
    if (!element || load->padding % element || (int64_t)bad->size % element ||
        bad->object.size % bad->size == 0 || bad->offset % (int64_t)bad->size)
        return false;
    finding_add_note(telling->finding,
                     "that is elements %" PRId64 " to %" PRId64 " of %" PRId64
                     ", if elements have %" PRId64 " byte%s: the compiler may have joined their "
                     "reads into one",
                     bad->offset / element,
                     (bad->offset + (int64_t)bad->size - load->padding) / element - 1,
                     (int64_t)bad->object.size / element, element, plural((uint64_t)element));
    return true;
}

static void word_bounds(const Telling *telling)
{
    Finding *finding = telling->finding;
    const BadAccess *bad = telling->bad;
    bool straddles = bad->offset >= 0 && (uint64_t)bad->offset < bad->object.size;
    finding->message =
        finding_text(finding, "%s %s %s", telling->what,
                     straddles ? "runs over the end of"
                               : describe_position(finding, bad->offset, bad->object.size),
                     object_describe(finding, &bad->object));
    uint64_t element = element_size(bad);
    if (!note_joined_elements(telling) && bad->offset % (int64_t)element == 0)
        finding_add_note(finding,
                         "that is byte offset %" PRId64 ": element %" PRId64 " of %" PRIu64
                         ", if elements have %" PRIu64 " byte%s",
                         bad->offset, bad->offset / (int64_t)element, bad->object.size / element,
                         element, plural(element));
    finding->help = advise_bounds(telling);
}

static void word_freed(const Telling *telling)
{
    Finding *finding = telling->finding;
    finding->message = finding_text(finding, "%s of %s that was freed", telling->what,
                                    object_describe(finding, &telling->bad->object));
    finding->help =
        "free it only after its last use, and replace every copy of the pointer when the "
        "buffer is replaced";
}

static void word_unassigned(const Telling *telling)
{
    Finding *finding = telling->finding;
    const BadAccess *bad = telling->bad;
    finding->message = finding_text(finding, "%s of a part of a memory pool that is not handed out",
                                    telling->what);
    finding_add_note(finding, "the address is %s %s",
                     describe_position(finding, bad->offset, bad->object.size),
                     object_describe(finding, &bad->object));
    finding->help = "take the memory from the pool first, and have the pool declare each piece "
                    "(nvtxMemRegionsRegister)";
}

static void word_alignment(const Telling *telling)
{
    Finding *finding = telling->finding;
    const BadAccess *bad = telling->bad;
    finding->message = finding_text(finding, "%s at an address that is no multiple of %" PRIu64,
                                    telling->what, bad->size);
    if (bad->badness == BAD_ALIGNMENT)
        finding_add_note(finding, "the address is %s %s",
                         describe_position(finding, bad->offset, bad->object.size),
                         object_describe(finding, &bad->object));
    finding->help =
        finding_text(finding,
                     "a pointer cast to %s type must be aligned like it: align the array and the "
                     "offset, or access smaller pieces",
                     describe_size(finding, bad->size));
}

static void word_read_only(const Telling *telling)
{
    Finding *finding = telling->finding;
    finding->message = finding_text(finding, "%s to %s, which kernels may only read", telling->what,
                                    object_describe(finding, &telling->bad->object));
    finding->help = "keep data that kernels change in global memory";
}

static void word_local(const Telling *telling)
{
    Finding *finding = telling->finding;
    finding->message =
        finding_text(finding, "%s of a local variable, which only plain loads and stores can reach",
                     telling->what);
    finding->help = "no other thread can see a local variable: update it with plain arithmetic, or "
                    "put it in shared or global memory";
}

static void word_scope(const Telling *telling)
{
    Finding *finding = telling->finding;
    Badness badness = telling->bad->badness;
    finding->message =
        finding_text(finding, "%s of %s", telling->what,
                     badness == BAD_ENDED_FRAME ? "a local variable of a function that has returned"
                     : badness == BAD_FOREIGN_LOCAL
                         ? "a local variable of another thread"
                         : "the shared memory of another block, or of one that has ended");
    finding->help =
        badness == BAD_ENDED_FRAME
            ? "a local array ends with its function: declare it in the caller and pass it in"
        : badness == BAD_FOREIGN_LOCAL
            ? "only its own thread can reach a local variable: pass data in shared or global memory"
            : "shared memory belongs to one running block: pass data between blocks and launches "
              "in global memory, and keep a block alive while others in its cluster use its memory";
}

// Lambdas have "Ul" in their mangled names, and so have the kernels that are made for them.
static bool may_take_lambda(const PtxFunction *kernel)
{
    return strncmp(kernel->name, "_Z", 2) == 0 && strstr(kernel->name, "Ul");
}

// C++ hands out host addresses in ways that the source hardly shows.
static void hint_at_hidden_pointer(const Telling *telling)
{
    const BadAccess *bad = telling->bad;
    const PtxFunction *kernel = telling->inquiry->kernel;
    bool is_loaded = chain_first(&bad->chain, LINK_LOAD);
    if (!telling->words->is_host_cxx)
        return;
    if (strcmp(bad->real_space, HOST_GLOBALS) == 0)
        finding_add_note(telling->finding, "%s",
                         is_loaded
                             ? "an object with virtual functions points there if the host "
                               "constructed it: construct it in a kernel"
                             : "in host code, the name of a __device__ variable gives such an "
                               "address: cudaGetSymbolAddress gives the device's");
    else if (!is_loaded && may_take_lambda(kernel))
        finding_add_note(telling->finding,
                         "a lambda holds such an address if it uses a member of its class, through "
                         "`this`: copy the member to a local variable first, or capture *this");
}

static void word_host(const Telling *telling)
{
    Finding *finding = telling->finding;
    const BadAccess *bad = telling->bad;
    if (ptx_is_shared(bad->space)) {
        finding->message =
            finding_text(finding, "%s uses a host address as shared memory", telling->what);
        finding_add_note(finding,
                         "shared memory exists only inside a running block: the host cannot "
                         "create it, fill it or pass it in");
        finding->help =
            finding_text(finding,
                         "declare the array in the kernel (%s), fill it in every block, "
                         "and keep lasting state in global memory",
                         telling->words->shared_array);
        return;
    }
    finding->message = finding_text(finding, "%s of %s, which a kernel cannot reach", telling->what,
                                    bad->real_space);
    hint_at_hidden_pointer(telling);
    finding->help = finding_text(
        finding,
        chain_first(&bad->chain, LINK_LOAD)
            ? "copying a structure to the device does not copy what it points to: put that in "
              "device memory too (%s), and store the device address in the copy"
            : "copy the data to device memory (%s) or use managed memory, and pass that address",
        telling->words->allocate);
}

static void word_space(const Telling *telling)
{
    Finding *finding = telling->finding;
    const BadAccess *bad = telling->bad;
    finding->message = finding_text(finding, "%s of %s memory through %s", telling->what,
                                    space_name(bad->space), bad->real_space);
    finding->help =
        "the pointer is of another state space than the access: pass memory of the right "
        "kind, or convert it (cvta, __cvta_generic_to_shared) before inline PTX";
}

static void word_changed(const Telling *telling)
{
    Finding *finding = telling->finding;
    const Link *change = chain_first(&telling->bad->chain, LINK_CHANGE);
    // A pointer that was also rounded for alignment differs in its low bits too.
    unsigned width = 63;
    while (width >= 32 && (change->value ^ (change->before & low_bits(width))) >> 12)
        width--;
    while (width > 32 && width % 8 && !(change->before >> (width - 1) & 1))
        width--;
    finding->message =
        width >= 32
            ? finding_text(finding, "%s through a pointer that lost its upper %u bits",
                           telling->what, 64 - width)
            : finding_text(finding, "%s through a pointer whose bits were changed", telling->what);
    finding->help = "a mask, a shift or a narrow integer cut the pointer: do that arithmetic in 64 "
                    "bits; if your source has none of these, the compiler did it";
    const Allocation *allocation = allocation_near(change->before);
    if (allocation)
        describe_history(finding, allocation);
}

static void word_wild(const Telling *telling)
{
    Finding *finding = telling->finding;
    const BadAccess *bad = telling->bad;
    if (bad->badness == BAD_NULL) {
        finding->message = finding_text(finding, "%s through a null pointer", telling->what);
        finding->help =
            bad->heap_ran_out
                ? "malloc or new in this kernel found the device heap full and returned null: "
                  "check its result, and raise cudaLimitMallocHeapSize with cudaDeviceSetLimit"
                : "allocate the memory before the launch, and check that the allocation succeeded";
        return;
    }
    if (bad->chain.count && is_lower_half(bad->address, bad->chain.links[0].value))
        finding_add_note(finding, "only the lower 32 bits of that pointer are left in the address");
    finding->message =
        finding_text(finding, "%s at 0x%" PRIx64 ", which is no address in %s memory",
                     telling->what, bad->address, space_name(bad->space));
    finding->help = chain_first(&bad->chain, LINK_LOAD)
                        ? "the field that the pointer was loaded from holds garbage: set it to a "
                          "device address before its structure is copied or used"
                        : "the pointer was never set, or was cut or overwritten on its way: follow "
                          "it back to where it is allocated";
}

static const struct {
    FindingKind kind;
    void (*word)(const Telling *telling);
} sorts[] = {
    [BAD_BOUNDS] = {FINDING_OUT_OF_BOUNDS, word_bounds},
    [BAD_FREED] = {FINDING_USE_AFTER_FREE, word_freed},
    [BAD_UNASSIGNED] = {FINDING_OUT_OF_BOUNDS, word_unassigned},
    [BAD_ALIGNMENT] = {FINDING_MISALIGNED, word_alignment},
    [BAD_LOCAL] = {FINDING_WILD_POINTER, word_local},
    [BAD_READ_ONLY] = {FINDING_WILD_POINTER, word_read_only},
    [BAD_ENDED_FRAME] = {FINDING_USE_AFTER_SCOPE, word_scope},
    [BAD_FOREIGN_LOCAL] = {FINDING_USE_AFTER_SCOPE, word_scope},
    [BAD_FOREIGN_SHARED] = {FINDING_USE_AFTER_SCOPE, word_scope},
    [BAD_HOST] = {FINDING_HOST_POINTER, word_host},
    [BAD_SPACE] = {FINDING_WILD_POINTER, word_space},
    [BAD_CHANGED] = {FINDING_WILD_POINTER, word_changed},
    [BAD_NULL] = {FINDING_WILD_POINTER, word_wild},
    [BAD_WILD] = {FINDING_WILD_POINTER, word_wild},
    [BAD_BARE_ALIGNMENT] = {FINDING_MISALIGNED, word_alignment},
};

// The usual advice speaks of indices and casts, which these instructions do not have.
static const char *advise_on_matrices(const PtxInstruction *instruction, Badness badness)
{
    PtxOpcode opcode = instruction->opcode;
    if (badness == BAD_ALIGNMENT && (opcode == PTX_LDMATRIX || opcode == PTX_STMATRIX))
        return "every row must start at a multiple of 16 bytes: align the array, and pad its rows "
               "by a multiple of 16 bytes";
    if (opcode == PTX_WMMA_LOAD || opcode == PTX_WMMA_STORE)
        return badness == BAD_ALIGNMENT ? "align the tile to 32 bytes, and its stride to 16"
               : badness == BAD_BOUNDS  ? "a whole tile is accessed, even at the matrix's edge: "
                                          "check the stride, and pad the matrix to whole tiles"
                                        : NULL;
    if (opcode == PTX_CP_ASYNC_BULK_TENSOR || opcode == PTX_CP_REDUCE_ASYNC_BULK_TENSOR)
        return badness == BAD_ALIGNMENT ? "align the box in shared memory to 128 bytes, and the "
                                          "tensor map to 64"
               : badness == BAD_BOUNDS  ? "a copy trusts its tensor map: the map's sizes and "
                                          "strides must fit the allocation, and its box the array"
                                        : NULL;
    if (opcode == PTX_WGMMA_MMA_ASYNC && badness == BAD_BOUNDS)
        return "check the descriptor's address, strides and swizzle against the tile's layout";
    if (badness == BAD_ALIGNMENT &&
        (opcode == PTX_CP_ASYNC_BULK || opcode == PTX_CP_REDUCE_ASYNC_BULK))
        return "align both ends of a bulk copy to 16 bytes";
    return NULL;
}

void bad_access_report(Witness *witness, const BadAccess *bad)
{
    if (numba_report_bad_index(witness, bad))
        return;
    Finding *finding = witness_notice(witness, sorts[bad->badness].kind, bad->place, 0, bad->lanes);
    if (!finding)
        return;
    Telling telling = {finding, bad, witness->inquiry, dialect_of(witness->inquiry->kernel),
                       finding_text(finding, "%" PRIu64 "-byte %s", bad->size, bad->action)};
    witness_site(witness, finding, bad->action[0] == 'r' ? "read" : "write", bad->place,
                 bad->thread);
    chain_tell(finding, witness->inquiry->places, &bad->chain);
    sorts[bad->badness].word(&telling);
    const char *help =
        advise_on_matrices(places_instruction(witness->inquiry->places, bad->place), bad->badness);
    finding->help = help ? help : finding->help;
    if (bad->badness <= BAD_READ_ONLY)
        object_set_subject(finding, &bad->object, bad->offset, bad->size);
    witness_submit(witness, finding);
}
