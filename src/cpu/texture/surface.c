// suld, sust and sured.
#include <inttypes.h>

#include "cpu/memory/strong.h"
#include "cpu/taint.h"
#include "cpu/texture/channel.h"
#include "cpu/texture/lookup.h"

// An instruction's access to one surface.
typedef struct {
    const Op *op;
    const Lookup *lookup;
    const Texture *surface;
    Level level;
    unsigned size;     // of a lane's access
    bool is_formatted; // its x counts accesses, not bytes
} Visit;

// In bytes, rows, and slices or layers.
static void read_place(int64_t place[3], const Registers *registers, const Visit *visit,
                       unsigned lane)
{
    const Lookup *lookup = visit->lookup;
    for (unsigned axis = 0; axis < lookup->geometry.dimensions; axis++)
        place[axis] = (int32_t)operand_get(registers, lookup->coordinates + axis, lane);
    if (lookup->layer)
        place[2] = (uint32_t)operand_get(registers, lookup->layer, lane);
    place[0] *= visit->is_formatted ? visit->size : 1;
}

static void report_place(Worker *worker, const Visit *visit, unsigned lane, const int64_t place[3],
                         bool is_misaligned)
{
    const Op *op = visit->op;
    Finding *finding =
        is_misaligned
            ? lookup_fail(worker, op, lane, FINDING_MISALIGNED, LAUNCH_MISALIGNED_ADDRESS)
            : lookup_fail(worker, op, lane, FINDING_OUT_OF_BOUNDS, LAUNCH_ILLEGAL_ADDRESS);
    if (!finding)
        return;
    const Level *level = &visit->level;
    finding->message = finding_text(finding, "%u-byte %s %s a surface", visit->size,
                                    op->detail->instruction->opcode == PTX_SULD ? "read" : "write",
                                    is_misaligned ? "at a misaligned x of" : "outside");
    finding_add_note(finding,
                     "it is at (%" PRId64 ",%" PRId64 ",%" PRId64 "), and the surface has %" PRIu64
                     " bytes a row, %u rows and a depth of %u",
                     place[0], place[1], place[2], level->row_size, level->size[1], level->size[2]);
    finding->help = is_misaligned
                        ? "a surface's x is in bytes: multiply the column by the element's size"
                        : "test the coordinates against the surface's size, or pass "
                          "cudaBoundaryModeClamp or cudaBoundaryModeZero; x is in bytes";
    Site *created = finding_add_host_site(finding, "created", visit->surface->created);
    if (created)
        created->incidental = true;
    witness_submit(&worker->witness, finding);
}

// Leaves out the lanes that .zero excuses. False if the launch has failed.
static bool find_addresses(Worker *worker, const Visit *visit, Request *request)
{
    const PtxInstruction *instruction = visit->op->detail->instruction;
    const Level *level = &visit->level;
    bool clamps = ptx_has(instruction, PTX_MOD_CLAMP), drops = ptx_has(instruction, PTX_MOD_ZERO);
    int64_t last[] = {((int64_t)(level->row_size / visit->size) - 1) * visit->size,
                      level->size[1] - 1, level->size[2] - 1};
    FOR_EACH_LANE(lane, worker->registers.active) {
        int64_t place[3] = {0};
        read_place(place, &worker->registers, visit, lane);
        bool is_misaligned = place[0] % visit->size, is_outside = false;
        for (unsigned axis = 0; axis < 3 && !is_misaligned; axis++) {
            if (clamps)
                place[axis] = GREATER(LESSER(place[axis], last[axis]), 0);
            is_outside |= place[axis] < 0 || place[axis] > last[axis];
        }
        if (is_misaligned || (is_outside && !drops && !clamps)) {
            report_place(worker, visit, lane, place, is_misaligned);
            if (!worker->grid->keeps_going)
                return false;
        }
        request->lanes |= is_misaligned || is_outside ? 0 : lane_bit(lane);
        request->addresses[lane] = level->address + (uint64_t)place[0] +
                                   (uint64_t)place[1] * level->pitch +
                                   (uint64_t)place[2] * level->slice_pitch;
    }
    return true;
}

// Turns each lane's words into a texel. Channels that the instruction lacks become 0.
static void format_texels(Parcel *parcel, const Visit *visit, LaneMask lanes)
{
    TexelFormat format = visit->surface->texels.format;
    unsigned count = visit->lookup->data.count;
    Parcel words = *parcel;
    FOR_EACH_LANE(lane, lanes) {
        for (unsigned channel = 0; channel < format.channels; channel++) {
            size_t from = ((size_t)lane * count + channel) * sizeof(uint32_t);
            size_t to = (size_t)lane * visit->size + (size_t)channel * format.channel_size;
            uint32_t value = 0, undefined = 0;
            if (channel < count)
                memcpy(&value, words.values + from, sizeof value);
            if (channel < count && words.tainted & lane_bit(lane))
                memcpy(&undefined, words.undefined + from, sizeof undefined);
            value = channel_write(format, value);
            memcpy(parcel->values + to, &value, format.channel_size);
            memset(parcel->undefined + to, undefined ? UINT8_MAX : 0, format.channel_size);
        }
    }
}

static bool reduce(Worker *worker, const Visit *visit, const Request *request, const Parcel *parcel)
{
    PtxType type = visit->op->detail->instruction->types[0];
    bool is_signed = visit->surface->texels.format.class == TEXELS_SIGNED;
    if (type == PTX_B32)
        type = is_signed ? PTX_S32 : PTX_U32;
    if (type == PTX_B64)
        type = is_signed ? PTX_S64 : PTX_U64;
    FOR_EACH_LANE(lane, parcel->tainted & request->lanes)
        taint_report(worker, parcel->taints[lane], USE_ATOMIC, request->place, lane);
    return strong_reduce(worker, request, visit->lookup->choice, type, parcel->values);
}

bool serve_surface(Worker *worker, const Op *op, const Lookup *lookup, const Texture *texture)
{
    const PtxInstruction *instruction = op->detail->instruction;
    Visit visit = {op,
                   lookup,
                   texture,
                   texels_level(&texture->texels, 0),
                   lookup->data.count * lookup->data.element_size,
                   ptx_has(instruction, PTX_MOD_P)};
    bool converts = visit.is_formatted && instruction->opcode == PTX_SUST;
    if (converts)
        visit.size = texel_size(texture->texels.format);
    Request request;
    Parcel parcel;
    lookup_request(&request, worker, op, visit.size);
    if (!find_addresses(worker, &visit, &request))
        return false;
    if (instruction->opcode == PTX_SULD) {
        memset(parcel.values, 0, (size_t)WARP_SIZE * visit.size);
        if (!access_read(worker, &request, &parcel))
            return false;
        parcel_unpack(worker, &parcel, lookup->data);
        return true;
    }
    parcel_pack(worker, &parcel, lookup->data);
    if (converts)
        format_texels(&parcel, &visit, request.lanes);
    return instruction->opcode == PTX_SUST ? access_write(worker, &request, &parcel)
                                           : reduce(worker, &visit, &request, &parcel);
}
