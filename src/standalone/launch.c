// `warpsan launch`: an ordinary client of the driver API, so that every check and option applies.
#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/settings.h"
#include "ptx/kernel.h"
#include "standalone/standalone.h"

typedef struct {
    Arena arena;
    const char *path, *kernel_name;
    Dim3 grid, block, cluster; // zero where none is asked for
    uint32_t shared_size;
    bool is_cooperative;
    LIST(uint32_t) printed; // numbers of arguments
    char **values;
    char *text;
    PtxModule *module;
    PtxFunction *kernel;
    Buffers buffers;
} Request;

static const char *value_of(const char *argument, const char *option)
{
    size_t length = strlen(option);
    return strncmp(argument, option, length) == 0 ? argument + length : NULL;
}

// The launcher has checked the values.
static void read_option(Request *request, const char *argument)
{
    const char *value;
    if ((value = value_of(argument, "--kernel=")))
        request->kernel_name = value;
    else if ((value = value_of(argument, "--grid=")))
        dim3_read(value, 1, &request->grid);
    else if ((value = value_of(argument, "--block=")))
        dim3_read(value, 1, &request->block);
    else if ((value = value_of(argument, "--cluster=")))
        dim3_read(value, 1, &request->cluster);
    else if ((value = value_of(argument, "--shared=")))
        request->shared_size = (uint32_t)strtoul(value, NULL, 10);
    else if ((value = value_of(argument, "--print=")))
        LIST_ADD(&request->printed, (uint32_t)strtoul(value, NULL, 10));
    else if (value_of(argument, "--cooperative"))
        request->is_cooperative = true;
}

static bool read_module(Request *request)
{
    size_t size;
    struct stat status;
    if (stat(request->path, &status) == 0 && status.st_size > PTX_MOST_TEXT_BYTES)
        return REFUSE("cannot read %s as PTX: it is larger than 1 GiB", request->path);
    request->text = file_read(request->path, &size);
    if (!request->text)
        return REFUSE("cannot read %s: %s", request->path, why_unread());
    PtxError error;
    request->module = ptx_module_parse(&(PtxText){request->text, size}, 1, &error);
    return request->module || REFUSE("cannot read %s as PTX: %s", request->path, error.message);
}

// A whole name goes before a part of one, so that C++ kernels need not be spelled as mangled.
static bool choose_kernel(Request *request)
{
    enum { MOST_LISTED = 8 };
    const char *wanted = request->kernel_name ? request->kernel_name : "", *list = "";
    unsigned kernels = 0, matches = 0;
    for (uint32_t at = 0; at < request->module->function_count; at++) {
        PtxFunction *function = request->module->functions[at];
        if (!function->is_kernel || !function->is_defined)
            continue;
        if (kernels++ < MOST_LISTED)
            list = arena_format(&request->arena, "%s %s", list, function->name);
        if (strstr(function->name, wanted)) {
            request->kernel = function;
            matches++;
        }
        if (strcmp(function->name, wanted) == 0)
            return true;
    }
    if (!kernels)
        return REFUSE("%s has no kernel (.entry)", request->path);
    return (matches == 1 && request->kernel) ||
           REFUSE("choose one of the kernels of %s with --kernel:%s%s", request->path, list,
                  kernels > MOST_LISTED ? " ..." : "");
}

static const char *signature_of(Request *request)
{
    const char *list = "";
    for (uint32_t at = 0; at < request->kernel->parameter_count; at++) {
        const PtxVariable *parameter = request->kernel->parameters[at];
        const PtxTypeRow *type = ptx_type(parameter->type);
        list = arena_format(
            &request->arena, "%s%s%s", list, at ? ", " : "",
            parameter->size * 8 == type->bits
                ? type->name
                : arena_format(&request->arena, "%u bytes", (unsigned)parameter->size));
    }
    return list;
}

static bool suits_kernel(Request *request)
{
    PtxError error;
    if (!ptx_kernel(request->kernel, &error))
        return REFUSE("cannot read %s as PTX: %s", request->path, error.message);
    uint32_t given = 0, wanted = request->kernel->parameter_count;
    while (request->values[given])
        given++;
    return given == wanted || REFUSE("`%s` takes %u argument%s (%s), not %u", request->kernel->name,
                                     wanted, wanted == 1 ? "" : "s", signature_of(request), given);
}

