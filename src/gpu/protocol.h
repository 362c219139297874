// What the host and the checks inside a kernel share. Both C and CUDA C read this file.
#pragma once

#include <stdint.h>

// Bytes that a kernel may access: from `start` up to but without `end`.
typedef struct __attribute__((aligned(16))) {
    uint64_t start, end;
} Bounds;

// How the checks judge an address.
enum {
    JUDGE_BY_ADDRESS,  // it lies in some live object
    JUDGE_BY_VARIABLE, // it lies in the variable that it was computed from
    JUDGE_BY_WINDOW,   // it lies in the block's shared memory
    JUDGE_ALIGNMENT,   // nothing else is known of it
};

// An access in one word: its size, and above that its alignment and how to judge it.
enum { SHAPE_ALIGNMENT_SHIFT = 32, SHAPE_JUDGE_SHIFT = 48 };

// A shared address has its offset in the low 18 bits. The driver keeps the first KiB for itself.
// Bit 32 can be the carry of an index that was added to a negative 32-bit base.
#define SHARED_OFFSET_MASK UINT64_C(0xfffffffe0003ffff)
enum { SHARED_OFFSET_BITS = 0x3ffff, RESERVED_SHARED_BYTES = 1024 };

// What a thread notes in local memory when a quick check fails.
enum { TRAIL_WORDS = 10 };
typedef struct {
    Bounds bounds;               // given for a variable; otherwise the answer, for the next time
    uint64_t words[TRAIL_WORDS]; // the values that the pointer went through: see Clue
} Trail;

// A block on the device heap starts with this. Probes are named as in Question.
typedef struct {
    uint64_t size, allocated, freed; // `freed` is 0 while it lives
    uint64_t next; // its class while it lives; then the next block of that to be freed
} HeapHeader;

enum { HEAP_GRAIN = 16, HEAP_CLASSES = 48 };

typedef struct {
    uint64_t start, size; // zero until a kernel needs the heap
    uint32_t *owners;     // for each grain: 1 + the first grain of its block, or 0
    uint64_t limit, in_use, top;
    uint64_t quarantine; // freed blocks are used again once the top is past this
    uint64_t oldest[HEAP_CLASSES], newest[HEAP_CLASSES]; // freed blocks, by log2 of their room
    uint32_t lock;
} HeapState;

// A thread that cannot judge for itself asks the host, and waits for the answer.
enum { QUESTION_TEXT_BYTES = 256, QUESTION_DETAILS = 5 };

// The kind of the probe says what a question of the memory check is about. For the others, see
// shadow/layout.h.
enum {
    TOPIC_MEMORY,
    TOPIC_RACE,
    TOPIC_UNDEFINED,
    TOPIC_BARRIERS,
    TOPIC_OUTSIDER,
    TOPIC_LOG,
    TOPIC_HOLES,
    TOPIC_SHORTAGE,
    TOPIC_COUNT
};

typedef struct {
    uint32_t topic, turn, dynamic_size;
    uint64_t details[QUESTION_DETAILS];
    uint64_t probe; // the program's key in the high half, the probe's number in the low half
    uint64_t address, shape;
    Trail trail;
    uint64_t heap_block; // the header that `address` belongs to, or 0
    HeapHeader heap_header;
    uint32_t grid[3], block[3], block_index[3], thread_index[3];
    char text[QUESTION_TEXT_BYTES];
} Question;

enum { ANSWER_GO_ON, ANSWER_ILLEGAL_ADDRESS, ANSWER_MISALIGNED, ANSWER_LAUNCH_FAILED };

// One thread's access to dynamic shared memory.
typedef struct __attribute__((aligned(16))) {
    uint64_t slot;
    uint32_t probe, where; // the offset, and in the low 10 bits the thread
} LoggedAccess;

enum { LOG_SIZE = 1 << 15 };

// In pinned host memory. A question is open while `asked` differs from `answered`.
typedef struct {
    Question question;
    Bounds allowed; // around the address, if it is a good one
    uint32_t answer, asked, answered;
    LoggedAccess log[LOG_SIZE];
} Mailbox;

enum { KNOWN_RANGES = 1024 };

// In device memory, at the start of the reserved region. The table of slots follows it.
typedef struct {
    Mailbox *mailbox;
    uint64_t region_start, region_size;
    uint32_t slot_shift;
    uint32_t mailbox_lock, has_stopped;
    uint32_t known_count; // of all that were ever added; the oldest are overwritten
    HeapState heap;
    Bounds known[KNOWN_RANGES]; // good memory outside the region, as the host has answered
} DeviceState;

enum { SLOT_TABLE_OFFSET = 1 << 16 };

// Where the engine keeps device memory: one reserved region, divided into equal slots. The table
// has the bounds of the allocation that each slot belongs to, or zeros. An address picks its entry
// by its bits alone, so one outside the region gets the bounds of something that it is not in.
typedef struct {
    uint64_t start;
    uint32_t slot_shift, slot_count; // the count is a power of two
} Region;

typedef struct {
    uint32_t first, count;
} Slots;
