/* The BPF program, which is embedded in the binary: loading it, and its maps. */
#pragma once

#include <bpf/libbpf.h>

#include "abi/ring.h"
#include "base/error.h"

/* A zeroed one is not loaded. */
struct sampler_object {
    struct sampler_settings settings;
    struct bpf_object *object;
    struct bpf_link *links[4], *crash_link;
    int tick_program, fault_program, name_program, ring, processes, threads,
        interpreters; /* descriptors that it owns */

    /* These are mapped, so that using them takes no system call. */
    struct step_slot *steps;
    volatile uint64_t *span_threads;
    volatile uint64_t *tick_ns; /* the time that a tick stands for from now on */
    volatile struct sampler_counters *counters;
};

/* Loads the program and attaches its life-cycle hooks. `object` needs deinit either way. */
struct error *sampler_object_load(struct sampler_object *object, uint64_t period_ns,
                                  bool follow_children, bool samples_faults,
                                  enum unwind_method method) must_check;

/* Loads the programs for probes, on the maps of `shared`; or returns NULL. Any thread may. */
struct bpf_object *sampler_object_load_probes(const struct sampler_object *shared);

void sampler_object_set_paused(const struct sampler_object *object, bool paused);

void sampler_object_deinit(struct sampler_object *object);

/* Fills in `query->name`. False if the kernel has no name for the address. */
bool sampler_object_name_address(const struct sampler_object *object, struct kernel_name *query);
