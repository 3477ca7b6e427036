#include "sample/bpf/waits.h"

#include <bpf/bpf.h>
#include <errno.h>

#include "base/clock.h"
#include "process/span_history.h"
#include "sample/bpf/subjects.h"
#include "sample/bpf/wait_pools.h"
#include "sample/cpu_account.h"
#include "sample/kernel_stack.h"
#include "sample/waits/blocked_thread.h"

enum {
    SHARING_INTERVAL_NS = 50 * NS_PER_MS,
    SPANS_LEASE_NS = 2000 * NS_PER_MS, /* see SPAN_THREAD_SLOTS */
};

struct waiter {
    uint64_t attached_ns;
    /* Of the wait in the thread's history. The time of the event before it names it. */
    uint64_t seen_ns, key, subject;
    uint64_t shared_ns, spans_until_ns;
    bool is_owing;
};

static void end_wait(struct thread *thread, const struct waiter *waiter, uint64_t key,
                     uint64_t length_ns)
{
    struct history *history = history_of(thread);
    struct capture_sample *wait = &history->wait.sample;
    uint64_t written_ns = wait->time_ns - waiter->seen_ns; /* by flushes */
    wait->weight_ns = length_ns - MIN(length_ns, written_ns);
    write_wait_so_far(thread_tracker(thread), thread);
    history->last_waiting = *wait;
    wait_pools_add_example(thread, key, waiter->subject != 0, wait, length_ns);
    if (length_ns >= LONG_WAIT_NS)
        wait_pools_add_long_wait(thread, waiter->seen_ns, waiter->seen_ns + length_ns);
    wait->thread = 0;
}

static void finish_waiter(void *state, struct thread *thread, uint64_t now_ns)
{
    const struct waiter *waiter = state;
    if (is_in_wait(thread) && now_ns > waiter->seen_ns) {
        uint64_t length_ns = now_ns - waiter->seen_ns;
        end_wait(thread, waiter, wait_key_with_length(waiter->key, length_ns), length_ns);
    }
    wait_pools_close(thread, now_ns);
}

static struct waiter *waiter_of(struct thread *thread)
{
    static const struct slot_type type = {sizeof(struct waiter), .finish = finish_waiter,
                                          .has_no_ids = true};
    return thread_slot(thread, &type);
}

void bpf_waits_deinit(struct bpf_waits *waits)
{
    vector_deinit(&waits->owing);
}

void bpf_waits_follow(struct bpf_waits *waits, struct thread *thread, bool anew, uint64_t now_ns)
{
    struct followed_thread followed = {
        .image = thread->process->image,
        .pid = (uint32_t)thread->process->pid,
        .is_off = true,
        .is_announced = true,
        .seen_ns = now_ns,
        .wait_key = WAIT_KEY_UNKNOWN,
        .pooled_since_ns = now_ns,
    };
    int result = bpf_map_update_elem(waits->object->threads, &thread->tid, &followed,
                                     anew ? BPF_EXIST : BPF_NOEXIST);
    if (result == 0) {
        waiter_of(thread)->attached_ns = now_ns;
        thread->active_until_ns = 0;
    }
    waits->lost_threads += result == -E2BIG;
}

void bpf_waits_saw_running(struct thread *thread, uint64_t now_ns)
{
    if (waiter_of(thread)->seen_ns < now_ns)
        history_of(thread)->wait.sample.thread = 0;
    thread->active_until_ns = now_ns + LONG_WAIT_NS;
}

/* Has the kernel report each wait of a thread that enters spans. */
static void follow_spans(struct bpf_waits *waits, struct thread *thread, uint64_t now_ns)
{
    struct waiter *waiter = waiter_of(thread);
    if (now_ns + SPANS_LEASE_NS / 2 < waiter->spans_until_ns || !span_changed_ns(thread, now_ns))
        return;
    waiter->spans_until_ns = now_ns + SPANS_LEASE_NS;
    waits->object->span_threads[(uint32_t)thread->tid % SPAN_THREAD_SLOTS] = waiter->spans_until_ns;
}

