// Calls that give advice on managed memory, and ask for it again. The memory never moves here.
#include <inttypes.h>

#include "api/call.h"
#include "device/buffer.h"

enum { PAGE_SIZE = 4096, NOWHERE = 0, HOST = 1, FIRST_DEVICE = 2 };

// Locations are numbered as above, which is their id plus 2.
typedef struct PageAdvice {
    uint32_t accessed_by; // a bit for each location
    uint8_t preferred, last_prefetch;
    bool is_read_mostly;
} PageAdvice;

typedef struct {
    PageAdvice *first, *end;
} Pages;

static CUresult check_range(uint64_t address, size_t size)
{
    const Allocation *allocation = buffer_at(address);
    if (!allocation || allocation->kind != ALLOCATION_MANAGED)
        return mistake(CUDA_ERROR_INVALID_VALUE, "pass memory from cudaMallocManaged",
                       "%s is given %#" PRIx64 ", which is not managed memory", caller()->name,
                       address);
    if (!allocation_contains_range(allocation, address, size))
        return mistake(CUDA_ERROR_INVALID_VALUE, "keep the range inside the allocation",
                       "%s is given %zu bytes at offset %" PRIu64 " of only %" PRIu64,
                       caller()->name, size, address - allocation->address, allocation->size);
    return CUDA_SUCCESS;
}

static CUresult find_pages(Pages *pages, uint64_t address, size_t size)
{
    TRY(check_range(address, size));
    if (!size)
        return mistake(CUDA_ERROR_INVALID_VALUE, "skip the call when the size is 0",
                       "%s is given 0 bytes", caller()->name);
    const Allocation *allocation = buffer_at(address);
    Owner *owner = allocation->owner;
    if (!owner->advice)
        owner->advice = try_allocate((allocation->size / PAGE_SIZE + 1) * sizeof(PageAdvice));
    if (!owner->advice)
        return no_memory_to("keep advice on managed memory");
    uint64_t offset = address - allocation->address;
    *pages = (Pages){owner->advice + offset / PAGE_SIZE,
                     owner->advice + (offset + size - 1) / PAGE_SIZE + 1};
    return CUDA_SUCCESS;
}

static CUresult number_of(uint8_t *number, CUmemLocation location)
{
    bool is_device = location.type == CU_MEM_LOCATION_TYPE_DEVICE;
    *number = (uint8_t)(is_device ? FIRST_DEVICE + location.id : HOST);
    return is_device ? check_device(location.id) : CUDA_SUCCESS;
}

static CUmemLocation location_of(int device)
{
    return (CUmemLocation){
        device == CU_DEVICE_CPU ? CU_MEM_LOCATION_TYPE_HOST : CU_MEM_LOCATION_TYPE_DEVICE, device};
}

static CUresult advise_v2(uint64_t address, size_t size, CUmem_advise advice,
                          CUmemLocation location)
{
    Pages pages = {0};
    uint8_t number = NOWHERE;
    TRY(find_pages(&pages, address, size));
    if (advice < CU_MEM_ADVISE_SET_READ_MOSTLY || advice > CU_MEM_ADVISE_UNSET_ACCESSED_BY)
        return mistake(CUDA_ERROR_INVALID_VALUE, "pass a cudaMemoryAdvise",
                       "%s is given the advice %d", caller()->name, advice);
    if (advice == CU_MEM_ADVISE_SET_PREFERRED_LOCATION || advice >= CU_MEM_ADVISE_SET_ACCESSED_BY)
        TRY(number_of(&number, location));
    for (PageAdvice *page = pages.first; page < pages.end; page++) {
        if (advice <= CU_MEM_ADVISE_UNSET_READ_MOSTLY)
            page->is_read_mostly = advice == CU_MEM_ADVISE_SET_READ_MOSTLY;
        else if (advice <= CU_MEM_ADVISE_UNSET_PREFERRED_LOCATION)
            page->preferred = number;
        else if (advice == CU_MEM_ADVISE_SET_ACCESSED_BY)
            page->accessed_by |= 1U << number;
        else
            page->accessed_by &= ~(1U << number);
    }
    return CUDA_SUCCESS;
}

static CUresult advise(uint64_t address, size_t size, CUmem_advise advice, int device)
{
    return advise_v2(address, size, advice, location_of(device));
}

static CUresult prefetch_v2(uint64_t address, size_t size, CUmemLocation location)
{
    Pages pages = {0};
    uint8_t number;
    TRY(find_pages(&pages, address, size));
    TRY(number_of(&number, location));
    for (PageAdvice *page = pages.first; page < pages.end; page++)
        page->last_prefetch = number;
    return CUDA_SUCCESS;
}

