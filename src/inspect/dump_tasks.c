#include "inspect/dump_tasks.h"

#include <xxhash.h>

#include "analysis/explain/lines.h"
#include "base/cleanup.h"
#include "base/text/text.h"
#include "base/text/units.h"

enum {
    NAMES_SHOWN = 3
};

void task_groups_deinit(task_groups *groups)
{
    vector_for_each(group, groups)
        buffer_deinit(&group->heading);
    vector_deinit(groups);
}

/* Until the group is complete, its heading is the list of names. */
static void add_member(struct task_group *group, struct dump_task *task)
{
    if (++group->count > NAMES_SHOWN || !task->place.name.size)
        return;
    text_put(&group->heading, group->heading.size ? ", \"" : "\"");
    buffer_put(&group->heading, task->place.name.data, task->place.name.size);
    text_put(&group->heading, "\"");
}

static void finish_heading(struct task_group *group)
{
    cleanup(buffer_deinit) struct buffer names = group->heading;
    struct buffer *text = &group->heading;
    *text = (struct buffer){0};
    bool is_greenlet = group->first->is_greenlet;
    if (group->count == 1) {
        buffer_printf(text, "%s%s%s", is_greenlet ? "Greenlet" : "Task", names.size ? " " : "",
                      buffer_str(&names).data);
    } else {
        buffer_printf(text, "%s %s", format_count(group->count).text,
                      is_greenlet ? "greenlets" : "tasks");
        if (names.size)
            buffer_printf(text, " (%s%s)", buffer_str(&names).data,
                          group->count > NAMES_SHOWN ? ", ..." : "");
    }
    text_put(text, ": suspended");
    if (group->first->peer.size)
        buffer_printf(text, " on %s", buffer_str(&group->first->peer).data);
    if (group->first->place.span.size)
        buffer_printf(text, " in span \"%s\"", buffer_str(&group->first->place.span).data);
}

DEFINE_ORDER(compare_groups, struct task_group,
             COMPARE(b->is_own, a->is_own) ?: COMPARE(b->count, a->count) ?: COMPARE(a->first, b->first))

void group_tasks(const struct view *view, const struct dump_process *process, bool are_apart,
                 task_groups *groups)
{
    cleanup(map_deinit) struct map places = {0}; /* -> 1 + the index of its group */
    vector_for_each(task, &process->tasks) {
        node_id stack = dump_visible_stack(view, &task->place);
        if (!stack || !dump_shows_thread(view, &task->place))
            continue;
        uint64_t key = XXH3_64bits_withSeed(task->place.span.data, task->place.span.size,
                                            2 * (uint64_t)stack + !task->is_greenlet);
        key = XXH3_64bits_withSeed(task->peer.data, task->peer.size, key);
        if (are_apart || !map_get(&places, key)) {
            vector_push(groups, (struct task_group){task, .is_own = own_site_of(view, stack)});
            map_put(&places, key, groups->size);
        }
        add_member(&groups->data[map_get(&places, key) - 1], task);
    }
    vector_for_each(group, groups)
        finish_heading(group);
    vector_sort(groups, compare_groups);
}