static void set_wait(struct thread *thread, const struct observation *wait, uint64_t key,
                     uint64_t subject, uint64_t seen_ns)
{
    struct waiter *waiter = waiter_of(thread);
    history_of(thread)->wait = *wait;
    if (subject)
        history_of(thread)->wait.sample.labels = subject_labels(thread_tracker(thread), subject);
    waiter->key = key;
    waiter->subject = subject;
    waiter->seen_ns = seen_ns;
}

void bpf_waits_begin(struct bpf_waits *waits, struct thread *thread, const struct observation *wait,
                     const struct ring_sample *record)
{
    uint64_t now_ns = wait->sample.time_ns, key = record->wait_key;
    set_wait(thread, wait, key, record->wait_subject, now_ns);
    follow_spans(waits, thread, now_ns);
    /* If it seems to stay ready for long, it may have run and gone to sleep unseen. */
    thread->active_until_ns =
        wait_key_is_ready(key) ? now_ns + LONG_WAIT_NS : wait_retry_ns(wait, now_ns, now_ns);
}

static void add_time(struct bpf_waits *waits, struct thread *thread, struct wait_pool pool,
                     uint64_t span_ns, uint64_t end_ns)
{
    struct waiter *waiter = waiter_of(thread);
    if (!pool.ns)
        return;
    struct pooled_waits time = {pool.key, subject_labels(waits->tracker, pool.subject), span_ns};
    wait_pools_add_time(thread, time, pool.ns, end_ns);
    follow_spans(waits, thread, end_ns);
    if (!waiter->is_owing)
        vector_push(&waits->owing, thread->tid);
    waiter->is_owing = true;
}

static void add_wait(struct bpf_waits *waits, struct thread *thread, const struct ring_wake *wake)
{
    uint64_t end_ns = wake->event.time_ns;
    add_time(waits, thread, (struct wait_pool){wake->key, wake->subject, wake->length_ns},
             span_changed_ns(thread, end_ns - wake->length_ns / 2), end_ns);
}

void bpf_waits_take_wake(struct bpf_waits *waits, const struct ring_wake *wake)
{
    struct thread *thread = registry_thread(waits->tracker->registry, (pid_t)wake->event.tid);
    if (!thread)
        return;
    struct waiter *waiter = waiter_of(thread);
    uint64_t end_ns = wake->event.time_ns;
    if (is_in_wait(thread) && waiter->seen_ns == wake->seen_ns) {
        end_wait(thread, waiter, wake->key, wake->length_ns);
    } else if (wake->seen_ns != waiter->attached_ns || wake->length_ns >= LONG_WAIT_NS) {
        /* By itself, so that it keeps its place in time. */
        wait_pools_share(thread, end_ns);
        add_wait(waits, thread, wake);
        if (wait_pools_share(thread, end_ns) && wake->length_ns >= LONG_WAIT_NS)
            wait_pools_add_long_wait(thread, end_ns - wake->length_ns, end_ns);
    }
    history_of(thread)->wait.sample.thread = 0;
    thread->active_until_ns = end_ns + LONG_WAIT_NS;
}

void bpf_waits_take_brief_wake(struct bpf_waits *waits, const struct ring_wake *wake)
{
    struct thread *thread = registry_thread(waits->tracker->registry, (pid_t)wake->event.tid);
    if (thread)
        add_wait(waits, thread, wake);
}

void bpf_waits_take_pool(struct bpf_waits *waits, const struct ring_pool *pool)
{
    struct thread *thread = registry_thread(waits->tracker->registry, (pid_t)pool->event.tid);
    if (thread)
        add_time(waits, thread, pool->pool, 0, pool->event.time_ns);
}

static void share_pools(struct bpf_waits *waits, uint64_t now_ns)
{
    size_t kept = 0;
    vector_for_each(tid, &waits->owing) {
        struct thread *thread = registry_thread(waits->tracker->registry, *tid);
        struct waiter *waiter = thread ? waiter_of(thread) : NULL;
        if (waiter && waiter->is_owing && now_ns >= waiter->shared_ns + SHARING_INTERVAL_NS) {
            waiter->shared_ns = now_ns;
            waiter->is_owing = !wait_pools_share(thread, now_ns);
        }
        if (waiter && waiter->is_owing)
            waits->owing.data[kept++] = *tid;
    }
    waits->owing.size = kept;
}

