/* Takes the stack of a thread just as the kernel finds that a signal is going to kill it. */
#pragma once

#include "abi/crash.h"
#include "bpf/snapshot.h"

struct k_sigaction {
    struct sigaction {
        void *sa_handler;
    } __attribute__((preserve_access_index)) sa;
} __attribute__((preserve_access_index));

/* Global, so that it is verified once. Returns whether the sample is ready to be taken. */
__attribute__((noinline)) int prepare_crash(int signal, uint64_t action)
{
    if (!is_crash_signal(signal) ||
        BPF_CORE_READ((struct k_sigaction *)action, sa.sa_handler)) /* NOLINT */
        return false;
    struct task_struct *task = bpf_get_current_task_btf();
    uint32_t pid = pid_of(task);
    const struct followed_process *followed = bpf_map_lookup_elem(&processes, &pid);
    struct scratch *scratch = get_scratch(LANE_ATOMIC);
    if (!followed || !followed->image || !scratch)
        return false;
    fill_event(&scratch->sample.event, RING_CRASH, pid, tid_of(task), followed->image);
    scratch->sample.event.signal = (uint16_t)signal;
    locate_stack(lane_of(scratch));
    return true;
}

/* With the arguments of the tracepoint signal_deliver, where interrupts are off. */
abi_inline void take_crash(const uint64_t *arguments)
{
    if (!prepare_crash((int)arguments[0], arguments[2]))
        return;
    struct scratch *scratch = get_scratch(LANE_ATOMIC);
    if (!scratch)
        return;
    const struct ring_event *event = &scratch->sample.event;
    struct followed_process *followed = bpf_map_lookup_elem(&processes, &event->pid);
    if (followed && !take_snapshot(scratch, NULL, followed, RING_SIZE - RING_RESERVE))
        count(&counters.lost_events);
}
