#include "agent/sample/interruption.h"

#include <errno.h>

#include "abi/sample_channel.h"
#include "agent/sample/arch.h"
#include "agent/sample/kernel.h"

/* Some others start again whatever the action is, and no program expects EINTR of those. */
static bool obeys_action(const struct nearby_call *call)
{
    static const short numbers[] = {
        SYS_read,     SYS_readv,    SYS_preadv2, SYS_write,        SYS_writev,
        SYS_pwritev2, SYS_recvfrom, SYS_recvmsg, SYS_recvmmsg,     SYS_sendto,
        SYS_sendmsg,  SYS_sendmmsg, SYS_accept,  SYS_accept4,      SYS_connect,
        SYS_sendfile, SYS_splice,   SYS_ioctl,   SYS_wait4,        SYS_waitid,
        SYS_openat,   SYS_flock,    SYS_fcntl,   SYS_mq_timedsend, SYS_mq_timedreceive,
    };
    for (size_t i = 0; i < sizeof numbers / sizeof *numbers; i++) {
        if (call->number == numbers[i])
            return true;
    }
    long operation = call->second_argument & FUTEX_CMD_MASK;
    return call->number == SYS_futex && (operation == FUTEX_WAIT || operation == FUTEX_WAIT_BITSET);
}

/* Makes the program's next signal this thread's own. Returns its number, or 0 if it has none. */
static int claim_next_signal(const ucontext_t *context)
{
    uint64_t blocked;
    __builtin_memcpy(&blocked, &context->uc_sigmask, sizeof blocked);
    uint64_t wanted = ~(blocked | UINT64_C(1) << (SAMPLER_SIGNAL - 1));
    siginfo_t info;
    long number =
        kernel_call(rt_sigtimedwait, &wanted, &info, &(struct timespec){0}, sizeof wanted);
    if (number <= 0)
        return 0;
    long pid = kernel_call(getpid), tid = kernel_call(gettid);
    kernel_call(rt_tgsigqueueinfo, pid, tid, number, &info);
    return (int)number;
}

void interruption_restore(ucontext_t *context)
{
    struct nearby_call call = arch_nearby_call(context);
    bool is_wound_back = call.place == CALL_AHEAD && obeys_action(&call);
    if (!is_wound_back && !(call.place == CALL_BEHIND && call.result == -EINTR))
        return;
    int number = claim_next_signal(context);
    struct kernel_sigaction action = {0};
    if (number && is_wound_back &&
        kernel_call(rt_sigaction, number, 0, &action, sizeof action.mask) == 0 &&
        (uintptr_t)action.handler > (uintptr_t)SIG_IGN && !(action.flags & SA_RESTART))
        arch_fail_call(context, EINTR);
}
