/*
 * The stack of an injected call, from the top:
 *
 *     the red zone; the text; the vector registers; a ucontext_t; the address of sigreturn <- SP
 */
#include <signal.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <ucontext.h>

#include "base/cleanup.h"
#include "inject/arch.h"
#include "ptrace/restart.h"

enum {
    /* What the kernel wants of a signal frame; see its arch/x86/include/uapi/asm/sigcontext.h. */
    FRAME_HAS_XSTATE_AND_SS = 0x7,
    SOFTWARE_BYTES = 464,
    XSAVE_HEADER = 512,
    XSAVE_SIZE_LIMIT = 2696, /* up to the protection keys. AMX follows, which few threads may use */
    AMX_FEATURES = 3 << 17,

    SYSCALL_SIZE = 2,
    DIRECTION_FLAG = 0x400,
    ERESTART_RESTARTBLOCK = 516,
    TEXT_LIMIT = 4096,
};

uint64_t arch_find_sigreturn(const struct elf_file *file)
{
    static const char code[] = "\x48\xc7\xc0\x0f\x00\x00\x00\x0f\x05"; /* mov $15, %rax; syscall */
    vector_for_each(segment, &file->segments) {
        if (segment->p_type != PT_LOAD || !(segment->p_flags & PF_X) ||
            segment->p_filesz > file->size)
            continue;
        auto_free char *bytes = xmalloc(segment->p_filesz);
        const char *found = elf_file_read(file, segment->p_vaddr, bytes, segment->p_filesz)
                                ? memmem(bytes, segment->p_filesz, code, sizeof code - 1)
                                : NULL;
        if (found)
            return segment->p_vaddr + (uint64_t)(found - bytes);
    }
    return 0;
}

/* NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): the kernel sets the order */
struct injected_frame {
    uint64_t unused; /* so that the return address is aligned as after a call */
    uint64_t return_address;
    ucontext_t context;
    _Alignas(64) uint8_t vectors[XSAVE_SIZE_LIMIT + sizeof(uint32_t)];
    char text[TEXT_LIMIT];
};

static bool save_vectors(pid_t tid, uint8_t *area)
{
    struct iovec span = {area, XSAVE_SIZE_LIMIT};
    uint64_t features, in_use;
    if (ptrace(PTRACE_GETREGSET, tid, NT_X86_XSTATE, &span) < 0)
        return false;
    memcpy(&features, area + SOFTWARE_BYTES, sizeof features);
    memcpy(&in_use, area + XSAVE_HEADER, sizeof in_use);
    if (in_use & AMX_FEATURES) {
        errno = EBUSY;
        return false;
    }
    uint32_t size = (uint32_t)span.iov_len, end_mark = FP_XSTATE_MAGIC2;
    struct _fpx_sw_bytes description = {
        FP_XSTATE_MAGIC1, size + sizeof end_mark, features & ~(uint64_t)AMX_FEATURES, size, {0}};
    memcpy(area + SOFTWARE_BYTES, &description, sizeof description);
    memcpy(area + size, &end_mark, sizeof end_mark);
    return true;
}

static void save_registers(const struct user_regs_struct *raw, bool may_interrupt,
                           mcontext_t *saved)
{
    const unsigned long long values[] = {
        [REG_R8] = raw->r8,
        [REG_R9] = raw->r9,
        [REG_R10] = raw->r10,
        [REG_R11] = raw->r11,
        [REG_R12] = raw->r12,
        [REG_R13] = raw->r13,
        [REG_R14] = raw->r14,
        [REG_R15] = raw->r15,
        [REG_RDI] = raw->rdi,
        [REG_RSI] = raw->rsi,
        [REG_RBP] = raw->rbp,
        [REG_RBX] = raw->rbx,
        [REG_RDX] = raw->rdx,
        [REG_RAX] = raw->rax,
        [REG_RCX] = raw->rcx,
        [REG_RSP] = raw->rsp,
        [REG_RIP] = raw->rip,
        [REG_EFL] = raw->eflags,
        [REG_CSGSFS] = raw->cs | raw->ss << 48,
    };
    memcpy(saved->gregs, values, sizeof values);
    if ((long)raw->orig_rax < 0 || !is_interruption((long)raw->rax))
        return;
    /* The kernel would have restarted the call on its way out, but knows nothing of it later. */
    if (may_interrupt && ((long)raw->rax == -EINTR || (long)raw->rax == -ERESTART_RESTARTBLOCK)) {
        saved->gregs[REG_RAX] = -EINTR;
    } else {
        saved->gregs[REG_RAX] = (greg_t)raw->orig_rax;
        saved->gregs[REG_RIP] -= SYSCALL_SIZE;
    }
}

bool arch_inject_call(pid_t tid, const struct stopped_thread *stopped,
                      const struct injected_call *call)
{
    struct injected_frame frame = {.return_address = call->sigreturn};
    const char *text = call->text ? call->text : "";
    size_t size = offsetof(struct injected_frame, text) + strnlen(text, TEXT_LIMIT - 1) + 1;
    uint64_t place = (stopped->raw.rsp - STACK_RED_ZONE - size) & -_Alignof(struct injected_frame);
    uint64_t vectors = place + offsetof(struct injected_frame, vectors), all_signals = UINT64_MAX;
    strncpy(frame.text, text, TEXT_LIMIT - 1);
    frame.context.uc_flags = FRAME_HAS_XSTATE_AND_SS;
    frame.context.uc_stack.ss_flags = SS_ONSTACK | SS_DISABLE; /* invalid, so the thread's stays */
    frame.context.uc_mcontext.fpregs = (fpregset_t)vectors;
    save_registers(&stopped->raw, call->may_interrupt, &frame.context.uc_mcontext);

    struct user_regs_struct raw = stopped->raw;
    raw.rip = call->function;
    raw.rsp = place + offsetof(struct injected_frame, return_address);
    raw.rdi = call->text ? place + offsetof(struct injected_frame, text) : call->number;
    raw.rsi = call->number;
    raw.rax = 0;
    raw.orig_rax = UINT64_MAX;
    raw.eflags &= ~(uint64_t)DIRECTION_FLAG;
    struct iovec local = {&frame, size}, remote = {(void *)place, size};
    if (!save_vectors(tid, frame.vectors) ||
        ptrace(PTRACE_GETSIGMASK, tid, sizeof all_signals, &frame.context.uc_sigmask) < 0 ||
        process_vm_writev(tid, &local, 1, &remote, 1, 0) != (ssize_t)size ||
        ptrace(PTRACE_SETREGS, tid, NULL, &raw) < 0)
        return false;
    ptrace(PTRACE_SETSIGMASK, tid, sizeof all_signals, &all_signals);
    return true;
}
