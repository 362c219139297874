// Bounds the number of records that a line keeps.
#include "check/record.h"

// What the newer records have shown of one byte, for one class.
typedef struct {
    const Record *newest;
    LaneMask lanes;    // the newest one's
    Distance farthest; // of any kept record from the newest
} Company;

static Distance distance_from(const Company *company, const Record *record, LaneMask lanes,
                              uint32_t cluster_size)
{
    if (record->block != company->newest->block)
        return record->block / cluster_size == company->newest->block / cluster_size
                   ? OTHER_BLOCK
                   : OTHER_CLUSTER;
    if (record->warp != company->newest->warp)
        return OTHER_WARP;
    return lanes & ~company->lanes ? OTHER_LANE : SAME_THREAD;
}

typedef struct {
    Company companies[CLASS_COUNT][LINE_BYTES];
    uint32_t met[CLASS_COUNT][WORD_BYTES]; // by byte within the word: the words that have a company
    unsigned step;                         // whole words stand for their first byte where they can
    uint32_t cluster_size;
    Distance apart;
    uint32_t *crowded;
} Census;

static bool adds_company(Census *census, const Record *record, unsigned byte)
{
    LaneMask lanes = record_lanes_at(record, byte);
    if (!lanes)
        return false;
    RecordClass class = record_class(record);
    Company *company = &census->companies[class][byte];
    uint32_t word = UINT32_C(1) << byte / WORD_BYTES, *met = &census->met[class][byte % WORD_BYTES];
    if (!(*met & word)) {
        *met |= word;
        *company = (Company){record, lanes, SAME_THREAD};
        return true;
    }
    Distance distance = distance_from(company, record, lanes, census->cluster_size);
    if (distance <= company->farthest)
        return false;
    company->farthest = distance;
    if (distance >= census->apart && census->step == WORD_BYTES)
        census->crowded[class] |= word;
    return true;
}

static bool is_needed(Census *census, const Record *record)
{
    bool needed = false;
    FOR_EACH_LANE(word, record->words)
        for (unsigned byte = 0; byte < WORD_BYTES; byte += census->step)
            needed |= adds_company(census, record, word * WORD_BYTES + byte);
    return needed;
}

uint32_t records_thin(Record *records, uint32_t count, uint32_t cluster_size, Distance apart,
                      uint32_t crowded[CLASS_COUNT])
{
    Census census;
    __builtin_memset(census.met, 0, sizeof census.met);
    census.step = WORD_BYTES;
    census.cluster_size = cluster_size;
    census.apart = apart;
    census.crowded = crowded;
    for (uint32_t at = 0; at < count; at++)
        if (!record_has_whole_words(&records[at]))
            census.step = 1;

    // A strong write that was observed goes first: without its observer it would seem unordered.
    uint32_t observed = 0;
    for (Record *record = records + count; record-- > records;) {
        uint32_t words = record->words;
        if (record->writes && record->strength != WEAK)
            record->words &= ~observed;
        if (record->observes)
            observed |= words;
        if (!is_needed(&census, record))
            record->words = 0;
    }
    uint32_t kept = 0;
    for (uint32_t at = 0; at < count; at++)
        if (records[at].words)
            records[kept++] = records[at];
    return kept;
}
