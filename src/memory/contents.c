// Small contents come from the C heap, large ones are mapped lazily, and what the host can see is
// mapped twice.
#include "memory/contents.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include "memory/layout.h"
#include "report/channel.h"

enum {
    SLACK = 64,
    LARGEST_POOLED = 256 << 10,
    HUGE_PAGE = 2 << 20,
    LARGEST_DENSE = 256 << 20, // beyond this, touching a byte must not cost a huge page
};

static bool is_mapped_twice(const Allocation *allocation)
{
    return allocation->kind == ALLOCATION_PINNED || allocation->kind == ALLOCATION_MANAGED;
}

static uint64_t mapped_size(const Allocation *allocation)
{
    uint64_t size = allocation->size + SLACK;
    // Linux aligns a mapping to huge pages if its size is a multiple of them.
    bool is_huge = size > HUGE_PAGE && !is_mapped_twice(allocation);
    return align_up(size, is_huge ? HUGE_PAGE : (uint64_t)getpagesize());
}

// Linux ends a process that makes a file too large, even one that is only memory.
static bool may_make_file(uint64_t size)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_FSIZE, &limit) != 0 || size <= limit.rlim_cur)
        return true;
    report_unsupported("a pinned or managed allocation is larger than the limit on file sizes, "
                       "which applies to it under warpsan; raise `ulimit -f`");
    return false;
}

static uint8_t *map_twice(const Allocation *allocation)
{
    uint64_t size = mapped_size(allocation);
    int file = may_make_file(size) ? memfd_create("warpsan", MFD_CLOEXEC) : -1;
    if (file < 0)
        return NULL;
    void *bytes = MAP_FAILED;
    if (ftruncate(file, (off_t)size) == 0)
        bytes = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    if (bytes != MAP_FAILED &&
        mmap((void *)allocation->address, allocation->size, PROT_READ | PROT_WRITE,
             MAP_SHARED | MAP_FIXED, file, 0) == MAP_FAILED) {
        munmap(bytes, size);
        bytes = MAP_FAILED;
    }
    close(file);
    return bytes == MAP_FAILED ? NULL : bytes;
}

bool contents_create(Allocation *allocation)
{
    if (is_mapped_twice(allocation))
        allocation->bytes = map_twice(allocation);
    else if (allocation->size <= LARGEST_POOLED)
        allocation->bytes = calloc(1, allocation->size + SLACK);
    else
        allocation->bytes =
            sparse_allocate(mapped_size(allocation), mapped_size(allocation) <= LARGEST_DENSE);
    return allocation->bytes;
}

void contents_hide(const Allocation *allocation)
{
    if (is_mapped_twice(allocation))
        layout_reserve(allocation->address, allocation->size, MAP_FIXED);
}

void contents_release(Allocation *allocation)
{
    if (allocation->kind != ALLOCATION_REGISTERED) {
        if (is_mapped_twice(allocation) || allocation->size > LARGEST_POOLED)
            munmap(allocation->bytes, mapped_size(allocation));
        else
            free(allocation->bytes);
    }
    allocation->bytes = NULL;
}

void allocation_will_fill(const Allocation *allocation, uint64_t offset, uint64_t length)
{
    if (allocation->size + SLACK <= LARGEST_DENSE || length < 2 * (uint64_t)HUGE_PAGE ||
        allocation_is_host_visible(allocation))
        return;
    uint64_t first = align_up((uint64_t)allocation->bytes + offset, HUGE_PAGE);
    uint64_t end = ((uint64_t)allocation->bytes + offset + length) / HUGE_PAGE * HUGE_PAGE;
    madvise((void *)first, end - first, MADV_HUGEPAGE);
}

bool allocation_clear_lazily(const Allocation *allocation, uint64_t offset, uint64_t length)
{
    if (length <= LARGEST_DENSE || allocation_is_host_visible(allocation) ||
        allocation->has_shared_pages)
        return false;
    uint64_t page = (uint64_t)getpagesize(), end = offset + length;
    uint64_t first_page = align_up(offset, page), end_page = end / page * page;
    memset(allocation->bytes + offset, 0, first_page - offset);
    memset(allocation->bytes + end_page, 0, end - end_page);
    return madvise(allocation->bytes + first_page, end_page - first_page, MADV_DONTNEED) == 0;
}
