// Runs the rewriter's passes over each function, and splices what they made into the text.
#include <string.h>

#include "gpu/rewrite/rewriter.h"

#define PLACEHOLDER "WARPSAN_"

// The checks use nothing newer than this version, whatever the target.
#define OLDEST_VERSION "6.3"
enum { OLDEST_VERSION_NUMBER = 63 };

// The files of kernel/, without their headers.
extern const char gpu_checks_ptx[], gpu_shadow_checks_ptx[], gpu_service_ptx[];

// A unit's new text, which is complete up to `copied` in the old one.
typedef struct {
    Text text;
    const char *copied;
} Splice;

static void copy_up_to(Splice *splice, const char *end)
{
    text_add(&splice->text, splice->copied, (size_t)(end - splice->copied));
    splice->copied = end;
}

static void insert(Splice *splice, const char *where, Text *text)
{
    if (text->count) {
        copy_up_to(splice, where);
        text_add(&splice->text, text->items, text->count);
    }
    LIST_FREE(text);
}

static void emit_prologue(Rewriter *rewriter)
{
    Text *text = &rewriter->prologue;
    emit(text, ".reg .pred %%wsp<5>; .reg .b32 %%wsr<4>; .reg .b64 %%wsd<8>, %%wslow, %%wshigh;");
    if (rewriter->label_count)
        emit(text, ".local .align %zu .b8 __warpsan_trail[%zu];", _Alignof(Trail), sizeof(Trail));
    for (int at = 0; at < (int)rewriter->arguments.count; at++) {
        emit(text, ".reg .b64 %%wslow_%d, %%wshigh_%d;", at, at);
        if (rewriter->arguments.items[at].is_used_in_loop)
            emit_argument_lookup(rewriter, text, at);
    }
    emit_state(rewriter);
}

static void run_passes(Rewriter *rewriter)
{
    const PtxFunction *function = rewriter->function;
    survey_function(rewriter);
    for (uint32_t at = 0; at < function->instruction_count; at++) {
        const PtxInstruction *instruction = &function->instructions[at];
        if (block_of(rewriter, instruction) == PTX_UNREACHABLE)
            continue;
        if (instruction->opcode == PTX_CALL)
            rewrite_call(rewriter, instruction);
        else if (instruction->opcode == PTX_TRAP)
            rewrite_trap(rewriter, instruction);
        else
            find_reaches(rewriter, instruction);
    }
    check_accesses(rewriter);
    if (rewriter->options->checks)
        add_shadow_checks(rewriter);
    gather_lanes(rewriter);
    emit_prologue(rewriter);
}

// The directives stand between the parameters and the body.
static bool limits_registers(const PtxFunction *kernel, const char *earlier)
{
    const char *body = ptx_body_text(kernel).text;
    const char *start = memrchr(earlier, ')', (size_t)(body - earlier)) ?: earlier;
    return memmem(start, (size_t)(body - start), ".maxnreg", strlen(".maxnreg"));
}

// A used_bytes_mask is for the next instruction, which may now be another load than its own.
static void void_pragma(Splice *splice, const PtxInstruction *load)
{
    copy_up_to(splice, load->text);
    emit(&splice->text, "{ .reg .b32 %%wsnone; mov.b32 %%wsnone, 0; }");
}

static void splice_function(Splice *splice, Rewriter *rewriter)
{
    const PtxFunction *function = rewriter->function;
    PtxText body = ptx_body_text(function);
    bool has_limit = limits_registers(function, splice->copied);
    copy_up_to(splice, body.text);
    for (size_t at = 0; at < rewriter->options->limit_count; at++)
        if (rewriter->options->limits[at].kernel == function && !has_limit)
            emit(&splice->text, ".maxnreg %u", rewriter->options->limits[at].registers);
    insert(splice, body.text + 1, &rewriter->prologue);
    for (uint32_t at = 0; at < function->instruction_count; at++) {
        const PtxInstruction *instruction = &function->instructions[at];
        Step *step = &rewriter->steps[at];
        if (instruction->unused_bytes)
            void_pragma(splice, instruction);
        insert(splice, instruction->text, &step->before);
        if (step->is_moved || step->instead.count) {
            copy_up_to(splice, instruction->text);
            if (step->is_moved)
                LIST_FREE(&step->instead);
            insert(splice, instruction->text, &step->instead);
            splice->copied += instruction->text_length;
        }
        insert(splice, instruction->text + instruction->text_length, &step->after);
    }
    if (!rewriter->epilogue.count)
        return;
    copy_up_to(splice, body.text + body.size - 1);
    emit(&splice->text, "bra $wsend;");
    emit(&rewriter->epilogue, "$wsend:");
    insert(splice, splice->copied, &rewriter->epilogue);
}

