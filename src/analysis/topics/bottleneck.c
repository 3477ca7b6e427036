#include "analysis/topics/bottleneck.h"

#include "base/cleanup.h"
#include "capture/waits_on.h"

static enum bottleneck_kind kind_of_call(const struct view *view, string_id syscall)
{
    enum wait_kind kind = view->waits.calls[syscall];
    if (kind == WAIT_LOCK || kind == WAIT_SLEEP)
        return kind == WAIT_LOCK ? BOTTLENECK_LOCKS : BOTTLENECK_SLEEP;
    return kind == WAIT_CHILD ? BOTTLENECK_CHILDREN : BOTTLENECK_IO;
}

static enum bottleneck_kind judge(const struct bottleneck *found, uint64_t main_sleep_ns)
{
    const uint64_t *ns = found->ns;
    uint64_t busy = MIN(ns[BOTTLENECK_CPU] + found->ready_ns, found->elapsed_ns);
    uint64_t locked_ns = ns[BOTTLENECK_CONTENTION];
    bool locks_lead = locked_ns > ns[BOTTLENECK_GIL] && locked_ns > found->subject_ns;
    if (locks_lead && locked_ns > ns[BOTTLENECK_CPU] && locked_ns > found->elapsed_ns / 2)
        return BOTTLENECK_CONTENTION;
    if (busy < found->elapsed_ns / 2) {
        /* Then another thread's I/O is likelier to be a listener's than what the program needs. */
        if (main_sleep_ns >= (found->elapsed_ns - busy) / 2)
            return BOTTLENECK_SLEEP;
        for (int kind = BOTTLENECK_IO; kind <= BOTTLENECK_LOCKS; kind++) {
            /* A child that is recorded tells what its parent waits for. */
            bool is_explained = kind == BOTTLENECK_CHILDREN && ns[BOTTLENECK_SLEEP] >= ns[kind] / 2;
            if (ns[kind] >= (found->elapsed_ns - busy) / 2 && !is_explained)
                return kind;
        }
    }
    if (ns[BOTTLENECK_GC] > ns[BOTTLENECK_CPU] / 3)
        return BOTTLENECK_GC;
    if (ns[BOTTLENECK_GIL] > busy / 3)
        return locked_ns > ns[BOTTLENECK_GIL] ? BOTTLENECK_CONTENTION : BOTTLENECK_GIL;
    if (ns[BOTTLENECK_WORLD] > ns[BOTTLENECK_CPU] / 3)
        return BOTTLENECK_WORLD;
    return busy >= found->elapsed_ns / 3 ? BOTTLENECK_CPU : BOTTLENECK_NONE;
}

/* A wait that is no thread's idleness. `subjects` has the time of each, by name and system call. */
static void add_named_wait(struct bottleneck *found, struct map *subjects,
                           const struct capture *capture, const struct capture_sample *sample)
{
    string_id name = waits_on(capture, sample->labels);
    uint64_t key = (uint64_t)name << 32 | sample->syscall;
    if (subject_is_lock(subject_kind_of(capture_string(capture, name))))
        found->ns[BOTTLENECK_CONTENTION] += sample->weight_ns;
    else if (name)
        map_put(subjects, key, (map_get(subjects, key) + sample->weight_ns) | 1);
}

static void choose_subject(struct bottleneck *found, const struct map *subjects)
{
    map_for_each(entry, subjects) {
        if (entry->value > found->subject_ns && entry->value >= found->elapsed_ns / 10) {
            found->subject_ns = entry->value;
            found->subject = (string_id)(entry->key >> 32);
            found->syscall = (string_id)entry->key;
        }
    }
}

struct bottleneck bottleneck_of(const struct view *view)
{
    const struct capture *capture = view->capture;
    struct bottleneck found = {.elapsed_ns = view_clamp(view, capture->end_ns) -
                                             view_clamp(view, capture->session.start_ns)};
    if (view->is_in_span) /* the time between the spans would count as idle */
        return found;
    uint64_t main_sleep_ns = 0;
    cleanup(map_deinit) struct map calls = {0};
    cleanup(map_deinit) struct map subjects = {0};
    cleanup(capture_events_deinit) struct capture_events events = {.capture = capture};
    for (struct capture_sample sample; capture_next_sample(&events, &sample);) {
        enum verdict verdict = view_judge(view, &sample);
        if (verdict == VERDICT_OTHER_THREAD || verdict == VERDICT_OTHER_TIME)
            continue;
        const struct capture_thread *thread = &capture->threads.data[sample.thread];
        if (sample.syscall && thread->process == 1 &&
            thread->tid == capture->processes.data[1].pid &&
            wait_kind_of(&view->waits, &sample) == WAIT_SLEEP)
            main_sleep_ns += sample.weight_ns;
        if (sample.state == STATE_CPU) {
            found.ns[BOTTLENECK_CPU] += sample.weight_ns;
            found.ns[BOTTLENECK_GC] += sample.flags & SAMPLE_IN_GC ? sample.weight_ns : 0;
        } else if (sample.state == STATE_GIL_WAIT) {
            found.ns[BOTTLENECK_GIL] += sample.weight_ns;
        } else if (sample.flags & SAMPLE_WORLD_STOPPED) {
            found.ns[BOTTLENECK_WORLD] += sample.weight_ns;
        } else if (sample.flags & SAMPLE_READY) {
            found.ready_ns += sample.weight_ns;
        } else if (sample.flags & SAMPLE_SLEEPS) {
            found.ns[BOTTLENECK_SLEEP] += sample.weight_ns;
        } else if (sample.weight_ns && sample.syscall) {
            map_put(&calls, sample.syscall,
                    (map_get(&calls, sample.syscall) + sample.weight_ns) | 1);
            bool is_idle = wait_is_idle(&view->waits, &sample);
            if (is_idle && kind_of_call(view, sample.syscall) == BOTTLENECK_IO)
                found.idle_io_ns += sample.weight_ns;
            if (!is_idle && sample.labels)
                add_named_wait(&found, &subjects, capture, &sample);
        }
    }
    uint64_t most_ns = 0;
    map_for_each(call, &calls) {
        enum bottleneck_kind kind = kind_of_call(view, (string_id)call->key);
        found.ns[kind] += call->value;
        if (kind == BOTTLENECK_IO && call->value > most_ns) {
            most_ns = call->value;
            found.syscall = (string_id)call->key;
        }
    }
    choose_subject(&found, &subjects);
    if (found.elapsed_ns && capture->session.kind == CAPTURE_SAMPLED)
        found.kind = judge(&found, main_sleep_ns);
    return found;
}
