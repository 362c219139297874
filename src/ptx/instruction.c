// Parses one instruction: its guard, its mnemonic and its operands.
#include "ptx/parser.h"

enum { LONGEST_MNEMONIC = 255 };

// The row with the longest name that the mnemonic starts with.
static PtxOpcode opcode_of(Parser *parser, Name name)
{
    size_t longest = 0;
    PtxOpcode best = PTX_OPCODE_COUNT;
    for (PtxOpcode opcode = 0; opcode < PTX_OPCODE_COUNT; opcode++) {
        const char *row = ptx_row(opcode)->name;
        size_t length = strlen(row);
        if (length > longest && !strncmp(name.text, row, length) &&
            (length == name.length || name.text[length] == '.')) {
            best = opcode;
            longest = length;
        }
    }
    if (!longest)
        ptx_fail(parser, PTX_UNSUPPORTED, "the instruction `%.*s` is not supported", SHOW(name));
    return best;
}

// m16n8k16 or m8n8
static bool read_shape(PtxInstruction *instruction, Name word)
{
    unsigned long sizes[3] = {0};
    const char *at = word.text, *end = at + word.length;
    for (int part = 0; part < 3 && at < end; part++) {
        char *next;
        if (at[0] != "mnk"[part] || at[1] < '1' || at[1] > '9')
            return false;
        sizes[part] = strtoul(at + 1, &next, 10);
        if (sizes[part] > 256)
            return false;
        at = next;
    }
    if (at != end || !sizes[1])
        return false;
    instruction->m = (uint16_t)sizes[0];
    instruction->n = (uint16_t)sizes[1];
    instruction->k = (uint16_t)sizes[2];
    return true;
}

static void add_suffix(Parser *parser, PtxInstruction *instruction, Name word, Name whole)
{
    PtxType type = ptx_type_named(word);
    PtxSpace space = ptx_space_named(word);
    int modifier = ptx_modifier_named(word);
    if (type && instruction->type_count < PTX_MOST_TYPES)
        instruction->types[instruction->type_count++] = type;
    else if (space && !instruction->spaces[1])
        instruction->spaces[instruction->spaces[0] != PTX_SPACE_GENERIC] = space;
    else if (modifier >= 0 && instruction->modifier_count < PTX_MOST_MODIFIERS)
        instruction->modifiers[instruction->modifier_count++] = (PtxModifier)modifier;
    else if (type || space || modifier >= 0)
        ptx_fail(parser, PTX_MALFORMED, "`%.*s` has too many suffixes", SHOW(whole));
    else if (name_is(word, "v2") || name_is(word, "v4") || name_is(word, "v8"))
        instruction->vector = (uint8_t)(word.text[1] - '0');
    else if (!read_shape(instruction, word))
        ptx_fail(parser, PTX_UNSUPPORTED, "`.%.*s` in `%.*s` is not supported", SHOW(word),
                 SHOW(whole));
}

// `name` is terminated.
static Mnemonic *decode_mnemonic(Parser *parser, Name name)
{
    Mnemonic *mnemonic = ARENA_NEW(parser->arena, Mnemonic);
    PtxInstruction *instruction = &mnemonic->instruction;
    instruction->opcode = opcode_of(parser, name);
    instruction->vector = 1;
    for (const char *at = name.text + strlen(ptx_row(instruction->opcode)->name); *at;) {
        Name word = {at + 1, (uint32_t)strcspn(at + 1, ".")};
        add_suffix(parser, instruction, word, name);
        at = word.text + word.length;
    }
    for (unsigned at = 0; parser->narrows_doubles && at < instruction->type_count; at++)
        if (instruction->types[at] == PTX_F64)
            ptx_fail(parser, PTX_UNSUPPORTED,
                     "`%.*s` is not supported with the target `map_f64_to_f32`", SHOW(name));
    ptx_read_signature(parser, mnemonic, name);
    return mnemonic;
}

