// The state of the race, sync and init checks on the device. Both C and CUDA C read this file.
//
// Each 4-byte word of global and shared memory has a cell with two records, for races, and a byte
// that is set once the word is written.
#pragma once

#include "gpu/protocol.h"

enum { CHECKS_RACES = 1, CHECKS_SYNC = 2, CHECKS_INIT = 4, CHECKS_STRICTLY = 8 };

// The greatest record of a write and of a read. By the order of its fields, that is a late and a
// weak one, and of the highest thread: the thread that does what the others do not is mostly the
// first.
typedef struct __attribute__((aligned(16))) {
    uint64_t write, read;
} Cell;

enum { WORD = sizeof(uint32_t), FOUR_WORDS_WRITTEN = 0x01010101 };

// A record, from its lowest bit:
//   value   5  a hash of what a store put there, or one of the two below
//   bytes   3  which of the word's: 0 to 3 for one, 4 and 5 for a half, WHOLE_WORD
//   site   13  the low bits of the probe's number
// and then, for shared memory:
//   thread 10  in the block
//   weak    1  it is not strong among all threads that can reach the memory
//   time   32  see below
// or for global memory, where a weak access still matters to other blocks after a barrier:
//   thread 26  in the grid
//   time   10
//   weak    1
//   turn    6  the launch or copy; 0 in an empty record
enum { VALUE_HASHES = 30, VALUE_UPDATED = 30, VALUE_UNKNOWN = 31, VALUE_MASK = 31 };
#define VALUE_MULTIPLIER 0x9e3779b1U
enum { RECORD_BYTES_SHIFT = 5, WHOLE_WORD = 6, RECORD_SITE_SHIFT = 8, SITE_COUNT = 1 << 13 };
enum { RECORD_THREAD_SHIFT = 21, GRID_THREAD_BITS = 26, BLOCK_THREAD_BITS = 10 };
enum { RECORD_TURN_SHIFT = 58, TURN_COUNT = 64 };

// A thread's time is its block's count of barriers, from 1, and below that a Lamport clock of the
// warp barriers since the last. A part that has reached its greatest value stays there, and then
// shows no race.
enum { WARP_TIME_BITS = 10, SHORT_WARP_TIME_BITS = 3, SHORT_BLOCK_TIME_BITS = 7 };

// What the rewritten code says of an access: the probe's number, and above that these.
enum { ACCESS_SIZE_SHIFT = 32, ACCESS_FLAGS_SHIFT = 40 };
enum {
    ACCESS_IS_WIDE = 1, // strong among all threads that can reach global memory
    ACCESS_IS_STRONG = 2,
    ACCESS_MAY_RACE = 4,
    ACCESS_DEFINES = 8,     // or, for a read, asks what is defined
    ACCESS_HAS_VALUE = 16,  // a store whose bytes are given
    ACCESS_IS_UPDATE = 32,  // an atomic
    ACCESS_NEEDS_VALUE = 64 // an atomic whose result depends on what was there
};
#define NO_ADDRESS UINT64_MAX // of a thread that makes no access

// A register's taint is 0 if it is defined. Otherwise it is one more than the probe of the load or
// shuffle that it came from, and below that two flags, which operations clear.
enum { TAINT_SHIFT = 2, TAINT_UNCOMPUTED = 1, TAINT_UNMASKED = 2 };

// A store gives a computed taint, if it has one. Above that it has a bit for each word that is a
// copy of an undefined one, and then for each that is either that or computed from one.
enum { COPIED_WORDS_SHIFT = 32, SCRATCH_WORDS_SHIFT = 48 };

enum { SHUFFLE_UP, SHUFFLE_DOWN, SHUFFLE_XOR, SHUFFLE_BY_INDEX };

enum { BLOCK_DEFINES_UNSEEN = 1 }; // some of the kernel's stores to shared memory are not followed

enum { MOST_QUIET_ARGUMENTS = 32 };

