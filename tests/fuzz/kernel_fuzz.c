// Any bytes as PTX whose kernels are decoded and run, with every check, for a few rounds. The first
// line chooses the launch. Kernels also get the address of a page of the host's that nobody may
// touch, so an access that the engine lets through is a crash.
#include <stdlib.h>
#include <string.h>

#include "base/map.h"
#include "base/settings.h"
#include "cpu/children.h"
#include "fuzz.h"
#include "memory/layout.h"
#include "memory/tensor_map.h"
#include "memory/texture.h"
#include "report/channel.h"

enum { BUFFER_BYTES = 16 << 10, LARGEST_VARIABLE = 1 << 20, MOST_PARAMETER_BYTES = 4096 };

static Heap heap;
static uint64_t choices;

static unsigned choose(unsigned count)
{
    choices = scramble(choices + 1);
    return (unsigned)(choices % count);
}

static uint64_t forbidden_page(void)
{
    static void *page;
    if (!page)
        page = mmap(NULL, BUFFER_BYTES, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    return (uint64_t)page;
}

// It holds small numbers, and sometimes a few pointers first.
static Allocation *make_buffer(void)
{
    static uint32_t numbers[BUFFER_BYTES / sizeof(uint32_t)];
    for (size_t at = numbers[0] ? COUNT_OF(numbers) : 0; at < COUNT_OF(numbers); at++)
        numbers[at] = at ? scramble(at) % 32 : 1;
    Allocation *buffer = allocation_create(ALLOCATION_DEVICE, BUFFER_BYTES, (Actor){0});
    memcpy(buffer->bytes, numbers, sizeof numbers);
    uint64_t pointers[] = {buffer->address + 256, forbidden_page(), buffer->address};
    if (!choose(4))
        memcpy(buffer->bytes, pointers, sizeof pointers);
    byte_set_add(&buffer->defined, 0, choose(4) ? BUFFER_BYTES : 102);
    byte_set_settle(&buffer->defined);
    return buffer;
}

static uint64_t make_pointer(void)
{
    if (!choose(32))
        return forbidden_page();
    Allocation *buffer = make_buffer();
    if (!choose(32))
        allocation_free(buffer, (Actor){0});
    return buffer->address;
}

static uint64_t make_tensor_map(void)
{
    TensorMap map = {.address = make_pointer(),
                     .sizes = {32, 4, 4, 2, 2},
                     .strides = {128, 512, 2048, 4096},
                     .box = {16, 4, 2, 2, 1},
                     .steps = {1, 1, 1, 1, 1},
                     .last_dimension = (uint8_t)choose(MOST_TENSOR_RANK),
                     .type = (TensorType)choose(TENSOR_TYPE_COUNT),
                     .swizzle = (uint8_t)choose(4)};
    Allocation *buffer = make_buffer();
    memcpy(buffer->bytes, &map, sizeof map);
    return buffer->address;
}

// One object is made anew each time, since handles are never given back.
static uint64_t make_texture(bool is_surface)
{
    static const Texels shapes[] = {{.size = {8}, .is_buffer = true},
                                    {.size = {8}},
                                    {.size = {8, 4}},
                                    {.size = {8, 4, 2}},
                                    {.size = {8, 0, 2}, .is_layered = true},
                                    {.size = {8, 4, 2}, .is_layered = true},
                                    {.size = {4, 4, 6}, .is_cube = true},
                                    {.size = {4, 4, 12}, .is_layered = true, .is_cube = true}};
    static Texture *texture;
    texture = texture ? texture : texture_add((Texture){0});
    texture->is_surface = is_surface;
    texture->texels = shapes[choose(COUNT_OF(shapes))];
    texture->texels.format = (TexelFormat){choose(3), 1 << choose(3), 2 << choose(2)};
    texture->texels.levels = texture->texels.is_buffer ? 1 : 1 + choose(2);
    texture->texels.address = make_buffer()->address;
    texture->sampling = (Sampling){.modes = {choose(4), choose(4), choose(4)},
                                   .filters = choose(2),
                                   .blends_levels = choose(2),
                                   .has_normalized_coordinates = choose(2),
                                   .is_seamless = choose(2),
                                   .highest_level = 1};
    return texture->handle;
}

static bool mentions(const PtxFunction *kernel, const char *word)
{
    PtxText body = ptx_body_text(kernel);
    return memmem(body.text, body.size, word, strlen(word));
}

// The names are those of the kernels in tests/hardware.
static uint64_t make_argument(const PtxVariable *parameter)
{
    if (parameter->size < sizeof(uint64_t))
        return 40;
    if (strcmp(parameter->name, "tensor") == 0)
        return make_tensor_map();
    if (strcmp(parameter->name, "handle") == 0)
        return make_texture(!mentions(parameter->owner, "tex") &&
                            !mentions(parameter->owner, "tld4"));
    return make_pointer();
}

static void run(PtxFunction *kernel)
{
    static const uint32_t block_sizes[] = {32, 32, 40, 64, 128};
    PtxError error;
    const PtxKernel *reach = ptx_kernel(kernel, &error);
    if (!reach || reach->dynamic_shared_offset > 48 << 10 ||
        kernel->parameter_size > MOST_PARAMETER_BYTES)
        return;
    uint8_t *arguments = allocate(kernel->parameter_size);
    for (uint32_t at = 0; at < kernel->parameter_count; at++) {
        const PtxVariable *parameter = kernel->parameters[at];
        uint64_t value = make_argument(parameter);
        memcpy(arguments + parameter->offset, &value, LESSER(parameter->size, sizeof value));
    }
    uint32_t threads = mentions(kernel, "wgmma") ? 128 : block_sizes[choose(COUNT_OF(block_sizes))];
    uint32_t cluster_size = mentions(kernel, "cluster") ? 2 : 1;
    cpu_run(&(Launch){.kernel = kernel,
                      .grid = {GREATER(cluster_size, 1 + choices % 2), 1, 1},
                      .block = {threads, 1, 1},
                      .cluster = {cluster_size, 1, 1},
                      .dynamic_shared_size = 2048,
                      .arguments = arguments,
                      .is_cooperative = choose(2),
                      .multiprocessors = 2,
                      .resident_blocks = 4,
                      .heap = &heap,
                      .heap_limit = 1 << 16,
                      .most_rounds = 24});
    free(arguments);
    Children children = cpu_take_children();
    FOR_EACH_ITEM(child, &children)
        free(child->arguments);
    LIST_FREE(&children);
}

static bool load_variables(PtxModule *module)
{
    for (uint32_t at = 0; at < module->variable_count; at++) {
        PtxVariable *variable = module->variables[at];
        if (variable->space != PTX_SPACE_GLOBAL && variable->space != PTX_SPACE_CONST)
            continue;
        if (variable->size > LARGEST_VARIABLE)
            return false;
        AllocationKind kind =
            variable->space == PTX_SPACE_CONST ? ALLOCATION_CONSTANT : ALLOCATION_VARIABLE;
        Allocation *allocation = allocation_create(kind, variable->size, (Actor){0});
        if (variable->initial_size)
            memcpy(allocation->bytes, variable->initial, variable->initial_size);
        variable->address = allocation->address;
    }
    return true;
}

// The bytes after an allocation may be read, so no sanitizer guards them, but never written.
static void free_allocation(Allocation *allocation, void *unused)
{
    static const uint8_t zeroes[64];
    (void)unused;
    if (memcmp(allocation->bytes + allocation->size, zeroes, sizeof zeroes) != 0)
        __builtin_trap();
    allocation_free(allocation, (Actor){0});
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    PtxError error;
    PtxModule *module = ptx_module_parse(&(PtxText){(const char *)data, size}, 1, &error);
    if (!module)
        return 0;
    const uint8_t *line_end = memchr(data, '\n', size);
    choices = hash_bytes(data, line_end ? (size_t)(line_end - data) : 0, 0);
    report_set_sink(finding_free);
    settings()->jobs = 1;
    settings()->keep_going = choose(2);
    settings()->strict = choose(2);
    settings()->seed = choose(2) ? choices : 0;
    heap.in_use = 0;
    bool is_loaded = layout() && load_variables(module);
    for (uint32_t at = 0; is_loaded && at < module->function_count; at++)
        if (module->functions[at]->is_kernel && module->functions[at]->is_defined)
            run(module->functions[at]);
    allocation_visit(free_allocation, NULL);
    allocation_collect();
    if (memmem(data, size, "call", 4)) // only calls allocate, and this visits thousands of records
        allocation_forget_module(module);
    cpu_forget(module);
    ptx_module_free(module);
    return 0;
}
