/* How an x86-64 kernel keeps a task's registers. The end of bpf/kernel.h. */
#pragma once

abi_inline bool interrupted_kernel(const struct bpf_perf_event_data *context)
{
    return (context->regs.cs & 3) == 0;
}

/* -1 outside one, and in a 32-bit program, which numbers them differently. */
abi_inline int32_t system_call_of(const struct pt_regs *raw)
{
    return (raw->cs & 0xffff) == 0x33 ? (int32_t)raw->orig_rax : -1;
}

/* One of the first four of that call. */
abi_inline uint64_t call_argument(const struct pt_regs *raw, int index)
{
    return index == 0 ? raw->rdi : index == 1 ? raw->rsi : index == 2 ? raw->rdx : raw->r10;
}

/* A load through this costs far less than a call of a helper. It may not span two fields. */
abi_inline const volatile struct pt_regs *saved_registers(struct task_struct *task)
{
    return (const void *)bpf_task_pt_regs(task); /* NOLINT */
}

/* Fills in as much of `raw` as those two need. */
abi_inline void read_call_registers(struct task_struct *task, struct pt_regs *raw)
{
    const volatile struct pt_regs *saved = saved_registers(task);
    raw->cs = *(const volatile uint16_t *)&saved->cs; /* its size from Linux 6.9 */
    raw->orig_rax = saved->orig_rax;
    raw->rdi = saved->rdi;
    raw->rsi = saved->rsi;
    raw->rdx = saved->rdx;
    raw->r10 = saved->r10;
}

/*
 * Tells apart the places in native code from which a task has entered the kernel. The depth of the
 * stack is counted from the thread pointer, so that threads agree.
 */
abi_inline uint64_t user_place(struct task_struct *task)
{
    const volatile struct pt_regs *saved = saved_registers(task);
    return saved->rip ^ saved->orig_rax << 52 ^ (task->thread.fsbase - saved->rsp) << 24;
}

/* The registers that the task has, or last had, in user space. */
abi_inline void read_user_registers(struct task_struct *task, struct pt_regs *raw,
                                    struct registers *registers)
{
    bpf_probe_read_kernel(raw, sizeof *raw, (void *)bpf_task_pt_regs(task)); /* NOLINT */
    uint64_t *value = registers->value;
    value[REGISTER_AX] = raw->rax;
    value[REGISTER_DX] = raw->rdx;
    value[REGISTER_CX] = raw->rcx;
    value[REGISTER_BX] = raw->rbx;
    value[REGISTER_SI] = raw->rsi;
    value[REGISTER_DI] = raw->rdi;
    value[REGISTER_FP] = raw->rbp;
    value[REGISTER_SP] = raw->rsp;
    value[REGISTER_R8] = raw->r8;
    value[REGISTER_R9] = raw->r9;
    value[REGISTER_R10] = raw->r10;
    value[REGISTER_R11] = raw->r11;
    value[REGISTER_R12] = raw->r12;
    value[REGISTER_R13] = raw->r13;
    value[REGISTER_R14] = raw->r14;
    value[REGISTER_R15] = raw->r15;
    value[REGISTER_PC] = raw->rip;
    registers->thread_pointer = task->thread.fsbase;
    /* io_uring's workers belong to the process, but never leave the kernel. */
    registers->known = raw->rip && raw->rsp ? REGISTERS_ALL : 0;
}

/* Of a task that has just been made. 0 if that is not known yet. */
abi_inline uint64_t first_thread_pointer(struct task_struct *task)
{
    return task->thread.fsbase;
}
