// Decodes texture and surface instructions.
#include "cpu/texture/lookup.h"
#include "cpu/texture/texture.h"

static bool read_geometry(Geometry *geometry, const PtxInstruction *instruction)
{
    static const struct {
        PtxModifier name;
        Geometry geometry;
    } geometries[] = {
        {PTX_MOD_1D, {1}},
        {PTX_MOD_2D, {2}},
        {PTX_MOD_3D, {3}},
        {PTX_MOD_A1D, {1, true}},
        {PTX_MOD_A2D, {2, true}},
        {PTX_MOD_CUBE, {3, false, true}},
        {PTX_MOD_ACUBE, {3, true, true}},
    };
    for (size_t at = 0; at < COUNT_OF(geometries); at++) {
        *geometry = geometries[at].geometry;
        if (ptx_has(instruction, geometries[at].name))
            return true;
    }
    return false;
}

static bool read_choice(Lookup *lookup, const PtxInstruction *instruction, const PtxModifier *names,
                        size_t count)
{
    for (size_t at = 0; at < count; at++)
        if (ptx_has(instruction, lookup->choice = names[at]))
            return true;
    return false;
}

#define READ_CHOICE(lookup, instruction, ...)                      \
    read_choice(lookup, instruction, (PtxModifier[]){__VA_ARGS__}, \
                COUNT_OF(((PtxModifier[]){__VA_ARGS__})))

// The leaves of one operand; none if it is absent.
typedef struct {
    const Operand *first;
    unsigned count;
} Leaves;

static Leaves leaves_of(const OpDetail *detail, unsigned position)
{
    const PtxOperand *leaves[PTX_MOST_LEAVES];
    Leaves found = {detail->operands, 0};
    if (position >= detail->instruction->operand_count)
        return found;
    for (unsigned at = 0; at <= position; at++) {
        found.first += found.count;
        found.count = ptx_operand_leaves(&detail->instruction->operands[at], leaves);
    }
    return found;
}

// Not with a sampler of its own, which only OpenCL has.
static bool read_place(Lookup *lookup, const OpDetail *detail, unsigned position)
{
    const PtxInstruction *instruction = detail->instruction;
    Leaves place = leaves_of(detail, position);
    if (!read_geometry(&lookup->geometry, instruction) ||
        instruction->operands[position].count != 2)
        return false;
    lookup->handle = place.first;
    lookup->layer = lookup->geometry.is_layered ? place.first + 1 : NULL;
    lookup->coordinates = place.first + 1 + lookup->geometry.is_layered;
    lookup->has_whole_coordinates = instruction->types[1] != PTX_F32;
    return lookup->coordinates + lookup->geometry.dimensions <= place.first + place.count;
}

static void read_data(Lookup *lookup, const OpDetail *detail, unsigned position)
{
    Leaves data = leaves_of(detail, position);
    if (data.count && data.first[data.count - 1].width == PTX_WIDTH_PREDICATE)
        lookup->is_resident = &data.first[--data.count];
    lookup->data =
        (Elements){data.first, data.count, ptx_type(detail->instruction->types[0])->bits / 8U};
}

// Not what CUDA has no use for: a depth to compare with, or a level with whole coordinates.
static bool read_fetch(Lookup *lookup, const OpDetail *detail)
{
    const PtxInstruction *instruction = detail->instruction;
    unsigned next = 2, dimensions = lookup->geometry.dimensions;
    read_data(lookup, detail, 0);
    if (ptx_has(instruction, PTX_MOD_LEVEL))
        lookup->level = leaves_of(detail, next++).first;
    if (ptx_has(instruction, PTX_MOD_LEVEL) && lookup->has_whole_coordinates)
        return false;
    for (unsigned at = 0; at < 2 && ptx_has(instruction, PTX_MOD_GRAD); at++) {
        Leaves slopes = leaves_of(detail, next++);
        if (slopes.count < dimensions)
            return false;
        lookup->slopes[at] = slopes.first;
    }
    Leaves offsets = leaves_of(detail, next);
    if (offsets.count >= dimensions && offsets.first->source->type == PTX_S32) {
        lookup->offsets = offsets.first;
        next++;
    }
    for (uint32_t at = 0; at < detail->operand_count; at++) {
        const Operand *operand = &detail->operands[at];
        if (operand->width != PTX_WIDTH_32 && operand != lookup->handle &&
            operand != lookup->is_resident)
            return false;
    }
    unsigned size = lookup->data.count * lookup->data.element_size;
    return next == instruction->operand_count &&
           (size == 16 || (size == 8 && lookup->serve == serve_fetch));
}

