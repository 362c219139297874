// Finds the objects that the lanes of an instruction name, and answers queries about them.
#include "cpu/texture/lookup.h"

#include <inttypes.h>

#include "cpu/failure.h"

void lookup_request(Request *request, const Worker *worker, const Op *op, unsigned size)
{
    const Lookup *lookup = op->detail->extra;
    request->site = lookup->sites[__builtin_ctz(size)];
    request->place = place_of(worker->frame, op);
    request->lanes = 0;
    request->issued = NULL;
    copy_wides(request->addresses, (const uint64_t[WARP_SIZE]){0}, ALL_LANES);
}

Finding *lookup_fail(Worker *worker, const Op *op, unsigned lane, FindingKind kind,
                     LaunchOutcome outcome)
{
    if (!worker->grid->keeps_going && !worker_fail(worker, outcome))
        return NULL;
    Place place = place_of(worker->frame, op);
    bool writes = ptx_row(op->detail->instruction->opcode)->writes_memory;
    Finding *finding = witness_notice(&worker->witness, kind, place, 0, 1);
    if (finding)
        witness_site(&worker->witness, finding, writes ? "write" : "read", place,
                     thread_of(worker->warp, lane));
    return finding;
}

static void report_bad_handle(Worker *worker, const Op *op, unsigned lane, uint64_t handle)
{
    const Lookup *lookup = op->detail->extra;
    const Texture *texture = texture_find(handle);
    const char *noun = lookup->needs_surface ? "surface" : "texture";
    bool is_gone = texture && texture->destroyed;
    FindingKind kind = is_gone ? FINDING_USE_AFTER_FREE : FINDING_WILD_POINTER;
    Finding *finding = lookup_fail(worker, op, lane, kind, LAUNCH_ILLEGAL_ADDRESS);
    if (!finding)
        return;
    finding->message =
        is_gone ? finding_text(finding, "use of a %s object that has been destroyed", noun)
                : finding_text(finding, "use of %#" PRIx64 ", which is no %s object", handle, noun);
    finding->help = is_gone
                        ? "destroy the object after the last kernel that uses it"
                        : "check that creating the object succeeds, and pass the object itself; "
                          "textures and surfaces cannot stand in for each other";
    if (texture) {
        finding_add_host_site(finding, "destroyed", texture->destroyed);
        finding_add_host_site(finding, "created", texture->created);
    }
    witness_submit(&worker->witness, finding);
}

static LaneMask lanes_naming(const Registers *registers, const Lookup *lookup, uint64_t handle)
{
    const uint64_t *handles = slot_data(registers, lookup->handle->slot);
    uint64_t matches[WARP_SIZE];
    for (unsigned lane = 0; lane < WARP_SIZE; lane++)
        matches[lane] = -(uint64_t)(handles[lane] == handle);
    return mask_of_wides(matches);
}

const Op *look_up(Registers *registers, const Op *op)
{
    Worker *worker = worker_of(registers);
    const Lookup *lookup = op->detail->extra;
    LaneMask active = registers->active, left = active;
    for (bool is_fine = true; left && is_fine; left &= ~registers->active) {
        uint64_t handle = operand_get(registers, lookup->handle, first_lane(left));
        registers->active = left & lanes_naming(registers, lookup, handle);
        const Texture *texture = texture_find(handle);
        if (!texture || texture->destroyed || texture->is_surface != lookup->needs_surface) {
            report_bad_handle(worker, op, first_lane(left), handle);
            is_fine = worker->grid->keeps_going;
        } else {
            is_fine = lookup->serve(worker, op, lookup, texture);
        }
    }
    registers->active = active;
    return launch_has_failed(worker) ? op : op + 1;
}

// Queries

// The GPU counts layers in the dimension after the last, and a texture's cubes as one each.
static uint32_t size_along(const Texture *texture, unsigned axis, uint32_t level)
{
    const Texels *texels = &texture->texels;
    if (level >= texels->levels)
        return 0;
    Level sizes = texels_level(texels, level);
    if (texels->is_layered && !texels->size[1] && axis)
        return axis == 1 ? sizes.size[2] : 0;
    if (texels->is_cube && !texture->is_surface && axis == 2)
        return texels->is_layered ? sizes.size[2] / CUBE_FACES : 0;
    bool has_one_row = axis == 1 && !texture->is_surface && !texels->is_buffer;
    return texels->size[axis] || has_one_row ? sizes.size[axis] : 0;
}

bool serve_query(Worker *worker, const Op *op, const Lookup *lookup, const Texture *texture)
{
    (void)op;
    const Registers *registers = &worker->registers;
    unsigned axis = lookup->choice == PTX_MOD_WIDTH ? 0 : lookup->choice == PTX_MOD_HEIGHT ? 1 : 2;
    FOR_EACH_LANE(lane, registers->active) {
        uint64_t level = lookup->level ? operand_get(registers, lookup->level, lane) : 0;
        operand_set(registers, lookup->data.operands, lane,
                    size_along(texture, axis, (uint32_t)level));
    }
    return true;
}
