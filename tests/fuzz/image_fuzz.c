// Any bytes as a fatbin or cubin.
#include "fuzz.h"
#include "image/image.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    Image image = image_read(data, size, 90);
    image_release(&image);
    return 0;
}
