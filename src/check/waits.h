// Words the faults of synchronization: threads that wait for ever, at different barriers, or with
// the wrong mask.
#pragma once

#include "base/lanes.h"
#include "check/inquiry.h"
#include "check/object.h"

// A strong read, or the test of an mbarrier, that keeps seeing the same.
typedef struct {
    Place place;
    Object object;
    uint64_t offset, value;
    bool is_mbarrier; // then the value is the number of arrivals that it lacks, with a sign
    int64_t missing_bytes;
} Spin;

// The likelier causes of a deadlock come first: those at barriers mostly wait for those in loops.
typedef enum {
    WAIT_FOR_MEMORY,
    WAIT_IN_LOOP,
    WAIT_AT_BARRIER,
    WAIT_FOR_LANES,
    WAIT_FOR_CLUSTER
} WaitKind;

typedef struct {
    WaitKind kind;
    Place place;
    ThreadId thread; // one of them
    unsigned threads;
    unsigned barrier, arrived, expected; // in threads; all are expected if that is 0
    Spin spin;                           // of a wait for memory
} Wait;

enum { MOST_WAITS = 5 };

typedef struct {
    Wait waits[MOST_WAITS];
    unsigned count;
    uint32_t unstarted_blocks;
    unsigned seconds; // without progress, if that is all the evidence
} Waits;

// Merges it with those at the same place, of which two may wait for different locations.
void waits_add(Waits *waits, Wait wait);

void waits_report_deadlock(Witness *witness, const Waits *waits);
void waits_report_timeout(Witness *witness, const Waits *waits); // after `waits->seconds`
void waits_report_divergence(Witness *witness, Wait first, Wait second);

// `wait.threads` lanes are not in the mask that they pass.
void waits_report_outsiders(Witness *witness, Wait wait, LaneMask mask);

// The mask names lanes that will never come, since they wait at `elsewhere`.
void waits_report_absentees(Witness *witness, Wait wait, LaneMask mask, LaneMask absent,
                            Wait elsewhere);
