/*
 * The BPF back end. The kernel takes the samples; this side wakes a few hundred times a second to
 * decode them in a batch, and to look at the threads that are blocked.
 */
#pragma once

#include "sample/sampler.h"

/* Fails, with the reason, if BPF cannot be used here. */
struct error *bpf_sampler_create(struct tracker *tracker, const struct sampler_options *options,
                                 struct sampler **sampler) must_check;
