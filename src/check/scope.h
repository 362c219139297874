// The scope that an instruction's modifiers give it.
#pragma once

#include "check/order.h"
#include "ptx/module.h"

Scope scope_of(const PtxInstruction *instruction, Scope fallback); // if they name no scope
