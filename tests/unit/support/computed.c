// Gives each register and operand of a small kernel a slot, and calls the handlers in turn.
#include "support/computed.h"

#include <string.h>

#include "cpu/compute/compute.h"

enum { SLOT_BYTES = WARP_SIZE * sizeof(uint64_t), REGISTER_SLOTS = 32, CARRY = REGISTER_SLOTS };

typedef struct {
    Arena arena;
    PtxModule *module;
    PtxFunction *kernel;
    Registers registers;
} Machine;

static Machine machine_for(const char *statements)
{
    Machine machine = {.registers.active = ALL_LANES};
    const char *text = arena_format(&machine.arena,
                                    ".version 8.8\n.target sm_90\n.address_size 64\n.entry k() {\n"
                                    ".reg .pred %%p, %%p<4>; .reg .b16 %%h, %%h<4>;\n"
                                    ".reg .b32 %%r, %%r<4>; .reg .b64 %%d, %%d<4>;\n%s; ret; }",
                                    statements);
    PtxError error = {0};
    machine.module = ptx_module_parse(&(PtxText){text, strlen(text)}, 1, &error);
    machine.kernel = machine.module ? machine.module->functions[0] : NULL;
    if (!machine.kernel || !ptx_function_parse(machine.kernel, &error))
        fail_msg("%s", error.message);
    machine.registers.banks[BANK_FRAME] = arena_allocate(&machine.arena, 2 * CARRY * SLOT_BYTES);
    return machine;
}

static Operand operand_for(Machine *machine, const PtxOperand *leaf, unsigned position)
{
    if (leaf->kind == PTX_OPERAND_REGISTER)
        return (Operand){leaf->index * SLOT_BYTES,
                         ptx_width(machine->kernel->registers[leaf->index].type), leaf};
    Operand operand = {(CARRY + 1 + position) * SLOT_BYTES, ptx_width(leaf->type), leaf};
    for (unsigned lane = 0; lane < WARP_SIZE; lane++)
        operand_set(&machine->registers, &operand, lane, leaf->value);
    return operand;
}

static Op decoded(Machine *machine, const PtxInstruction *instruction)
{
    const PtxOperand *leaves[PTX_MOST_LEAVES];
    uint32_t count = ptx_leaves(instruction, leaves);
    OpDetail *detail = ARENA_NEW(&machine->arena, OpDetail);
    *detail = (OpDetail){.instruction = instruction,
                         .operands = ARENA_ARRAY(&machine->arena, Operand, count),
                         .operand_count = count,
                         .carry = CARRY * SLOT_BYTES};
    Op op = {.detail = detail};
    for (unsigned at = 0; at < count; at++) {
        detail->operands[at] = operand_for(machine, leaves[at], at);
        if (at < OP_SLOTS)
            op.slots[at] = detail->operands[at].slot;
    }
    op.run = compute_choose(&machine->arena, detail);
    return op;
}

static void machine_release(Machine *machine)
{
    ptx_module_free(machine->module);
    arena_release(&machine->arena);
}

uint64_t computed(const char *statements)
{
    Machine machine = machine_for(statements);
    uint64_t result = 0;
    for (unsigned at = 0; at + 1 < machine.kernel->instruction_count; at++) {
        Op op = decoded(&machine, &machine.kernel->instructions[at]);
        assert_non_null(op.run);
        assert_ptr_equal(op.run(&machine.registers, &op), &op + 1);
        const Operand *first = &op.detail->operands[0];
        PtxType type = machine.kernel->registers[first->source->index].type;
        result =
            operand_get(&machine.registers, first, WARP_SIZE - 1) & low_bits(ptx_type(type)->bits);
    }
    machine_release(&machine);
    return result;
}

bool is_supported(const char *statement)
{
    Machine machine = machine_for(statement);
    bool has_handler = decoded(&machine, &machine.kernel->instructions[0]).run;
    machine_release(&machine);
    return has_handler;
}
