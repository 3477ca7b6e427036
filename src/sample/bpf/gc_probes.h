/*
 * Attaches bpf/collections.h to the processes whose interpreter has the static probes. Loading it,
 * and each change to a probe, takes the kernel tens of milliseconds, so a thread does that.
 *
 * A uprobe is a breakpoint in the code, which kills a program that runs a copy of its code, as
 * huge-page loaders do. So this is only for --exact-gc.
 */
#pragma once

#include "sample/bpf/object.h"
#include "sample/tracker.h"

struct gc_probes;

/* `object` must outlive it. */
struct gc_probes *gc_probes_create(const struct sampler_object *object);

/* Takes every probe out again. Accepts NULL. */
void gc_probes_destroy(struct gc_probes *probes);

/* Catches up with the processes that have come and gone. Without probes, samples have to do. */
void gc_probes_update(struct gc_probes *probes, struct tracker *tracker, uint64_t now_ns);
