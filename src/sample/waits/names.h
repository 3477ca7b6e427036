/* Gives waits the label of capture/waits_on.h. */
#pragma once

#include "abi/descriptor.h"
#include "sample/tracker.h"
#include "target/proc/sockets.h"

struct socket_reader *sockets_of(struct process *process);

/* Appends a name such as "tcp 127.0.0.1:5432", or nothing if they have none. */
void descriptors_put_name(const struct descriptors *descriptors, struct buffer *out);

/*
 * The set with just that label; 0 for "". A capture keeps so many names of each kind, and later
 * ones have only their first word.
 */
label_set_id wait_labels(struct tracker *tracker, const char *name);
