// Follows who last wrote each byte of dynamic shared memory.
#include "check/alias.h"

#include <string.h>

#include "check/dialect.h"
#include "check/object.h"

enum { NO_VIEW = 0, MOST_VIEWS = 255, MOST_SUSPECTS = 16, MOST_DECLARATIONS = 16 };

typedef struct {
    View view;
    uint32_t start, end;   // of what was written through it
    uint32_t element_size; // of the smallest store
} ViewUse;

typedef struct {
    uint8_t writer, victim; // views; the victim's value was overwritten through another
    bool was_read, victim_was_read, is_touched;
    Place place, victim_place;
} Byte;

typedef struct {
    uint8_t victim, writer;
    Place first, overwrite, read;
    ThreadId thread;
    uint32_t offset, count;
    uint32_t lost_bytes; // of the victim's that were overwritten unread and then read
} Suspect;

typedef struct {
    Place place;
    ThreadId thread;
    uint64_t end;
} Declaration;

struct Aliasing {
    Declaration declarations[MOST_DECLARATIONS];
    unsigned declaration_count;
    ViewUse views[MOST_VIEWS + 1];
    unsigned view_count, suspect_count;
    Suspect suspects[MOST_SUSPECTS];
    uint32_t size;
    Byte bytes[];
};

Aliasing *aliasing_new(uint32_t size)
{
    Aliasing *aliasing = allocate(sizeof *aliasing + size * sizeof(Byte));
    aliasing->size = size;
    return aliasing;
}

void aliasing_free(Aliasing *aliasing)
{
    free(aliasing);
}

static uint8_t number_of(Aliasing *aliasing, const View *view)
{
    for (unsigned number = aliasing->view_count; number > NO_VIEW; number--)
        if (memcmp(&aliasing->views[number].view, view, sizeof *view) == 0)
            return (uint8_t)number;
    if (aliasing->view_count == MOST_VIEWS)
        return NO_VIEW;
    aliasing->views[++aliasing->view_count] = (ViewUse){*view, UINT32_MAX, 0, UINT32_MAX};
    return (uint8_t)aliasing->view_count;
}

static bool are_rivals(const Aliasing *aliasing, uint8_t first, uint8_t second)
{
    const View *a = &aliasing->views[first].view, *b = &aliasing->views[second].view;
    if (first == second || first == NO_VIEW || second == NO_VIEW)
        return false;
    return a->symbol != b->symbol || (a->slot && b->slot && a->family == b->family);
}

void aliasing_write(Aliasing *aliasing, const ViewAccess *access)
{
    uint8_t view = number_of(aliasing, &access->view);
    ViewUse *use = &aliasing->views[view];
    use->start = LESSER(use->start, access->offset);
    use->end = GREATER(use->end, access->offset + access->size);
    use->element_size = LESSER(use->element_size, access->size);
    Byte *bytes = aliasing->bytes + access->offset;
    for (Byte *byte = bytes; byte < bytes + access->size; byte++) {
        if (byte->writer != view) {
            byte->victim = are_rivals(aliasing, byte->writer, view) ? byte->writer : NO_VIEW;
            byte->victim_place = byte->place;
            byte->victim_was_read = byte->was_read;
        }
        byte->writer = view;
        byte->place = access->place;
        byte->was_read = false;
        byte->is_touched = true;
    }
}

static Suspect *suspect_for(Aliasing *aliasing, const Byte *byte, const ViewAccess *access)
{
    Suspect *suspect = aliasing->suspects;
    for (; suspect < aliasing->suspects + aliasing->suspect_count; suspect++)
        if (suspect->victim == byte->victim && suspect->writer == byte->writer)
            return suspect;
    if (aliasing->suspect_count == MOST_SUSPECTS)
        return NULL;
    aliasing->suspect_count++;
    *suspect = (Suspect){.victim = byte->victim,
                         .writer = byte->writer,
                         .first = byte->victim_place,
                         .overwrite = byte->place,
                         .read = access->place,
                         .thread = access->thread,
                         .offset = (uint32_t)(byte - aliasing->bytes)};
    return suspect;
}

static bool share_symbol(const Aliasing *aliasing, uint8_t first, uint8_t second)
{
    return aliasing->views[first].view.symbol == aliasing->views[second].view.symbol;
}

void aliasing_read(Aliasing *aliasing, const ViewAccess *access)
{
    uint8_t view = number_of(aliasing, &access->view);
    Suspect *suspect = NULL;
    Byte *bytes = aliasing->bytes + access->offset;
    for (Byte *byte = bytes; byte < bytes + access->size; byte++) {
        byte->was_read = byte->is_touched = true;
        if (byte->victim != view || view == NO_VIEW ||
            (byte->victim_was_read && share_symbol(aliasing, view, byte->writer)))
            continue;
        suspect = suspect_for(aliasing, byte, access);
        if (suspect && !byte->victim_was_read)
            suspect->lost_bytes++;
        byte->victim_was_read = true;
    }
    if (suspect)
        suspect->count++;
}

void aliasing_declare(Aliasing *aliasing, Place place, ThreadId thread, uint64_t end)
{
    for (unsigned at = 0; at < aliasing->declaration_count; at++)
        if (aliasing->declarations[at].place == place && aliasing->declarations[at].end == end)
            return;
    if (aliasing->declaration_count < MOST_DECLARATIONS)
        aliasing->declarations[aliasing->declaration_count++] = (Declaration){place, thread, end};
}

static const char *name_view(Finding *finding, const ViewUse *use, const ViewUse *other,
                             const char *otherwise)
{
    if (use->view.symbol == other->view.symbol)
        return otherwise;
    return finding_text(finding, "`%s`", use->view.symbol->name);
}

