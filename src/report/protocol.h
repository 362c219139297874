// How a checked process and the launcher talk. Neither way needs a lasting descriptor or a file, so
// both survive whatever the program closes, and nothing is left behind however a run ends:
//  - counters are in a System V shared memory segment that goes with its last user;
//  - a message is one connection to an abstract socket. The launcher replies once it has printed
//    it, so a report appears before whatever the program does next.
#pragma once

#include <stdatomic.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "base/list.h"
#include "report/finding.h"

// "SEGMENT:RUN", the segment's id and the run's random number, both decimal.
#define CHANNEL_VARIABLE "WARPSAN_CHANNEL"

// The pytest plugin sets it anew for each test: how the paths start under which the launcher saves
// that test's findings. It is the `name` of a finding's message.
#define JOURNAL_VARIABLE "WARPSAN_JOURNAL"

enum { TALLY_COUNT = 4096, MAX_MESSAGE_BYTES = 16 << 20 };

typedef struct {
    uint64_t run;          // tells this segment from a later one with the same id
    _Atomic pid_t program; // the process that the launcher started
    _Atomic bool cuda_used;
    _Atomic uint64_t checked_launches, unchecked_launches;
    _Atomic int64_t pending_launches; // queued or running
    _Atomic uint64_t lost_messages;
    _Atomic bool ran_out_of_memory;
    _Atomic uint64_t findings;             // different ones, that are not suppressed
    _Atomic uint64_t tallies[TALLY_COUNT]; // repeats of findings, which need no message
} Counters;

// The reply to a message: the index of the tally for repeats of its finding.
typedef uint32_t Tally;
#define NO_TALLY UINT32_MAX

typedef enum {
    MESSAGE_FINDING,
    MESSAGE_UNSUPPORTED,
    MESSAGE_NOTICE,
    MESSAGE_DROPPED_CHECK, // the check is `name` and the reason `text`
    MESSAGE_UNCHECKED,     // the kernel is `name`
    MESSAGE_TRACE,
    MESSAGE_PROGRESS,
    MESSAGE_TYPE_COUNT
} MessageType;

typedef struct {
    MessageType type;
    const char *name, *text;
    Finding *finding;
} Message;

typedef LIST(uint8_t) Bytes;

void message_encode(const Message *message, Bytes *bytes);

// False if the bytes are no whole message. Otherwise the strings point into `bytes`, and the caller
// frees the finding.
bool message_decode(const Bytes *bytes, Message *message);

// Returns the length of the address.
socklen_t channel_address(uint64_t run, struct sockaddr_un *address);
