// Reads CPython's frames without its global lock. Clients release that lock around CUDA calls, and
// taking it back there could deadlock with locks of their own. A thread's frames cannot change
// while it is in a call, so plain reads are safe; they need each version's layout.
#include "clients/python_frames.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

enum { TAG_BITS = 3 }; // of a reference to a code object

// Byte offsets, for 64-bit builds that have the global lock.
typedef struct {
    const char *version;
    int c_frame;     // in the thread state: a record that holds `frame` in its place, or 0
    int frame;       // the innermost
    int previous;    // in a frame
    int code;        // likewise
    int instruction; // likewise, or 0 where frames are objects that know their line
    int bytecode;    // in a code object
    int file;        // likewise; the function's name follows it
} Layout;

static const Layout layouts[] = {
    {"3.9.", .frame = 24, .previous = 24, .code = 32, .file = 104},
    {"3.10.", .frame = 24, .previous = 24, .code = 32, .file = 104},
    {"3.11.", .c_frame = 56, .frame = 8, .previous = 48, .code = 32, .instruction = 56,
     .bytecode = 184, .file = 112},
    {"3.12.", .c_frame = 56, .frame = 0, .previous = 8, .code = 0, .instruction = 56,
     .bytecode = 192, .file = 112},
    {"3.13.", .frame = 72, .previous = 8, .code = 0, .instruction = 56, .bytecode = 200,
     .file = 112},
    {"3.14.", .frame = 72, .previous = 8, .code = 0, .instruction = 56, .bytecode = 208,
     .file = 112},
};

// None of these functions allocates or counts references.
static struct {
    const Layout *layout; // NULL if there are no frames to read
    const void *code_type;
    int (*is_running)(void);
    void *(*thread_state)(void);
    int (*frame_line)(const void *frame);
    int (*code_line)(const void *code, int offset);
    ptrdiff_t (*length)(const void *string);
    uint32_t (*character)(const void *string, ptrdiff_t index);
} python;

#define FIND(variable, name) ((variable) = (typeof(variable))dlsym(RTLD_DEFAULT, name))

static void find_interpreter(void)
{
    const char *(*get_version)(void);
    // Only builds without the global lock merge reference counts.
    if (!FIND(get_version, "Py_GetVersion") || dlsym(RTLD_DEFAULT, "_Py_MergeZeroLocalRefcount") ||
        !FIND(python.code_type, "PyCode_Type") || !FIND(python.is_running, "Py_IsInitialized") ||
        !FIND(python.thread_state, "PyGILState_GetThisThreadState") ||
        !FIND(python.frame_line, "PyFrame_GetLineNumber") ||
        !FIND(python.code_line, "PyCode_Addr2Line") ||
        !FIND(python.length, "PyUnicode_GetLength") ||
        !FIND(python.character, "PyUnicode_ReadChar"))
        return;
    for (const Layout *layout = layouts; layout < layouts + COUNT_OF(layouts); layout++)
        if (strncmp(get_version(), layout->version, strlen(layout->version)) == 0)
            python.layout = layout;
}

// As the library loads: later, our callers hold locks that must not wait for the dynamic loader's.
__attribute__((constructor)) static void look_for_python(void)
{
    find_interpreter();
    dlerror();
}

static const char *field(const char *record, int offset)
{
    return record ? *(const char *const *)(record + offset) : NULL;
}

// NULL for the frames that mark an entry from C.
static const char *code_of(const char *frame)
{
    const char *code = (const char *)((uintptr_t)field(frame, python.layout->code) & ~TAG_BITS);
    return field(code, sizeof(size_t)) == python.code_type ? code : NULL;
}

static int line_of(const char *frame, const char *code)
{
    const Layout *layout = python.layout;
    if (!layout->instruction)
        return python.frame_line(frame);
    return python.code_line(code,
                            (int)(field(frame, layout->instruction) - code) - layout->bytecode);
}

size_t python_frames(PythonFrame *frames, size_t most)
{
    const Layout *layout = python.layout;
    if (!layout || !python.is_running())
        return 0;
    const char *holder = python.thread_state();
    if (layout->c_frame)
        holder = field(holder, layout->c_frame);
    size_t count = 0;
    for (const char *frame = field(holder, layout->frame); frame && count < most;
         frame = field(frame, layout->previous)) {
        const char *code = code_of(frame);
        int line = code ? line_of(frame, code) : 0;
        if (line > 0)
            frames[count++] = (PythonFrame){field(code, layout->file + (int)sizeof(void *)),
                                            field(code, layout->file), (uint32_t)line};
    }
    return count;
}

static uint64_t hash_string(const void *string, uint64_t hash)
{
    for (ptrdiff_t at = python.length(string); at-- > 0;)
        hash = hash * 31 + python.character(string, at);
    return scramble(hash);
}

// By contents, since the address of a string that has been freed is soon another's.
uint64_t python_hash_frame(PythonFrame frame, uint64_t seed)
{
    return hash_string(frame.file, hash_string(frame.function, seed + frame.line));
}

// UTF-8, but for the surrogates that stand for undecodable bytes (PEP 383).
static char *put_character(char *out, uint32_t character)
{
    if (character < 0x80 || (character >= 0xdc80 && character <= 0xdcff)) {
        *out = (char)character;
        return out + 1;
    }
    int rest = character < 0x800 ? 1 : character < 0x10000 ? 2 : 3;
    *out++ = (char)(0xff80 >> rest | character >> 6 * rest);
    while (rest-- > 0)
        *out++ = (char)(0x80 | (character >> 6 * rest & 0x3f));
    return out;
}

const char *python_text(Arena *arena, const void *string)
{
    ptrdiff_t length = python.length(string);
    char *text = allocate(4 * (size_t)length + 1), *end = text;
    for (ptrdiff_t at = 0; at < length; at++)
        end = put_character(end, python.character(string, at));
    const char *kept = arena_string(arena, text, (size_t)(end - text));
    free(text);
    return kept;
}

uintptr_t python_interpreter(void)
{
    return (uintptr_t)python.code_line;
}
