/*
 * Puts the stacks of pool threads below the Python lines that they work for (links.h). A gap frame
 * marks the joint, in place of the frames that started the thread. Only the capture in memory
 * changes.
 */
#pragma once

#include "analysis/pools/links.h"

/* From then on, every pass over the samples gives the grafted stacks. */
void graft_pool_threads(struct capture *capture);

/* Adds stacks to a capture, and can take them out again so that more of its file can be read. */
struct grafter {
    struct capture *capture;
    size_t string_count, frame_count, stack_count; /* as they were read */
    struct map markers;                            /* module -> frame */
    struct map stacks;                             /* parent << 32 | frame -> stack */
    struct map grafted;                            /* line << 32 | work -> stack */
    VECTOR(frame_id) path;
};

void grafter_init(struct grafter *grafter, struct capture *capture);

/* Leaves what was added in the capture. Accepts a zeroed one. */
void grafter_deinit(struct grafter *grafter);

stack_id grafter_graft(struct grafter *grafter, stack_id line, stack_id work);

/* Takes out what was added, and ends the grafter. */
void grafter_undo(struct grafter *grafter);
