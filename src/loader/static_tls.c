// Under LD_AUDIT, glibc sizes static TLS before it has seen the program's libraries, so they have
// to fit in a reserve. That reserve comes out of every thread's stack, and so it starts small. A
// program whose libraries need more, as ThreadSanitizer's does, is started again before any of its
// code has run.
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <unistd.h>

#include "base/settings.h"
#include "loader/loader.h"

enum { SPARE_BYTES = 32 << 10 }; // on Arm, our own library takes its TLS from there if it can

static char **arguments; // NULL once the program's first libraries are all loaded
static uint64_t needed;

// glibc passes the program's arguments to every constructor. They are not those of the process if
// the dynamic linker was run as the command.
__attribute__((constructor)) static void keep_arguments(int count, char **given)
{
    arguments = count > 0 && getauxval(AT_BASE) ? given : NULL;
}

// NOLINTNEXTLINE(readability-non-const-parameter): the signature is glibc's
EXPORTED void la_activity(uintptr_t *cookie, unsigned flag)
{
    (void)cookie;
    if (flag == LA_ACT_CONSISTENT)
        arguments = NULL;
}

static uint64_t tls_size(const char *path)
{
    int file = open(path, O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return 0;
    uint64_t size = 0;
    Elf64_Ehdr header;
    Elf64_Phdr segment;
    bool has_header = read(file, &header, sizeof header) == sizeof header;
    for (unsigned at = 0; has_header && at < header.e_phnum; at++)
        if (pread(file, &segment, sizeof segment, (off_t)(header.e_phoff + at * sizeof segment)) ==
                sizeof segment &&
            segment.p_type == PT_TLS)
            size = segment.p_memsz + segment.p_align;
    close(file);
    return size;
}

// The last setting counts.
static uint64_t reserve_in(const char *tunables)
{
    uint64_t reserve = 0;
    while ((tunables = strstr(tunables, STATIC_TLS_TUNABLE))) {
        tunables += strlen(STATIC_TLS_TUNABLE);
        reserve = strtoull(tunables, NULL, 0);
    }
    return reserve;
}

void static_tls_make_room(const char *library)
{
    const char *tunables = getenv("GLIBC_TUNABLES");
    if (!arguments || !tunables)
        return;
    needed += tls_size(library);
    char program[PATH_MAX], *larger;
    if (needed <= reserve_in(tunables) || !realpath("/proc/self/exe", program) ||
        asprintf(&larger, "%s:" STATIC_TLS_TUNABLE "%llu", tunables,
                 (unsigned long long)needed + SPARE_BYTES) < 0)
        return;
    if (setenv("GLIBC_TUNABLES", larger, true) == 0)
        execv(program, arguments);
    free(larger);
}
