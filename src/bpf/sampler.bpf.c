/* The timer program, and with its includes all the others. */
#include "bpf/collections.h"
#include "bpf/faults.h"
#include "bpf/kernel_names.h"
#include "bpf/lifecycle.h"
#include "bpf/switches.h"

/* The helpers that read user memory are only for programs that may be used under the GPL. */
char LICENSE[] SEC("license") = "Dual MIT/GPL";

/* Of the stack that the thread has now. See abi/walk/budget.h. */
abi_inline struct forecast foresee_stack(const struct thread_slot *slot, uint64_t image,
                                         uint64_t bytes)
{
    if (!slot->budget.has_been_deep)
        return (struct forecast){.stride = 1};
    const struct python_process *python = bpf_map_lookup_elem(&interpreters, &image);
    uint64_t depth = 0;
    if (python && slot->hint.state) {
        int32_t counts[2];
        uint64_t word = read_user_word(slot->hint.state + python->layout.thread_recursion);
        __builtin_memcpy(counts, &word, sizeof counts);
        depth = python_depth_of(&python->layout, counts);
    }
    return budget_forecast(bytes, depth, settings.period_ns);
}

SEC("perf_event")
int on_tick(struct bpf_perf_event_data *context)
{
    struct task_struct *task = bpf_get_current_task_btf();
    uint32_t pid = pid_of(task);
    struct followed_process *followed = bpf_map_lookup_elem(&processes, &pid);
    if (!followed || !followed->image || is_paused || (task->flags & PF_EXITING))
        return 0;

    uint32_t tid = tid_of(task);
    struct followed_thread *thread = bpf_map_lookup_elem(&threads, &tid);
    struct thread_slot *slot = get_thread_slot(followed->image, tid);
    struct scratch *scratch = get_scratch(LANE_ATOMIC);
    if (!scratch)
        return 0;
    struct ring_sample *sample = &scratch->sample;
    fill_event(&sample->event, RING_SAMPLE, pid, tid, followed->image);
    if (thread)
        clock_at_tick(thread, task, tid, sample->event.time_ns);
    struct forecast stack = foresee_stack(slot, followed->image, locate_stack(lane_of(scratch)));
    sample->nominal_ns = budget_admit(&slot->budget, stack, tick_ns);
    if (!sample->nominal_ns)
        return 0;

    sample->reserved_ns = thread ? slot->budget.reserved_ns : 0;
    sample->unsampled_ns = thread ? thread->unsampled_ns : (int64_t)sample->nominal_ns;
    sample->ready_ns = thread ? thread->ready_ns : 0;
    if (thread) /* the time of a lost sample is lost with it */
        thread->unsampled_ns = thread->ready_ns = 0;
    if (!take_snapshot(scratch, interrupted_kernel(context) ? context : NULL, followed,
                       RING_SIZE - RING_RESERVE))
        count(&counters.lost_samples);
    if (stack.stride > 1)
        budget_charge(&slot->budget, stack, bpf_ktime_get_ns() - sample->event.time_ns,
                      settings.period_ns);
    return 0; /* perf itself records nothing */
}
