/* Gives threads the names that `threading` has for them, which the kernel has only from 3.14. */
#pragma once

#include <stdint.h>

struct tracker;

/* Call it often: it keeps to a small share of a CPU. A process's first thread keeps its name. */
void thread_names_update(struct tracker *tracker, uint64_t now_ns);
