/*
 * The stack of an injected call, from the top:
 *
 *     room for a shortened timeout; the text; a ucontext_t, with the vector registers; a siginfo_t
 * <- SP
 *
 * LR leads to sigreturn, which takes all of that for a signal frame.
 */
#include <errno.h>
#include <signal.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <ucontext.h>

#include "inject/arch.h"

enum {
    INSTRUCTION_SIZE = 4,
    BRANCH_TYPE = 3 << 10, /* in PSTATE: the next instruction has to be a landing pad */
    TEXT_LIMIT = 4096,

    /* Register sets that older headers lack, and the flag of one that has its registers in it. */
    SET_STREAMING_SVE = 0x40b,
    SET_ZA = 0x40c,
    SVE_IS_LIVE = 1,
};

/* What the register sets of SVE and SME start with. Their data is laid out as in a signal frame. */
struct scalable_header {
    uint32_t size, largest_size;
    uint16_t length, largest_length, flags, unused;
};

struct injected_frame {
    siginfo_t unused;
    ucontext_t context;
    char text[TEXT_LIMIT];
};

uint64_t arch_find_sigreturn(const struct elf_file *file)
{
    GElf_Sym symbol;
    return file->elf && elf_file_find_symbol(file, SHT_DYNSYM, "__kernel_rt_sigreturn", &symbol)
               ? symbol.st_value
               : 0;
}

static bool transfer(enum __ptrace_request request, pid_t tid, long set, void *data, size_t size)
{
    struct iovec span = {data, size};
    return ptrace(request, tid, set, &span) == 0;
}

/* A zeroed one if the architecture has no such registers. */
static struct scalable_header read_header(pid_t tid, long set)
{
    struct scalable_header header = {0};
    transfer(PTRACE_GETREGSET, tid, set, &header, sizeof header);
    return header;
}

/* Writes the records of a signal frame into zeroed memory, where zeros end them. */
static bool save_vectors(pid_t tid, uint8_t *records, size_t room)
{
    struct user_fpsimd_struct state;
    if (!transfer(PTRACE_GETREGSET, tid, NT_PRFPREG, &state, sizeof state))
        return false;
    struct fpsimd_context plain = {{FPSIMD_MAGIC, sizeof plain}, state.fpsr, state.fpcr, {0}};
    memcpy(plain.vregs, state.vregs, sizeof plain.vregs);
    memcpy(records, &plain, sizeof plain);

    struct scalable_header sve = read_header(tid, NT_ARM_SVE);
    struct sve_context wide = {.vl = sve.length};
    size_t size = (SVE_SIG_CONTEXT_SIZE(sve_vq_from_vl(sve.length)) + 15) / 16 * 16;
    bool is_live = sve.flags & SVE_IS_LIVE;
    if ((is_live && sizeof plain + size + sizeof wide > room) ||
        (!is_live && read_header(tid, SET_STREAMING_SVE).flags & SVE_IS_LIVE) ||
        read_header(tid, SET_ZA).size > sizeof sve) {
        errno = EBUSY;
        return false;
    }
    if (!is_live)
        return true;
    if (!transfer(PTRACE_GETREGSET, tid, NT_ARM_SVE, records + sizeof plain, size))
        return false;
    wide.head = (struct _aarch64_ctx){SVE_MAGIC, (uint32_t)size};
    memcpy(records + sizeof plain, &wide, sizeof wide);
    return true;
}

/* The kernel keeps what is left of these timeouts to itself, and forgets it at a sigreturn. */
static bool would_wait_anew(long number)
{
    return number == SYS_nanosleep || number == SYS_clock_nanosleep || number == SYS_futex ||
           number == SYS_epoll_pwait || number == SYS_restart_syscall;
}

static void save_registers(const struct stopped_thread *stopped, bool may_interrupt,
                           mcontext_t *saved)
{
    const struct system_call *call = &stopped->call;
    memcpy(saved->regs, stopped->raw.regs, sizeof saved->regs);
    saved->sp = stopped->raw.sp;
    saved->pc = stopped->raw.pc;
    saved->pstate = stopped->raw.pstate;
    /* A call that is to be made again has been wound back already. */
    if (!call->lacks_first_argument && may_interrupt && would_wait_anew(call->number)) {
        saved->regs[0] = (uint64_t)-EINTR;
        saved->pc += INSTRUCTION_SIZE;
    }
}

bool arch_inject_call(pid_t tid, const struct stopped_thread *stopped,
                      const struct injected_call *call)
{
    struct injected_frame frame = {0};
    mcontext_t *saved = &frame.context.uc_mcontext;
    const char *text = call->text ? call->text : "";
    size_t size = offsetof(struct injected_frame, text) + strnlen(text, TEXT_LIMIT - 1) + 1;
    uint64_t place =
        (stopped->raw.sp - sizeof(struct timespec) - size) & -_Alignof(struct injected_frame);
    uint64_t all_signals = UINT64_MAX;
    strncpy(frame.text, text, TEXT_LIMIT - 1);
    frame.context.uc_stack.ss_flags = SS_ONSTACK | SS_DISABLE; /* invalid, so the thread's stays */
    save_registers(stopped, call->may_interrupt, saved);

    struct user_regs_struct raw = stopped->raw;
    raw.pc = call->function;
    raw.sp = place;
    raw.regs[0] = call->text ? place + offsetof(struct injected_frame, text) : call->number;
    raw.regs[1] = call->number;
    raw.regs[REGISTER_LR] = call->sigreturn;
    raw.pstate &= ~(uint64_t)BRANCH_TYPE;
    struct iovec local = {&frame, size}, remote = {(void *)place, size};
    if (!save_vectors(tid, saved->__reserved, sizeof saved->__reserved) ||
        ptrace(PTRACE_GETSIGMASK, tid, sizeof all_signals, &frame.context.uc_sigmask) < 0 ||
        process_vm_writev(tid, &local, 1, &remote, 1, 0) != (ssize_t)size ||
        !transfer(PTRACE_SETREGSET, tid, NT_PRSTATUS, &raw, sizeof raw))
        return false;
    ptrace(PTRACE_SETSIGMASK, tid, sizeof all_signals, &all_signals);
    return true;
}
