// Logs accesses by line, and finds the pairs that nothing orders.
#include "check/race_log.h"

#include <string.h>

// The length from which a log is thinned. Global memory has many lines, so they stay short. Threads
// that synchronize through memory need the full log to be judged exactly.
enum { THIN_GLOBAL = 6, THIN_SHARED = 64, THIN_SYNCHRONIZING = 160 };
enum { ROOM_FOR_WORDS = LINE_WORDS + LINE_WORDS / 4 };

Line *race_lines_of(Allocation *allocation)
{
    void *lines = atomic_load_explicit(&allocation->shadow, memory_order_acquire);
    if (lines)
        return lines;
    static SpinLock mapping;
    spin_lock(&mapping);
    lines = allocation->shadow;
    if (!lines) {
        allocation->shadow_size = (allocation->size / LINE_BYTES + 2) * sizeof(Line);
        // What has all been written once is likely to be touched all over again.
        bool is_dense = allocation->defined.is_full && !allocation_is_host_visible(allocation);
        allocation->shadow = lines = sparse_allocate(allocation->shadow_size, is_dense);
    }
    spin_unlock(&mapping);
    return lines;
}

// Judging one pair of records

// An access's part in one line.
typedef struct {
    const Access *access;
    Record record;
    uint64_t line_offset;
    const uint8_t *values, *memory; // of a store: by lane, and the line's bytes before it
    bool keeps_value;               // without those: memory holds its value already
} Piece;

static bool same_warp(const Record *a, const Record *b)
{
    return a->block == b->block && a->warp == b->warp;
}

// Whether every byte that two records of one warp share belongs to one and the same lane.
ALWAYS_INLINE bool same_lanes(const Record *a, const Record *b)
{
    if (a->is_spaced != b->is_spaced)
        return false;
    if (!a->is_spaced)
        return a->lanes == b->lanes && lane_count(a->lanes) == 1;
    Spacing x = a->spacing, y = b->spacing;
    return x.stride == y.stride &&
           x.offset - x.first_lane * x.stride == y.offset - y.first_lane * y.stride;
}

static bool reaches(const Access *access, const Record *from, const Record *to)
{
    uint32_t cluster = access->warp->block->launch->cluster_size;
    return from->strength == STRONG_IN_DEVICE ||
           (from->strength == STRONG_IN_CLUSTER && from->block / cluster == to->block / cluster) ||
           (from->strength == STRONG_IN_BLOCK && from->block == to->block);
}

// Whether the two may conflict in any order. Lanes that pass data through volatile shared memory
// are formally in order and practically not; with a plain access on one side it is the reverse.
static bool may_overlap(const Access *access, const Record *a, const Record *b)
{
    if (access->shadow->span != SCOPE_DEVICE && same_warp(a, b)) {
        bool strict = access->warp->block->launch->strict;
        if (strict ? a->is_volatile && b->is_volatile : a->is_volatile || b->is_volatile)
            return !strict;
    }
    return reaches(access, a, b) && reaches(access, b, a);
}

ALWAYS_INLINE bool is_below_floor(const Knowledge *knowledge, const Record *record,
                                  const Record *earlier)
{
    return earlier->block == record->block &&
           (earlier->time < knowledge->block_floor ||
            (earlier->warp == record->warp && earlier->time < knowledge->warp_floor));
}

// Those of `lanes`, in the earlier record, that every lane of the new one comes after.
static LaneMask known_to_all(const Knowledge *knowledge, const Record *record,
                             const Record *earlier, LaneMask lanes)
{
    if (is_below_floor(knowledge, record, earlier))
        return lanes;
    return clock_covers(knowledge->common, earlier->block, earlier->warp, lanes, earlier->time);
}

// Those that `lane` comes after in other ways.
static LaneMask known_to_lane(const Knowledge *knowledge, const Record *record, unsigned lane,
                              const Record *earlier, LaneMask lanes)
{
    LaneMask known = 0;
    if (same_warp(record, earlier) && earlier->time < knowledge->time)
        known = lanes & lane_bit(lane);
    if (knowledge->informed & lane_bit(lane))
        known |= clock_covers(knowledge->own[lane], earlier->block, earlier->warp, lanes & ~known,
                              earlier->time);
    return known;
}

