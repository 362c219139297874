// Reserved ranges, physical memory, and which is mapped where.
#include "device/mapping.h"

#include <inttypes.h>
#include <sys/mman.h>

#include "device/buffer.h"
#include "report/channel.h"

typedef struct {
    Handle handle;
    void *pages;
    size_t size;
    CUmemAllocationProp properties;
    bool was_mapped;
} Physical;

typedef struct {
    uint64_t address, size;
    Handle physical;
    Allocation *range;
} Mapping;

static LIST(Mapping) mappings;

static CUresult check_granularity(uint64_t size, uint64_t others)
{
    if (size && (size | others) % MAPPING_GRANULARITY == 0)
        return CUDA_SUCCESS;
    return mistake(CUDA_ERROR_INVALID_VALUE, "round up to what cuMemGetAllocationGranularity gives",
                   "%s is given a size, address or offset that is no multiple of %d",
                   caller()->name, MAPPING_GRANULARITY);
}

static CUresult find_range(Allocation **range, uint64_t address, size_t size)
{
    *range = buffer_at(address);
    if (*range && (*range)->has_shared_pages && allocation_contains_range(*range, address, size))
        return CUDA_SUCCESS;
    return mistake(CUDA_ERROR_INVALID_VALUE, "stay inside one range from cuMemAddressReserve",
                   "%s is given %zu bytes at %#" PRIx64 ", which are not reserved", caller()->name,
                   size, address);
}

static uint64_t mapped_bytes(uint64_t address, size_t size)
{
    uint64_t total = 0;
    FOR_EACH_ITEM(mapping, &mappings) {
        uint64_t first = GREATER(address, mapping->address);
        uint64_t end = LESSER(address + size, mapping->address + mapping->size);
        total += first < end ? end - first : 0;
    }
    return total;
}

// A range belongs to no context, and takes none of the device's memory.
CUresult mapping_reserve(uint64_t *address, size_t size, size_t alignment)
{
    TRY(check_granularity(size, 0));
    if (alignment > MAPPING_GRANULARITY)
        return unsupported_with("an alignment beyond 2 MiB");
    if (size > DEVICE_MEMORY)
        return unsupported_with("a range of more than 80 GiB");
    Allocation *range = allocation_create(ALLOCATION_DEVICE, size, (Actor){.host = caller_stack()});
    if (!range)
        return CUDA_ERROR_OUT_OF_MEMORY;
    report_notice(
        "a range from cuMemAddressReserve is checked as one allocation: a kernel's access "
        "to a part that is not mapped is found only as an uninitialized value");
    range->has_shared_pages = true;
    *address = range->address;
    return CUDA_SUCCESS;
}

CUresult mapping_unreserve(uint64_t address, size_t size)
{
    Allocation *range;
    TRY(find_range(&range, address, size));
    if (size != range->size || mapped_bytes(address, size))
        return mistake(CUDA_ERROR_INVALID_VALUE, "unmap all of it, then free it as it was reserved",
                       "%s is given a part of a range, or one that is still mapped",
                       caller()->name);
    buffer_finish_free(range, caller_stack());
    return CUDA_SUCCESS;
}

CUresult mapping_create(Handle *handle, size_t size, const CUmemAllocationProp *properties)
{
    TRY(check_granularity(size, 0));

    void *pages = size > DEVICE_MEMORY ? MAP_FAILED
                                       : mmap(NULL, size, PROT_READ | PROT_WRITE,
                                              MAP_SHARED | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (pages == MAP_FAILED)
        return CUDA_ERROR_OUT_OF_MEMORY;
    Physical *physical = NEW(Physical);
    *physical = (Physical){handle_open(HANDLE_PHYSICAL_MEMORY, physical), pages, size, *properties};
    *handle = physical->handle;
    return CUDA_SUCCESS;
}

// The pages last for as long as they are mapped anywhere.
CUresult mapping_release(Handle handle)
{
    Physical *physical;
    TRY(handle_resolve(HANDLE_PHYSICAL_MEMORY, handle, (void **)&physical));
    munmap(physical->pages, physical->size);
    handle_close(handle);
    free(physical);
    return CUDA_SUCCESS;
}

CUresult mapping_get_properties(CUmemAllocationProp *properties, Handle handle)
{
    Physical *physical;
    TRY(handle_resolve(HANDLE_PHYSICAL_MEMORY, handle, (void **)&physical));
    *properties = physical->properties;
    return CUDA_SUCCESS;
}

// Definedness is kept by address, so memory that gets a second address counts as defined at both.
static void define_aliases(Handle physical)
{
    FOR_EACH_ITEM(mapping, &mappings)
        if (mapping->physical == physical)
            byte_set_add(&mapping->range->defined, mapping->address - mapping->range->address,
                         mapping->size);
}

CUresult mapping_map(uint64_t address, size_t size, size_t offset, Handle handle)
{
    queue_await_idle();
    Physical *physical;
    Allocation *range;
    TRY(handle_resolve(HANDLE_PHYSICAL_MEMORY, handle, (void **)&physical));
    TRY(check_granularity(size, address | offset));
    TRY(find_range(&range, address, size));
    if (offset > physical->size || size > physical->size - offset || mapped_bytes(address, size))
        return mistake(
            CUDA_ERROR_INVALID_VALUE, "map no more than was created, to addresses that are free",
            "%s is given too little memory, or addresses that are mapped already", caller()->name);
    // With an old size of 0, mremap makes a second mapping of the same pages.
    if (mremap((char *)physical->pages + offset, 0, size, MREMAP_MAYMOVE | MREMAP_FIXED,
               range->bytes + (address - range->address)) == MAP_FAILED)
        return CUDA_ERROR_OUT_OF_MEMORY;
    LIST_ADD(&mappings, (Mapping){address, size, handle, range});
    if (physical->was_mapped)
        define_aliases(handle);
    physical->was_mapped = true;
    return CUDA_SUCCESS;
}

CUresult mapping_check(uint64_t address, size_t size)
{
    if (size && mapped_bytes(address, size) == size)
        return CUDA_SUCCESS;
    return mistake(CUDA_ERROR_INVALID_VALUE, "map memory there first, with cuMemMap",
                   "%s is given %zu bytes at %#" PRIx64 ", which are not all mapped",
                   caller()->name, size, address);
}

CUresult mapping_unmap(uint64_t address, size_t size)
{
    queue_await_idle();
    TRY(mapping_check(address, size));
    FOR_EACH_ITEM(mapping, &mappings)
        if (address - mapping->address - 1 < mapping->size - 1 ||
            address + size - mapping->address - 1 < mapping->size - 1)
            return mistake(CUDA_ERROR_INVALID_VALUE, "unmap whole mappings",
                           "%s is given a part of what one cuMemMap mapped", caller()->name);
    for (size_t at = mappings.count; at-- > 0;) {
        Mapping mapping = mappings.items[at];
        if (mapping.address - address >= size)
            continue;
        uint64_t offset = mapping.address - mapping.range->address;
        if (mmap(mapping.range->bytes + offset, mapping.size, PROT_READ | PROT_WRITE,
                 MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_FIXED, -1, 0) == MAP_FAILED)
            return CUDA_ERROR_OUT_OF_MEMORY;
        byte_set_remove(&mapping.range->defined, offset, mapping.size);
        mappings.items[at] = mappings.items[--mappings.count];
    }
    return CUDA_SUCCESS;
}
