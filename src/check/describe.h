// Wording that the checks share: places in device code, objects, and host addresses.
#pragma once

#include "base/list.h"
#include "memory/allocation.h"

// A site at `instruction`, with the frames of the functions that it was inlined into.
Site *describe_instruction(Finding *finding, const char *role, const PtxInstruction *instruction);

// Extends a site's stack outwards through the call instruction that led there.
void describe_caller(Finding *finding, Site *site, const PtxInstruction *call);

// "a 4-byte", "an 8-byte", ...
const char *describe_size(Finding *finding, uint64_t size);

// "the start of", "byte 12 of", "4 bytes before", ...
const char *describe_position(Finding *finding, int64_t offset, uint64_t size);

const char *plural(uint64_t count); // "s", unless it is 1

// "a 400-byte allocation", "the 36-byte constant variable `curve`", ...
const char *describe_allocation(Finding *finding, const Allocation *allocation);

// Adds incidental sites for where it was freed, if it was, and where it was allocated.
void describe_history(Finding *finding, const Allocation *allocation);

#define HOST_GLOBALS "the host program's global data"

// "the host's stack", "the host's heap", HOST_GLOBALS, ...; NULL if the host has nothing mapped
// there.
const char *describe_host_address(uint64_t address);

typedef struct {
    uint64_t start, end;
    const char *description;
} HostRange;

typedef LIST(HostRange) HostRanges;

// All that describe_host_address knows. The caller frees the list.
HostRanges describe_host_ranges(void);

// As describe_host_address, but it reads the host's mappings only while `kept` is empty.
const char *describe_host_address_again(HostRanges *kept, uint64_t address);

// For a replay: describe another process's addresses from now on. The ranges are not copied.
void describe_assume_host(const HostRanges *ranges);
