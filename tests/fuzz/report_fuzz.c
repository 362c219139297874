// Any bytes as a saved report, merged and rendered in every format.
#include "fuzz.h"
#include "render/render.h"

static void render(FILE *out, const json_t *report)
{
    TextStyle style = {.color = true, .width = 80, .name_processes = true};
    FOR_EACH_AT(finding, report, "findings")
        render_text_finding(out, &style, finding);
    render_text_totals(out, &style, report);
    render_json(out, report);
    render_sarif(out, report);
    render_html(out, report);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    json_t *saved = json_loadb((const char *)data, size, JSON_REJECT_DUPLICATES, NULL);
    FILE *out = document_objection(saved) ? NULL : fopen("/dev/null", "we");
    if (out) {
        Document document = document_new();
        FOR_EACH_AT(finding, saved, "findings")
            document_add_finding(&document, "findings", json_incref(finding));
        document_merge_facts(&document, saved);
        render(out, document.root);
        document_release(&document);
        fclose(out);
    }
    json_decref(saved);
    return 0;
}
