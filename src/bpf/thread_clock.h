/*
 * Divides a thread's life into running and waiting.
 *
 * The kernel's CPU clock of the thread says how long it has run, and the rest of the time it has
 * waited. Ticks and switches only say when, and in which wait. A kernel need not deliver every
 * switch, so no event is taken to mean that the one before it was delivered.
 */
#pragma once

#include "bpf/pools.h"

enum {
    /* The CPU clock starts and stops a little before the switches. This much is put down to that.
     */
    CLOCK_SKEW_NS = 100000,
};

static const struct followed_thread blank_thread;

abi_inline struct followed_thread *follow_thread(const struct ring_event *event)
{
    struct followed_thread *thread = NULL;
    if (bpf_map_update_elem(&threads, &event->tid, &blank_thread, BPF_ANY) != 0 ||
        !(thread = bpf_map_lookup_elem(&threads, &event->tid))) {
        count(&counters.lost_threads);
        return NULL;
    }
    thread->image = event->image;
    thread->pid = event->pid;
    thread->seen_ns = thread->pooled_since_ns = event->time_ns;
    return thread;
}

struct task_counts {
    uint64_t run_ns, sleeps;
};

abi_inline struct task_counts counts_of(const struct task_struct *task)
{
    return (struct task_counts){task->se.sum_exec_runtime, task->nvcsw};
}

/* At the first sight of a thread that is older than the recording, and has since run `ran_ns`. */
abi_inline void start_clock(struct followed_thread *thread, struct task_counts counts,
                            uint64_t ran_ns)
{
    thread->cpu_ns = counts.run_ns - ran_ns;
    thread->settled_ns = counts.run_ns;
    thread->sleeps = counts.sleeps;
    thread->has_clock = true;
}

/* The longest that a thread can have run unseen: after that, a tick would have found it. */
abi_inline uint64_t longest_run(const struct followed_thread *thread, uint64_t now_ns)
{
    uint64_t elapsed = now_ns - thread->seen_ns;
    return elapsed < settings.period_ns ? elapsed : settings.period_ns;
}

/* A wait with a snapshot, a long one, or one that may be in a span, gets a record of its own. */
static __attribute__((noinline)) void count_wait(struct followed_thread *thread, uint32_t tid,
                                                 uint64_t end_ns, uint64_t length_ns)
{
    uint64_t key = wait_key_with_length(thread->wait_key, length_ns);
    if (wait_key_is_ready(key) && !thread->is_announced)
        thread->ready_ns += length_ns;
    if (!wait_key_is_ready(key))
        callers_earn(thread, length_ns);
    bool is_brief = !thread->is_announced && length_ns < LONG_WAIT_NS, is_sent = false;
    if (!is_brief || has_spans(tid, end_ns)) {
        struct ring_wake wake = {.seen_ns = thread->seen_ns, length_ns, key, thread->wait_subject};
        fill_event(&wake.event, is_brief ? RING_BRIEF_WAKE : RING_WAKE, thread->pid, tid,
                   thread->image);
        wake.event.time_ns = end_ns;
        is_sent = bpf_ringbuf_output(&ring, &wake, sizeof wake, BPF_RB_NO_WAKEUP) == 0;
    }
    if (!is_sent)
        add_to_pool(thread, tid, key, length_ns);
    if (is_brief || !is_sent)
        get_key_slot(thread)->unexplained_ns += length_ns;
}

/*
 * Accounts for the time since the thread's last event, given that its CPU clock now reads `cpu_ns`.
 * `is_running` says whether it had a CPU just before `now_ns`.
 */
abi_inline void advance_clock(struct followed_thread *thread, uint32_t tid, uint64_t now_ns,
                              uint64_t cpu_ns, bool is_running, bool has_slept)
{
    int64_t ran = (int64_t)(cpu_ns - thread->cpu_ns);
    int64_t absent = (int64_t)(now_ns - thread->seen_ns) - ran;
    thread->unsampled_ns += ran;
    thread->unplaced_ns += absent;

    int64_t length = 0;
    if (thread->is_off) {
        /* The wait also makes up for the skew of the runs before it. */
        length = thread->unplaced_ns > absent >> 1 ? thread->unplaced_ns : absent >> 1;
        length = length > 0 ? length : 0;
    } else if (thread->unplaced_ns > CLOCK_SKEW_NS && absent > 0) {
        /* No switch was seen to take the CPU away. If it did not sleep, a hypervisor may have. */
        length = thread->unplaced_ns;
        thread->wait_key = has_slept ? WAIT_KEY_UNKNOWN : WAIT_KEY_READY;
    }
    thread->unplaced_ns -= length;
    if (length || thread->is_announced)
        count_wait(thread, tid, now_ns - (is_running && ran > 0 ? ran : 0), (uint64_t)length);
    thread->is_off = thread->is_announced = false;
    thread->wait_subject = 0;
    thread->seen_ns = now_ns;
    thread->cpu_ns = cpu_ns;
}

/* At a switch the kernel has brought the clock up to date. */
abi_inline void clock_at_switch(struct followed_thread *thread, struct task_counts counts,
                                uint32_t tid, uint64_t now_ns, bool is_leaving, bool is_blocking)
{
    if (!thread->has_clock)
        start_clock(thread, counts, is_leaving ? longest_run(thread, now_ns) / 2 : 0);
    thread->settled_ns = counts.run_ns;
    advance_clock(thread, tid, now_ns, thread->settled_ns, is_leaving,
                  counts.sleeps - thread->sleeps > is_blocking);
    thread->sleeps = counts.sleeps;
}

/*
 * In between, the kernel updates the clock only at its own ticks and when somebody reads it. So the
 * reading is a lower bound, and it is out of date by no more than the time since it last changed.
 */
abi_inline void clock_at_tick(struct followed_thread *thread, struct task_struct *task,
                              uint32_t tid, uint64_t now_ns)
{
    uint64_t settled = task->se.sum_exec_runtime, longest = longest_run(thread, now_ns);
    if (!thread->has_clock)
        start_clock(thread, counts_of(task), longest / 2);
    /* A timer that fires a little late has let it run for that much longer. */
    uint64_t elapsed = now_ns - thread->seen_ns;
    uint64_t run = thread->is_off ? 0 : elapsed < 2 * settings.period_ns ? elapsed : longest;
    uint64_t cpu = thread->cpu_ns + run;
    if (settled != thread->settled_ns && cpu > settled + run)
        cpu = settled + run;
    if (cpu < settled)
        cpu = settled;
    thread->settled_ns = settled;
    advance_clock(thread, tid, now_ns, cpu, true, task->nvcsw != thread->sleeps);
    thread->sleeps = task->nvcsw;
    if (now_ns - thread->pooled_since_ns > POOLING_NS)
        send_pools(tid, now_ns);
}
