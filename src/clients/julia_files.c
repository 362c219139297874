// Knows the files by their paths.
#include "clients/julia_files.h"

#include <fnmatch.h>

bool julia_is_library(const char *path)
{
    static const char *const patterns[] = {
        "*/@(packages|dev)/@(CUDA|CUDACore|GPUArrays|GPUArraysCore|GPUCompiler|GPUToolbox|LLVM|"
        "KernelAbstractions|Adapt|Atomix|UnsafeAtomics|StaticArrays|Random123|BFloat16s)/*.jl",
        "*/packages/cu@(BLAS|FFT|RAND|SOLVER|SPARSE)/*.jl", "*/share/julia/*.jl",
        "[!/]*.jl", // Base; the user's files have absolute paths
    };
    for (size_t at = 0; at < COUNT_OF(patterns); at++)
        if (fnmatch(patterns[at], path, FNM_EXTMATCH) == 0)
            return true;
    return false;
}
