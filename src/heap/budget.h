/* How much memory pyweft may take without putting the target, or the machine, at risk. */
#pragma once

#include <stdint.h>

#include "base/error.h"

/* The least of what the machine, pyweft's cgroups and its resource limits leave. */
uint64_t budget_available(void);

/* If memory runs out all the same, this has the kernel kill pyweft rather than its target. */
void budget_volunteer(void);

/* Fails, with the cure, if `needed` is above `budget`. */
struct error *budget_check(uint64_t budget, uint64_t needed) must_check;
