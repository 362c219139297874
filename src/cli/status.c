// Errors of the launcher itself.
#include "cli/status.h"

#include "base/arena.h"
#include "render/render.h"

bool complain(const char *format, ...)
{
    Arena arena = {0};
    va_list arguments;
    va_start(arguments, format);
    render_text_remark(stderr, &(TextStyle){0}, REMARK_ERROR,
                       arena_vformat(&arena, format, arguments));
    va_end(arguments);
    arena_release(&arena);
    return false;
}
