/*
 * The ptrace back end under --nonblocking. It never attaches, so it has no registers of a running
 * thread and no events: it reads Python frames as they move, and polls /proc for the rest.
 */
#pragma once

#include "sample/sampler.h"

/* Needs the rights of ptrace. */
struct sampler *nonblocking_sampler_create(struct tracker *tracker,
                                           const struct sampler_options *options);
