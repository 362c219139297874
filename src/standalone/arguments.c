// The values of `warpsan launch`:
//   argument = field {" " field}
//   field    = [type ":"] number | type "[" [count] "]" ["=" contents]
//   contents = number {"," number} | "iota" | "@" file
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/file.h"
#include "standalone/standalone.h"

typedef struct {
    Arena arena;
    const char *text;
    const PtxVariable *parameter;
    Buffers *buffers;
} Reading;

static const PtxType types[] = {PTX_U8,  PTX_U16, PTX_U32, PTX_U64, PTX_S8,
                                PTX_S16, PTX_S32, PTX_S64, PTX_F32, PTX_F64};

static unsigned size_of(PtxType type)
{
    return ptx_type(type)->bits / 8;
}

PRINTF_LIKE(2, 3) static bool object(Reading *reading, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    const char *why = arena_vformat(&reading->arena, format, arguments);
    va_end(arguments);
    return REFUSE("argument %u, `%s`: %s", reading->parameter->position + 1, reading->text, why);
}

static uint64_t bits_of_real(PtxType type, double value)
{
    union {
        uint64_t bits;
        float single;
        double twice;
    } real = {0};
    if (type == PTX_F32)
        real.single = (float)value;
    else
        real.twice = value;
    return real.bits;
}

// Compilers declare signed and unsigned parameters alike, so either range will do.
static bool read_integer(const char *text, unsigned width, uint64_t *bits)
{
    char *end;
    errno = 0;
    *bits = strtoull(text, &end, strpbrk(text, "xX") ? 16 : 10);
    bool fits = *text == '-' ? -*bits <= UINT64_C(1) << (width - 1) : *bits <= low_bits(width);
    return end != text && !*end && !errno && fits;
}

// Some compilers declare floating-point parameters as plain bits.
static bool read_number(Reading *reading, const char *text, PtxType type, uint64_t *bits)
{
    const PtxTypeRow *row = ptx_type(type);
    bool is_real = type == PTX_F32 || type == PTX_F64;
    if (!is_real && read_integer(text, LESSER(row->bits, 64), bits))
        return true;
    char *end;
    double value = strtod(text, &end);
    is_real |= (type == PTX_B32 || type == PTX_B64) && !strpbrk(text, "xX") &&
               strspn(text, "+-0123456789") < strlen(text);
    *bits = bits_of_real(row->bits == 32 ? PTX_F32 : PTX_F64, value);
    return (is_real && end != text && !*end) ||
           object(reading, "`%s` is no value of the type %s", text, row->name);
}

// The contents of a buffer, in host memory. They repeat if the buffer is longer.
typedef struct {
    char *bytes;
    size_t size;
} Contents;

static bool read_list(Reading *reading, char *list, PtxType type, Contents *contents)
{
    contents->bytes = allocate((strlen(list) + 1) * size_of(type));
    for (const char *number; (number = strsep(&list, ",")); contents->size += size_of(type)) {
        uint64_t bits;
        if (!read_number(reading, number, type, &bits))
            return false;
        memcpy(contents->bytes + contents->size, &bits, size_of(type));
    }
    return true;
}

static bool read_file(Reading *reading, const char *path, PtxType type, Contents *contents)
{
    contents->bytes = file_read(path, &contents->size);
    if (!contents->bytes)
        return object(reading, "cannot read %s: %s", path, why_unread());
    return (contents->size && contents->size % size_of(type) == 0) ||
           object(reading, "%s has %zu bytes, which make no whole number of elements", path,
                  contents->size);
}

// Without contents, each element is its own index.
static bool fill(Reading *reading, const Buffer *buffer, Contents contents)
{
    unsigned size = size_of(buffer->type);
    char *bytes = malloc(buffer->count * size);
    if (!bytes)
        return object(reading, "there is no memory for it");
    bool is_real = ptx_type(buffer->type)->class == PTX_FLOAT;
    for (uint64_t at = 0; at < buffer->count; at++) {
        uint64_t index = is_real ? bits_of_real(buffer->type, (double)at) : at;
        memcpy(bytes + at * size,
               contents.size ? contents.bytes + at * size % contents.size : (char *)&index, size);
    }
    CUresult error = cuMemcpyHtoD(buffer->address, bytes, buffer->count * size);
    free(bytes);
    return !error || object(reading, "it cannot be copied to the device");
}

static bool make_buffer(Reading *reading, Buffer *buffer, const char *count, Contents contents)
{
    enum { COUNT_BITS = 48 };
    uint64_t given = contents.size / size_of(buffer->type);
    buffer->count = given;
    if ((*count && (*count == '-' || !read_integer(count, COUNT_BITS, &buffer->count))) ||
        !buffer->count)
        return object(reading, "a buffer needs a length of at least 1, as in f32[64]");
    if (given > buffer->count)
        return object(reading, "there are %" PRIu64 " values for %" PRIu64 " elements", given,
                      buffer->count);
    if (cuMemAlloc(&buffer->address, buffer->count * size_of(buffer->type)) != CUDA_SUCCESS)
        return object(reading, "the device has no memory for it");
    LIST_ADD(reading->buffers, *buffer);
    return true;
}

