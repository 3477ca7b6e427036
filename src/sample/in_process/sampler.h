/*
 * The back end for an ordinary user. An agent in each process takes the CPU samples, on timers of
 * each thread's CPU time. Waits are read from outside, and so is a process without an agent.
 * Nothing is stopped for a sample.
 */
#pragma once

#include "sample/sampler.h"

struct link;

/* Unless `may_stop`, a running process gets no agent, since loading one takes a brief stop. */
struct error *in_process_sampler_create(struct tracker *tracker,
                                        const struct sampler_options *options, bool may_stop,
                                        struct sampler **sampler) must_check;

/* Its link to the agents, or NULL if it is another back end. */
struct link *in_process_sampler_link(struct sampler *sampler);

/* NULL if it can work here. */
struct error *in_process_sampler_probe(void) must_check;
