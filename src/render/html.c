// The report as one self-contained page, with no script and nothing to fetch.
#include "render/characters.h"
#include "render/phrases.h"
#include "render/pictures.h"
#include "render/render.h"

static const char head[] =
    "<!DOCTYPE html>\n<html lang='en'><head><meta charset='utf-8'>\n"
    "<meta name='viewport' content='width=device-width,initial-scale=1'>\n"
    "<meta http-equiv='Content-Security-Policy' "
    "content=\"default-src 'none'; style-src 'unsafe-inline'\">\n"
    "<title>warpsan report</title><style>\n"
    ":root{color-scheme:light dark;--faint:#8882;--line:#8885;--dim:#777e88}\n"
    "body{font:15px/1.5 system-ui,sans-serif;max-width:60em;margin:2em auto;padding:0 1em;"
    "overflow-wrap:anywhere}\n"
    "h1{margin:0}h2{font-size:1.15em;margin:0 0 .8em}p{margin:.5em 0}\n"
    "section{border:1px solid var(--line);border-radius:8px;padding:1.2em;margin:1.5em 0}\n"
    "code,pre,.place{font:13px/1.5 ui-monospace,monospace}\n"
    ".kind{background:#c93434;color:#fff;border-radius:4px;padding:.15em .5em;margin-right:.4em}\n"
    ".site0{--site:#dc3d3d}.site1{--site:#2f7de1}.site2{--site:#d98c0a}.site3{--site:#2a9d68}\n"
    "ol{list-style:none;padding:0}ol>li{border-left:4px solid var(--site);padding-left:.9em;"
    "margin:1em 0}\n"
    "pre{background:var(--faint);border-radius:4px;padding:.4em 0;margin:.4em 0;overflow-x:auto}\n"
    "pre>span{display:block;padding-right:1em;min-width:max-content}\n"
    "pre i{display:inline-block;width:4em;margin-right:1.2em;text-align:right;font-style:normal}\n"
    ".here{background:#f0b42933;font-weight:600}\n"
    "pre i,.dim,figcaption,summary{color:var(--dim)}figcaption,summary{font-size:13px}\n"
    ".figures{display:flex;flex-wrap:wrap;gap:1em 2em;margin:1em 0}\n"
    "figure{margin:0;width:24em;max-width:100%}.wide{width:50em}svg{display:block;margin-bottom:"
    "4px}\n"
    "rect{fill:var(--site)}svg .object{fill:var(--line)}text{font-size:12px;fill:currentColor}\n"
    ".help{background:#2a9d6822;border-radius:4px;padding:.6em .9em}\n"
    "</style></head><body>\n<h1>warpsan report</h1>\n";

static void put_between(FILE *out, const char *before, const char *text, const char *after)
{
    if (!text || !*text)
        return;
    fputs(before, out);
    put_html(out, text);
    fputs(after, out);
}

static void put_code(FILE *out, const json_t *site)
{
    const json_t *excerpt = json_object_get(site, "excerpt");
    if (!excerpt && !site_shows_ptx(site))
        return;
    fputs("<pre>", out);
    FOR_EACH_AT(line, excerpt, "lines") {
        size_t number = (size_t)number_at(excerpt, "first_line") + line_index;
        bool here = number == (size_t)number_at(site_own_frame(site), "line");
        fprintf(out, "<span%s><i>%zu</i>", here ? " class='here'" : "", number);
        put_html(out, text_of(line));
        fputs("</span>", out);
    }
    if (site_shows_ptx(site))
        put_between(out, "<span class='here'><i>PTX</i>", text_at(site, "ptx"), "</span>");
    fputs("</pre>\n", out);
}

