// Asynchronous copies of whole ranges and of boxes of tensors, and their relatives (PTX ISA
// 9.7.9.25 to 9.7.9.28).
#pragma once

#include "cpu/decode/decoder.h"

// For those of the families PTX_ACCESSES and PTX_ORDERS; NULL for any other opcode.
Chooser choose_bulk;

Handler bulk_create_policy;
