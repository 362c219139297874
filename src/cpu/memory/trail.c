// Keeps the latest execution of each noted instruction, as far as a small table has room.
#include "cpu/memory/trail.h"

#include <string.h>

#include "cpu/memory/local.h"

enum { TRAIL_STEPS = 64, CARRYING_STEPS = 16 }; // the first are for loads from local memory

typedef struct {
    Place place;
    unsigned element;
    LaneMask lanes;
    uint64_t sequence;
    uint64_t before[WARP_SIZE], after[WARP_SIZE];
} Step;

typedef struct Trail {
    uint64_t in_use; // a bit for each step
    uint64_t sequence;
    uint64_t input[WARP_SIZE];
    Step steps[TRAIL_STEPS];
} Trail;

// Noting

bool trail_wants(const Code *code, const Operand *result)
{
    return result->source->kind == PTX_OPERAND_REGISTER && result->width != PTX_WIDTH_PREDICATE &&
           code->pointers[result->source->index].becomes_address;
}

static bool is_own_origin(const Code *code, const Operand *result,
                          const PtxInstruction *instruction)
{
    const PtxPointer *pointer = &code->pointers[result->source->index];
    for (unsigned at = 0; at < pointer->count; at++)
        if (pointer->origins[at].instruction == instruction &&
            pointer->origins[at].kind != PTX_ORIGIN_UNKNOWN)
            return true;
    return false;
}

const Operand *trail_input(const Code *code, const OpDetail *detail)
{
    const PtxInstruction *instruction = detail->instruction;
    const Operand *operand = detail->operands, *end = operand + detail->operand_count;
    bool is_load = instruction->opcode == PTX_LD, is_wanted = false;
    if (!is_load && ptx_row(instruction->opcode)->pointer != PTX_CHANGES_POINTER)
        return NULL;
    for (; operand < end && operand->source->is_written; operand++)
        is_wanted |= trail_wants(code, operand) && is_own_origin(code, operand, instruction) &&
                     (operand->width == PTX_WIDTH_64 || !is_load);
    if (!is_wanted)
        return NULL;
    if (is_load)
        return local_is_direct(code, instruction, NULL) ? NULL : operand;
    for (; operand < end; operand++)
        if (operand->width == PTX_WIDTH_64 && operand->source->kind == PTX_OPERAND_REGISTER &&
            code->pointers[operand->source->index].count)
            return operand;
    return NULL;
}

static void widen(uint64_t values[WARP_SIZE], const Registers *registers, const Op *op,
                  LaneMask lanes)
{
    const void *data = slot_data(registers, op->slots[0]);
    if (op->slots[1] == PTX_WIDTH_64)
        copy_wides(values, data, lanes);
    FOR_EACH_LANE(lane, op->slots[1] == PTX_WIDTH_64 ? 0 : lanes)
        values[lane] = ((const uint32_t *)data)[lane];
}

const Op *trail_note_input(Registers *registers, const Op *op)
{
    Warp *warp = worker_of(registers)->warp;
    if (!warp->trail) {
        warp->trail = reallocate(NULL, sizeof(Trail));
        memset(warp->trail, 0, offsetof(Trail, steps));
    }
    widen(warp->trail->input, registers, op, ALL_LANES);
    return op + 1;
}

// Debug builds load from local memory all the time, which must not push the other steps out.
static unsigned home_of(Place place, unsigned element, bool only_carries)
{
    unsigned hash = (unsigned)scramble((uint64_t)place << 8 | element);
    return only_carries ? hash % CARRYING_STEPS
                        : CARRYING_STEPS + hash % (TRAIL_STEPS - CARRYING_STEPS);
}

const Op *trail_note_result(Registers *registers, const Op *op)
{
    Worker *worker = worker_of(registers);
    Trail *trail = worker->warp->trail;
    bool only_carries =
        op->slots[3] ||
        trail->input[first_lane(registers->active)] - worker->grid->layout->local < WINDOW_SIZE;
    Place place = place_of(worker->frame, op);
    unsigned element = op->slots[2], home = home_of(place, element, only_carries);
    Step *step = &trail->steps[home];
    if (!(trail->in_use >> home & 1) || step->place != place || step->element != element)
        step->lanes = 0;
    trail->in_use |= UINT64_C(1) << home;
    step->place = place;
    step->element = element;
    step->lanes |= registers->active;
    step->sequence = ++trail->sequence;
    uint64_t before[WARP_SIZE];
    for (unsigned lane = 0; lane < WARP_SIZE; lane++)
        before[lane] = trail->input[lane] + (uint64_t)op->offset;
    copy_wides(step->before, before, registers->active);
    widen(step->after, registers, op, registers->active);
    return op + 1;
}

