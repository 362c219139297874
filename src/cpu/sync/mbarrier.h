// mbarrier objects. Their state is kept beside the shared memory that stands for them.
#pragma once

#include "cpu/decode/decoder.h"
#include "cpu/state.h"

typedef struct Mbarrier Mbarrier;

// The initialized mbarrier at `address`. NULL, after a report, if there is none.
Mbarrier *mbarrier_find(Worker *worker, const AccessSite *site, uint64_t address, unsigned lane);

// For an asynchronous operation that `lanes` of the worker's warp issued and that is now complete.
void mbarrier_complete_bytes(Worker *worker, Mbarrier *mbarrier, LaneMask lanes, uint32_t bytes);

void mbarrier_release_all(Block *block);

// A site for the instruction's `nth` address, which is that of an mbarrier.
AccessSite *mbarrier_site(Decoder *decoder, Op *op, unsigned nth, PtxSpace space);

Chooser mbarrier_choose;
