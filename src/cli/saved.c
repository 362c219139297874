// `warpsan report`: merges saved reports and renders them again.
#include <errno.h>
#include <string.h>

#include "cli/commands.h"
#include "cli/reporter.h"
#include "cli/status.h"

static json_t *load_report(const char *path)
{
    FILE *file = fopen(path, "re");
    if (!file) {
        complain("cannot read %s: %s", path, strerror(errno));
        return NULL;
    }
    // JSON starts with ASCII, so whatever comes before that is a byte-order mark.
    int first = getc(file);
    for (int skipped = 0; skipped < 3 && first >= 0x80; skipped++)
        first = getc(file);
    ungetc(first, file);

    json_error_t error;
    json_t *saved = json_loadf(file, JSON_REJECT_DUPLICATES, &error);
    const char *objection = document_objection(saved);
    if (ferror(file))
        complain("cannot read %s: %s", path, strerror(errno));
    else if (first == EOF)
        complain("%s is empty; the run that was to write it did not get to its end", path);
    else if (!saved)
        complain("%s:%d: not JSON: %s", path, error.line, error.text);
    else if (objection)
        complain("%s is no warpsan report: %s", path, objection);
    fclose(file);
    if (!objection)
        return saved;
    json_decref(saved);
    return NULL;
}

static void add_findings(Reporter *reporter, const json_t *saved)
{
    FOR_EACH_AT(finding, saved, "findings")
        reporter_add_finding(reporter, json_incref(finding));
    FOR_EACH_AT(finding, saved, "suppressed") {
        suppressions_match(&reporter->suppressions, finding);
        document_add_finding(&reporter->document, "suppressed", json_incref(finding));
    }
}

static void add_facts(Reporter *reporter, json_t *saved)
{
    FOR_EACH_AT(problem, saved, "unsupported")
        reporter_add_unsupported(reporter, text_of(problem));
    FOR_EACH_AT(dropped, saved, "dropped_checks")
        reporter_add_dropped_check(reporter, text_at(dropped, "check"), text_at(dropped, "reason"));
    FOR_EACH_AT(notice, saved, "notices")
        reporter_add_notice(reporter, text_of(notice));
    document_merge_facts(&reporter->document, saved);
}

static int render_reports(const Options *options, const json_t *reports)
{
    Reporter reporter;
    int status = STATUS_CANNOT_CHECK;
    if (reporter_start(&reporter, options)) {
        size_t count = json_array_size(reports);
        reporter.style.name_processes =
            count > 1 || count_at(json_array_get(reports, 0), "runs") > 1;
        for (size_t i = 0; i < count; i++)
            add_findings(&reporter, json_array_get(reports, i));
        reporter_print_findings(&reporter);
        for (size_t i = 0; i < count; i++)
            add_facts(&reporter, json_array_get(reports, i));
        status = reporter_finish(&reporter);
    }
    reporter_release(&reporter);
    return status == VERDICT_CLEAN ? 0 : status;
}

int command_report(const Options *options)
{
    json_t *reports = json_array();
    bool loaded = true;
    for (char **path = options->operands.items; *path; path++)
        loaded &= json_array_append_new(reports, load_report(*path)) == 0;
    int status = loaded ? render_reports(options, reports) : STATUS_CANNOT_CHECK;
    json_decref(reports);
    return status;
}
