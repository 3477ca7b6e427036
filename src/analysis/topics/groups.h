/* The time of each rank, host, process or cgroup, and the one that the others have to wait for. */
#pragma once

#include "analysis/time/timeline.h"
#include "analysis/topics/roles.h"

enum group_kind {
    GROUP_RANK,
    GROUP_HOST,
    GROUP_PROCESS,
    GROUP_CGROUP, /* these do different jobs, so none is a straggler */
};

struct group {
    process_id process; /* its first one */
    uint64_t key;       /* ranks are plus 1, and 0 has the processes without one */
    /* A rank that waits for another mostly spins, so time in communication is kept apart. */
    uint64_t work_ns, communication_ns;
    struct map work;  /* the innermost Python function, or else the innermost one -> ns */
    struct map nodes; /* of the view's stacks -> ns of work */
    struct role role;
};

struct groups {
    struct view_options options;
    struct timeline timeline;
    VECTOR(struct group) list; /* by key */

    /* If one works clearly longer than the median of its peers. */
    const struct group *straggler;
    uint64_t usual_ns;
    function_id culprit; /* where it has most of its excess */
    uint64_t culprit_ns, culprit_usual_ns;
};

/* `capture` and `options` must outlive the groups. */
void groups_init(struct groups *groups, const struct capture *capture,
                 const struct view_options *options, enum group_kind kind);
void groups_deinit(struct groups *groups);
