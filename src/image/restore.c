// Joins a cubin's two line tables by the address of the code, and writes the result into its PTX.
#include <stdio.h>

#include "base/map.h"
#include "image/line_table.h"

enum { DEEPEST_INLINING = 64 };

typedef struct {
    const char *start, *end; // without the line break
    const LineRow *source;
} Line;

typedef struct {
    LIST(Line) lines;
    const LineTable *to_source;
    LIST(const char *) files;
    FILE *out;
} Restoration;

static void split_lines(Restoration *restoration, ImageUnit ptx)
{
    const char *end = ptx.text + ptx.size;
    for (const char *start = ptx.text, *stop; start < end; start = stop + 1) {
        stop = memchr(start, '\n', (size_t)(end - start)) ?: end;
        LIST_ADD(&restoration->lines, (Line){start, stop});
    }
}

// A function's rows are together and in the order of their addresses, so one pass does.
static void join(Restoration *restoration, const char *name, const LineTable *to_ptx)
{
    const LineTable *table = restoration->to_source;
    Map reached = {0}; // by symbol
    for (size_t at = table->count; at-- > 0;)
        map_put(&reached, table->items[at].symbol, &table->items[at]);
    FOR_EACH_ITEM(row, to_ptx) {
        LineRow *source = map_get(&reached, row->symbol);
        if (!source || row->line - 1 >= restoration->lines.count ||
            (row->file && strcmp(row->file, name) != 0))
            continue;
        while (source + 1 < table->items + table->count && source[1].symbol == row->symbol &&
               source[1].address <= row->address)
            source++;
        map_put(&reached, row->symbol, source);
        Line *line = &restoration->lines.items[row->line - 1];
        if (!line->source && source->file && source->line)
            line->source = source;
    }
    map_release(&reached);
}

// An empty line is where a .loc was. An instruction that left no code of its own belongs with the
// next one before that, or else with the previous one.
static void fill_gaps(Restoration *restoration)
{
    for (size_t at = restoration->lines.count; at-- > 1;) {
        Line *line = &restoration->lines.items[at - 1];
        if (!line->source && line->start < line->end)
            line->source = line[1].source;
    }
}

static size_t file_number(Restoration *restoration, const char *path)
{
    for (size_t at = 0; at < restoration->files.count; at++)
        if (strcmp(restoration->files.items[at], path) == 0)
            return at + 1;
    LIST_ADD(&restoration->files, path);
    return restoration->files.count;
}

// Callers come first, since inlined_at refers to an earlier .loc.
static void put_location(Restoration *restoration, const LineRow *row)
{
    const LineRow *chain[DEEPEST_INLINING];
    size_t depth = 0;
    for (; row && row->file && depth < DEEPEST_INLINING;
         row = row->caller ? &restoration->to_source->items[row->caller - 1] : NULL)
        chain[depth++] = row;
    for (size_t at = depth; at-- > 0;) {
        fprintf(restoration->out, ".loc %zu %u 0 ", file_number(restoration, chain[at]->file),
                chain[at]->line);
        if (at + 1 < depth)
            fprintf(restoration->out, ", inlined_at %zu %u 0 ",
                    file_number(restoration, chain[at + 1]->file), chain[at + 1]->line);
    }
}

// Where the text so far ends. A statement or a comment may span lines.
typedef struct {
    long depth; // of braces
    bool in_statement, in_comment;
} Position;

static void pass_over(Position *position, const Line *line)
{
    for (const char *at = line->start; at < line->end; at++) {
        int next = at + 1 < line->end ? at[1] : 0;
        if (position->in_comment ? *at == '*' && next == '/' : *at == '/' && next == '*') {
            position->in_comment = !position->in_comment;
            at++;
        } else if (!position->in_comment) {
            if (*at == '/' && next == '/')
                return;
            position->depth += (*at == '{') - (*at == '}');
            if (*at == '{' && position->depth == 1) // a body's, after the function's header
                position->in_statement = false;
            else if (!strchr(" \t\r{}", *at))
                position->in_statement = *at != ';' && *at != ':';
        }
    }
}

static void put_lines(Restoration *restoration)
{
    const LineRow *latest = NULL;
    Position position = {0};
    FOR_EACH_ITEM(line, &restoration->lines) {
        if (position.depth <= 0) {
            latest = NULL;
        } else if (line->source && line->source != latest && !position.in_statement &&
                   !position.in_comment) {
            latest = line->source;
            put_location(restoration, latest);
        }
        pass_over(&position, line);
        fwrite(line->start, 1, (size_t)(line->end - line->start), restoration->out);
        fputc('\n', restoration->out);
    }
}

static void put_files(const Restoration *restoration)
{
    for (size_t index = 0; index < restoration->files.count; index++) {
        fprintf(restoration->out, ".file %zu \"", index + 1);
        for (const char *at = restoration->files.items[index]; *at; at++)
            fprintf(restoration->out, strchr("\"\\\n", *at) ? "\\%03o" : "%c", *at);
        fputs("\"\n", restoration->out);
    }
}

ImageUnit line_table_restore(Arena *arena, ImageUnit ptx, const char *name, const LineTable *to_ptx,
                             const LineTable *to_source)
{
    char *text = NULL;
    size_t size = 0;
    Restoration restoration = {.to_source = to_source,
                               .out = to_source->count ? open_memstream(&text, &size) : NULL};
    if (!restoration.out)
        return ptx;
    split_lines(&restoration, ptx);
    join(&restoration, name, to_ptx);
    fill_gaps(&restoration);
    put_lines(&restoration);
    put_files(&restoration);
    if (fclose(restoration.out) == 0)
        ptx = (ImageUnit){arena_string(arena, text, size), size};
    free(text);
    LIST_FREE(&restoration.lines);
    LIST_FREE(&restoration.files);
    return ptx;
}
