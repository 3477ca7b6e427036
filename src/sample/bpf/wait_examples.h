/* The stacks that snapshots have shown for one key of waits (abi/ring.h). */
#pragma once

#include "abi/ring.h"
#include "process/registry.h"

enum {
    WAIT_EXAMPLE_LIMIT = 16
};

/* A zeroed one is empty. Most keys have one stack, but the native callers are not in the key. */
struct wait_examples {
    VECTOR(struct wait_example {
        struct capture_sample sample;
        float seen[WAIT_CLASSES]; /* how often at each length; older sightings count less */
    })
    list;
    uint64_t added_ns;
};

void wait_examples_deinit(struct wait_examples *examples);
void wait_examples_rotate(struct wait_examples *examples, struct capture_copy *copy);

void wait_examples_add(struct wait_examples *examples, const struct capture_sample *wait,
                       unsigned length_class);

/* Divides the time of each class among the examples that were seen at that length, or nearest it.
 */
void wait_examples_divide(const struct wait_examples *examples, const uint64_t ns[WAIT_CLASSES],
                          uint64_t shares[WAIT_EXAMPLE_LIMIT]);

/* Threads with the same Python stack share their examples. NULL if there are none for that key. */
struct wait_examples *wait_examples_find(struct process *process, uint64_t key);
struct wait_examples *wait_examples_get(struct process *process, uint64_t key, uint64_t now_ns);
