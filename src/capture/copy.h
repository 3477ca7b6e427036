/* Carries definitions from one capture into another, each when it is first asked for. */
#pragma once

#include "capture/read/reader.h"
#include "capture/write/writer.h"

struct capture_copy {
    const struct capture *from; /* its stacks are as recorded */
    struct capture_writer *to;
    /* Tells JIT code apart from that of another process with the same pid; or 0. */
    string_id jit_identity;

    /* By the ids of `from`; 0 for what has not been copied. */
    string_id *strings;
    module_id *modules;
    frame_id *frames;
    stack_id *stacks;
    measure_id *measures;
    label_set_id *label_sets;
    VECTOR(uint32_t) path;
};

void capture_copy_init(struct capture_copy *copy, const struct capture *from,
                       struct capture_writer *to);

/* Accepts a zeroed one. */
void capture_copy_deinit(struct capture_copy *copy);

/* Each takes an id of `from`, or 0, and returns that of `to`. */
string_id copy_string(struct capture_copy *copy, string_id id);
module_id copy_module(struct capture_copy *copy, module_id id);
frame_id copy_frame(struct capture_copy *copy, frame_id id);
stack_id copy_stack(struct capture_copy *copy, stack_id id);
measure_id copy_measure(struct capture_copy *copy, measure_id id);
label_set_id copy_labels(struct capture_copy *copy, label_set_id id);

/* These give the same with the ids of `to`, and write only what it refers to. */
struct capture_process copy_process(struct capture_copy *copy, struct capture_process process);
struct capture_session copy_session(struct capture_copy *copy);
