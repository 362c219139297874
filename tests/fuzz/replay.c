// Runs a fuzz target on the files that it is given. A crash, or no file at all, is a failure.
#include <stdlib.h>
#include <string.h>

#include "base/file.h"
#include "fuzz.h"

int main(int count, char **paths)
{
    for (int at = 1; at < count; at++) {
        size_t size;
        char *data = file_read(paths[at], &size);
        if (!data) {
            perror(paths[at]);
            return 1;
        }
        fprintf(stderr, "%s\n", paths[at]);
        LLVMFuzzerTestOneInput((const uint8_t *)data, size);
        free(data);
    }
    return count < 2;
}
