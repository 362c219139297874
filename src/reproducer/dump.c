// --dump-ptx: each unit of a module is a file, so that a report's PTX line numbers hold in it.
#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "base/map.h"
#include "base/settings.h"
#include "report/channel.h"
#include "reproducer/snapshot.h"

// The name holds a hash of the text, so a file that is there already is this one.
static void dump_unit(Arena *arena, const char *folder, const char *kernel, PtxText unit)
{
    const char *path =
        arena_format(arena, "%s/%s-%08x.ptx", folder, reproducer_file_stem(arena, kernel),
                     (uint32_t)hash_bytes(unit.text, unit.size, 0));
    FILE *file = fopen(path, "wxe");
    if (!file && errno == EEXIST)
        return;
    bool is_written = file && fwrite(unit.text, 1, unit.size, file) == unit.size;
    if (file && fclose(file) == 0 && is_written)
        return;
    report_unsupported("cannot write %s: %s", path, strerror(errno));
    if (file)
        remove(path);
}

void dump_ptx(const PtxFunction *kernel)
{
    const char *folder = settings()->ptx_folder;
    if (!folder || __atomic_exchange_n(&kernel->module->is_dumped, true, __ATOMIC_RELAXED))
        return;
    Arena arena = {0};
    for (size_t unit = 0; unit < ptx_unit_count(kernel->module); unit++)
        dump_unit(&arena, folder, kernel->name, ptx_unit_text(kernel->module, unit));
    arena_release(&arena);
}
