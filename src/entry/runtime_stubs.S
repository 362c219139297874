// The runtime's names: all that one version of libcudart.so holds.
#include "entry/entry.h"

.set number, RUNTIME_VERSION << ENTRY_INDEX_BITS
#define ENTRY(name) stub name, number; .set number, number + 1
#include "runtime_entries.def"
