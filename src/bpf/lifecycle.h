/* Follows fork, exec and exit in the kernel, so that a child is sampled from its first instruction.
 */
#pragma once

#include "bpf/switches.h"

abi_inline uint64_t new_image(uint32_t pid)
{
    return (bpf_ktime_get_ns() ^ (uint64_t)pid << 42) | 1;
}

uint64_t last_fork_ns;

abi_inline void send_event(void *event, uint64_t size, bool wake)
{
    if (bpf_ringbuf_output(&ring, event, size, wake ? BPF_RB_FORCE_WAKEUP : BPF_RB_NO_WAKEUP) != 0)
        count(&counters.lost_events);
}

/* The child has the parent's interpreter, and code ids of its own. */
abi_inline bool follow_child(uint64_t parent_image, uint32_t pid, uint64_t image)
{
    struct followed_process child = {.image = image};
    if (bpf_map_update_elem(&processes, &pid, &child, BPF_ANY) != 0)
        return false;
    struct python_process *python = bpf_map_lookup_elem(&interpreters, &parent_image);
    if (python && bpf_map_update_elem(&interpreters, &image, python, BPF_ANY) == 0 &&
        (python = bpf_map_lookup_elem(&interpreters, &image)))
        python->salt = image;
    return true;
}

SEC("tp_btf/sched_process_fork")
int on_fork(struct task_struct **arguments)
{
    struct task_struct *parent = arguments[0], *child = arguments[1];
    struct ring_fork fork;
    __builtin_memset(&fork, 0, sizeof fork);
    fork.parent_pid = pid_of(parent);
    const struct followed_process *followed = bpf_map_lookup_elem(&processes, &fork.parent_pid);
    if (!followed || !followed->image)
        return 0;

    uint32_t pid = pid_of(child);
    uint64_t image = followed->image;
    if (pid != fork.parent_pid) {
        if (!settings.follow_children)
            return 0;
        image = new_image(pid);
        if (!follow_child(followed->image, pid, image)) {
            count(&counters.lost_processes);
            return 0;
        }
    }
    fork.thread_pointer = first_thread_pointer(child);
    fill_event(&fork.event, RING_FORK, pid, tid_of(child), image);
    /* It has yet to get a CPU, and its clock starts at 0. */
    struct followed_thread *thread = follow_thread(&fork.event);
    if (thread) {
        thread->is_off = thread->has_clock = true;
        thread->wait_key = WAIT_KEY_READY;
    }
    /* pyweft may have slowed down, and a brief thread's name has to be read while it lives. */
    send_event(&fork, sizeof fork, fork.event.time_ns - last_fork_ns > CALM_AFTER_NS);
    last_fork_ns = fork.event.time_ns;
    return 0;
}

SEC("tp_btf/sched_process_exec")
int on_exec(struct task_struct **arguments)
{
    struct task_struct *task = arguments[0];
    uint32_t pid = pid_of(task);
    struct followed_process *followed = bpf_map_lookup_elem(&processes, &pid);
    if (!followed)
        return 0;
    uint64_t old_image = followed->image;
    *followed = (struct followed_process){.image = new_image(pid)};
    bpf_map_delete_elem(&interpreters, &old_image);
    struct ring_event event;
    fill_event(&event, RING_EXEC, pid, pid, followed->image);
    struct followed_thread *thread = bpf_map_lookup_elem(&threads, &pid);
    uint32_t old_tid = (uint32_t)(uintptr_t)arguments[1];
    if (thread && old_tid == (uint32_t)task->pid) {
        thread->image = event.image; /* its clock goes on */
    } else if ((thread = follow_thread(&event))) {
        start_clock(thread, counts_of(task), 0);
    }
    /* A thread other than the first has taken that one's id, and its own sees no exit. */
    if (!settings.pid_namespace && old_tid != pid)
        bpf_map_delete_elem(&threads, &old_tid);

    struct ring_exec *exec = bpf_ringbuf_reserve(&ring, sizeof *exec, 0);
    if (!exec) {
        count(&counters.lost_events);
        return 0;
    }
    exec->event = event;
    exec->main_stack_top = BPF_CORE_READ(task, mm, start_stack);
    uint64_t start = BPF_CORE_READ(task, mm, arg_start),
             size = BPF_CORE_READ(task, mm, arg_end) - start;
    abi_opaque(size);
    if (size > COMMAND_SIZE_LIMIT)
        size = COMMAND_SIZE_LIMIT;
    exec->command_size =
        bpf_probe_read_user(exec->command, size, (void *)start) ? 0 : size; /* NOLINT */
    /* pyweft has only the interpreter's start-up in which to find it. */
    bpf_ringbuf_submit(exec, BPF_RB_FORCE_WAKEUP);
    return 0;
}

SEC("tp_btf/sched_process_exit")
int on_exit(struct task_struct **arguments)
{
    struct task_struct *task = arguments[0];
    uint32_t pid = pid_of(task);
    const struct followed_process *followed = bpf_map_lookup_elem(&processes, &pid);
    if (!followed)
        return 0;
    uint64_t image = followed->image;
    struct ring_exit exit;
    __builtin_memset(&exit, 0, sizeof exit);
    exit.is_last = BPF_CORE_READ(task, signal, live.counter) == 0;
    exit.status = (uint16_t)task->exit_code;
    exit.is_oom_victim = BPF_CORE_READ(task, signal, oom_mm) != NULL;
    uint64_t user = bpf_get_current_uid_gid();
    exit.uid = (uint32_t)user;
    exit.gid = (uint32_t)(user >> 32);
    fill_event(&exit.event, RING_EXIT, pid, tid_of(task), image);
    struct followed_thread *thread = bpf_map_lookup_elem(&threads, &exit.event.tid);
    if (thread) {
        if (!is_paused) {
            clock_at_tick(thread, task, exit.event.tid, exit.event.time_ns);
            send_pools(exit.event.tid, exit.event.time_ns);
            exit.unsampled_ns = thread->unsampled_ns;
        }
        bpf_map_delete_elem(&threads, &exit.event.tid);
    }
    if (exit.is_last) {
        bpf_map_delete_elem(&interpreters, &image);
        bpf_map_delete_elem(&processes, &pid);
    }
    send_event(&exit, sizeof exit, false);
    return 0;
}
