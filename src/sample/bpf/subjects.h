/* The names of the subjects that bpf/descriptors.h gives to waits. */
#pragma once

#include "abi/ring.h"
#include "sample/tracker.h"

void subjects_add(struct tracker *tracker, const struct ring_descriptors *record);

/* As wait_labels gives them. 0 for a subject that is 0, or that has no name. */
label_set_id subject_labels(struct tracker *tracker, uint64_t subject);
