// The JSON report, which is the document as it stands.
#include "render/render.h"

// ASCII only, so that printing the file cannot drive a terminal either.
void render_json(FILE *out, const json_t *report)
{
    json_dumpf(report, out, JSON_INDENT(1) | JSON_ENSURE_ASCII);
    fputc('\n', out);
}
