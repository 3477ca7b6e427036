/* A view's weighted stacks that have an instant but no length, by thread and in time order. */
#pragma once

#include "analysis/view.h"

struct amount {
    thread_id thread;
    node_id node; /* of the view's stacks */
    uint64_t time_ns;
    int64_t weight;   /* below 0 for a free, which has the thread and stack of its allocation */
    uint64_t address; /* of an allocation or a free */
    size_t order;     /* among those of one instant */
};

struct amounts {
    VECTOR(struct amount) list;
    const char *why_empty; /* as explain_empty, for a view of values */
};

/* A view of values gives those. A view of samples gives the allocations and frees beside them. */
void amounts_init(struct amounts *amounts, struct view *view);