static bool is_store(const Record *record)
{
    return record->writes && (record->strength == WEAK || record->is_volatile);
}

static bool stores_same_value(const Piece *piece, const Record *earlier, unsigned lane,
                              unsigned byte, unsigned length)
{
    if (!is_store(&piece->record) || !is_store(earlier))
        return false;
    if (!piece->values)
        return piece->keeps_value;
    unsigned size = piece->access->size;
    return memcmp(piece->values + (size_t)lane * size + byte % size, piece->memory + byte,
                  length) == 0;
}

// Judges the bytes of `words` lane by lane. Returns the words in which the earlier record still has
// to be kept, because it is not ordered before this one.
static uint32_t judge_lanes(const Piece *piece, const Knowledge *knowledge, const Record *earlier,
                            uint32_t words)
{
    const Record *record = &piece->record;
    LaneMask all = record_lanes(earlier),
             open = all & ~known_to_all(knowledge, record, earlier, all);
    unsigned step =
        record_has_whole_words(record) && record_has_whole_words(earlier) ? WORD_BYTES : 1;
    uint32_t unordered = 0;
    LaneMask reported = 0;
    FOR_EACH_LANE(word, open ? words : 0) {
        for (unsigned byte = word * WORD_BYTES; byte < (word + 1) * WORD_BYTES; byte += step) {
            LaneMask others = record_lanes_at(earlier, byte) & open;
            FOR_EACH_LANE(lane, others ? record_lanes_at(record, byte) & ~reported : 0) {
                LaneMask rivals = others & ~known_to_lane(knowledge, record, lane, earlier, others);
                if (!rivals)
                    continue;
                bool same_value = stores_same_value(piece, earlier, lane, byte, step);
                if (same_value && !piece->access->warp->block->launch->strict) {
                    unordered |= UINT32_C(1) << word;
                    continue;
                }
                reported |= lane_bit(lane);
                race_report(&(Race){piece->access, earlier, lane, first_lane(rivals),
                                    piece->line_offset + byte, same_value});
            }
        }
    }
    return unordered;
}

// Whether each lane comes after some lane of a strong read, and so after the strong writes that it
// observed (PTX ISA 8.9.5, the second rule of causality order).
static bool follows_observer(const Knowledge *knowledge, const Record *record,
                             const Record *observer)
{
    LaneMask lanes = record_lanes(observer);
    if (known_to_all(knowledge, record, observer, lanes))
        return true;
    FOR_EACH_LANE(lane, record_lanes(record))
        if (!known_to_lane(knowledge, record, lane, observer, lanes))
            return false;
    return true;
}

// A plain write stands in for what it is ordered after: whatever races with that races with it.
ALWAYS_INLINE uint32_t words_replaced_by(const Record *record)
{
    if (!record->writes || record->strength != WEAK)
        return 0;
    if (record_has_whole_words(record))
        return record->words;
    Spacing spacing = record->spacing;
    if (!record->is_spaced || spacing.stride != spacing.size)
        return 0;
    unsigned end = (spacing.offset + spacing.count * spacing.size) / WORD_BYTES;
    return (uint32_t)(low_bits(end) & ~low_bits((spacing.offset + WORD_BYTES - 1) / WORD_BYTES));
}

static NEVER_INLINE void judge(const Piece *piece, Record *records, uint32_t count)
{
    const Access *access = piece->access;
    const Record *record = &piece->record;
    Knowledge knowledge = access->issued ? *access->issued : order_knowledge(access->warp);
    uint32_t replaced = words_replaced_by(record), observed = 0;
    for (Record *earlier = records + count; earlier-- > records;) {
        uint32_t words = earlier->words & record->words, unordered = 0;
        if (!words)
            continue;
        uint32_t open = earlier->writes && earlier->strength != WEAK ? words & ~observed : words;
        bool is_own = same_warp(record, earlier) && earlier->time < knowledge.time &&
                      same_lanes(record, earlier);
        if (open && !is_own && (record->writes || earlier->writes) &&
            !is_below_floor(&knowledge, record, earlier))
            unordered = may_overlap(access, record, earlier)
                            ? open
                            : judge_lanes(piece, &knowledge, earlier, open);
        if (earlier->observes && (words & ~observed) &&
            follows_observer(&knowledge, record, earlier))
            observed |= words;
        earlier->words &= ~(replaced & ~unordered);
    }
}