void trail_clear(Trail *trail)
{
    trail->in_use = 0;
}

// The step that an origin in `path` stands for, or NULL.
static const Step *step_of(const Trail *trail, const CallPath *path, const PtxOrigin *origin,
                           unsigned lane)
{
    const PtxInstruction *instruction = origin->instruction;
    Place place = path->first_place + (Place)(instruction - path->function->instructions);
    unsigned element = origin->kind == PTX_ORIGIN_LOAD ? origin->offset / sizeof(uint64_t) : 0;
    for (unsigned only_carries = 0; trail && only_carries < 2; only_carries++) {
        unsigned home = home_of(place, element, only_carries);
        const Step *step = &trail->steps[home];
        if ((trail->in_use >> home & 1) && step->place == place && step->element == element &&
            (step->lanes & lane_bit(lane)))
            return step;
    }
    return NULL;
}

View trail_view(const Worker *worker, const AccessSite *site, const PtxVariable *symbol,
                unsigned lane)
{
    const PtxOrigin *origin = site->view;
    const CallPath *path = worker->frame->path;
    if (origin && origin->kind == PTX_ORIGIN_PARAMETER)
        return (View){symbol, (uintptr_t)origin->variable + ((uint64_t)origin->offset << 48),
                      (uintptr_t)path};
    const Step *step = origin ? step_of(worker->warp->trail, path, origin, lane) : NULL;
    if (!step)
        return (View){symbol};
    // A local slot is the same in every thread.
    uint64_t slot = step->before[lane];
    Target target = target_of(worker, origin->instruction->spaces[0], slot, lane);
    if (target.frame)
        slot = (uint64_t)target.frame->path->first_place << 32 |
               (uint32_t)biased_offset((uint32_t)slot) | UINT64_C(1) << 63;
    return (View){symbol, slot};
}

// Following

// The search for the pointer that `address` is an offset from.
typedef struct {
    const Worker *worker;
    unsigned lane;
    uint64_t address;
    uint64_t older_than; // steps must be
    Link best;
    uint64_t best_distance, best_sequence;
    bool has_best, best_only_carries;
} Search;

// Returns whether it is the best so far.
static bool consider(Search *search, Link link, uint64_t sequence)
{
    uint64_t distance = LESSER(search->address - link.value, link.value - search->address);
    if (is_lower_half(search->address, link.value))
        distance = search->address - (uint32_t)link.value + 1;
    if (search->has_best &&
        (distance > search->best_distance ||
         (distance == search->best_distance && sequence <= search->best_sequence)))
        return false;
    search->best = link;
    search->best_distance = distance;
    search->best_sequence = sequence;
    search->has_best = true;
    search->best_only_carries = false;
    return true;
}

static bool consider_argument(Search *search, const PtxVariable *parameter, uint32_t offset)
{
    Link link = {LINK_ARGUMENT, .variable = parameter, .offset = offset};
    if (offset >= parameter->size)
        return false;
    memcpy(&link.value, search->worker->grid->launch->arguments + parameter->offset + offset,
           LESSER(parameter->size - offset, sizeof link.value));
    consider(search, link, 0);
    return true;
}

static bool is_load(const Search *search, Place place)
{
    return places_instruction(&search->worker->grid->program->places, place)->opcode == PTX_LD;
}

// Whether the step only passed the pointer on, through local memory or by aligning it.
static bool only_carries(const Search *search, const Step *step)
{
    uint64_t change = step->before[search->lane] - step->after[search->lane];
    return step < search->worker->warp->trail->steps + CARRYING_STEPS ||
           (!is_load(search, step->place) && LESSER(change, -change) < 4096);
}

