// A PTX module in typed form. Function bodies are parsed on first use.
#pragma once

#include "base/arena.h"
#include "ptx/table.h"

typedef struct PtxModule PtxModule;
typedef struct PtxFunction PtxFunction;
typedef struct PtxVariable PtxVariable;

typedef enum {
    PTX_SPACE_GENERIC,
    PTX_SPACE_GLOBAL,
    PTX_SPACE_CONST,
    PTX_SPACE_SHARED, // .shared and .shared::cta
    PTX_SPACE_SHARED_CLUSTER,
    PTX_SPACE_LOCAL,
    PTX_SPACE_PARAM,
} PtxSpace;

static inline bool ptx_is_shared(PtxSpace space)
{
    return space == PTX_SPACE_SHARED || space == PTX_SPACE_SHARED_CLUSTER;
}

// A place in the user's source, and the places that it was inlined into.
typedef struct PtxLocation {
    const char *file;
    const char *function; // the inlined function, mangled; NULL in the outermost location
    uint32_t line, column;
    const struct PtxLocation *inlined_at;
} PtxLocation;

// An address inside an initializer: `size` bytes at `offset` are (address + addend) >> shift.
typedef struct {
    uint64_t offset;
    int64_t addend;
    uint8_t size, shift;
    PtxVariable *variable; // or:
    PtxFunction *function;
} PtxRelocation;

typedef enum {
    PTX_VARIABLE_PLAIN,     // declared in a module or, other than .param, in a body
    PTX_VARIABLE_PARAMETER, // a function's formal parameter
    PTX_VARIABLE_RESULT,    // a function's formal result
    PTX_VARIABLE_ARGUMENT,  // a .param in a body, which carries a call's argument or result
} PtxVariableRole;

struct PtxVariable {
    const char *name;
    PtxSpace space;
    PtxVariableRole role;
    PtxType type; // of an element
    uint64_t size;
    uint32_t alignment;
    bool is_dynamic;   // an .extern .shared array, sized by the launch
    bool is_undefined; // .extern, and no unit defines it
    bool is_managed;
    bool address_taken;     // a .param that is used other than in [name+offset] or a call's lists
    const uint8_t *initial; // the first `initial_size` bytes; the rest are zero
    uint64_t initial_size;
    PtxRelocation *relocations;
    uint32_t relocation_count;
    PtxFunction *owner; // NULL at module scope
    uint32_t index;     // in its owner's or the module's `variables`
    uint32_t position;  // a parameter's or result's place in its list, from 0
    uint32_t argument; // a kernel parameter's number for the user, from 1; 0 if a compiler added it
    uint32_t element_size; // of what a kernel parameter points to; 0 if it is not known
    uint32_t offset;       // a kernel parameter's place in the argument buffer
    uint64_t address;      // global and constant: set by whoever loads the module
};

typedef struct {
    const char *name;
    PtxType type; // a vector or .b128 register is split into several scalar ones
} PtxRegister;

typedef enum {
    PTX_OPERAND_REGISTER,  // `index` in the function's registers
    PTX_OPERAND_IMMEDIATE, // `value`: the bits of `type`, converted from the literal
    PTX_OPERAND_SPECIAL,   // `index` is a PtxSpecial
    PTX_OPERAND_VARIABLE,  // the address of `variable`, plus `value`
    PTX_OPERAND_FUNCTION,  // `function`, or its address
    PTX_OPERAND_LABEL,     // `index` of the instruction after the label
    PTX_OPERAND_SINK,      // _
    PTX_OPERAND_LIST,      // {a, b}, (a, b), a|b, a split register or brx.idx's labels: `elements`
    PTX_OPERAND_ADDRESS,   // [elements[0] + value]; further elements are coordinates and the like
} PtxOperandKind;

typedef struct PtxOperand {
    PtxOperandKind kind;
    PtxType type; // what the instruction takes it as, on every leaf; the register may be wider
    bool is_read, is_written; // on every leaf
    bool is_negated;          // !p, and -a in video instructions
    uint64_t selector; // video instructions: the suffix, such as "b1", packed from the low byte
    uint32_t index;
    uint32_t count;
    uint64_t value;
    struct PtxOperand *elements;
    PtxVariable *variable;
    PtxFunction *function;
} PtxOperand;

enum { PTX_MOST_TYPES = 5, PTX_MOST_MODIFIERS = 12, PTX_UNGUARDED = -1 };

// A call always has three operands: the list of results, the function or a register with its
// address, and the list of arguments. A list's elements are .param variables.
typedef struct {
    PtxOpcode opcode;
    int32_t guard; // a predicate register, or PTX_UNGUARDED
    bool guard_negated;
    uint8_t vector;  // 1, 2, 4 or 8
    uint8_t padding; // of a load: how many of its last bytes are unused
    uint8_t type_count, modifier_count;
    PtxType types[PTX_MOST_TYPES];             // in the order written
    PtxSpace spaces[2];                        // likewise; generic if absent
    PtxModifier modifiers[PTX_MOST_MODIFIERS]; // all other suffixes, likewise
    uint16_t m, n, k;                          // a matrix shape, or 0
    uint32_t unused_bytes;                     // of a load: a bit for each that nothing uses
    uint32_t operand_count;
    PtxOperand *operands;
    const PtxLocation *location; // NULL without line information
    const PtxFunction *function;
    uint32_t line;    // in the PTX text
    const char *text; // as written; not terminated
    uint32_t text_length;
} PtxInstruction;

