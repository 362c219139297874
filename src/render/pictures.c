// Draws the bytes, blocks and threads that a finding is about.
#include "render/pictures.h"

#include <math.h>

#include "render/characters.h"

enum { BAR_WIDTH = 720, MARGIN = 4, THINNEST = 5, COLUMNS = 32, MOST_CELLS = 1024, CELL = 11 };

static void draw_range(FILE *out, const char *class, double left, double right, int top, int height)
{
    fprintf(out, "<rect class='%s' x='%.1f' y='%d' width='%.1f' height='%d' rx='2'/>", class,
            MARGIN + left, top, fmax(right - left, THINNEST), height);
}

// Beside the drawing's edge, a label runs inwards.
static void begin_label(FILE *out, double left, double right, int baseline)
{
    bool at_right = left > BAR_WIDTH / 2.0;
    fprintf(out, "<text x='%.1f' y='%d' text-anchor='%s'>",
            MARGIN + (at_right ? fmax(right, left + THINNEST) : left), baseline,
            at_right ? "end" : "start");
}

void draw_object(FILE *out, const json_t *finding)
{
    const json_t *subject = json_object_get(finding, "subject");
    if (!subject)
        return;
    double size = (double)number_at(subject, "size"), offset = (double)number_at(subject, "offset");
    double length = (double)number_at(subject, "length");

    // A far access is drawn nearer than it is, or the object would shrink to nothing.
    double reach = fmax(size, length) / 2 + length;
    double start = fmax(-reach, fmin(offset, size + reach));
    double low = fmin(0, start), scale = BAR_WIDTH / fmax(fmax(size, start + length) - low, 1);
    double object_left = -low * scale, object_right = (size - low) * scale;
    double left = (start - low) * scale, right = left + length * scale;

    fprintf(out, "<figure class='wide'><svg role='img' viewBox='0 0 %d 76'>",
            BAR_WIDTH + 2 * MARGIN + THINNEST);
    draw_range(out, "object", object_left, object_right, 22, 26);
    begin_label(out, object_left, object_right, 14);
    fprintf(out, "the object: %.0f bytes</text>", size);
    if (length > 0) {
        draw_range(out, "site0", left, right, 28, 26);
        begin_label(out, left, right, 70);
        fprintf(out, "%.0f %s at offset %.0f%s</text>", length, length == 1 ? "byte" : "bytes",
                offset, start != offset ? " (distance not to scale)" : "");
    }
    fputs("</svg><figcaption>", out);
    put_html(out, text_at(subject, "description"));
    fputs("</figcaption></figure>\n", out);
}

static Dim3 dim3_of(const json_t *list)
{
    return (Dim3){(uint32_t)json_integer_value(json_array_get(list, 0)),
                  (uint32_t)json_integer_value(json_array_get(list, 1)),
                  (uint32_t)json_integer_value(json_array_get(list, 2))};
}

static void draw_empty_cells(FILE *out, uint64_t count)
{
    fputs("<path class='object' d='", out);
    for (unsigned cell = 0; cell < count; cell++)
        fprintf(out, "M%u %uh9v9h-9z", cell % COLUMNS * CELL, cell / COLUMNS * CELL);
    fputs("'/>", out);
}

// Sites may share a cell, so each after the first is drawn inside the one before.
static void mark_cells(FILE *out, const json_t *finding, const char *key, Dim3 size, uint64_t group)
{
    unsigned marks[MOST_CELLS] = {0};
    FOR_EACH_AT(site, finding, "sites") {
        const json_t *coordinates = json_object_get(site, key);
        Dim3 at = dim3_of(coordinates);
        uint64_t cell = (((uint64_t)at.z * size.y + at.y) * size.x + at.x) / group;
        if (!coordinates || at.x >= size.x || at.y >= size.y || at.z >= size.z ||
            cell >= MOST_CELLS)
            continue;
        unsigned inset = LESSER(marks[cell], 2) * 2;
        marks[cell]++;
        fprintf(out, "<rect class='site%zu' x='%u' y='%u' width='%u' height='%u'/>",
                site_index % SITE_COLORS, (unsigned)cell % COLUMNS * CELL + inset,
                (unsigned)cell / COLUMNS * CELL + inset, 9 - 2 * inset, 9 - 2 * inset);
    }
}

static void draw_cells(FILE *out, const json_t *finding, const char *size_key, const char *key,
                       const char *remark)
{
    Dim3 size = dim3_of(json_object_get(finding, size_key));
    uint64_t volume = dim3_volume(size);
    if (volume == 0)
        return;
    uint64_t group = (volume - 1) / MOST_CELLS + 1, cells = (volume - 1) / group + 1;
    fprintf(out, "<figure><svg role='img' viewBox='0 0 %d %u'>", COLUMNS * CELL,
            (unsigned)(cells + COLUMNS - 1) / COLUMNS * CELL);
    draw_empty_cells(out, cells);
    mark_cells(out, finding, key, size, group);
    fprintf(out, "</svg><figcaption>%u &times; %u &times; %u %ss%s", size.x, size.y, size.z, key,
            remark);
    if (group > 1)
        fprintf(out, ", %llu to a cell", (unsigned long long)group);
    fputs("</figcaption></figure>\n", out);
}

void draw_threads(FILE *out, const json_t *finding)
{
    draw_cells(out, finding, "grid_size", "block", " in the grid");
    draw_cells(out, finding, "block_size", "thread", " in a block, a warp to a row");
}