// Keeping the log

ALWAYS_INLINE bool classes_conflict(RecordClass a, RecordClass b)
{
    return ((a | b) & CLASS_WRITE) && !(a & b & CLASS_WIDE_READ);
}

// Whether a record says all that the last one does. Others may follow an older observer alone.
ALWAYS_INLINE bool repeats(const Record *record, const Record *last)
{
    return record->words == last->words && record->lanes == last->lanes && !record->writes &&
           (!record->observes || record->time == last->time) &&
           memcmp(&record->time + 1, &last->time + 1, 2 * sizeof record->time) == 0;
}

static uint32_t drop_dead(const Shadow *shadow, Record *records, uint32_t count)
{
    uint32_t kept = 0;
    for (const Record *record = records; record < records + count; record++)
        if (record->words && (record->time >= shadow->horizon || record->block != shadow->owner))
            records[kept++] = *record;
    return kept;
}

static void move_log(const Shadow *shadow, Line *line, const Record *records, uint32_t count,
                     uint32_t capacity)
{
    size_t size = capacity * sizeof(Record);
    Record *moved = shadow->holder ? allocation_extend_shadow(shadow->holder, size)
                                   : arena_take(shadow->arena, size);
    memcpy(moved, records, count * sizeof *records);
    line->far.records = moved;
    line->far.count = count;
    line->far.capacity = capacity;
}

static uint32_t warp_number(const Record *record)
{
    return (uint32_t)record->block * MOST_WARPS + record->warp;
}

static void add_to_summary(Line *line, const Record *record)
{
    if (record->writes) {
        bool is_first = !(line->far.touched[CLASS_WRITE] | line->far.touched[CLASS_WIDE_WRITE]);
        bool is_sole = is_first || (line->far.last_write != UINT32_MAX &&
                                    line->far.writer == warp_number(record));
        line->far.writer = warp_number(record);
        line->far.last_write = is_sole ? record->time : UINT32_MAX;
    }
    line->far.touched[record_class(record)] |= record->words;
}

static void summarize(Line *line)
{
    memset(line->far.touched, 0, sizeof line->far.touched);
    for (uint32_t at = 0; at < line->far.count; at++)
        add_to_summary(line, &line->far.records[at]);
}

// Lines that are written word by word end up with a record for each, so they get that room at once.
static uint32_t next_capacity(const Record *records, uint32_t count, uint32_t capacity)
{
    uint32_t words = 0;
    for (uint32_t at = 0; at < count; at++)
        words |= records[at].words;
    return capacity < ROOM_FOR_WORDS && lane_count(words) == count ? ROOM_FOR_WORDS : 2 * capacity;
}

static NEVER_INLINE void make_room(const Access *access, Line *line)
{
    const Shadow *shadow = access->shadow;
    Record *records = line->far.records;
    uint32_t capacity = line->far.capacity, roomy = capacity - GREATER(capacity / 8, 2);
    uint32_t count = drop_dead(shadow, records, line->far.count);
    uint32_t limit = shadow->crowd == NEVER_APART   ? THIN_SYNCHRONIZING
                     : shadow->span == SCOPE_DEVICE ? THIN_GLOBAL
                                                    : THIN_SHARED;
    if (count > roomy && capacity >= limit)
        count = records_thin(records, count, access->warp->block->launch->cluster_size,
                             shadow->crowd, line->far.crowded);
    line->far.count = count;
    if (count > roomy)
        move_log(shadow, line, records, count, next_capacity(records, count, capacity));
    summarize(line);
}

