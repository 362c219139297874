#define SECOND
#include "two_modules.cu"
