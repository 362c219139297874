// Finds a place for the region that device addresses lie in, and reserves it if it can.
#include "memory/layout.h"

#include <pthread.h>
#include <sys/auxv.h>

#include "base/host_maps.h"
#include "report/channel.h"

#define TEBIBYTE (UINT64_C(1) << 40)

// Above AddressSanitizer's shadow and the libraries of `ulimit -s unlimited`, and with the region
// ending below where Linux loads programs. So it is nearly always free, and addresses are the same
// on every run.
#define USUAL_START (23 * TEBIBYTE)
#define ADDRESS_END (128 * TEBIBYTE)
#define MARGIN TEBIBYTE // for the host's mappings to grow into

enum { MOST_HALVINGS = 3 };

static Layout chosen;

static Layout layout_at(uint64_t start, unsigned halvings)
{
    uint64_t shared = start + TEBIBYTE, territories = shared + 2 * WINDOW_SIZE;
    return (Layout){
        .start = start,
        .end = territories + (TERRITORY_SPACE >> halvings),
        .parameters = start + TEBIBYTE / 4,
        .functions = start + TEBIBYTE / 4 * 3,
        .shared = shared,
        .local = shared + WINDOW_SIZE,
        .territories = territories,
        .halvings = halvings,
    };
}

void *layout_reserve(uint64_t address, uint64_t size, int flags)
{
    void *pages = mmap((void *)address, size, PROT_NONE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | flags, -1, 0);
    if (pages == MAP_FAILED)
        return NULL;
    madvise(pages, size, MADV_DONTDUMP);
    return pages;
}

// Linux puts the first stack at the top of the address space. Where that is low there is no use in
// asking, and QEMU before 8.0 would spend memory on each page that it granted.
static bool reserve(Layout *region)
{
    if (getauxval(AT_RANDOM) < USUAL_START)
        return false;
    void *pages = layout_reserve(region->start, region->end - region->start, 0);
    region->is_reserved = (uint64_t)pages == region->start;
    if (pages && !region->is_reserved)
        munmap(pages, region->end - region->start);
    return region->is_reserved;
}

// Inaccessible mappings do not count: ThreadSanitizer covers all that it does not use with them.
static bool is_vacant(const HostMaps *host, Layout region)
{
    FOR_EACH_ITEM(map, &host->maps)
        if (map->is_readable && map->start < region.end + MARGIN &&
            map->end > region.start - MARGIN)
            return false;
    return true;
}

static Layout find_vacant(const HostMaps *host)
{
    for (unsigned halvings = 0; halvings <= MOST_HALVINGS; halvings++)
        for (Layout region = layout_at(USUAL_START, halvings); region.end <= ADDRESS_END;
             region = layout_at(region.start + TEBIBYTE, halvings))
            if (is_vacant(host, region))
                return region;
    return (Layout){0};
}

static void choose(void)
{
    chosen = layout_at(USUAL_START, 0);
    if (reserve(&chosen))
        return;
    HostMaps host = host_maps_read();
    chosen = find_vacant(&host);
    host_maps_release(&host);
    if (chosen.start)
        reserve(&chosen);
    else
        report_unsupported("there is no room for device addresses: they need %u TiB in one piece "
                           "between %#llx and %#llx, and this program has mapped memory all over "
                           "that range; make a CUDA call before it does",
                           (unsigned)((layout_at(0, MOST_HALVINGS).end + 3 * MARGIN) / TEBIBYTE),
                           (unsigned long long)USUAL_START, (unsigned long long)ADDRESS_END);
}

const Layout *layout(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, choose);
    return chosen.start ? &chosen : NULL;
}

uint64_t layout_function_address(uint32_t module_number, uint32_t index)
{
    uint64_t first = (uint64_t)(module_number % MODULE_NUMBERS) << FUNCTION_INDEX_BITS;
    return layout()->functions + (first + index) * FUNCTION_SPACING;
}

uint64_t layout_function_index(uint32_t module_number, uint64_t address)
{
    return (address - layout_function_address(module_number, 0)) / FUNCTION_SPACING;
}

bool layout_is_function_address(uint64_t address)
{
    uint64_t offset = address - layout()->functions;
    return offset % FUNCTION_SPACING == 0 &&
           offset / FUNCTION_SPACING >> FUNCTION_INDEX_BITS < MODULE_NUMBERS;
}