static bool has_buffer(const Request *request, uint32_t argument)
{
    FOR_EACH_ITEM(buffer, &request->buffers)
        if (buffer->argument == argument)
            return true;
    return false;
}

static void **read_arguments(Request *request)
{
    const PtxFunction *kernel = request->kernel;
    void **arguments = ARENA_ARRAY(&request->arena, void *, kernel->parameter_count + 1);
    for (uint32_t at = 0; at < kernel->parameter_count; at++) {
        arguments[at] = arena_allocate(&request->arena, kernel->parameters[at]->size);
        if (!argument_read(request->values[at], kernel->parameters[at], arguments[at],
                           &request->buffers))
            return NULL;
    }
    FOR_EACH_ITEM(number, &request->printed) {
        if (!has_buffer(request, *number)) {
            report_unsupported("--print %u: that argument is no buffer", *number);
            return NULL;
        }
    }
    return arguments;
}

static CUresult launch(const Request *request, CUfunction function, void **arguments)
{
    Dim3 one = {1, 1, 1}, required = request->kernel->required_threads;
    Dim3 cluster = request->cluster;
    Dim3 grid = request->grid.x ? request->grid : one;
    Dim3 block = request->block.x ? request->block : required.x ? required : one;
    CUlaunchAttribute attributes[] = {
        {CU_LAUNCH_ATTRIBUTE_COOPERATIVE, .value.cooperative = request->is_cooperative},
        {CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION,
         .value.clusterDim = {cluster.x, cluster.y, cluster.z}}};
    CUlaunchConfig configuration = {.gridDimX = grid.x,
                                    .gridDimY = grid.y,
                                    .gridDimZ = grid.z,
                                    .blockDimX = block.x,
                                    .blockDimY = block.y,
                                    .blockDimZ = block.z,
                                    .sharedMemBytes = request->shared_size,
                                    .attrs = attributes,
                                    .numAttrs = cluster.x ? 2 : 1};
    CUresult error = cuFuncSetAttribute(function, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
                                        (int)request->shared_size);
    error = error ? error : cuLaunchKernelEx(&configuration, function, arguments, NULL);
    return error ? error : cuCtxSynchronize();
}

static bool print_and_free(const Request *request)
{
    bool is_fine = true;
    FOR_EACH_ITEM(number, &request->printed)
        FOR_EACH_ITEM(buffer, &request->buffers)
            is_fine &= buffer->argument != *number || buffer_print(buffer);
    FOR_EACH_ITEM(buffer, &request->buffers)
        cuMemFree(buffer->address);
    return is_fine && (fflush(stdout) == 0 || REFUSE("cannot print: %s", strerror(errno)));
}

static bool run(Request *request)
{
    CUcontext context;
    CUmodule module;
    CUfunction function;
    CUresult error = cuInit(0);
    error = error ? error : cuDevicePrimaryCtxRetain(&context, 0);
    error = error ? error : cuCtxSetCurrent(context);
    error = error ? error : cuModuleLoadData(&module, ptx_unit_text(request->module, 0).text);
    error = error ? error : cuModuleGetFunction(&function, module, request->kernel->name);
    if (error) {
        const char *name = "an unknown error";
        cuGetErrorName(error, &name);
        return REFUSE("cannot load %s: %s", request->path, name);
    }
    void **arguments = read_arguments(request);
    if (!arguments)
        return false;
    error = launch(request, function, arguments);
    if (error == CUDA_SUCCESS)
        return print_and_free(request);

    cuDevicePrimaryCtxReset(0); // the failure has been reported, and the buffers are no leak
    return false;
}

bool launch_from_words(char **arguments)
{
    Request request = {0};
    for (; arguments[2] && strcmp(*arguments, "--") != 0; arguments++)
        read_option(&request, *arguments);
    request.path = arguments[1];
    request.values = arguments + 2;
    bool has_run =
        read_module(&request) && choose_kernel(&request) && suits_kernel(&request) && run(&request);
    if (request.module)
        ptx_module_free(request.module);
    free(request.text);
    LIST_FREE(&request.printed);
    LIST_FREE(&request.buffers);
    arena_release(&request.arena);
    return has_run;
}
