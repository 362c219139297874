// Makes a handler of each row of specialized.def. A row's form is a constant, so the compiler
// reduces the lane function to what that form needs and turns the loop over lanes into vector code.
#include "cpu/compute/specialized.h"

#include "cpu/compute/approximate.h"
#include "cpu/compute/bits.h"
#include "cpu/compute/compare.h"
#include "cpu/compute/convert.h"
#include "cpu/compute/general.h"
#include "cpu/compute/integer.h"

// clang-format off
#define LANE_BITS_FROM(n) 1U << (n), 2U << (n), 4U << (n), 8U << (n), 16U << (n), 32U << (n), 64U << (n), 128U << (n)
// clang-format on
static const uint32_t lane_bits[WARP_SIZE] = {LANE_BITS_FROM(0), LANE_BITS_FROM(8),
                                              LANE_BITS_FROM(16), LANE_BITS_FROM(24)};

// gcc unrolls after it has vectorized, clang before.
#ifdef __clang__
#define VECTORIZED _Pragma("clang loop interleave_count(4)")
#else
#define VECTORIZED UNROLLED
#endif

// A shape has a letter for each operand: p for a predicate, w for a word, d for a double word, and
// i for a word that is an immediate, so the same in every lane. Results come first, in capitals.
ALWAYS_INLINE unsigned result_count(const char *shape)
{
    return shape[1] == 'W' ? 2 : 1;
}

// The `nth` input's register, or NULL if there are fewer.
ALWAYS_INLINE const void *input_data(const Registers *registers, const Op *op, const char *shape,
                                     unsigned nth)
{
    unsigned at = result_count(shape) + nth;
    return at < __builtin_strlen(shape) ? slot_data(registers, op->slots[at]) : NULL;
}

ALWAYS_INLINE uint64_t input_value(const void *data, const char *shape, unsigned nth, unsigned lane)
{
    unsigned at = result_count(shape) + nth;
    switch (at < __builtin_strlen(shape) ? shape[at] : 0) {
    case 'w':
        return ((const uint32_t *)data)[lane];
    case 'i':
        return *(const uint32_t *)data;
    case 'd':
        return ((const uint64_t *)data)[lane];
    case 'p':
        return (uint64_t)(int64_t) - (int32_t)((*(const LaneMask *)data & lane_bits[lane]) != 0);
    default:
        return 0;
    }
}

ALWAYS_INLINE bool has_nan(const uint64_t *values)
{
    typedef double DoubleChunk __attribute__((vector_size(CHUNK_BYTES), may_alias, aligned(4)));
    WideChunk numbers = ~(WideChunk){0};
    UNROLLED
    for (unsigned lane = 0; lane < WARP_SIZE; lane += CHUNK_WIDES) {
        DoubleChunk chunk = *(const DoubleChunk *)(values + lane), same = chunk;
        numbers &= (WideChunk)(chunk == same);
    }
    return mask_of_wide_chunk(numbers) != low_bits(CHUNK_WIDES);
}

ALWAYS_INLINE bool reads_carry(LaneFunction *function)
{
    return function == integer_addc || function == integer_subc || function == integer_madc;
}

// The results wait in arrays until every input is read; once the loop is unrolled, those are vector
// registers. Inactive lanes are computed too, which no lane function minds. False, with nothing
// written, if the form keeps the host's NaN and there is one.
ALWAYS_INLINE bool run_all_lanes(Registers *registers, const Op *op, LaneFunction *function,
                                 const Form *form, const char *shape)
{
    const void *a = input_data(registers, op, shape, 0), *b = input_data(registers, op, shape, 1);
    const void *c = input_data(registers, op, shape, 2), *d = input_data(registers, op, shape, 3);
    LaneMask carries =
        reads_carry(function) ? *(LaneMask *)slot_data(registers, op->detail->carry) : 0;
    bool on_halves = form_has(form, FORM_PAIRS) && function != convert_cvt_pair;
    uint32_t words[WARP_SIZE], seconds[WARP_SIZE];
    uint64_t wides[WARP_SIZE];
    VECTORIZED
    for (unsigned at = 0; at < WARP_SIZE; at++) {
        Lane lane = {input_value(a, shape, 0, at), input_value(b, shape, 1, at),
                     input_value(c, shape, 2, at), input_value(d, shape, 3, at),
                     .carry = carries & lane_bits[at]};
        uint64_t result = on_halves ? on_both_halves(function, form, &lane) : function(form, &lane);
        words[at] = shape[0] == 'P' ? -(uint32_t)result : (uint32_t)result;
        wides[at] = shape[0] == 'P' ? -result : result;
        seconds[at] = form_has(form, FORM_CC) ? -(uint32_t)lane.carry : (uint32_t)lane.second;
    }
    if (form->keeps_host_nan && UNLIKELY(has_nan(wides)))
        return false;
    void *to = slot_data(registers, op->slots[0]);
    LaneMask active = registers->active;
    if (form_has(form, FORM_CC))
        copy_predicate(slot_data(registers, op->detail->carry), mask_of_words(seconds), active);
    if (result_count(shape) == 2)
        copy_words(slot_data(registers, op->slots[1]), seconds, active);
    // A compiler would turn the loop of a plain copy into one through memory.
    if (shape[0] == 'D')
        copy_wides(to, function == bits_mov ? a : wides, active);
    else if (shape[0] == 'W')
        copy_words(to, function == bits_mov ? a : words, active);
    else
        copy_predicate(to, shape[1] == 'd' ? mask_of_wides(wides) : mask_of_words(words), active);
    return true;
}

