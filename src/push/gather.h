/* Makes a batch of a capture. */
#pragma once

#include "analysis/view_options.h"
#include "push/series.h"

/* `heap` replaces the view's mode, unless it is NULL. */
void batch_from_capture(const struct capture *capture, const struct view_options *options,
                        const struct heap_type *heap, const struct identity *identity,
                        struct series *series, struct batch *batch);
