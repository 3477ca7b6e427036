/*
 * Sees each wait of each thread begin and end, at the scheduler's switches.
 *
 * A wait begins with a snapshot as long as the budgets allow. Past that it gets only a key, which
 * stands for its stack: its time goes into that key's pool, and pyweft gives it the stack of a
 * snapshot with the same key. One that goes on for long is read from outside.
 */
#pragma once

#include "bpf/crashes.h"
#include "bpf/descriptors.h"
#include "bpf/thread_clock.h"
#include "bpf/wait_key.h"

enum {
    /* A thread earns a snapshot in this many periods, and a CPU in one. */
    PERIODS_FOR_THREAD = 4,
    /* How many snapshots each may be in debt. */
    THREAD_BURST = 32,
    CPU_BURST = 128,
    /* Near the limit only one wait in this many qualifies, or the choice would follow a loop. */
    LOTTERY = 8,
    /* A snapshot can be lost, so a key that has gathered this many periods since gets another. */
    STALE_PERIODS = 16,
};

/* How much of the budgets a snapshot may draw on, in quarters. */
enum claim {
    /* Other programs decide how often a thread is preempted, which must not cost it its waits. */
    CLAIM_READY = 1,
    CLAIM_USUAL = 4,
    CLAIM_NEW = 6,    /* its key has no stack yet, or a stale one */
    CLAIM_URGENT = 8, /* and has gathered time that needs one */
};

abi_inline bool is_within(uint64_t paid_until_ns, uint64_t now_ns, uint64_t allowed_ns)
{
    return (int64_t)(paid_until_ns - now_ns) < (int64_t)allowed_ns;
}

abi_inline void pay(uint64_t *paid_until_ns, uint64_t now_ns, uint64_t price_ns)
{
    *paid_until_ns = (*paid_until_ns > now_ns ? *paid_until_ns : now_ns) + price_ns;
}

/* The scratch in which to take a snapshot besides the timer's, if the budgets allow one. */
abi_inline struct scratch *afford_snapshot(const struct followed_thread *thread, uint32_t lane,
                                           uint64_t now_ns, enum claim claim)
{
    uint64_t unit = settings.period_ns * claim / CLAIM_USUAL;
    uint64_t for_thread = unit * PERIODS_FOR_THREAD * THREAD_BURST;
    uint64_t for_cpu = unit * CPU_BURST;
    if (!is_within(thread->paid_until_ns, now_ns, for_thread))
        return NULL;
    struct scratch *scratch = get_scratch(lane);
    if (!scratch || !is_within(scratch->paid_until_ns, now_ns, for_cpu))
        return NULL;
    bool is_easy = is_within(thread->paid_until_ns, now_ns, for_thread / 2) &&
                   is_within(scratch->paid_until_ns, now_ns, for_cpu / 2);
    return claim > CLAIM_USUAL || is_easy || wins_lottery(~now_ns, LOTTERY - 1) ? scratch : NULL;
}

/* Takes a snapshot, whose event is filled in, and pays for it. Samples have the better right. */
abi_inline bool buy_snapshot(struct scratch *scratch, void *kernel_context,
                             struct task_struct *task, struct followed_thread *thread)
{
    const struct ring_event *event = &scratch->sample.event;
    struct followed_process *followed = bpf_map_lookup_elem(&processes, &event->pid);
    if (!followed || followed->image != event->image || pid_of(task) != event->pid)
        return false;
    scratch->stride = 1;
    locate_stack(lane_of(scratch));
    bool is_sent = take_snapshot(scratch, kernel_context, followed, RING_SIZE / 2);
    uint64_t price = scratch->stride * settings.period_ns;
    pay(&thread->paid_until_ns, event->time_ns, price * PERIODS_FOR_THREAD);
    pay(&scratch->paid_until_ns, event->time_ns, price);
    return is_sent;
}

/* A new thread's Python state has to be found before its first wait can have a key. */
abi_inline void find_python_state(const struct followed_thread *thread, uint32_t tid,
                                  struct thread_slot *slot)
{
    struct scratch *scratch = get_scratch(LANE_ATOMIC);
    if (!scratch || !bpf_map_lookup_elem(&interpreters, &thread->image))
        return;
    fill_event(&scratch->sample.event, RING_WAIT, thread->pid, tid, thread->image);
    locate_stack(lane_of(scratch));
    scratch->dropped = scratch->sample.early_entries = 0;
    scratch->chunk.window.size = scratch->stack.window.size = 0;
    scratch->walk.hint = slot->hint;
    walk_python_frames(LANE_ATOMIC);
    slot->hint = scratch->walk.hint;
}

