// Recognizes the compiler that a module came from, by the names that each is known to emit.
#include "ptx/julia.h"
#include "ptx/parser.h"
#include "ptx/python.h"

static PtxLanguage language_of_symbol(const char *name)
{
    static const struct {
        const char *part;
        PtxLanguage language;
    } signs[] = {
        {"13CuDeviceArrayI", PTX_FROM_JULIA},
        {"16CompilerMetadataI", PTX_FROM_JULIA},
        {"gpu_report_exception", PTX_FROM_JULIA},
        {"gpu_signal_exception", PTX_FROM_JULIA},
        {"NumbaEnv", PTX_FROM_NUMBA},
        {"6cudapy", PTX_FROM_NUMBA},
        {"chpl_gpu_kernel", PTX_FROM_CHAPEL},
        {"chpl_nodeID", PTX_FROM_CHAPEL},
    };
    for (size_t at = 0; at < COUNT_OF(signs); at++)
        if (strstr(name, signs[at].part))
            return signs[at].language;
    return PTX_FROM_CUDA;
}

static bool has_source(const Parser *parser, const char *ending)
{
    for (size_t unit = 0; unit < parser->unit_count; unit++) {
        FOR_EACH_ENTRY(file, &parser->units[unit].files) {
            const char *path = file->value;
            size_t length = strlen(path);
            if (length >= strlen(ending) && !strcmp(path + length - strlen(ending), ending))
                return true;
        }
    }
    return false;
}

static PtxLanguage language_of(Parser *parser)
{
    PtxLanguage language = PTX_FROM_CUDA;
    bool fixes_block_size = false;
    FOR_EACH_ITEM(function, &parser->functions) {
        language = language ? language : language_of_symbol((*function)->name);
        fixes_block_size |= (*function)->required_threads.x != 0;
    }
    FOR_EACH_ITEM(variable, &parser->variables)
        language = language ? language : language_of_symbol((*variable)->name);
    if (language)
        return language;
    if (has_source(parser, ".jl"))
        return PTX_FROM_JULIA;
    if (has_source(parser, ".py"))
        return fixes_block_size ? PTX_FROM_TRITON : PTX_FROM_NUMBA;
    if (fixes_block_size && ptx_find_variable(parser->module, "global_smem"))
        return PTX_FROM_TRITON;
    // These three compile strings, of which warpsan keeps copies under such names.
    if (has_source(parser, "-cupy.cu"))
        return PTX_FROM_CUPY;
    if (has_source(parser, "-pycuda.cu"))
        return PTX_FROM_PYCUDA;
    if (has_source(parser, "-default_program"))
        return PTX_FROM_CUDA_CORE;
    return has_source(parser, ".chpl") ? PTX_FROM_CHAPEL : PTX_FROM_CUDA;
}

void ptx_recognize_language(Parser *parser)
{
    PtxLanguage language = parser->module->language = language_of(parser);
    FOR_EACH_ITEM(function, &parser->functions) {
        if (!(*function)->is_kernel)
            continue;
        if (language == PTX_FROM_JULIA)
            ptx_number_julia_arguments(*function);
        else if (language == PTX_FROM_NUMBA)
            ptx_number_numba_arguments(*function);
        else if (language == PTX_FROM_TRITON)
            ptx_number_triton_arguments(*function);
    }
}
