// Where undefined values came from, and the findings for their use.
#pragma once

#include "check/inquiry.h"
#include "check/object.h"

// Travels with an undefined value.
typedef struct {
    uint32_t source : 31;     // in the worker's Sources
    uint32_t is_computed : 1; // arithmetic has been done on it
    uint32_t offset;          // in the source's object; for a shuffle, the absent lane
} Taint;

typedef struct {
    Place place;
    bool is_absent_lane; // a shuffle read a lane that took no part; otherwise a load from `object`
    Object object;
} Source;

// A worker's sources, for one launch. A zeroed one is empty.
typedef struct {
    LIST(Source) all;
    Map numbers;
    // The taints of recent stores to shared and local memory, so that a copy keeps its origin.
    struct StoredTaint *stored;
} Sources;

void sources_release(Sources *sources);
Taint taint_of_load(Sources *sources, Place place, const Object *object, uint64_t offset);
Taint taint_of_absent_lane(Sources *sources, Place place, unsigned lane);

// `cell` names a word of memory for as long as its contents last.
void taint_remember(Sources *sources, uint64_t cell, Taint taint);
bool taint_recall(const Sources *sources, uint64_t cell, Taint *taint);

typedef enum { USE_BRANCH, USE_ADDRESS, USE_STORE, USE_ATOMIC, USE_PRINT, USE_OPERAND } Use;

void undefined_report(Witness *witness, const Sources *sources, Taint taint, Use use, Place place,
                      ThreadId thread, unsigned count);