// A directive that starts a line or follows another, and not a mention in a comment.
static const char *find_directive(const char *text, const char *directive)
{
    for (const char *found = text; (found = strstr(found, directive)); found++) {
        const char *line = found;
        while (line > text && line[-1] != '\n')
            line--;
        if (!memmem(line, (size_t)(found - line), "//", 2))
            return found;
    }
    return NULL;
}

// Adds one of those files, with numbers in the place of the names that stand for the options.
static void add_own_code(Text *text, const char *code, const RewriteOptions *options)
{
    const struct {
        const char *name;
        uint64_t value;
    } constants[] = {{"REGION", options->region.start},
                     {"SLOT_SHIFT", options->region.slot_shift},
                     {"SLOT_COUNT", options->region.slot_count},
                     {"KEY", options->key},
                     {"CHECKS", options->checks}};
    for (const char *mark; (mark = strstr(code, PLACEHOLDER));) {
        const char *name = mark + strlen(PLACEHOLDER);
        size_t at = 0;
        while (strncmp(name, constants[at].name, strlen(constants[at].name)) != 0)
            at++;
        emit(text, "%.*s0x%" PRIx64, (int)(mark - code), code, constants[at].value);
        code = name + strlen(constants[at].name);
    }
    emit(text, "%s", code);
}

char *rewrite_service(Region region, unsigned checks)
{
    Text text = {0};
    emit(&text, ".version " OLDEST_VERSION "\n.target sm_50\n.address_size 64");
    add_own_code(&text, gpu_service_ptx, &(RewriteOptions){.region = region, .checks = checks});
    text_add(&text, "", 1);
    return text.items;
}

// The checks come right after the header, before any function that calls them.
static void splice_header(Splice *splice, const PtxModule *module, const RewriteOptions *options)
{
    const char *version = find_directive(splice->copied, ".version");
    const char *size = find_directive(version, ".address_size");
    const char *last = size ? size : find_directive(version, ".target");
    if (module->version < OLDEST_VERSION_NUMBER) {
        copy_up_to(splice, version);
        emit(&splice->text, ".version " OLDEST_VERSION);
        splice->copied = find_directive(version, ".target");
    }
    copy_up_to(splice, size ? strstr(size, "64") + 2 : last + strcspn(last, "\n"));
    add_own_code(&splice->text, options->checks ? gpu_shadow_checks_ptx : gpu_checks_ptx, options);
}

static int compare_bodies(const void *left, const void *right)
{
    const char *one = ptx_body_text(*(PtxFunction *const *)left).text;
    const char *other = ptx_body_text(*(PtxFunction *const *)right).text;
    return (one > other) - (one < other);
}

static char *rewrite_unit(Rewritten *result, const PtxModule *module, PtxText unit,
                          const RewriteOptions *options)
{
    LIST(PtxFunction *) functions = {0};
    for (uint32_t at = 0; at < module->function_count; at++) {
        PtxFunction *function = module->functions[at];
        if (function->is_defined &&
            (uintptr_t)ptx_body_text(function).text - (uintptr_t)unit.text < unit.size)
            LIST_ADD(&functions, function);
    }
    if (functions.count)
        qsort((void *)functions.items, functions.count, sizeof(void *), compare_bodies);
    Splice splice = {.copied = unit.text};
    splice_header(&splice, module, options);
    FOR_EACH_ITEM(function, &functions) {
        Rewriter rewriter = {.result = result, .options = options, .function = *function};
        run_passes(&rewriter);
        splice_function(&splice, &rewriter);
        LIST_FREE(&rewriter.arguments);
        arena_release(&rewriter.arena);
    }
    copy_up_to(&splice, unit.text + unit.size + 1);
    LIST_FREE(&functions);
    return splice.text.items;
}

bool rewrite_module(Rewritten *result, const PtxModule *module, size_t unit_count,
                    const RewriteOptions *options, PtxError *error)
{
    *result = (Rewritten){0};
    for (uint32_t at = 0; at < module->function_count; at++)
        if (module->functions[at]->is_defined && !ptx_function_parse(module->functions[at], error))
            return false;
    result->units = ARENA_ARRAY(&result->arena, char *, unit_count);
    result->unit_count = unit_count;
    result->pointers = ARENA_ARRAY(&result->arena, PointerArguments, module->function_count);
    for (size_t at = 0; at < unit_count; at++)
        result->units[at] = rewrite_unit(result, module, ptx_unit_text(module, at), options);
    return true;
}

void rewritten_release(Rewritten *rewritten)
{
    for (size_t at = 0; at < rewritten->unit_count; at++)
        free(rewritten->units[at]);
    LIST_FREE(&rewritten->probes);
    arena_release(&rewritten->arena);
    *rewritten = (Rewritten){0};
}