static bool read_surface_access(Lookup *lookup, const OpDetail *detail)
{
    const PtxInstruction *instruction = detail->instruction;
    bool writes = instruction->opcode != PTX_SULD;
    read_data(lookup, detail, writes);
    unsigned size = lookup->data.count * lookup->data.element_size;
    return read_place(lookup, detail, !writes) && !lookup->geometry.is_cube && size && size <= 16 &&
           (writes || !ptx_has(instruction, PTX_MOD_P)) &&
           (instruction->opcode != PTX_SURED ||
            READ_CHOICE(lookup, instruction, PTX_MOD_ADD, PTX_MOD_MIN, PTX_MOD_MAX, PTX_MOD_AND,
                        PTX_MOD_OR));
}

// A GPU answers the other queries only for texture and surface references, not for objects.
static bool read_query(Lookup *lookup, const OpDetail *detail)
{
    read_data(lookup, detail, 0);
    lookup->handle = leaves_of(detail, 1).first;
    if (leaves_of(detail, 2).count)
        lookup->level = leaves_of(detail, 2).first;
    return READ_CHOICE(lookup, detail->instruction, PTX_MOD_WIDTH, PTX_MOD_HEIGHT, PTX_MOD_DEPTH);
}

static bool read_lookup(Lookup *lookup, const OpDetail *detail)
{
    PtxOpcode opcode = detail->instruction->opcode;
    lookup->needs_surface = opcode != PTX_TEX && opcode != PTX_TLD4 && opcode != PTX_TXQ;
    switch (opcode) {
    case PTX_TEX:
        lookup->serve = serve_fetch;
        return read_place(lookup, detail, 1) && read_fetch(lookup, detail);
    case PTX_TLD4:
        lookup->serve = serve_gather;
        return read_place(lookup, detail, 1) && read_fetch(lookup, detail) &&
               READ_CHOICE(lookup, detail->instruction, PTX_MOD_R, PTX_MOD_G, PTX_MOD_B, PTX_MOD_A);
    case PTX_SULD:
    case PTX_SUST:
    case PTX_SURED:
        lookup->serve = serve_surface;
        return read_surface_access(lookup, detail);
    case PTX_TXQ:
    case PTX_SUQ:
        lookup->serve = serve_query;
        return read_query(lookup, detail);
    default:
        return false;
    }
}

// Only the object knows how large its texels are, so there is a site for each size.
static void add_sites(Decoder *decoder, Op *op, Lookup *lookup)
{
    PtxOpcode opcode = op->detail->instruction->opcode;
    for (unsigned at = 0; at < TEXEL_SIZES; at++) {
        AccessSite *site =
            decode_site(decoder, op, 0, PTX_SPACE_GLOBAL, 1U << at, ptx_row(opcode)->writes_memory);
        site->operand = NULL;
        if (opcode == PTX_SURED) {
            site->signal = (Signal){.writes = true, .is_atomic = true, .scope = SCOPE_DEVICE};
            site->record.strength = STRONG_IN_BLOCK + SCOPE_DEVICE;
        }
        lookup->sites[at] = site;
    }
}

Handler *choose_texture(Decoder *decoder, Op *op, OpInfo *info)
{
    Lookup lookup = {0};
    if (!read_lookup(&lookup, &info->detail) || !lookup.handle ||
        lookup.handle->source->kind == PTX_OPERAND_VARIABLE || lookup.handle->width != PTX_WIDTH_64)
        return NULL;
    if (lookup.serve != serve_query)
        add_sites(decoder, op, &lookup);
    info->detail.extra = arena_copy(&decoder->program->arena, &lookup, sizeof lookup);
    return look_up;
}
