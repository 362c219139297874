// Writes pieces of PTX.
#include <stdio.h>
#include <string.h>

#include "gpu/rewrite/rewriter.h"

// Leaves room for a terminator.
static char *extend(Text *text, size_t size)
{
    if (text->count + size >= text->capacity) {
        text->capacity = 2 * (text->count + size) + 1;
        text->items = reallocate(text->items, text->capacity);
    }
    text->count += size;
    return text->items + text->count - size;
}

void text_add(Text *text, const char *bytes, size_t size)
{
    if (size)
        memcpy(extend(text, size), bytes, size);
}

void emit(Text *text, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    size_t length = (size_t)vsnprintf(NULL, 0, format, arguments);
    va_end(arguments);
    char *line = extend(text, length + 1);
    va_start(arguments, format);
    vsnprintf(line, length + 1, format, arguments);
    va_end(arguments);
    line[length] = '\n';
}

const char *name_register(const Rewriter *rewriter, uint32_t index)
{
    return rewriter->function->registers[index].name;
}

const char *name_operand(Rewriter *rewriter, const PtxOperand *operand)
{
    if (operand->kind == PTX_OPERAND_REGISTER)
        return name_register(rewriter, operand->index);
    if (operand->kind == PTX_OPERAND_SPECIAL)
        return ptx_special_name((PtxSpecial)operand->index);
    return arena_format(&rewriter->arena, "0x%" PRIx64, operand->value);
}

const char *name_guard(Rewriter *rewriter, const PtxInstruction *instruction)
{
    if (instruction->guard == PTX_UNGUARDED)
        return "";
    return arena_format(&rewriter->arena, "@%s%s ", instruction->guard_negated ? "!" : "",
                        name_register(rewriter, (uint32_t)instruction->guard));
}

unsigned register_bits(const Rewriter *rewriter, const PtxOperand *operand)
{
    if (operand->kind != PTX_OPERAND_REGISTER)
        return 0;
    return ptx_type(rewriter->function->registers[operand->index].type)->bits;
}

void emit_widened(Rewriter *rewriter, Text *text, const char *target, const PtxOperand *operand)
{
    unsigned bits = register_bits(rewriter, operand);
    if (operand->kind == PTX_OPERAND_VARIABLE)
        emit(text, "mov.u64 %s, %s;", target, operand->variable->name);
    else if (bits && bits < 64)
        emit(text, "cvt.u64.u%u %s, %s;", bits, target, name_operand(rewriter, operand));
    else
        emit(text, "mov.b64 %s, %s;", target, name_operand(rewriter, operand));
}

void emit_call(Text *text, const char *guard, const char *result, const char *function, ...)
{
    char list[256] = "";
    va_list arguments;
    va_start(arguments, function);
    emit(text, "{");
    const char *argument;
    for (int at = 0; (argument = va_arg(arguments, const char *)); at++) {
        emit(text, ".param .b64 __warpsan_%d; st.param.b64 [__warpsan_%d], %s;", at, at, argument);
        snprintf(list + strlen(list), sizeof list - strlen(list), "%s__warpsan_%d", at ? ", " : "",
                 at);
    }
    va_end(arguments);
    if (result) {
        emit(text, ".param .b64 __warpsan_result;");
        emit(text, "%scall (__warpsan_result), %s, (%s);", guard, function, list);
        emit(text, "ld.param.b64 %s, [__warpsan_result];", result);
    } else {
        emit(text, "%scall %s, (%s);", guard, function, list);
    }
    emit(text, "}");
}

uint32_t add_probe(Rewriter *rewriter, Probe probe)
{
    LIST_ADD(&rewriter->result->probes, probe);
    return (uint32_t)rewriter->result->probes.count - 1;
}

const char *name_probe(Rewriter *rewriter, uint32_t number)
{
    return arena_format(&rewriter->arena, "0x%08x%08x", rewriter->options->key, number);
}

const char *name_shape(Rewriter *rewriter, uint32_t probe, uint32_t high_half)
{
    return arena_format(&rewriter->arena, "0x%08x%08x", high_half, probe);
}
