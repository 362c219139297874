// Each access is checked like one of the kernel's own, at the call.
#include "cpu/reader.h"

#include "cpu/memory/access.h"
#include "cpu/memory/parcel.h"
#include "cpu/taint.h"

bool reader_fetch(const Reader *reader, uint64_t address, unsigned size, uint64_t *value)
{
    Worker *worker = reader->worker;
    AccessSite site = {.instruction = info_of(reader->call)->instruction,
                       .size = (uint8_t)size,
                       .is_exempt = true};
    Request request = {&site, place_of(worker->frame, reader->call), lane_bit(reader->lane)};
    request.addresses[reader->lane] = address;
    Parcel parcel;
    *value = 0;
    if (!access_read(worker, &request, &parcel))
        return false;
    *value = parcel_element(parcel.values + (size_t)reader->lane * size, size, false);
    if (parcel.tainted)
        taint_report(worker, parcel.taints[reader->lane], USE_PRINT, request.place, reader->lane);
    return true;
}

char *reader_string(const Reader *reader, uint64_t address, size_t most)
{
    LIST(char) text = {0};
    for (uint64_t byte;
         text.count < most && reader_fetch(reader, address + text.count, 1, &byte) && byte;)
        LIST_ADD(&text, (char)byte);
    LIST_ADD(&text, '\0');
    return text.items;
}

void reader_store(const Reader *reader, uint64_t address, uint64_t value)
{
    AccessSite site = {.instruction = info_of(reader->call)->instruction,
                       .size = sizeof value,
                       .record.writes = true};
    Request request = {&site, place_of(reader->worker->frame, reader->call),
                       lane_bit(reader->lane)};
    request.addresses[reader->lane] = address;
    Parcel parcel = {0};
    memcpy(parcel.values + reader->lane * sizeof value, &value, sizeof value);
    access_write(reader->worker, &request, &parcel);
}
