#include "sample/poll/running_thread.h"

enum {
    WALK_ATTEMPTS = 8
};

/* The outermost frame of a walk that met nothing amiss, or 0. */
static uint64_t sound_root(const struct snapshot *snapshot, const struct code_table *codes)
{
    for (size_t i = 0; i < snapshot->python_count; i++) {
        const struct python_entry *entry = &snapshot->python[i];
        if (entry->kind == PYTHON_BROKEN ||
            (entry->kind == PYTHON_FRAME && !code_table_has(codes, entry->value)))
            return 0;
    }
    return snapshot->python_count ? snapshot->python[snapshot->python_count - 1].value | 1 : 1;
}

/* A chain that changes while it is read mostly ends early, so two walks must reach one root. */
void running_thread_copy(struct outside *outside, struct thread *thread, uint64_t now_ns)
{
    static const struct python_entry torn[] = {
        {.kind = PYTHON_BEGIN}, {.kind = PYTHON_BROKEN}, {.kind = PYTHON_END}};
    struct registers registers = {.thread_pointer = outside_thread_pointer(thread)};
    uint64_t last_root = 0;
    int attempt = 0;
    for (; attempt < WALK_ATTEMPTS; attempt++) {
        outside_prepare(outside, thread, now_ns);
        outside_copy(outside, thread, &registers);
        outside_keep_footprint(outside, thread);
        uint64_t root = sound_root(&outside->snapshot, &thread->process->codes);
        if (root && root == last_root)
            break;
        last_root = root ? root : last_root;
    }
    if (attempt == WALK_ATTEMPTS) {
        outside->snapshot.python = torn;
        outside->snapshot.python_count = ARRAY_SIZE(torn);
    }
}

void running_thread_sample(struct poller *poller, struct thread *thread, uint64_t now_ns)
{
    struct registers registers = {.thread_pointer = outside_thread_pointer(thread)};
    if (poller_wants_snapshot(poller, thread, &registers))
        running_thread_copy(&poller->sampler.outside, thread, now_ns);
    poller_record_running(poller, thread, false, now_ns);
}