typedef enum { PTX_FINE, PTX_MALFORMED, PTX_UNSUPPORTED } PtxStatus;

typedef struct {
    PtxStatus status;
    char message[512]; // names the place and the cause
} PtxError;

struct PtxFunction {
    const char *name;
    PtxModule *module;
    uint32_t index; // in the module's `functions`
    bool is_kernel;
    bool is_defined;    // false for vprintf, malloc and others that no unit defines
    bool address_taken; // known once a body or initializer that takes it has been parsed
    PtxVariable **parameters, **results;
    uint32_t parameter_count, result_count;
    uint32_t parameter_size;                               // kernels: of the argument buffer
    Dim3 most_threads, required_threads, required_cluster; // from directives, or zero
    // The body, after ptx_function_parse. It ends with an unguarded ret, exit, trap or branch.
    PtxInstruction *instructions;
    PtxRegister *registers;  // only those that are used
    PtxVariable **variables; // parameters, results, then the body's own
    uint32_t instruction_count, register_count, variable_count;
    struct PtxBody *body; // the parser's
    void *engine_state;   // the engine's, which releases it before the module goes
};

// The compiler that a module came from, where that changes what a report should say.
typedef enum {
    PTX_FROM_CUDA,
    PTX_FROM_JULIA,
    PTX_FROM_NUMBA,
    PTX_FROM_TRITON,
    PTX_FROM_CUPY,
    PTX_FROM_PYCUDA,
    PTX_FROM_CUDA_CORE,
    PTX_FROM_CHAPEL
} PtxLanguage;

struct PtxModule {
    Arena arena;
    uint32_t version; // 85 for .version 8.5
    uint32_t target;  // 90 for sm_90 and sm_90a
    PtxLanguage language;
    PtxFunction **functions;
    PtxVariable **variables; // module scope, and global or constant ones declared in bodies
    uint32_t function_count, variable_count;
    struct PtxParser *parser;
    uint32_t number; // the loader's, which sets its functions' addresses apart from others'
    bool is_dumped;  // by --dump-ptx
};

typedef struct {
    const char *text; // copied
    size_t size;
} PtxText;

enum { PTX_MOST_TEXT_BYTES = 1 << 30 }; // of one unit

// Reads the declarations of one or more units and links them. NULL, with `error` set, on failure.
PtxModule *ptx_module_parse(const PtxText *units, size_t count, PtxError *error);
void ptx_module_free(PtxModule *module);
PtxFunction *ptx_find_function(const PtxModule *module, const char *name);
PtxVariable *ptx_find_variable(const PtxModule *module, const char *name);

// The module's own copy of a unit, which the texts of instructions point into, and the part of it
// that is a defined function's body, with both braces.
PtxText ptx_unit_text(const PtxModule *module, size_t unit);
PtxText ptx_body_text(const PtxFunction *function);
size_t ptx_unit_count(const PtxModule *module);

// Parses the body if that has not happened yet. Safe under threads.
bool ptx_function_parse(PtxFunction *function, PtxError *error);

static inline bool ptx_has(const PtxInstruction *instruction, PtxModifier modifier)
{
    for (unsigned at = 0; at < instruction->modifier_count; at++)
        if (instruction->modifiers[at] == modifier)
            return true;
    return false;
}

// Collects the operands that are no list or address, in the order written, and returns how many
// there are. An address gives its base first. Only the lists of brx.idx and call can hold more than
// fit; the rest, which are no registers, are left out.
enum { PTX_MOST_LEAVES = 288 };
uint32_t ptx_leaves(const PtxInstruction *instruction, const PtxOperand *leaves[PTX_MOST_LEAVES]);
uint32_t ptx_operand_leaves(const PtxOperand *operand, const PtxOperand *leaves[PTX_MOST_LEAVES]);

// The instruction's `nth` address operand, from 0, or NULL.
const PtxOperand *ptx_address_operand(const PtxInstruction *instruction, unsigned nth);

// The row's rule, or PTX_MIXES_BITS for a form that it does not hold for: arithmetic and
// conversions in floating point, saturation, the high half of a product.
PtxDefinedness ptx_definedness(const PtxInstruction *instruction);

// PTX ISA 8.4.
bool ptx_is_strong(const PtxInstruction *instruction);
bool ptx_acquires_or_releases(const PtxInstruction *instruction);

// A branch, ret, exit or trap, whatever its guard.
bool ptx_ends_block(const PtxInstruction *instruction);
