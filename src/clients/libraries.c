// Recognizes them by the names of their files.
#include "clients/libraries.h"

#include <dlfcn.h>
#include <string.h>

#include "base/base.h"

const char *closed_library_at(const void *address)
{
    static const char *const closed[] = {"libcublas",   "libcudnn",    "libcufft",    "libcurand",
                                         "libcusolver", "libcusparse", "libcutensor", "libnccl",
                                         "libnpp",      "libnvjpeg",   "libnvinfer"};
    Dl_info place;
    if (!dladdr(address, &place) || !place.dli_fname)
        return NULL;
    const char *name = basename(place.dli_fname);
    for (size_t at = 0; at < COUNT_OF(closed); at++)
        if (strncmp(name, closed[at], strlen(closed[at])) == 0)
            return name;
    return NULL;
}

bool is_in_python_package(const void *address)
{
    Dl_info place;
    return dladdr(address, &place) && place.dli_fname &&
           (strstr(place.dli_fname, "/site-packages/") ||
            strstr(place.dli_fname, "/dist-packages/"));
}