static CUresult prefetch(uint64_t address, size_t size, int device)
{
    return prefetch_v2(address, size, location_of(device));
}

static CUresult attach(const Stream *stream, uint64_t address, size_t size)
{
    (void)stream;
    return check_range(address, size);
}

static PageAdvice common_advice(Pages pages)
{
    // NOLINTNEXTLINE(clang-analyzer-core.NullDereference): it takes a mistake for a success
    PageAdvice common = *pages.first;
    for (const PageAdvice *page = pages.first; page < pages.end; page++) {
        common.accessed_by &= page->accessed_by;
        common.is_read_mostly &= page->is_read_mostly;
        common.preferred = page->preferred == common.preferred ? common.preferred : NOWHERE;
        common.last_prefetch =
            page->last_prefetch == common.last_prefetch ? common.last_prefetch : NOWHERE;
    }
    return common;
}

static void list_accessors(int *ids, size_t count, uint32_t locations)
{
    for (size_t at = 0; at < count; at++, locations &= locations - 1)
        ids[at] = (locations ? __builtin_ctz(locations) : NOWHERE) - FIRST_DEVICE;
}

static int answer(CUmem_range_attribute attribute, PageAdvice advice)
{
    bool is_preferred = attribute == CU_MEM_RANGE_ATTRIBUTE_PREFERRED_LOCATION ||
                        attribute == CU_MEM_RANGE_ATTRIBUTE_PREFERRED_LOCATION_TYPE ||
                        attribute == CU_MEM_RANGE_ATTRIBUTE_PREFERRED_LOCATION_ID;
    int number = is_preferred ? advice.preferred : advice.last_prefetch;
    if (attribute == CU_MEM_RANGE_ATTRIBUTE_READ_MOSTLY)
        return advice.is_read_mostly;
    if (attribute == CU_MEM_RANGE_ATTRIBUTE_PREFERRED_LOCATION_TYPE ||
        attribute == CU_MEM_RANGE_ATTRIBUTE_LAST_PREFETCH_LOCATION_TYPE)
        return number == NOWHERE ? CU_MEM_LOCATION_TYPE_INVALID
                                 : (int)location_of(number - FIRST_DEVICE).type;
    return number - FIRST_DEVICE;
}

static CUresult get_attribute(int *result, size_t result_size, CUmem_range_attribute attribute,
                              uint64_t address, size_t size)
{
    const Allocation *allocation = buffer_at(address);
    bool is_list = attribute == CU_MEM_RANGE_ATTRIBUTE_ACCESSED_BY;
    if (!allocation || allocation->kind != ALLOCATION_MANAGED || !result || !result_size ||
        (is_list ? result_size % sizeof(int) : result_size != sizeof(int)) ||
        attribute < CU_MEM_RANGE_ATTRIBUTE_READ_MOSTLY ||
        attribute > CU_MEM_RANGE_ATTRIBUTE_LAST_PREFETCH_LOCATION_ID)
        return CUDA_ERROR_INVALID_VALUE;
    Pages pages = {0};
    CUresult error = find_pages(&pages, address, size);
    if (!pages.first)
        return error;
    if (is_list)
        list_accessors(result, result_size / sizeof(int), common_advice(pages).accessed_by);
    else
        *result = answer(attribute, common_advice(pages));
    return CUDA_SUCCESS;
}

static CUresult get_attributes(int **results, const size_t *sizes,
                               const CUmem_range_attribute *attributes, size_t count,
                               uint64_t address, size_t size)
{
    for (size_t at = 0; at < count; at++)
        TRY(get_attribute(results[at], sizes[at], attributes[at], address, size));
    return CUDA_SUCCESS;
}

const Call advice_calls[] = {
    CALL("cuMemAdvise_v2 cudaMemAdvise_v2 cudaMemAdvise@13", "", advise_v2),
    CALL("cuMemAdvise cudaMemAdvise", "", advise),
    CALL("cuMemPrefetchAsync_v2 cudaMemPrefetchAsync_v2 cudaMemPrefetchAsync@13", "....s",
         prefetch_v2),
    CALL("cuMemPrefetchAsync cudaMemPrefetchAsync", "...s", prefetch),
    CALL("cuStreamAttachMemAsync cudaStreamAttachMemAsync", "s", attach),
    CALL("cuMemRangeGetAttribute cudaMemRangeGetAttribute", "", get_attribute),
    CALL("cuMemRangeGetAttributes cudaMemRangeGetAttributes", "ooo", get_attributes),
    {0},
};
