// CuPy's kernels are known by their names. Source from a user's string is in a .py file by now.
#include "cli/cupy.h"

#include <fnmatch.h>

#include "render/document.h"

static bool is_like(const json_t *object, const char *key, const char *pattern)
{
    return fnmatch(pattern, text_at(object, key), FNM_EXTMATCH) == 0;
}

void cupy_point_at_caller(json_t *finding)
{
    if (!is_like(finding, "kernel", "cupy?(x)_*") ||
        !is_like(site_own_frame(finding_first_site(finding)), "file", "*-cupy.cu"))
        return;
    FOR_EACH_AT(site, finding, "sites")
        if (is_like(site, "role", "launched") && !*text_at(site, "note"))
            json_object_set_new(site, "note",
                                json_string("the kernel is CuPy's own, so check the arrays that "
                                            "it was given here"));
}
