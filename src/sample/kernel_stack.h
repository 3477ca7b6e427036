/* A thread's kernel frames. Both ways give them innermost first, and return how many there are. */
#pragma once

#include "sample/bpf/object.h"
#include "sample/tracker.h"

/* From the addresses in a BPF record. A wait's stack ends where it called the scheduler. */
size_t kernel_stack_name(struct tracker *tracker, const struct sampler_object *object,
                         const uint64_t *addresses, size_t address_count, bool is_wait,
                         frame_id frames[KERNEL_DEPTH_LIMIT]);

/* From /proc, for a blocked thread. Only root gets any. */
size_t kernel_stack_read(struct tracker *tracker, const struct thread *thread,
                         frame_id frames[KERNEL_DEPTH_LIMIT]);
