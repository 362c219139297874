// Knows the files by their paths.
#include "clients/julia_files.h"

#include <fnmatch.h>

bool julia_is_library(const char *path)
{
    static const char *const patterns[] = {
        "*/@(packages|dev)/@(CUDA|CUDACore|KernelAbstractions|LLVM)/*.jl",
        "*/@(packages|dev)/GPU@(Arrays|ArraysCore|Compiler|Toolbox)/*.jl",
        "*/packages/@(Adapt|Atomix|BFloat16s|Random123|StaticArrays|UnsafeAtomics)/*.jl",
        "*/packages/cu@(BLAS|FFT|RAND|SOLVER|SPARSE)/*.jl",
        "*/share/julia/*.jl",
        "[!/]*.jl", // Base; the user's files have absolute paths
    };
    for (size_t at = 0; at < COUNT_OF(patterns); at++)
        if (fnmatch(patterns[at], path, FNM_EXTMATCH) == 0)
            return true;
    return false;
}