#define SAME_START                                                                                \
    "by CUDA's design, every dynamic shared array starts at the same byte unless it is given an " \
    "offset"

static const char *advise_offset(Finding *finding, const char *name, uint32_t offset,
                                 const Dialect *words)
{
    return finding_text(finding, "give %s the byte offset %u: %s%u%s", name, offset,
                        words->dynamic_offset, offset, words->after_offset);
}

static void advise(Finding *finding, const Aliasing *aliasing, const ViewUse *lower,
                   const ViewUse *upper, const char *name, const Dialect *words)
{
    uint32_t offset = (uint32_t)align_up(lower->end, upper->element_size);
    uint32_t needed = offset + upper->end - upper->start;
    if (upper->start && upper->start * lower->element_size == lower->end)
        finding_add_note(finding,
                         "%s starts at byte %u, which is the other's length in elements: "
                         "the offset has to be in bytes",
                         name, upper->start);
    else
        finding_add_note(finding, SAME_START);
    finding->help = advise_offset(finding, name, offset, words);
    if (needed > aliasing->size)
        finding->help = finding_text(finding,
                                     "%s; the launch then needs %u bytes of dynamic shared "
                                     "memory, not %u",
                                     finding->help, needed, aliasing->size);
}

static void report(const Aliasing *aliasing, const Suspect *suspect, Witness *witness)
{
    Finding *finding = witness_notice(witness, FINDING_SHARED_ALIAS, suspect->overwrite,
                                      suspect->read, suspect->count);
    if (!finding)
        return;
    const ViewUse *victim = &aliasing->views[suspect->victim],
                  *writer = &aliasing->views[suspect->writer];
    const char *victim_name = name_view(finding, victim, writer, "the first array");
    const char *writer_name = name_view(finding, writer, victim, "the second array");
    Places *places = witness->inquiry->places;
    finding->message = finding_text(
        finding, "two dynamic shared arrays overlap: this read of %s gets what was stored in %s",
        victim_name, writer_name);
    witness_site(witness, finding, "read", suspect->read, suspect->thread);
    places_describe(places, finding, "write", suspect->first)->note = finding_text(
        finding, "this store to %s put the value at byte %u", victim_name, suspect->offset);
    places_describe(places, finding, "overwritten", suspect->overwrite)->note =
        finding_text(finding, "then this store to %s overwrote it", writer_name);
    finding_add_note(finding, "%s was written in bytes %u to %u, and %s in bytes %u to %u",
                     victim_name, victim->start, victim->end - 1, writer_name, writer->start,
                     writer->end - 1);
    const Dialect *words = dialect_of(witness->inquiry->kernel);
    if (victim->start > writer->start)
        advise(finding, aliasing, writer, victim, victim_name, words);
    else
        advise(finding, aliasing, victim, writer, writer_name, words);
    Object memory = {
        .kind = OBJECT_SHARED, .size = aliasing->size, .variable = victim->view.symbol};
    object_set_subject(finding, &memory, suspect->offset, writer->element_size);
    witness_submit(witness, finding);
}

// Arrays that end at one byte overlap. That is no reuse on purpose if the launch has exactly the
// room to put them side by side, and that room stays unused.
static bool are_declarations_stacked(const Aliasing *aliasing)
{
    uint64_t count = aliasing->declaration_count, end = aliasing->declarations[0].end;
    if (count < 2 || end >= aliasing->size || !end || count * end != aliasing->size)
        return false;
    for (unsigned at = 1; at < count; at++)
        if (aliasing->declarations[at].end != end)
            return false;
    for (uint64_t at = end; at < aliasing->size; at++)
        if (aliasing->bytes[at].is_touched)
            return false;
    return true;
}

static void report_declarations(const Aliasing *aliasing, Witness *witness)
{
    const Declaration *first = &aliasing->declarations[0], *second = first + 1;
    Finding *finding =
        witness_notice(witness, FINDING_SHARED_ALIAS, first->place, second->place, 1);
    if (!finding)
        return;
    unsigned end = (unsigned)first->end;
    const Dialect *words = dialect_of(witness->inquiry->kernel);
    finding->message = "two dynamic shared arrays overlap: a store to one overwrites the other";
    witness_site(witness, finding, "declared", second->place, second->thread);
    places_describe(witness->inquiry->places, finding, "declared", first->place)->note =
        "the first array";
    finding_add_note(finding, "both end with byte %u, and bytes %u to %u are never used", end - 1,
                     end, aliasing->size - 1);
    finding_add_note(finding, SAME_START);
    finding->help = advise_offset(finding, "the second array", end, words);
    witness_submit(witness, finding);
}

void aliasing_end_block(Aliasing *aliasing, Witness *witness)
{
    uint32_t untouched = 0;
    for (uint32_t at = 0; aliasing->suspect_count && at < aliasing->size; at++)
        untouched += !aliasing->bytes[at].is_touched;
    // Two views of one symbol may be one array; what gives them away is the room that stays unused.
    for (const Suspect *suspect = aliasing->suspects;
         suspect < aliasing->suspects + aliasing->suspect_count; suspect++)
        if (!share_symbol(aliasing, suspect->victim, suspect->writer) ||
            untouched >= suspect->lost_bytes)
            report(aliasing, suspect, witness);
    if (!aliasing->suspect_count && are_declarations_stacked(aliasing))
        report_declarations(aliasing, witness);
    if (aliasing->view_count)
        memset(aliasing->bytes, 0, aliasing->size * sizeof(Byte));
    aliasing->view_count = aliasing->suspect_count = aliasing->declaration_count = 0;
}
