// What the parts of the parser share. Nothing outside this folder includes it.
#pragma once

#include <pthread.h>
#include <setjmp.h>
#include <string.h>

#include "base/list.h"
#include "base/map.h"
#include "ptx/kernel.h"

// Limits, far above what compilers emit. Beyond one, a module is refused as unsupported.
enum {
    MOST_NESTING = 200,          // of scopes, and of expressions
    MOST_REGISTERS = 1 << 20,    // that one function uses
    MOST_INSTRUCTIONS = 1 << 21, // in one function
    MOST_LIST_ELEMENTS = 256,
    MOST_OPERANDS = 12,
    MOST_DIMENSIONS = 16,
    MOST_BYTES = 1 << 30, // of an initializer, or the variables of a block or thread
};
#define MOST_GLOBAL_BYTES (UINT64_C(1) << 40)

typedef struct {
    const char *text;
    uint32_t length;
} Name;

#define SHOW(name) (int)LESSER((name).length, 160), (name).text // for "%.*s"

static inline Name name_of(const char *text)
{
    return (Name){text, (uint32_t)strlen(text)};
}

static inline bool name_is(Name name, const char *text)
{
    return strlen(text) == name.length && !memcmp(name.text, text, name.length);
}

typedef enum {
    TOKEN_END,
    TOKEN_WORD,
    TOKEN_DOTTED, // a directive or a suffix, with its dot
    TOKEN_NUMBER,
    TOKEN_STRING, // with its quotes
    TOKEN_MARK,
} TokenKind;

// A token is also a place in the text: lexing can go on from any copy of one.
typedef struct {
    TokenKind kind;
    Name name;
    uint32_t line;
} Token;

typedef enum { BOUND_VARIABLE, BOUND_FUNCTION, BOUND_REGISTER, BOUND_LABEL } BindingKind;

// What a name stands for. In a Map of bindings, a new one hides older ones of the same name.
typedef struct Binding {
    Name name;
    struct Binding *older; // with the same hash
    BindingKind kind;
    union {
        PtxVariable *variable;
        PtxFunction *function;
        struct Mnemonic *mnemonic;
        const char *string;
        PtxOperand *targets; // a label of .branchtargets
    };
    bool is_weak;
    PtxType type;    // of a register
    uint8_t vector;  // likewise
    uint32_t depth;  // of its scope
    uint32_t number; // a label's instruction or offset; a register declaration's serial number
    uint32_t range;  // N in %r<N>
} Binding;

typedef struct {
    char *text;     // terminated
    Map symbols;    // bindings
    Map files;      // paths, by number
    Map base_names; // bindings of paths
    LIST(Token) string_sections;
    Map string_labels; // bindings of offsets in `strings`, which is decoded on first use
    LIST(char) strings;
} Unit;

// A global or constant variable in a body, which was declared when the body was skipped.
typedef struct Hoisted {
    PtxVariable *variable;
    const char *statement;
    Token after;
    struct Hoisted *next;
} Hoisted;

typedef struct PtxBody {
    Unit *unit;
    Token start; // the opening brace
    const char *end;
    Token unknown_directive; // in the header; TOKEN_END if there is none
    Hoisted *hoisted;
    bool *results_in_registers, *parameters_in_registers; // each: declared as .reg
    PtxFunction *aliased;
    bool is_parsed;
    PtxError *error; // why it does not parse
    const PtxKernel *kernel;
} PtxBody;

typedef struct {
    Name name;
    PtxOperand *operand;
    uint32_t line;
} LabelUse;

// The state of the body that is being parsed.
typedef struct {
    PtxFunction *function;
    Arena scratch;
    Map names;
    LIST(Binding *) bindings; // of the open scopes, in order
    uint32_t depth, declaration_count;
    Map register_indexes; // by declaration and number
    Map locations;        // the latest, by file, line and column
    const PtxLocation *location;
    bool ends_in_label;
    uint32_t used_bytes;       // as a pragma says of the next instruction, or 0
    LIST(LabelUse) label_uses; // not yet resolved
    LIST(PtxInstruction) instructions;
    LIST(PtxRegister) registers;
    LIST(PtxVariable *) variables;
} Draft;

typedef struct PtxParser {
    PtxModule *module;
    Arena *arena;
    bool narrows_doubles; // a unit has the target option map_f64_to_f32
    pthread_mutex_t lock; // over the parser, and all that it adds to the module after loading
    Unit *units, *unit;
    size_t unit_count;
    Token token;
    const char *previous_end;
    unsigned nesting;
    jmp_buf failure;
    PtxError *error;
    Map exported;  // bindings that units share
    Map findable;  // bindings for look-up from outside
    Map mnemonics; // bindings
    Map hoisted;   // the last variable of each such statement, by the statement's address
    LIST(PtxFunction *) functions;
    LIST(PtxVariable *) variables;
    LIST(uint8_t) initial;
    LIST(PtxRelocation) relocations;
    bool knows_taken_addresses;
    Draft draft;
} Parser;

