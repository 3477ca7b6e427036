/* Sets of labels that are put together from others. */
#pragma once

#include "capture/write/writer.h"

/* The labels of `first`, and then those of `second`. Either may be 0. */
label_set_id capture_join_labels(struct capture_writer *writer, label_set_id first,
                                 label_set_id second);
