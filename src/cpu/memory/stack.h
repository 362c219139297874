// alloca, stacksave and stackrestore.
#pragma once

#include "cpu/op.h"

Handler stack_allocate, stack_save, stack_restore;
