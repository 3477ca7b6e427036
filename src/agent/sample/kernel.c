#include "agent/sample/kernel.h"

int (*vdso_clock_gettime)(clockid_t clock, struct timespec *time);
