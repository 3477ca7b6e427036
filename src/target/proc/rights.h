/* What the kernel lets pyweft itself do. */
#pragma once

#include <linux/capability.h>
#include <stdbool.h>

#include "base/error.h"

bool has_capability(int capability);

/*
 * Whether kernel.perf_event_paranoid is above 2. Only Debian's and Ubuntu's kernels know such
 * levels, at which CAP_PERFMON is not enough for perf events: they want CAP_SYS_ADMIN.
 */
bool perf_needs_admin(void);

/* Gives `error`, a refusal of perf_event_open, the cure that holds on this machine. */
struct error *perf_refusal_cure(struct error *error);
