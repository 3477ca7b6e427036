/* How an AArch64 kernel keeps a task's registers. The end of bpf/kernel.h. */
#pragma once

/* The start of the kernel's own, which its headers for user space leave out. */
struct pt_regs {
    struct user_pt_regs user;
    uint64_t orig_x0;
    int32_t syscallno;
};

abi_inline bool interrupted_kernel(const struct bpf_perf_event_data *context)
{
    uint64_t state = context->regs.pstate;
    abi_opaque(state); /* the verifier refuses to load a part of it */
    return (state & PSR_MODE_MASK) != PSR_MODE_EL0t;
}

/* -1 outside one, and in a 32-bit program, which numbers them differently. */
abi_inline int32_t system_call_of(const struct pt_regs *raw)
{
    return raw->user.pstate & PSR_MODE32_BIT ? -1 : raw->syscallno;
}

/* One of the first four of that call. */
abi_inline uint64_t call_argument(const struct pt_regs *raw, int index)
{
    return index == 0 ? raw->orig_x0 : raw->user.regs[index];
}

/* Fills in as much of `raw` as those two need. */
abi_inline void read_call_registers(struct task_struct *task, struct pt_regs *raw)
{
    bpf_probe_read_kernel(raw, sizeof *raw, (void *)bpf_task_pt_regs(task)); /* NOLINT */
}

/*
 * Tells apart the places in native code from which a task has entered the kernel. The depth of the
 * stack is counted from the thread pointer, so that threads agree.
 */
abi_inline uint64_t user_place(struct task_struct *task)
{
    struct {
        uint64_t lr, sp, pc;
    } frame = {0};
    const struct pt_regs *raw = (const void *)bpf_task_pt_regs(task); /* NOLINT */
    bpf_probe_read_kernel(&frame, sizeof frame, &raw->user.regs[REGISTER_LR]);
    return frame.pc ^ frame.lr << 12 ^ (task->thread.uw.tp_value - frame.sp) << 24;
}

/* The registers that the task has, or last had, in user space. */
abi_inline void read_user_registers(struct task_struct *task, struct pt_regs *raw,
                                    struct registers *registers)
{
    bpf_probe_read_kernel(raw, sizeof *raw, (void *)bpf_task_pt_regs(task)); /* NOLINT */
    __builtin_memcpy(registers->value, &raw->user, sizeof registers->value);
    /* Until glibc has set the thread up, the register will do for the top of its stack. */
    uint64_t list = 0;
    bpf_core_read(&list, sizeof list, &task->robust_list);
    registers->thread_pointer = list ? pthread_of_robust_list(list) : task->thread.uw.tp_value;
    /* io_uring's workers belong to the process, but never leave the kernel. */
    registers->known = raw->user.pc && raw->user.sp ? REGISTERS_ALL : 0;
}

/* Of a task that has just been made. 0 if that is not known yet. */
abi_inline uint64_t first_thread_pointer(struct task_struct *task)
{
    (void)task;
    return 0;
}
