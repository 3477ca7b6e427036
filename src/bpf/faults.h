/*
 * Samples page faults, each just after it has been handled. Ordinary ones are picked at random. One
 * that brought in a huge page is always taken, and is known by the jump in the process's count of
 * anonymous pages.
 */
#pragma once

#include "bpf/snapshot.h"

enum {
    MM_ANONPAGES = 1
};

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct percpu_counter {
    int64_t count;
};

struct mm_struct___from_6_2 {
    struct percpu_counter rss_stat[4];
};

struct mm_rss_stat {
    struct {
        int64_t counter;
    } count[4];
};

struct mm_struct___before_6_2 {
    struct mm_rss_stat rss_stat;
};

#pragma clang attribute pop

abi_inline int64_t anonymous_pages(void *mm)
{
    if (bpf_core_type_exists(struct mm_rss_stat))
        return BPF_CORE_READ((struct mm_struct___before_6_2 *)mm,
                             rss_stat.count[MM_ANONPAGES].counter);
    return BPF_CORE_READ((struct mm_struct___from_6_2 *)mm, rss_stat[MM_ANONPAGES].count);
}

/* The kernel runs no timer's program inside this one, so the two can share a lane. */
SEC("perf_event")
int on_fault(struct bpf_perf_event_data *context)
{
    struct task_struct *task = bpf_get_current_task_btf();
    uint32_t pid = pid_of(task);
    struct followed_process *followed = bpf_map_lookup_elem(&processes, &pid);
    if (!followed || !followed->image || (task->flags & PF_EXITING))
        return 0;
    int64_t before = followed->anonymous_pages, now = anonymous_pages(task->mm) | 1;
    followed->anonymous_pages = now;
    uint64_t jump = before && now - before >= settings.least_jump ? (uint64_t)(now - before) : 0;
    if (is_paused || (!jump && bpf_get_prandom_u32() % FAULT_PERIOD))
        return 0;

    uint32_t tid = tid_of(task);
    struct scratch *scratch = get_scratch(LANE_ATOMIC);
    if (!scratch)
        return 0;
    fill_event(&scratch->sample.event, RING_FAULT, pid, tid, followed->image);
    scratch->sample.fault_address = context->addr;
    scratch->sample.fault_jump = jump;
    locate_stack(lane_of(scratch));
    if (!take_snapshot(scratch, NULL, followed, RING_SIZE / 2))
        count(&counters.lost_samples);
    return 0;
}
