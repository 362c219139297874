// What happens to the device when its process forks or ends.
#pragma once

#include "base/base.h"

// Called once, when CUDA is initialized.
void process_start(void);

// As with NVIDIA's driver, the child of a process that has initialized CUDA cannot use it.
bool process_is_forked(void);
