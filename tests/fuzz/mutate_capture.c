// Mutates the records inside a capture's compressed frame, which its checksum would otherwise
// guard.
#include <string.h>
#include <zstd.h>

#include "fuzz.h"
#include "reproducer/records.h"

enum { HEAD_BYTES = sizeof CAPTURE_MAGIC - 1 + sizeof(uint64_t), RECORD_HEAD = TAG_BYTES + 8 };

// Keeps the record's length, so that those after it are still found.
static void mutate_record(uint8_t *records, size_t size, uint64_t random)
{
    uint64_t length, start = 0, chosen_length = 0;
    for (size_t at = 0, seen = 1; at + RECORD_HEAD <= size; at += RECORD_HEAD + length, seen++) {
        memcpy(&length, records + at + TAG_BYTES, sizeof length);
        if (length > size - at - RECORD_HEAD)
            break;
        if (length && scramble(random + seen) % seen == 0) {
            start = at + RECORD_HEAD;
            chosen_length = length;
        }
    }
    uint64_t offset = chosen_length ? scramble(~random) % chosen_length : 0;
    size_t width = LESSER(chosen_length - offset, sizeof(uint64_t));
    if (width)
        LLVMFuzzerMutate(records + start + offset, width, width);
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t most, unsigned seed)
{
    static uint8_t records[1 << 20];
    size_t length =
        size > HEAD_BYTES && seed % 16
            ? ZSTD_decompress(records, sizeof records, data + HEAD_BYTES, size - HEAD_BYTES)
            : 0;
    if (!length || ZSTD_isError(length))
        return LLVMFuzzerMutate(data, size, most);
    if (seed % 4)
        mutate_record(records, length, scramble(seed));
    else
        length = LLVMFuzzerMutate(records, length, sizeof records);
    size_t packed = ZSTD_compress(data + HEAD_BYTES, most - HEAD_BYTES, records, length, 1);
    return ZSTD_isError(packed) ? size : HEAD_BYTES + packed;
}
