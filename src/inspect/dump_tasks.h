/* Takes together the suspended tasks and greenlets of a dump that stand at the same place. */
#pragma once

#include "inspect/dump_stack.h"

struct task_group {
    struct dump_task *first;
    size_t count;
    bool is_own; /* its stack has a line of the user's */
    struct buffer heading;
};

typedef VECTOR(struct task_group) task_groups;

void task_groups_deinit(task_groups *groups);

/* The user's own come first, and among those the largest. With `are_apart`, each group is of one.
 */
void group_tasks(const struct view *view, const struct dump_process *process, bool are_apart,
                 task_groups *groups);
