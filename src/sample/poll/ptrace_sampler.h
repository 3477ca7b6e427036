/* The back end that stops threads with ptrace to sample them. */
#pragma once

#include "sample/sampler.h"

/* The kernel detaches from the targets, without disturbing them, when the calling thread ends. */
struct sampler *ptrace_sampler_create(struct tracker *tracker,
                                      const struct sampler_options *options);
