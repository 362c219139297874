// Explains a host access to device memory, before the fault goes on to whoever handled it so far.
#pragma once

void host_faults_watch(void);
