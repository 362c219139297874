// The bytes of a message. One description of each structure serves for both writing and reading.
#include "report/protocol.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "report/host_stack.h"

typedef struct {
    Bytes *output; // NULL when reading
    const uint8_t *input, *end;
    Arena *arena; // for what is read
    bool damaged;
} Wire;

static void put_bytes(Wire *wire, const void *bytes, size_t size)
{
    for (size_t i = 0; i < size; i++)
        LIST_ADD(wire->output, ((const uint8_t *)bytes)[i]);
}

static const void *take_bytes(Wire *wire, uint64_t size)
{
    wire->damaged |= size > (size_t)(wire->end - wire->input);
    if (wire->damaged)
        return NULL;
    wire->input += size;
    return wire->input - size;
}

// Writes `value` and returns it, or returns the value that is read.
static uint64_t pass_number(Wire *wire, uint64_t value)
{
    if (wire->output) {
        put_bytes(wire, &value, sizeof value);
        return value;
    }
    const void *bytes = take_bytes(wire, sizeof value);
    if (!bytes)
        return 0;
    memcpy(&value, bytes, sizeof value);
    return value;
}

static uint64_t pass_below(Wire *wire, uint64_t value, uint64_t limit)
{
    value = pass_number(wire, value);
    wire->damaged |= value >= limit;
    return wire->damaged ? 0 : value;
}

#define PASS(wire, field) ((field) = (typeof(field))pass_number(wire, (uint64_t)(field)))

static void pass_text(Wire *wire, const char **text)
{
    uint64_t size = pass_number(wire, *text ? strlen(*text) + 1 : 0);
    if (wire->output) {
        if (*text)
            put_bytes(wire, *text, size);
        return;
    }
    *text = size ? take_bytes(wire, size) : NULL;
    wire->damaged |= *text && (*text)[size - 1] != '\0';
}

// Whether a list goes on at `link`. Reading makes the node.
#define PASS_LINK(wire, link)             \
    (pass_number(wire, (link) != NULL) && \
     ((link) || ((link) = arena_allocate((wire)->arena, sizeof(typeof(*(link)))))))

static void pass_coordinates(Wire *wire, Dim3 *coordinates)
{
    PASS(wire, coordinates->x);
    PASS(wire, coordinates->y);
    PASS(wire, coordinates->z);
}

// Other threads share a stack that is being written, so it is only read.
static void pass_host_stack(Wire *wire, const HostStack **stack)
{
    if (!pass_number(wire, *stack != NULL))
        return;
    size_t count = pass_below(wire, *stack ? (*stack)->count : 0, MAX_HOST_FRAMES + 1);
    HostStack *fresh = NULL;
    if (!*stack) {
        *stack = fresh = arena_allocate(wire->arena, sizeof(HostStack) + count * sizeof(HostFrame));
        fresh->count = count;
    }
    for (size_t i = 0; i < count; i++) {
        HostFrame frame = (*stack)->frames[i];
        pass_text(wire, &frame.module);
        PASS(wire, frame.address);
        pass_text(wire, &frame.function);
        pass_text(wire, &frame.file);
        PASS(wire, frame.line);
        if (fresh)
            fresh->frames[i] = frame;
    }
}

static void pass_site(Wire *wire, Site *site)
{
    pass_text(wire, &site->role);
    pass_text(wire, &site->note);
    PASS(wire, site->incidental);
    PASS(wire, site->has_thread);
    pass_coordinates(wire, &site->block);
    pass_coordinates(wire, &site->thread);
    for (StackFrame **frame = &site->stack; PASS_LINK(wire, *frame); frame = &(*frame)->outer) {
        pass_text(wire, &(*frame)->function);
        pass_text(wire, &(*frame)->file);
        PASS(wire, (*frame)->line);
        PASS(wire, (*frame)->column);
    }
    pass_text(wire, &site->ptx);
    PASS(wire, site->ptx_line);
    PASS(wire, site->show_ptx);
    pass_host_stack(wire, &site->host);
}

static void pass_finding(Wire *wire, Finding *finding)
{
    wire->arena = &finding->arena;
    finding->kind = (FindingKind)pass_below(wire, finding->kind, FINDING_KIND_COUNT);
    pass_text(wire, &finding->message);
    pass_text(wire, &finding->help);
    pass_text(wire, &finding->kernel);
    pass_coordinates(wire, &finding->grid_size);
    pass_coordinates(wire, &finding->block_size);
    PASS(wire, finding->count);
    pass_text(wire, &finding->subject.description);
    PASS(wire, finding->subject.size);
    PASS(wire, finding->subject.offset);
    PASS(wire, finding->subject.length);
    for (Site **site = &finding->sites; PASS_LINK(wire, *site); site = &(*site)->next)
        pass_site(wire, *site);
    for (Note **note = &finding->notes; PASS_LINK(wire, *note); note = &(*note)->next)
        pass_text(wire, &(*note)->text);
}

static void pass_message(Wire *wire, Message *message)
{
    message->type = (MessageType)pass_below(wire, message->type, MESSAGE_TYPE_COUNT);
    pass_text(wire, &message->name);
    pass_text(wire, &message->text);
    if (message->type != MESSAGE_FINDING)
        return;
    if (!message->finding)
        message->finding = finding_new(0);
    pass_finding(wire, message->finding);
}

void message_encode(const Message *message, Bytes *bytes)
{
    Message copy = *message;
    pass_message(&(Wire){.output = bytes}, &copy);
}

bool message_decode(const Bytes *bytes, Message *message)
{
    *message = (Message){0};
    if (bytes->count == 0)
        return false;
    Wire wire = {.input = bytes->items, .end = bytes->items + bytes->count};
    pass_message(&wire, message);
    if (!wire.damaged && wire.input == wire.end)
        return true;
    finding_free(message->finding);
    return false;
}

socklen_t channel_address(uint64_t run, struct sockaddr_un *address)
{
    *address = (struct sockaddr_un){.sun_family = AF_UNIX};
    int length =
        snprintf(address->sun_path + 1, sizeof address->sun_path - 1, "warpsan-%" PRIx64, run);
    return (socklen_t)(offsetof(struct sockaddr_un, sun_path) + 1 + (size_t)length);
}
