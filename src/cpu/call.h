// Calls of device functions, and returns from them.
#pragma once

#include "cpu/decode/decoder.h"

Chooser choose_call;
Handler return_to_caller;
