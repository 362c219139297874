// Plain loads and stores.
#pragma once

#include "cpu/memory/access.h"

// For any form and any address.
Handler load_any, store_any;

// The fastest handler for a site that goes to shared or global memory.
Handler *load_store_choose(const AccessSite *site);