// A warp that reads back what it wrote before its own barrier is common enough to skip the log.
static bool reads_own_writes(const Piece *piece, const Line *line)
{
    const Access *access = piece->access;
    return !piece->record.writes && !access->issued &&
           line->far.writer == warp_number(&piece->record) &&
           line->far.last_write < access->warp->floor;
}

static void log_far(const Piece *piece, Line *line)
{
    const Record *record = &piece->record;
    RecordClass class = record_class(record);
    uint32_t conflicting = 0;
    for (RecordClass other = 0; other < CLASS_COUNT; other++)
        conflicting |= classes_conflict(class, other) ? line->far.touched[other] : 0;
    if ((conflicting & record->words) && !reads_own_writes(piece, line)) {
        judge(piece, line->far.records, line->far.count);
        for (RecordClass other = 0; other < CLASS_COUNT; other++)
            line->far.crowded[other] &= ~words_replaced_by(record);
    }
    if (class != CLASS_WRITE && !record->observes && !(record->words & ~line->far.crowded[class]))
        return;
    if (record->observes)
        line->far.crowded[CLASS_WIDE_WRITE] &= ~record->words;
    if (line->far.count && repeats(record, &line->far.records[line->far.count - 1]))
        line->far.count--;
    if (line->far.count == line->far.capacity)
        make_room(piece->access, line);
    line->far.records[line->far.count++] = *record;
    add_to_summary(line, record);
}

// Judges a piece against a line that has records, and returns the line's new count.
static uint32_t log_another(const Piece *piece, Line *line, uint32_t count)
{
    const Shadow *shadow = piece->access->shadow;
    const Record *record = &piece->record;
    if (count != SPILLED) {
        bool conflicts = false;
        for (const Record *other = line->near; other < line->near + count; other++)
            conflicts |= (other->words & record->words) &&
                         classes_conflict(record_class(record), record_class(other));
        if (conflicts)
            judge(piece, line->near, count);
        if (repeats(record, &line->near[count - 1]))
            count--;
        if (conflicts || count == NEAR_RECORDS)
            count = drop_dead(shadow, line->near, count);
        if (count < NEAR_RECORDS) {
            line->near[count] = *record;
            return count + 1;
        }
        move_log(shadow, line, line->near, count, next_capacity(line->near, count, NEAR_RECORDS));
        line->far.records[line->far.count++] = *record;
        memset(line->far.crowded, 0, sizeof line->far.crowded);
        summarize(line);
        return SPILLED;
    }
    log_far(piece, line);
    return SPILLED;
}

// Lanes that store to one address in one instruction race with each other.
static void judge_neighbours(const Piece *piece)
{
    const Access *access = piece->access;
    const Record *record = &piece->record;
    unsigned first = first_lane(record->lanes), size = access->size;
    uint64_t offset =
        piece->line_offset + first_lane(record->words) * WORD_BYTES + first_lane(record->bytes);
    FOR_EACH_LANE(lane, record->lanes & ~lane_bit(first)) {
        bool same_value = memcmp(piece->values + (size_t)lane * size,
                                 piece->values + (size_t)first * size, size) == 0;
        if (!same_value || access->warp->block->launch->strict)
            race_report(&(Race){access, record, lane, first, offset, same_value});
    }
}

uint32_t race_log_slowly(const Access *access, HeldLine held, Extent extent, const Stored *stored)
{
    uint64_t line_offset = (uint64_t)(held.line - access->shadow->lines) * LINE_BYTES;
    Piece piece = {.access = access, .record = access->record, .line_offset = line_offset};
    piece.record.words = extent.words;
    piece.record.lanes = extent.shape;
    piece.record.author = extent.author;
    piece.record.action = extent.action;
    if (stored) {
        piece.values = stored->values;
        piece.memory = stored->values ? stored->memory + line_offset : NULL;
        piece.keeps_value = stored->keeps_value;
    }
    if (piece.values && !piece.record.is_spaced &&
        !may_overlap(access, &piece.record, &piece.record))
        judge_neighbours(&piece);
    if (held.count)
        return log_another(&piece, held.line, held.count);
    held.line->near[0] = piece.record;
    return 1;
}
