// Conversions between generic addresses and those of a state space.
#pragma once

#include "cpu/op.h"

// For cvta (other than a copy), isspacep, mapa and getctarank.
Handler *convert_choose(const PtxInstruction *instruction);
