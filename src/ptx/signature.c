// Reads the operand notation of instructions.def for one mnemonic.
#include "ptx/signature.h"

enum { MOST_FORMS = 3 };

typedef struct {
    Parser *parser;
    const PtxInstruction *instruction;
    Name name;
} Reader;

static _Noreturn void refuse(const Reader *reader, const char *complaint)
{
    ptx_fail(reader->parser, PTX_MALFORMED, "`%.*s` %s", SHOW(reader->name), complaint);
}

// `names` are separated by slashes.
static bool has_any(const PtxInstruction *instruction, Name names)
{
    for (const char *at = names.text, *end = at + names.length; at < end;) {
        const char *slash = memchr(at, '/', (size_t)(end - at));
        Name name = {at, (uint32_t)((slash ? slash : end) - at)};
        if (ptx_has(instruction, (PtxModifier)ptx_modifier_named(name)))
            return true;
        at += name.length + 1;
    }
    return false;
}

static bool holds(const PtxInstruction *instruction, Name condition)
{
    if (condition.text[0] == '.')
        return has_any(instruction, (Name){condition.text + 1, condition.length - 1});
    if (name_is(condition, "packs"))
        return ptx_type(instruction->types[0])->elements == 2 && instruction->types[1] == PTX_F32;
    return instruction->type_count == condition.text[0] - '0';
}

static PtxType nth_type(const Reader *reader, int nth)
{
    if (nth >= reader->instruction->type_count)
        refuse(reader, "lacks a type");
    return reader->instruction->types[nth];
}

static PtxType widened(const Reader *reader, PtxType type)
{
    if (type != PTX_U16 && type != PTX_U32 && type != PTX_S16 && type != PTX_S32)
        refuse(reader, "needs an integer type of 16 or 32 bits");
    return type == PTX_U16   ? PTX_U32
           : type == PTX_U32 ? PTX_U64
           : type == PTX_S16 ? PTX_S32
                             : PTX_S64;
}

static PtxType type_of(const Reader *reader, Name word)
{
    if (word.text[0] == 'T')
        return nth_type(reader, word.text[1] - '0');
    if (word.text[0] != 'W')
        return ptx_type_named(word);
    PtxType type = nth_type(reader, 0);
    return ptx_has(reader->instruction, PTX_MOD_WIDE) ? widened(reader, type) : type;
}

static PtxType matrix_type(const Reader *reader, char matrix)
{
    const PtxInstruction *instruction = reader->instruction;
    if (instruction->opcode == PTX_WMMA_LOAD || instruction->opcode == PTX_WMMA_STORE)
        return nth_type(reader, 0);
    if (instruction->opcode == PTX_WMMA_MMA && instruction->type_count == 2)
        return matrix == 'A' || matrix == 'B' ? PTX_F16 : nth_type(reader, matrix == 'C');
    return nth_type(reader, matrix == 'D' ? 0 : matrix - 'A' + 1);
}

// A fragment is one thread's equal share of a matrix, with the exceptions below (ISA 9.7.14).
static void fragment(const Reader *reader, char matrix, Slot *slot)
{
    const PtxInstruction *instruction = reader->instruction;
    PtxType type = matrix_type(reader, matrix);
    uint32_t m = instruction->m, n = instruction->n, k = instruction->k;
    uint32_t cells = matrix == 'A' ? m * k : matrix == 'B' ? k * n : m * n;
    uint32_t threads = instruction->opcode == PTX_WGMMA_MMA_ASYNC ? 128 : 32;
    if (matrix == 'A' && has_any(instruction, name_of("sp/sp::ordered_metadata")))
        cells /= 2;
    if (instruction->opcode == PTX_MMA && m == 8 && k == 4 && instruction->types[1] == PTX_F16)
        threads = 8; // four separate products
    slot->length = cells * ptx_type(type)->bits / threads / (type == PTX_F64 ? 64 : 32);
    bool is_wmma = instruction->opcode != PTX_MMA && instruction->opcode != PTX_WGMMA_MMA_ASYNC;
    if (is_wmma && type == PTX_F16 && (matrix == 'A' || matrix == 'B'))
        slot->length = 8; // with repeats
    if (!k || !slot->length || slot->length > 128)
        refuse(reader, "has no valid matrix shape");
    bool is_whole = type == PTX_F32 || type == PTX_F64 || type == PTX_S32;
    slot->type = is_whole ? type : type == PTX_F16 ? PTX_F16X2 : PTX_B32;
}

typedef struct {
    PtxModifier modifier;
    uint32_t value;
} Choice;

static uint32_t choose(const Reader *reader, const Choice *choices, size_t count,
                       const char *complaint)
{
    for (size_t at = 0; at < count; at++)
        if (ptx_has(reader->instruction, choices[at].modifier))
            return choices[at].value;
    refuse(reader, complaint);
}