static bool consider_step(Search *search, const Step *step)
{
    if (step->sequence >= search->older_than)
        return false;
    Link link = {is_load(search, step->place) ? LINK_LOAD : LINK_CHANGE, step->after[search->lane],
                 step->before[search->lane], step->place};
    if (consider(search, link, step->sequence))
        search->best_only_carries = only_carries(search, step);
    return true;
}

static bool consider_origin(Search *search, const CallPath *path, const PtxOrigin *origin)
{
    if (origin->kind == PTX_ORIGIN_PARAMETER)
        return path->function->is_kernel &&
               consider_argument(search, origin->variable, origin->offset);
    if (origin->kind == PTX_ORIGIN_VARIABLE) {
        uint64_t address = origin->variable->address;
        consider(search,
                 (Link){LINK_VARIABLE, address ? address : search->address,
                        .variable = origin->variable},
                 0);
        return true;
    }
    const Step *step = origin->kind == PTX_ORIGIN_UNKNOWN
                           ? NULL
                           : step_of(search->worker->warp->trail, path, origin, search->lane);
    return step && consider_step(search, step);
}

// Where the text does not lead to the pointer, as across calls, the nearest value of all must do.
static void consider_everything(Search *search)
{
    const PtxFunction *kernel = search->worker->grid->launch->kernel;
    const Trail *trail = search->worker->warp->trail;
    search->has_best = false;
    for (uint32_t at = 0; at < kernel->parameter_count; at++)
        for (uint32_t offset = 0; offset + sizeof(uint64_t) <= kernel->parameters[at]->size;
             offset += sizeof(uint64_t))
            consider_argument(search, kernel->parameters[at], offset);
    for (unsigned home = 0; trail && home < TRAIL_STEPS; home++)
        if ((trail->in_use >> home & 1) && (trail->steps[home].lanes & lane_bit(search->lane)) &&
            !only_carries(search, &trail->steps[home]))
            consider_step(search, &trail->steps[home]);
    // A small integer is near every small address.
    uint64_t reach = search->best.value >> 32                                   ? UINT64_C(1) << 36
                     : search->best.kind == LINK_ARGUMENT && search->best.value ? 0
                                                                                : 1 << 24;
    search->has_best &= search->best_distance <= reach;
}

static void search_from(Search *search, const CallPath *path, const PtxOperand *operand)
{
    const Code *code = map_get(&search->worker->grid->program->code_map, path->function->index);
    PtxPointer pointer = operand ? ptx_operand_pointer(code->pointers, operand) : (PtxPointer){0};
    bool is_complete = pointer.count;
    search->has_best = false;
    for (unsigned at = 0; at < pointer.count; at++)
        is_complete &= consider_origin(search, path, &pointer.origins[at]);
    if (is_complete && search->best_only_carries)
        search->address = search->best.value;
    if (!is_complete || search->best_only_carries)
        consider_everything(search);
}

static const PtxOperand *input_of(const Worker *worker, const PtxInstruction *instruction)
{
    if (instruction->opcode == PTX_LD)
        return ptx_address_operand(instruction, 0);
    const Code *code = map_get(&worker->grid->program->code_map, instruction->function->index);
    for (const PtxOperand *operand = instruction->operands + 1;
         operand < instruction->operands + instruction->operand_count; operand++)
        if (operand->kind == PTX_OPERAND_REGISTER && code->pointers[operand->index].count)
            return operand;
    return NULL;
}

Chain trail_follow(const Worker *worker, const PtxOperand *operand, uint64_t address, unsigned lane)
{
    Places *places = &worker->grid->program->places;
    Chain chain = {0};
    Search search = {.worker = worker, .lane = lane, .address = address, .older_than = UINT64_MAX};
    for (const CallPath *path = worker->frame->path; chain.count < MOST_LINKS;) {
        search_from(&search, path, operand);
        if (!search.has_best)
            break;
        Link link = chain.links[chain.count++] = search.best;
        if (link.kind == LINK_ARGUMENT || link.kind == LINK_VARIABLE)
            break;
        path = places_path(places, link.place);
        operand = input_of(worker, places_instruction(places, link.place));
        search.address = link.before;
        search.older_than = search.best_sequence;
    }
    return chain;
}
