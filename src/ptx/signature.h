// The operands that one mnemonic takes: a row's notation with its types and modifiers filled in.
#pragma once

#include "ptx/parser.h"

enum { ANY_LENGTH = MOST_LIST_ELEMENTS + 1 };

typedef struct {
    PtxType type;    // of a leaf; of the coordinates in an address
    uint32_t length; // of a list; 0 for a scalar. For coordinates, the least
    bool is_address, is_read, is_written, is_constant, is_optional;
    bool may_be_negated, may_be_wider, may_be_split, may_have_selector;
    bool may_have_predicate, needs_predicate;
} Slot;

typedef struct Form {
    Slot slots[MOST_OPERANDS];
    uint32_t count, required;
} Form;