struct visit {
    struct bpf_waits *waits;
    struct outside *outside;
};

static void look_at(void *context, struct thread *thread, uint64_t drained_ns)
{
    const struct visit *visit = context;
    struct tracker *tracker = visit->waits->tracker;
    struct waiter *waiter = waiter_of(thread);
    int threads = visit->waits->object->threads;
    struct followed_thread before, after;
    thread->active_until_ns = drained_ns + LONG_WAIT_NS;
    if (!thread->process->has_program || bpf_map_lookup_elem(threads, &thread->tid, &before) < 0)
        return;
    /*
     * The kernel reports the end of a wait only if it is announced, or long. A thread that seems to
     * be running, but that no tick finds, has left its CPU unseen.
     */
    uint64_t due_ns = before.seen_ns + LONG_WAIT_NS + (before.is_off ? 0 : tracker->period_ns);
    if (before.seen_ns != waiter->attached_ns && due_ns > drained_ns) {
        thread->active_until_ns = due_ns;
        return;
    }
    struct blocked_call call;
    if (wait_key_is_ready(before.wait_key) && thread_read_call(thread, &call) == ACTIVITY_RUNNING)
        return;
    frame_id kernel[KERNEL_DEPTH_LIMIT];
    size_t count = kernel_stack_read(tracker, thread, kernel);
    /* What the kernel found as the wait began is the better word on its descriptors. */
    struct wait_reading reading = {kernel, count, .skips_descriptors = before.wait_subject != 0};
    if (wait_read(visit->outside, thread, &reading) != WAIT_READ ||
        bpf_map_lookup_elem(threads, &thread->tid, &after) < 0 || after.seen_ns != before.seen_ns)
        return;

    struct observation *wait = &history_of(thread)->wait;
    bool is_known = is_in_wait(thread) && waiter->seen_ns == before.seen_ns;
    reading.wait.sample.time_ns = is_known ? wait->sample.time_ns : before.seen_ns;
    if (is_known && wait->sample.labels)
        reading.wait.sample.labels = wait->sample.labels;
    set_wait(thread, &reading.wait, before.is_off ? before.wait_key : WAIT_KEY_UNKNOWN,
             before.wait_subject, before.seen_ns);
    thread->active_until_ns = wait_retry_ns(wait, before.seen_ns, drained_ns);
}

void bpf_waits_round(struct bpf_waits *waits, struct sampler *sampler, uint64_t drained_ns)
{
    share_pools(waits, drained_ns);
    sampler->round.is_thrifty = sampler->tracker->is_frugal;
    round_continue(&sampler->round, sampler->tracker, drained_ns, false, look_at,
                   &(struct visit){waits, &sampler->outside});
}

void bpf_waits_collect(struct bpf_waits *waits, uint64_t now_ns)
{
    vector_for_each(each, &waits->tracker->registry->threads) {
        struct thread *thread = *each;
        struct followed_thread followed;
        if (bpf_map_lookup_elem(waits->object->threads, &thread->tid, &followed) < 0)
            continue;
        for (int i = 0; i < POOL_COUNT; i++)
            add_time(waits, thread, followed.pools[i], 0, now_ns);
        cpu_account_add(thread, followed.unsampled_ns);
        uint64_t since_ns = now_ns - MIN(now_ns, followed.seen_ns);
        if (is_in_wait(thread))
            continue;
        if (!followed.is_off)
            cpu_account_add(thread, (int64_t)MIN(since_ns, waits->tracker->period_ns));
        else
            add_time(waits, thread,
                     (struct wait_pool){wait_key_with_length(followed.wait_key, since_ns),
                                        followed.wait_subject, since_ns},
                     0, now_ns);
    }
}