// `rest` follows the opening bracket.
static bool read_buffer(Reading *reading, char *rest, PtxType type, uint64_t *address)
{
    const char *count = strsep(&rest, "]");
    if (!rest || (*rest && *rest != '='))
        return object(reading, "write a buffer as f32[64], f32[64]=0 or f32[]=1,2,3");
    char *given = *rest ? rest + 1 : NULL;
    Contents contents = {0};
    Buffer buffer = {.type = type, .argument = reading->parameter->position + 1};
    bool is_read = !given || strcmp(given, "iota") == 0 ||
                   (*given == '@' ? read_file(reading, given + 1, type, &contents)
                                  : read_list(reading, given, type, &contents));
    is_read = is_read && make_buffer(reading, &buffer, count, contents) &&
              (!given || fill(reading, &buffer, contents));
    free(contents.bytes);
    *address = buffer.address;
    return is_read;
}

static bool read_field(Reading *reading, char *field, uint64_t *bits, unsigned *size)
{
    PtxType type = reading->parameter->type;
    size_t length = strcspn(field, ":[");
    if (!field[length]) {
        *size = size_of(type);
        if (*size != reading->parameter->size || *size > sizeof *bits)
            return object(reading, "give each field of a structure its type, as in u32:7");
        return read_number(reading, field, type, bits);
    }
    bool is_buffer = field[length] == '[';
    field[length] = '\0';
    for (size_t at = 0; at < COUNT_OF(types); at++) {
        if (strcmp(field, ptx_type(types[at])->name) != 0)
            continue;
        *size = is_buffer ? sizeof(CUdeviceptr) : size_of(types[at]);
        return is_buffer ? read_buffer(reading, field + length + 1, types[at], bits)
                         : read_number(reading, field + length + 1, types[at], bits);
    }
    return object(reading, "the types are u8 to u64, s8 to s64, f32 and f64, not `%s`", field);
}

// Fields lie as in a C structure. A parameter with room for one field may name a file with spaces.
static bool read_fields(Reading *reading, uint8_t *bytes)
{
    const PtxVariable *parameter = reading->parameter;
    bool is_scalar = parameter->size == size_of(parameter->type);
    char *rest = arena_format(&reading->arena, "%s", reading->text);
    uint64_t end = 0;
    for (char *field; (field = strsep(&rest, is_scalar ? "" : " "));) {
        uint64_t bits = 0;
        unsigned size = 1;
        if (!*field)
            continue;
        if (!read_field(reading, field, &bits, &size))
            return false;
        end = align_up(end, size) + size;
        if (end <= parameter->size)
            memcpy(bytes + end - size, &bits, size);
    }
    bool fills = end == parameter->size ||
                 (!is_scalar && align_up(end, GREATER(parameter->alignment, 1)) == parameter->size);
    return fills || object(reading, "that makes %" PRIu64 " bytes, and the kernel takes %" PRIu64,
                           end, parameter->size);
}

bool argument_read(const char *text, const PtxVariable *parameter, uint8_t *bytes, Buffers *buffers)
{
    Reading reading = {.text = text, .parameter = parameter, .buffers = buffers};
    bool is_read = read_fields(&reading, bytes);
    arena_release(&reading.arena);
    return is_read;
}

static void print_element(PtxType type, const char *bytes)
{
    unsigned unused = 64 - ptx_type(type)->bits;
    union {
        uint64_t bits;
        float single;
        double twice;
    } value = {0};
    memcpy(&value, bytes, size_of(type));
    if (type == PTX_F32)
        printf("%.9g", value.single);
    else if (type == PTX_F64)
        printf("%.17g", value.twice);
    else if (ptx_type(type)->class == PTX_SIGNED)
        printf("%" PRId64, (int64_t)(value.bits << unused) >> unused);
    else
        printf("%" PRIu64, value.bits);
}

bool buffer_print(const Buffer *buffer)
{
    unsigned size = size_of(buffer->type);
    char *bytes = malloc(buffer->count * size);
    bool is_copied =
        bytes && cuMemcpyDtoH(bytes, buffer->address, buffer->count * size) == CUDA_SUCCESS;
    for (uint64_t at = 0; is_copied && at < buffer->count; at++) {
        print_element(buffer->type, bytes + at * size);
        putchar(at + 1 < buffer->count ? ' ' : '\n');
    }
    free(bytes);
    return is_copied || REFUSE("cannot fetch argument %u from the device", buffer->argument);
}
