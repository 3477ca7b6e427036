/*
 * The source behind --memory. It has the sampling agents (agent/sample/allocations/) sample
 * allocations, and writes those and their frees to the capture.
 */
#pragma once

#include "alloc/options.h"
#include "sample/sampler.h"

/*
 * It must come before the back end among the sources, so as to read what a killed process has left
 * while that is still known. `may_stop` is as for in_process_sampler_create.
 */
struct error *allocations_create(struct sampler *sampler, struct memory_interval interval,
                                 bool may_stop, struct source **source) must_check;

/* Before the back end attaches to that process. */
void allocations_enter(struct source *source, pid_t pid, bool launched);
