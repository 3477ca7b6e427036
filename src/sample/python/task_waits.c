#include "sample/python/task_waits.h"

#include "base/clock.h"
#include "capture/event_names.h"

enum {
    /* A wait is written in parts of this length, so that a kill loses little. */
    LONGEST_EVENT_NS = 1000 * NS_PER_MS,
};

static void write_wait(struct thread *thread, struct task_wait *wait)
{
    struct tracker *tracker = thread_tracker(thread);
    struct capture_event event =
        event_make(tracker->writer, EVENT_TASK_WAIT, thread->id, wait->start_ns,
                   wait->end_ns - wait->start_ns, wait->stack);
    task_add_fields(tracker, &wait->identity, &event);
    if (event.duration_ns)
        capture_add_event(tracker->writer, &event);
    wait->start_ns = wait->end_ns;
}

static void finish_waits(void *state, struct thread *thread, uint64_t now_ns)
{
    (void)now_ns;
    map_for_each(entry, (struct map *)state)
        write_wait(thread, entry->pointer);
}

static void deinit_waits(void *state)
{
    map_deinit_and_free(state);
}

/* handle -> struct task_wait */
static struct map *waits_of(struct thread *thread)
{
    static const struct slot_type type = {sizeof(struct map), .finish = finish_waits,
                                          .deinit = deinit_waits};
    return thread_slot(thread, &type);
}

void task_wait_end(struct thread *thread, uint64_t handle)
{
    struct task_wait *wait = thread ? map_get_pointer(waits_of(thread), handle) : NULL;
    if (!wait)
        return;
    write_wait(thread, wait);
    map_remove(waits_of(thread), handle);
    free(wait);
}

void task_wait_follow(struct thread *thread, uint64_t handle, const struct task_wait *found)
{
    struct task_wait *wait = map_get_pointer(waits_of(thread), handle);
    if (wait && wait->stack == found->stack &&
        memcmp(&wait->identity, &found->identity, sizeof found->identity) == 0) {
        wait->end_ns = found->end_ns;
    } else {
        task_wait_end(thread, handle);
        wait = xmemdup(found, sizeof *found);
        map_put_pointer(waits_of(thread), handle, wait);
    }
    if (wait->end_ns - wait->start_ns >= LONGEST_EVENT_NS)
        write_wait(thread, wait);
}