#define KEEP_LIST(parser, list) \
    arena_copy((parser)->arena, (list)->items, (list)->count * sizeof(typeof(*(list)->items)))

// lexer.c
Token ptx_token_after(Token token);
void ptx_advance(Parser *parser);
Name ptx_take(Parser *parser, TokenKind kind, const char *what);
void ptx_expect(Parser *parser, const char *text);
void ptx_skip_statement(Parser *parser);
bool ptx_skip_block(Token *place, unsigned *depth);
_Noreturn void ptx_fail(Parser *parser, PtxStatus status, const char *format, ...)
    PRINTF_LIKE(3, 4);
_Noreturn void ptx_expected(Parser *parser, const char *what);
void ptx_require_room(Parser *parser, size_t size); // see base/reserve.h

static inline bool looking_at(const Parser *parser, const char *text)
{
    return name_is(parser->token.name, text);
}

static inline bool accept_token(Parser *parser, const char *text)
{
    if (!looking_at(parser, text))
        return false;
    ptx_advance(parser);
    return true;
}

// names.c
Binding *ptx_lookup(const Map *map, Name name);
Binding *ptx_bind(Arena *arena, Map *map, Name name, Binding meaning);
void ptx_unbind(Map *map, const Binding *binding);
PtxType ptx_type_named(Name name);
PtxSpace ptx_space_named(Name name);
int ptx_modifier_named(Name name); // or -1
int ptx_special_named(Name name);  // or -1

// expression.c
typedef struct {
    PtxType type; // PTX_S64, PTX_U64, PTX_F64, or PTX_F32 for a 0f literal
    uint64_t bits;
} Constant;

Constant ptx_expression(Parser *parser);
uint64_t ptx_integer(Parser *parser);
uint64_t ptx_offset(Parser *parser);
uint64_t ptx_number(Parser *parser, uint64_t most);
uint64_t ptx_constant_as(Parser *parser, Constant constant, PtxType type);

// declaration.c
typedef struct {
    PtxVariable variable;
    Name name;
    bool is_register, is_unsized;
    uint8_t vector;
    uint32_t range;
    uint32_t dimension_count;
    uint64_t strides[MOST_DIMENSIONS + 2]; // the size of the whole, of a row, ... of an element
} Declaration;

bool ptx_at_declaration(const Parser *parser);
Declaration ptx_specifiers(Parser *parser);
Declaration ptx_declarator(Parser *parser, const Declaration *specifiers);
void ptx_initializer(Parser *parser, const Declaration *declaration, PtxVariable *variable,
                     const Hoisted *neighbors);

// header.c
PtxFunction ptx_function_header(Parser *parser, Name *name);
_Noreturn void ptx_unknown_directive(Parser *parser);

// unit.c
bool ptx_read_units(Parser *parser, const PtxText *units);

// locations.c
void ptx_file_directive(Parser *parser);
void ptx_loc_directive(Parser *parser);

// language.c
void ptx_recognize_language(Parser *parser);

// body.c
bool ptx_parse_body(PtxFunction *function, PtxError *error); // with the lock held
void ptx_emit(Parser *parser, const PtxInstruction *instruction);
void ptx_emit_transfer(Parser *parser, const PtxInstruction *cause, PtxOpcode opcode,
                       PtxVariable *variable, PtxOperand value);
void ptx_emit_return(Parser *parser, const PtxInstruction *instruction);
PtxVariable *ptx_add_variable(Parser *parser, PtxVariable *variable);

// operand.c: operands as written, before an instruction gives them a type
PtxOperand ptx_operand(Parser *parser);
PtxOperand ptx_register_operand(Parser *parser, const Binding *binding, Name name, uint32_t number);

// instruction.c
void ptx_instruction(Parser *parser);

// signature.c and fit.c
typedef struct Mnemonic {
    PtxInstruction instruction; // without operands
    struct Form *forms;
    uint32_t form_count;
} Mnemonic;

void ptx_read_signature(Parser *parser, Mnemonic *mnemonic, Name name);
PtxOperand *ptx_fit_operands(Parser *parser, const Mnemonic *mnemonic, Name name,
                             const PtxOperand *written, uint32_t count);
PtxOperand ptx_fit_value(Parser *parser, PtxOperand written, PtxType type, bool is_written);
