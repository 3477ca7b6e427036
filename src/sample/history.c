#include "sample/history.h"

#include "capture/copy.h"

void sample_rotate(struct capture_sample *sample, const struct thread *thread,
                   struct capture_copy *copy)
{
    if (!sample->thread)
        return;
    sample->thread = thread->id;
    sample->stack = copy_stack(copy, sample->stack);
    sample->syscall = copy_string(copy, sample->syscall);
    sample->labels = copy_labels(copy, sample->labels);
}

static void rotate_history(void *state, struct thread *thread, struct capture_copy *copy)
{
    struct history *history = state;
    struct task_sighting *task = &history->wait.task;
    if (!history->wait.sample.thread)
        *task = (struct task_sighting){0};
    task->function = copy_string(copy, task->function);
    task->identity.name = copy_string(copy, task->identity.name);
    task->identity.awaited_by = copy_string(copy, task->identity.awaited_by);
    task->identity.await_stack = copy_stack(copy, task->identity.await_stack);
    sample_rotate(&history->wait.sample, thread, copy);
    sample_rotate(&history->last_running, thread, copy);
    sample_rotate(&history->last_waiting, thread, copy);
}

struct history *history_of(struct thread *thread)
{
    static const struct slot_type type = {sizeof(struct history), .rotate = rotate_history};
    return thread_slot(thread, &type);
}
