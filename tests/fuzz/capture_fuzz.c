// Any bytes as a captured launch.
#include "fuzz.h"
#include "reproducer/reproducer.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    Reproducer reproducer = {0};
    reproducer_load(&reproducer, as_file(data, size));
    reproducer_release(&reproducer);
    return 0;
}
