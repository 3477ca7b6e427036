/* The maps and helpers that the timer and the life-cycle hooks share. */
#pragma once

#include "abi/ring.h"
#include "bpf/kernel.h"

enum {
    PROCESS_LIMIT = 8192,
};

const volatile struct sampler_settings settings SEC(".rodata.settings");
struct sampler_counters counters SEC(".data.counters");
volatile uint32_t is_paused SEC(".data.paused");
volatile uint64_t tick_ns SEC(".data.tick"); /* what a tick stands for now: about a period */

struct {
    __uint(type, BPF_MAP_TYPE_RINGBUF);
    __uint(max_entries, RING_SIZE);
} ring SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(max_entries, PROCESS_LIMIT);
    __type(key, uint32_t);
    __type(value, struct followed_process);
} processes SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(max_entries, PROCESS_LIMIT);
    __type(key, uint64_t);
    __type(value, struct python_process);
} interpreters SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(max_entries, THREAD_LIMIT);
    __type(key, uint32_t);
    __type(value, struct followed_thread);
} threads SEC(".maps");

abi_inline void count(uint64_t *counter)
{
    __sync_fetch_and_add(counter, 1);
}

abi_inline uint64_t read_user_word(uint64_t address)
{
    uint64_t word = 0;
    bpf_probe_read_user(&word, sizeof word, (const void *)address); /* NOLINT */
    return word;
}

/* The id that `task` has in pyweft's PID namespace, or 0 if it is outside. */
static __attribute__((noinline)) uint32_t id_in_namespace(struct task_struct *task)
{
    struct pid *pid = BPF_CORE_READ(task, thread_pid);
    unsigned int level = BPF_CORE_READ(pid, level);
    for (unsigned int i = 1; i <= level && i < PID_NAMESPACE_DEPTH; i++) {
        struct upid *number =
            (void *)((char *)&pid->numbers[0] + (size_t)i * bpf_core_type_size(struct upid));
        if (BPF_CORE_READ(number, ns, ns.inum) == settings.pid_namespace)
            return (uint32_t)BPF_CORE_READ(number, nr);
    }
    return 0;
}

abi_inline uint32_t tid_of(struct task_struct *task)
{
    return settings.pid_namespace ? id_in_namespace(task) : (uint32_t)task->pid;
}

abi_inline uint32_t pid_of(struct task_struct *task)
{
    return settings.pid_namespace ? id_in_namespace(BPF_CORE_READ(task, group_leader))
                                  : (uint32_t)task->tgid;
}

abi_inline void fill_event(struct ring_event *event, enum ring_kind kind, uint32_t pid,
                           uint32_t tid, uint64_t image)
{
    event->kind = kind;
    event->signal = 0;
    event->lane = bpf_get_smp_processor_id() * LANE_COUNT + LANE_ATOMIC;
    event->pid = pid;
    event->tid = tid;
    event->time_ns = bpf_ktime_get_ns();
    event->image = image;
}
