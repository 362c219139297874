// Any bytes as a suppression file.
#include "cli/suppressions.h"
#include "fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    Suppressions suppressions = {0};
    json_t *finding =
        json_pack("{ss ss s[{s[{ss ss si}]}]}", "kind", "race", "kernel", "scan", "sites", "stack",
                  "function", "scan", "file", "src/scan.cu", "line", 7);
    if (suppressions_read(&suppressions, as_file(data, size)))
        suppressions_match(&suppressions, finding);
    json_decref(finding);
    suppressions_release(&suppressions);
    return 0;
}
