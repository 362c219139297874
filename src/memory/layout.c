// Reserves the region that all device addresses lie in.
#include "memory/layout.h"

#include <errno.h>
#include <pthread.h>
#include <string.h>
#include <sys/mman.h>

#include "report/channel.h"

#define REGION_SIZE (3 * WINDOW_SIZE + TERRITORY_SPACE)

// Above AddressSanitizer's shadow and below where Linux loads programs, so that it is nearly always
// free and addresses are the same on every run.
#define PREFERRED_START (UINT64_C(20) << 40)

static Layout reserved;

static void reserve(void)
{
    // Linux takes the address as a hint. Any other place needs room for aligning it.
    void *region = mmap((void *)PREFERRED_START, REGION_SIZE, PROT_NONE,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (region != MAP_FAILED && (uint64_t)region % WINDOW_SIZE) {
        munmap(region, REGION_SIZE);
        region = mmap(NULL, REGION_SIZE + WINDOW_SIZE, PROT_NONE,
                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    }
    if (region == MAP_FAILED) {
        report_unsupported("cannot reserve %llu TiB of address space for device addresses (%s); it "
                           "takes no memory, but needs `ulimit -v unlimited` and a program that is "
                           "not built with ThreadSanitizer",
                           (unsigned long long)(REGION_SIZE >> 40), strerror(errno));
        return;
    }
    uint64_t start = align_up((uint64_t)region, WINDOW_SIZE);
    madvise((void *)start, REGION_SIZE, MADV_DONTDUMP);
    reserved = (Layout){
        .start = start,
        .end = start + REGION_SIZE,
        .shared = start,
        .local = start + WINDOW_SIZE,
        .parameters = start + 2 * WINDOW_SIZE + WINDOW_SIZE / 4,
        .functions = start + 2 * WINDOW_SIZE + WINDOW_SIZE / 4 * 3,
        .territories = start + 3 * WINDOW_SIZE,
    };
}

const Layout *layout(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, reserve);
    return reserved.start ? &reserved : NULL;
}