// A module has few different mnemonics, so each is decoded once.
static const Binding *mnemonic(Parser *parser)
{
    char text[LONGEST_MNEMONIC];
    Name name = {text, 0};
    if (parser->token.kind != TOKEN_WORD)
        ptx_expected(parser, "an instruction");
    do {
        Name part = parser->token.name;
        if (part.length > sizeof text - name.length)
            ptx_expected(parser, "a shorter instruction name");
        memcpy(text + name.length, part.text, part.length);
        name.length += part.length;
        ptx_advance(parser);
    } while (parser->token.kind == TOKEN_DOTTED);
    const Binding *known = ptx_lookup(&parser->mnemonics, name);
    if (known)
        return known;
    name.text = arena_string(parser->arena, text, name.length);
    return ptx_bind(parser->arena, &parser->mnemonics, name,
                    (Binding){.mnemonic = decode_mnemonic(parser, name)});
}

typedef struct {
    PtxOperand *written;
    uint32_t count;
} CallList;

static CallList call_list(Parser *parser)
{
    PtxOperand written[MOST_LIST_ELEMENTS];
    uint32_t count = 0;
    ptx_expect(parser, "(");
    while (!accept_token(parser, ")")) {
        if (count == MOST_LIST_ELEMENTS)
            ptx_fail(parser, PTX_UNSUPPORTED, "a call has more than %d arguments", count);
        if (count)
            ptx_expect(parser, ",");
        written[count++] = ptx_operand(parser);
    }
    return (CallList){arena_copy(&parser->draft.scratch, written, count * sizeof *written), count};
}

// The .param variable that carries an argument or result. `formal` is NULL in an indirect call.
static PtxVariable *carrier(Parser *parser, const PtxOperand *written, const PtxVariable *formal)
{
    if (written->kind == PTX_OPERAND_VARIABLE) {
        PtxVariable *variable = written->variable;
        if (variable->space != PTX_SPACE_PARAM || written->value)
            ptx_fail(parser, PTX_MALFORMED, "`%s` in a call is no .param", variable->name);
        if (formal && formal->size && formal->size != variable->size)
            ptx_fail(parser, PTX_MALFORMED, "`%s` and `%s` differ in size", variable->name,
                     formal->name);
        return variable;
    }
    if (!formal && written->kind != PTX_OPERAND_REGISTER)
        ptx_fail(parser, PTX_UNSUPPORTED, "an indirect call can pass only .param and registers");
    PtxVariable variable = {.name = "argument", .space = PTX_SPACE_PARAM};
    variable.type = formal ? formal->type : written->type;
    variable.size = formal ? formal->size : ptx_type(variable.type)->bits / 8U;
    variable.alignment = formal ? formal->alignment : 8;
    return ptx_add_variable(parser, &variable);
}

static PtxOperand carriers(Parser *parser, CallList list, PtxVariable **formals, bool are_results)
{
    PtxOperand *elements = ARENA_ARRAY(parser->arena, PtxOperand, list.count);
    for (uint32_t at = 0; at < list.count; at++) {
        PtxVariable *variable = carrier(parser, &list.written[at], formals ? formals[at] : NULL);
        elements[at] = (PtxOperand){.kind = PTX_OPERAND_VARIABLE,
                                    .type = variable->type,
                                    .is_read = !are_results,
                                    .is_written = are_results,
                                    .variable = variable};
    }
    return (PtxOperand){.kind = PTX_OPERAND_LIST, .count = list.count, .elements = elements};
}

static void transfer_registers(Parser *parser, const PtxInstruction *call, PtxOpcode opcode,
                               CallList list)
{
    const PtxOperand *variables = call->operands[opcode == PTX_LD ? 0 : 2].elements;
    for (uint32_t at = 0; at < list.count; at++)
        if (list.written[at].kind != PTX_OPERAND_VARIABLE)
            ptx_emit_transfer(parser, call, opcode, variables[at].variable, list.written[at]);
}

static PtxOperand call_target(Parser *parser, PtxOperand written, CallList results,
                              CallList arguments)
{
    if (written.kind == PTX_OPERAND_REGISTER)
        return ptx_fit_value(parser, written, PTX_U64, false);
    const PtxFunction *callee = written.function;
    if (!callee || callee->is_kernel)
        ptx_fail(parser, PTX_MALFORMED, "a call needs a .func, or a register with its address");
    if (callee->parameter_count != arguments.count || callee->result_count != results.count)
        ptx_fail(parser, PTX_MALFORMED,
                 "%.160s has %u parameters and %u results, but the call has %u and %u",
                 callee->name, callee->parameter_count, callee->result_count, arguments.count,
                 results.count);
    written.type = PTX_U64;
    written.is_read = true;
    return written;
}