// Logic is the same in every bit, so one call does all lanes of predicates.
ALWAYS_INLINE void run_on_masks(Registers *registers, const Op *op, LaneFunction *function,
                                const Form *form, const char *shape)
{
    Lane lane = {*(const LaneMask *)slot_data(registers, op->slots[1])};
    if (shape[2])
        lane.b = *(const LaneMask *)slot_data(registers, op->slots[2]);
    copy_predicate(slot_data(registers, op->slots[0]), (LaneMask)function(form, &lane),
                   registers->active);
}

#define SPECIALIZED(name, opcode, function, shape, ...)                 \
    static const Op *name(Registers *registers, const Op *op)           \
    {                                                                   \
        static const Form form = {__VA_ARGS__};                         \
        if ((shape)[1] == 'p')                                          \
            run_on_masks(registers, op, function, &form, shape);        \
        else if (!run_all_lanes(registers, op, function, &form, shape)) \
            return run_lane_by_lane(registers, op);                     \
        return op + 1;                                                  \
    }
#include "cpu/compute/specialized.def"
#undef SPECIALIZED

typedef struct {
    PtxOpcode opcode;
    char shape[OP_SLOTS + 1];
    Handler *handler;
    Form form;
} Row;

static const Row rows[] = {
#define SPECIALIZED(name, opcode, function, shape, ...) {opcode, shape, name, {__VA_ARGS__}},
#include "cpu/compute/specialized.def"
#undef SPECIALIZED
};

// Leaves out of a form what makes no difference to its result, so that fewer rows are needed.
static Row simplified(const Meaning *meaning, PtxOpcode opcode)
{
    Row row = {opcode, .form = meaning->form};
    Form *form = &row.form;
    form->flags &= ~(uint32_t)FORM_SPELLING;
    bool is_equality = form->outcomes == IF_EQUAL || form->outcomes == IF_DIFFERENT;
    if (meaning->ignores_type && form->type.class != PTX_PREDICATE) {
        form->type = is_double(form->type) ? (Number)B64 : (Number)B32;
    } else if ((opcode == PTX_SHR && form->type.class == PTX_BITS) ||
               (opcode == PTX_SETP && is_equality && form->type.class != PTX_FLOAT)) {
        form->type.class = PTX_UNSIGNED;
    } else if (opcode == PTX_MAD && form->type.class == PTX_FLOAT) {
        row.opcode = PTX_FMA;
    } else if ((opcode == PTX_RCP || opcode == PTX_SQRT) && !is_double(form->type)) {
        form->flags &= ~(uint32_t)FORM_APPROX;
    }
    return row;
}

// An immediate also does where a row asks for any word.
static bool fits_shape(const char *asked, const char *given)
{
    for (unsigned at = 0; at < OP_SLOTS; at++)
        if (asked[at] != given[at] && (asked[at] != 'w' || given[at] != 'i'))
            return false;
    return true;
}

static bool are_alike(const Row *a, const Row *b)
{
    const Form *x = &a->form, *y = &b->form;
    return a->opcode == b->opcode && x->flags == y->flags && x->outcomes == y->outcomes &&
           x->rounding == y->rounding && x->variant == y->variant &&
           !memcmp(&x->type, &y->type, sizeof x->type) &&
           !memcmp(&x->source, &y->source, sizeof x->source) && fits_shape(a->shape, b->shape);
}

Handler *specialized_handler(const Meaning *meaning, const OpDetail *detail)
{
    if (detail->operand_count > OP_SLOTS)
        return NULL;
    Row wanted = simplified(meaning, detail->instruction->opcode);
    for (unsigned at = 0; at < detail->operand_count; at++) {
        const Operand *operand = &detail->operands[at];
        wanted.shape[at] = (operand->source->is_written ? "PWD" : "pwd")[operand->width];
        if (wanted.shape[at] == 'w' && operand->source->kind == PTX_OPERAND_IMMEDIATE)
            wanted.shape[at] = 'i';
    }
    for (const Row *row = rows; row < rows + COUNT_OF(rows); row++)
        if (are_alike(row, &wanted))
            return row->handler;
    return NULL;
}