static void put_site(FILE *out, Arena *arena, const json_t *site, size_t index)
{
    fprintf(out, "<li class='site%zu'>", index % SITE_COLORS);
    put_between(out, "<b>", text_at(site, "role"), "</b> ");
    put_between(out, "<span class='place'>", phrase_site(arena, site), "</span>\n");
    put_between(out, "<p>", text_at(site, "note"), "</p>\n");
    put_code(out, site);
    if (count_at(site, "stack") > 1) {
        fputs("<details><summary>call stack</summary>", out);
        FOR_EACH_AT(frame, site, "stack")
            put_between(out, "<div class='place'>", phrase_frame(arena, frame), "</div>");
        fputs("</details>", out);
    }
    fputs("</li>\n", out);
}

static void put_finding(FILE *out, const json_t *finding)
{
    Arena arena = {0};
    put_between(out, "<h2><code class='kind'>", text_at(finding, "kind"), "</code> ");
    put_html(out, text_at(finding, "message"));
    fputs("</h2>\n", out);
    FOR_EACH_AT(note, finding, "notes")
        put_between(out, "<p>", text_of(note), "</p>\n");
    put_between(out, "<p class='help'><b>help:</b> ", text_at(finding, "help"), "</p>\n");
    fputs("<div class='figures'>", out);
    draw_object(out, finding);
    draw_threads(out, finding);
    fputs("</div><ol>\n", out);
    FOR_EACH_AT(site, finding, "sites")
        put_site(out, &arena, site, site_index);
    fputs("</ol>", out);
    put_between(out, "<div class='dim'>seen ",
                phrase_count(&arena, number_at(finding, "count"), "time", "times"), "</div>\n");
    FOR_EACH_AT(process, finding, "processes")
        put_between(out, "<div class='dim'>in ", phrase_process(&arena, process), "</div>\n");
    arena_release(&arena);
}

static void put_overview(FILE *out, const json_t *report)
{
    Arena arena = {0};
    FOR_EACH_AT(run, report, "runs") {
        put_between(out, "<div class='place dim'>", text_at(run, "command"), "</div>\n");
        put_between(out, "<p>", phrase_ending(&arena, run), "</p>\n");
    }
    put_between(out, "<p><b>", phrase_totals(&arena, report), "</b></p>\n");
    FOR_EACH_AT(problem, report, "unsupported")
        put_between(out, "<p><b>error:</b> ", text_of(problem), "</p>\n");
    FOR_EACH_AT(dropped, report, "dropped_checks")
        put_between(out, "<p><b>warning:</b> ", phrase_dropped_check(&arena, dropped), "</p>\n");
    put_between(out, "<p><b>warning:</b> ", phrase_unchecked_kernels(&arena, report), "</p>\n");
    FOR_EACH_AT(notice, report, "notices")
        put_between(out, "<p><b>note:</b> ", text_of(notice), "</p>\n");
    arena_release(&arena);
}

static void put_contents(FILE *out, const json_t *report)
{
    Arena arena = {0};
    fputs("<ul>\n", out);
    FOR_EACH_AT(finding, report, "findings") {
        fprintf(out, "<li><a href='#finding%zu'>", finding_index + 1);
        put_html(out, text_at(finding, "kind"));
        put_between(out, "</a> <span class='place'>",
                    phrase_frame(&arena, site_own_frame(finding_first_site(finding))),
                    "</span></li>\n");
    }
    fputs("</ul>\n", out);
    arena_release(&arena);
}

void render_html(FILE *out, const json_t *report)
{
    fputs(head, out);
    put_overview(out, report);
    if (count_at(report, "findings") > 1)
        put_contents(out, report);
    FOR_EACH_AT(finding, report, "findings") {
        fprintf(out, "<section id='finding%zu'>", finding_index + 1);
        put_finding(out, finding);
        fputs("</section>\n", out);
    }
    FOR_EACH_AT(finding, report, "suppressed") {
        put_between(out, "<details><summary>suppressed: ", text_at(finding, "kind"),
                    "</summary><section>");
        put_finding(out, finding);
        fputs("</section></details>\n", out);
    }
    fputs("</body></html>\n", out);
}