static void base(const Reader *reader, Name word, Slot *slot)
{
    static const Choice matrices[] = {{PTX_MOD_A, 'A'}, {PTX_MOD_B, 'B'}, {PTX_MOD_C, 'C'}};
    static const Choice counts[] = {{PTX_MOD_X1, 1}, {PTX_MOD_X2, 2}, {PTX_MOD_X4, 4}};
    static const Choice geometries[] = {
        {PTX_MOD_1D, 1},    {PTX_MOD_2D, 2},   {PTX_MOD_3D, 3},    {PTX_MOD_4D, 4},
        {PTX_MOD_5D, 5},    {PTX_MOD_A1D, 2},  {PTX_MOD_A2D, 3},   {PTX_MOD_CUBE, 3},
        {PTX_MOD_ACUBE, 4}, {PTX_MOD_2DMS, 3}, {PTX_MOD_A2DMS, 4},
    };
    char first = word.text[0];
    slot->is_address = first == '[';
    if (slot->is_address && word.length > 2) {
        slot->type = type_of(reader, (Name){word.text + 1, word.length - 2});
        slot->length = choose(reader, geometries, COUNT_OF(geometries), "lacks a geometry");
    } else if (first >= 'A' && first <= 'D') {
        fragment(reader, first, slot);
    } else if (first == 'F') {
        fragment(reader, (char)choose(reader, matrices, 3, "lacks .a, .b or .c"), slot);
    } else if (first == 'X') {
        slot->type = PTX_B32;
        slot->length = choose(reader, counts, 3, "lacks .x1, .x2 or .x4");
    } else if (!slot->is_address) {
        slot->type = type_of(reader, word);
    }
}

static void vectorize(const Reader *reader, Slot *slot)
{
    uint8_t vector = reader->instruction->vector;
    slot->length = vector > 1 ? vector : 0;
    if (slot->type == PTX_B128 && vector == 1 && !slot->may_be_split) {
        slot->type = PTX_B64;
        slot->length = 2;
    }
}

static void add_slot(const Reader *reader, Name word, Form *form)
{
    const char *end = word.text + word.length, *question = memchr(word.text, '?', word.length);
    if (question && question + 1 < end &&
        !has_any(reader->instruction, (Name){question + 1, (uint32_t)(end - question - 1)}))
        return;
    char mark = word.text[0];
    Slot slot = {.is_read = mark != '=',
                 .is_written = mark == '=' || mark == '+',
                 .is_constant = mark == '#',
                 .may_be_negated = mark == '!',
                 .is_optional = question && question + 1 == end};
    const char *start = word.text + strspn(word.text, "=+#!");
    const char *after = start + strcspn(start, "*{~^|.? ;");
    base(reader, (Name){start, (uint32_t)(after - start)}, &slot);
    size_t marks = strspn(after, "*{~^|.");
    slot.may_be_wider = memchr(after, '~', marks);
    slot.may_be_split = memchr(after, '^', marks) && reader->instruction->vector == 1;
    slot.may_have_selector = memchr(after, '.', marks);
    slot.may_have_predicate = memchr(after, '|', marks);
    slot.needs_predicate = memmem(after, marks, "||", 2);
    if (*after == '{')
        slot.length = ANY_LENGTH;
    if (*after == '*')
        vectorize(reader, &slot);
    bool moves_bytes = slot.may_be_wider || ptx_row(reader->instruction->opcode)->writes_memory;
    if ((slot.type == PTX_B128 && !slot.may_be_split) ||
        (moves_bytes && *start == 'T' && ptx_type(slot.type)->bits < 8))
        refuse(reader, "cannot have this type");
    form->required += !slot.is_optional;
    form->slots[form->count++] = slot;
}

static Name word_at(const char *at)
{
    at += strspn(at, " ");
    return (Name){at, (uint32_t)strcspn(at, " ;")};
}

void ptx_read_signature(Parser *parser, Mnemonic *mnemonic, Name name)
{
    Reader reader = {parser, &mnemonic->instruction, name};
    const PtxRow *row = ptx_row(mnemonic->instruction.opcode);
    if (mnemonic->instruction.vector > 1 && !strchr(row->operands, '*'))
        refuse(&reader, "cannot be a vector instruction");
    Form forms[MOST_FORMS] = {0};
    for (const char *at = row->operands;; at++) {
        Name word = word_at(at);
        at = strchrnul(at, ';');
        bool is_conditional = word.length && word.text[word.length - 1] == ':';
        if (is_conditional && !holds(reader.instruction, (Name){word.text, word.length - 1}))
            continue; // the last form has no condition
        if (is_conditional)
            word = word_at(word.text + word.length);
        for (; word.length && row->family != PTX_BRANCHES; word = word_at(word.text + word.length))
            add_slot(&reader, word, &forms[mnemonic->form_count]);
        mnemonic->form_count++;
        if (is_conditional || !*at)
            break;
    }
    mnemonic->forms = arena_copy(parser->arena, forms, mnemonic->form_count * sizeof *forms);
}