// Stops on the semicolon, so that a failure after it still has the instruction's line.
static void end_text(Parser *parser, PtxInstruction *instruction)
{
    if (!looking_at(parser, ";"))
        ptx_expected(parser, "`;`");
    instruction->text_length = (uint32_t)(parser->token.name.text + 1 - instruction->text);
}

static void call(Parser *parser, PtxInstruction *instruction)
{
    CallList results = {0}, arguments = {0};
    if (looking_at(parser, "(")) {
        results = call_list(parser);
        ptx_expect(parser, ",");
    }
    PtxOperand target = ptx_operand(parser);
    bool has_more = accept_token(parser, ",");
    if (has_more && looking_at(parser, "(")) {
        arguments = call_list(parser);
        has_more = accept_token(parser, ",");
    }
    if (has_more)
        ptx_take(parser, TOKEN_WORD, "a prototype or a list of targets");
    end_text(parser, instruction);
    const PtxFunction *callee = target.function;
    PtxOperand *operands = instruction->operands = ARENA_ARRAY(parser->arena, PtxOperand, 3);
    instruction->operand_count = 3;
    operands[1] = call_target(parser, target, results, arguments);
    operands[0] = carriers(parser, results, callee ? callee->results : NULL, true);
    operands[2] = carriers(parser, arguments, callee ? callee->parameters : NULL, false);
    transfer_registers(parser, instruction, PTX_ST, arguments);
    ptx_emit(parser, instruction);
    transfer_registers(parser, instruction, PTX_LD, results);
}

static void branch(Parser *parser, PtxInstruction *instruction)
{
    instruction->operand_count = 1;
    instruction->operands = ARENA_NEW(parser->arena, PtxOperand);
    LabelUse use = {.operand = instruction->operands, .line = instruction->line};
    use.name = ptx_take(parser, TOKEN_WORD, "a label");
    LIST_ADD(&parser->draft.label_uses, use);
}

static void indexed_branch(Parser *parser, PtxInstruction *instruction)
{
    instruction->operand_count = 2;
    instruction->operands = ARENA_ARRAY(parser->arena, PtxOperand, 2);
    instruction->operands[0] = ptx_fit_value(parser, ptx_operand(parser), PTX_U32, false);
    ptx_expect(parser, ",");
    const Binding *list = ptx_lookup(&parser->draft.names, parser->token.name);
    if (!list || list->kind != BOUND_LABEL || !list->targets)
        ptx_expected(parser, "the label of an earlier .branchtargets");
    instruction->operands[1] = *list->targets;
    ptx_advance(parser);
}

static void operands(Parser *parser, PtxInstruction *instruction, const Binding *known)
{
    PtxOperand written[MOST_OPERANDS];
    uint32_t count = 0;
    if (!looking_at(parser, ";")) {
        do
            written[count++] = ptx_operand(parser);
        while (count < MOST_OPERANDS && accept_token(parser, ","));
    }
    end_text(parser, instruction);
    instruction->operand_count = count;
    instruction->operands = ptx_fit_operands(parser, known->mnemonic, known->name, written, count);
}

void ptx_instruction(Parser *parser)
{
    Token start = parser->token;
    PtxOperand guard = {0};
    bool is_guarded = accept_token(parser, "@");
    if (is_guarded) {
        guard = ptx_operand(parser);
        if (guard.kind != PTX_OPERAND_REGISTER || guard.type != PTX_PRED)
            ptx_fail(parser, PTX_MALFORMED, "a guard must be a predicate register");
    }
    const Binding *known = mnemonic(parser);
    PtxInstruction instruction = known->mnemonic->instruction;
    instruction.guard = is_guarded ? (int32_t)guard.index : PTX_UNGUARDED;
    instruction.guard_negated = guard.is_negated;
    instruction.location = parser->draft.location;
    instruction.function = parser->draft.function;
    instruction.line = start.line;
    instruction.text = start.name.text;
    if (instruction.opcode == PTX_CALL) {
        call(parser, &instruction);
    } else {
        if (instruction.opcode == PTX_BRA)
            branch(parser, &instruction);
        else if (instruction.opcode == PTX_BRX_IDX)
            indexed_branch(parser, &instruction);
        else
            operands(parser, &instruction, known);
        end_text(parser, &instruction);
        (instruction.opcode == PTX_RET ? ptx_emit_return : ptx_emit)(parser, &instruction);
    }
    ptx_advance(parser);
}
