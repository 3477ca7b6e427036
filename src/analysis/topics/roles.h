/*
 * What a process is there for, judged by what it runs. A command line does not tell: a trainer and
 * the data loaders that it forks have the same one.
 */
#pragma once

#include "analysis/view.h"

struct role_table {
    const struct view *view;
    uint32_t *names;       /* by function id; the same on hosts that install a program elsewhere */
    uint32_t *generations; /* by process id: how many of its ancestors were recorded */
};

struct role {
    struct map functions;       /* all that it was seen to run, as a set of `names` */
    VECTOR(uint32_t) main_path; /* those on the one call path that has most of its work */
    uint32_t generation;
};

/* The view's stacks must be whole, and have no lines. */
void role_table_init(struct role_table *table, const struct view *view);
void role_table_deinit(struct role_table *table);

/* `work` maps nodes of the view's stacks to time. `process` is 0 for the role of a whole host. */
void role_init(struct role *role, const struct role_table *table, process_id process,
               const struct map *work);
void role_deinit(struct role *role);

/*
 * Whether `other` mostly does what `busier` does too. The reverse need not hold, since a straggler
 * may spend most of its time on what makes it one. Between a parent and a child it must.
 */
bool role_is_shared(const struct role *busier, const struct role *other);
