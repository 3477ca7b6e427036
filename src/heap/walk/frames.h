/* The variables and stacks of frames. Before 3.11 a frame is the frame object itself. */
#pragma once

#include "heap/walk/state.h"

/* The frame's code object, or 0 if it has none. */
uint64_t frame_code(struct walk *walk, uint64_t frame);

/* Adds the frame's edges. A running frame does not say how much of its stack is in use. */
void read_frame(struct walk *walk, uint64_t frame, bool is_running);

/* Both add the object's edges, and return its size. */
uint64_t read_frame_object(struct walk *walk, uint64_t object);
uint64_t read_generator(struct walk *walk, uint64_t generator, uint64_t basic_size);