// What the host has said of the launch that is running.
typedef struct {
    uint64_t unordered; // a bit for each earlier turn that it may run beside
    uint32_t kernel;    // tells it from other kernels
    uint32_t quiet;     // a bit for each pointer argument whose reads need no record
    uint8_t turn;       // 0 where races in global memory are not looked for
    uint8_t is_muted;
} Announcement;

// A box of bytes that a copy or fill reads or writes. `start` is 0 if it is not in device memory.
typedef struct {
    uint64_t start, pitch, slice_pitch;
} TransferSide;

typedef struct {
    TransferSide to, from;
    uint64_t width, height, depth;
    Announcement announcement;
    uint8_t is_to_host;
} Transfer;

// Where a probe loaded undefined bytes.
typedef struct __attribute__((aligned(16))) {
    uint64_t address;
    uint32_t probe;
    uint32_t start; // of its shared variable
} Origin;

// The start of a running block's state. The cells of its shared memory follow, and then the bytes
// that say what is written.
typedef struct __attribute__((aligned(16))) {
    uint64_t barriers[32 + 2]; // each warp's latest, between two empty ones: time, thread and probe
    uint32_t live_threads, entry, first_unit;
    uint32_t dynamic_start, logs;
    uint32_t times[1 << BLOCK_THREAD_BITS];
} Block;

// Each running block that needs it has a run of units from the pool.
enum { POOL_UNIT = 16 << 10, UNITS_PER_WORD = 64, MOST_POOL_WORDS = 1024, POOL_WORDS_PER_SM = 3 };
enum {
    DIRECTORY_SIZE = 1 << 14,
    TOLD_SIZE = 1 << 16,
    ORIGIN_COUNT = 1 << 14,
    MOST_SLOTS = 1 << 16
};

// Memory without cells of its own borrows them for a turn, by lines of 128 bytes.
enum { LENT_LINES = 1 << 17, LENT_LINE_SHIFT = 7, LENT_LINE_CELLS = 32 };

typedef struct {
    uint64_t keys[LENT_LINES]; // the turn, and below it the line's number
    Cell cells[LENT_LINES][LENT_LINE_CELLS];
} LentLines;

typedef struct {
    char *pool;
    LentLines *lent;
    uint32_t pool_words;
} Fixtures;

typedef struct {
    // Set anew after a launch has been ended:
    Announcement current;
    Fixtures fixtures;
    uint32_t log_lock, log_count;
    uint64_t unwritten_words, first_hole; // of a copy to the host; the second is inverted
    uint64_t taken[MOST_POOL_WORDS];      // a bit for each unit
    uint64_t directory[DIRECTORY_SIZE];   // hashed: a running block, and its first unit

    uint64_t told[TOLD_SIZE]; // hashes of what the host has heard of
    Origin origins[ORIGIN_COUNT];
    // By slot: where the state of address 0 would lie, or 0 if its allocation has none.
    uint64_t cells[MOST_SLOTS], written[MOST_SLOTS];
} Shadows;

// In the region. Blocks that find no room share a sink, for the shortcuts to write to.
enum { SHADOWS_OFFSET = 2 << 20, SINK_OFFSET = 4 << 20, ENGINE_BYTES = 6 << 20 };

// The details of a question, by its topic:
//   RACE       the later record, the earlier, the address, the variable's start, RACE_ flags
//   UNDEFINED  the taint, the Use, and the origin's address and start, or NO_ADDRESS
//   BARRIERS   the other's probe and thread
//   OUTSIDER   the mask
//   LOG        the number of accesses, and where dynamic shared memory starts
//   HOLES      the first hole's address and length, the total, and the copy's turn
//   SHORTAGE   a SHORT_OF_ constant
enum { RACE_IS_SHARED = 1, RACE_LATER_WRITES = 2, RACE_EARLIER_WRITES = 4, RACE_IS_LENT = 8 };
enum { SHORT_OF_POOL, SHORT_OF_LINES };
enum { SHADOW_USE_STORE = 2, SHADOW_USE_ATOMIC = 3 }; // as in Use