abi_inline uint64_t key_of_wait(struct task_struct *task, struct followed_thread *thread,
                                uint32_t tid, uint64_t now_ns, bool is_ready)
{
    bool with_callers = wins_lottery(now_ns, thread->callers_odds);
    if (is_ready && !with_callers) /* it takes the stack of the thread's CPU samples */
        return WAIT_KEY_READY;
    uint64_t place = wait_key_of_place(walk_mix(0, user_place(task)), is_ready);
    if (!with_callers)
        return place;
    struct thread_slot *slot = get_thread_slot(thread->image, tid);
    struct scratch *scratch = get_scratch(LANE_ATOMIC);
    if (!scratch)
        return WAIT_KEY_UNKNOWN;
    scratch->walk.steps = 0;
    if (!slot->hint.state && !slot->hint.stamp)
        find_python_state(thread, tid, slot);
    uint64_t reads = scratch->walk.steps;
    uint64_t callers = hash_callers(thread->image, slot->hint.state);
    reads += scratch->walk.steps;
    callers_pay(thread, now_ns, KEY_NS_AT_LEAST + reads * KEY_NS_PER_READ);
    return place | callers << WAIT_CLASS_BITS;
}

abi_inline enum claim claim_of_wait(const struct followed_thread *thread, uint64_t now_ns)
{
    if (thread->wait_key == WAIT_KEY_READY)
        return CLAIM_READY;
    const struct key_slot *slot = get_key_slot(thread);
    /* Most places of preemption are met only once. */
    if (wait_key_is_ready(thread->wait_key))
        return has_stack(slot, now_ns) || !slot->unexplained_ns ? CLAIM_READY : CLAIM_NEW;
    if (has_stack(slot, now_ns))
        return slot->unexplained_ns < STALE_PERIODS * settings.period_ns ? CLAIM_USUAL : CLAIM_NEW;
    return slot->unexplained_ns < settings.period_ns / 4 ? CLAIM_NEW : CLAIM_URGENT;
}

abi_inline void switch_out(void *context, struct task_struct *task, uint32_t tid,
                           struct followed_thread *thread, uint64_t now_ns, bool is_ready)
{
    clock_at_switch(thread, counts_of(task), tid, now_ns, true, !is_ready);
    if (now_ns - thread->pooled_since_ns > POOLING_NS)
        send_pools(tid, now_ns);
    thread->wait_key = key_of_wait(task, thread, tid, now_ns, is_ready);
    if (!is_ready)
        thread->wait_subject = subject_of_wait(now_ns);
    thread->is_off = true;

    struct scratch *scratch =
        afford_snapshot(thread, LANE_ATOMIC, now_ns, claim_of_wait(thread, now_ns));
    if (!scratch)
        return;
    fill_event(&scratch->sample.event, RING_WAIT, thread->pid, tid, thread->image);
    scratch->sample.event.time_ns = now_ns;
    scratch->sample.wait_key = thread->wait_key;
    scratch->sample.wait_subject = thread->wait_subject;
    if (!buy_snapshot(scratch, is_ready ? NULL : context, task, thread))
        return;
    thread->is_announced = true;
    struct key_slot *slot = get_key_slot(thread);
    slot->snapshot_ns = now_ns;
    slot->unexplained_ns = 0;
}

/* Returns the time, if it has read the clock. To the verifier, that task is only a number. */
static __attribute__((noinline)) uint64_t switch_in(struct task_struct *task)
{
    uint32_t tid = (uint32_t)BPF_CORE_READ(task, pid);
    if (tid && settings.pid_namespace)
        tid = id_in_namespace(task);
    struct followed_thread *thread = tid ? bpf_map_lookup_elem(&threads, &tid) : NULL;
    if (!thread)
        return 0;
    uint64_t now = bpf_ktime_get_ns();
    struct task_counts counts = {BPF_CORE_READ(task, se.sum_exec_runtime),
                                 BPF_CORE_READ(task, nvcsw)};
    clock_at_switch(thread, counts, tid, now, false, false);
    return now;
}

/*
 * This is attached to signal_deliver too, since each program that takes snapshots costs the
 * verifier a tenth of a second. Only a switch has the current task as its second argument.
 */
SEC("raw_tp/sched_switch")
int on_switch(uint64_t *arguments)
{
    struct task_struct *previous = bpf_get_current_task_btf();
    if (is_paused)
        return 0;
    if (arguments[1] != (uintptr_t)previous) {
        take_crash(arguments);
        return 0;
    }
    if (settings.dropped_switches && bpf_get_prandom_u32() % settings.dropped_switches == 0)
        return 0;
    uint64_t now = switch_in((void *)arguments[2]); /* NOLINT */
    uint32_t tid = previous->pid ? tid_of(previous) : 0;
    struct followed_thread *thread = tid ? bpf_map_lookup_elem(&threads, &tid) : NULL;
    if (thread && !(previous->flags & PF_EXITING)) {
        bool is_preempted = arguments[0] & 1;
        switch_out(arguments, previous, tid, thread, now ? now : bpf_ktime_get_ns(),
                   is_preempted || previous->__state == TASK_RUNNING);
    }
    return 0;
}
