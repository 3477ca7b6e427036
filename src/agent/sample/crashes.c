#include "agent/sample/crashes.h"

#include <dlfcn.h>

#include "abi/crash.h"
#include "agent/sample/ticks.h"

#define exported __attribute__((visibility("default")))

/* What the program has set, while a handler of this file is in its place. */
static struct kernel_sigaction program_actions[LAST_CRASH_SIGNAL + 1];
static pid_t crashing_pid; /* a child of a fork has its parent's */

static struct {
    int (*sigaction)(int, const struct sigaction *, struct sigaction *);
    sighandler_t (*signal)(int, sighandler_t);
    sighandler_t (*sysv_signal)(int, sighandler_t);
} next;

/* Another library's constructor may call a wrapper before this has run. */
__attribute__((constructor)) static void find_next(void)
{
    if (next.sysv_signal)
        return;
    next.sigaction = dlsym(RTLD_NEXT, "sigaction");
    next.signal = dlsym(RTLD_NEXT, "signal");
    next.sysv_signal = dlsym(RTLD_NEXT, "__sysv_signal");
}

static long change_action(int number, const struct kernel_sigaction *wanted,
                          struct kernel_sigaction *before)
{
    return kernel_call(rt_sigaction, number, wanted, before, sizeof wanted->mask);
}

/* Not for ever, since the first process of a PID namespace survives a signal that it is sent. */
void crashes_give_way(void)
{
    if (__atomic_load_n(&crashing_pid, __ATOMIC_ACQUIRE) == session.pid)
        kernel_sleep(NS_PER_S);
}

static void record_crash(int number, ucontext_t *context)
{
    crashes_give_way();
    __atomic_store_n(&crashing_pid, session.pid, __ATOMIC_RELEASE);
    ticks_join(NULL);
    struct sampled_thread *thread = thread_self;
    if (thread && thread_has_joined(thread) && !thread->is_busy &&
        thread->tid == kernel_call(gettid)) {
        struct registers registers;
        arch_read_registers(context, &registers);
        buffer_begin_sample(&thread->buffer);
        snapshot_take(thread_snapshotter(thread), &registers);
        int32_t *record = buffer_add(&thread->buffer, RECORD_CRASH, sizeof *record);
        if (record)
            *record = number;
        buffer_end_sample(&thread->buffer);
    }
    threads_note_end();
    session_sync(); /* stacks can be decoded only while the code in them is still mapped */
}

/*
 * A return alone would repeat a fault, but not if another thread has mapped the address meanwhile.
 * The new signal stays blocked until the return has restored the registers.
 */
static void on_crash(int number, siginfo_t *info, void *context)
{
    if (session_is_sampling() && session_is_callers() && !session.control->is_paused)
        record_crash(number, context);
    change_action(number, &(struct kernel_sigaction){0}, NULL);
    long pid = kernel_call(getpid), tid = kernel_call(gettid);
    if (kernel_call(rt_tgsigqueueinfo, pid, tid, number, info) < 0)
        kernel_call(tgkill, pid, tid, number);
}

static void stand_in(int number);

/* With SA_RESETHAND the kernel has just put the default action back. */
static void on_only_call(int number, siginfo_t *info, void *context)
{
    void (*handler)(int, siginfo_t *, void *) = program_actions[number].handler;
    stand_in(number);
    handler(number, info, context); /* a jump, which leaves no frame of the agent's */
}

static void stand_in(int number)
{
    struct kernel_sigaction action = {0};
    if (!is_crash_signal(number) || !session_is_sampling() || !session.control->period_ns ||
        !session_is_callers() || change_action(number, NULL, &action) < 0)
        return;
    if ((uintptr_t)action.handler == (uintptr_t)SIG_DFL) {
        program_actions[number] = action;
        action = (struct kernel_sigaction){on_crash, SA_SIGINFO | SA_RESTART | SA_ONSTACK,
                                           .mask = UINT64_MAX};
        arch_set_restorer(&action);
    } else if ((action.flags & SA_RESETHAND) && (uintptr_t)action.handler != (uintptr_t)SIG_IGN &&
               action.handler != on_only_call) {
        program_actions[number] = action;
        action.handler = on_only_call;
    } else {
        return;
    }
    change_action(number, &action, NULL);
}

static bool is_stand_in(uintptr_t handler)
{
    return handler == (uintptr_t)on_crash || handler == (uintptr_t)on_only_call;
}

void crashes_start(void)
{
    for (int number = 1; number <= LAST_CRASH_SIGNAL; number++)
        stand_in(number);
}

void crashes_stop(void)
{
    for (int number = 1; number <= LAST_CRASH_SIGNAL; number++) {
        struct kernel_sigaction action = {0};
        if (is_crash_signal(number) && change_action(number, NULL, &action) == 0 &&
            is_stand_in((uintptr_t)action.handler))
            change_action(number, &program_actions[number], NULL);
    }
}

exported int sigaction(int sig, const struct sigaction *act, struct sigaction *oact)
{
    find_next();
    int result = next.sigaction(sig, act, oact);
    if (result < 0 || !is_crash_signal(sig))
        return result;
    if (oact && is_stand_in((uintptr_t)oact->sa_sigaction)) {
        const struct kernel_sigaction *hidden = &program_actions[sig];
        oact->sa_sigaction = hidden->handler;
        oact->sa_flags = (int)hidden->flags;
        oact->sa_restorer = hidden->restorer;
        bytes_copy(&oact->sa_mask, &hidden->mask, sizeof hidden->mask);
    }
    if (act)
        stand_in(sig);
    return result;
}

static sighandler_t finish_change(int number, sighandler_t before)
{
    if (is_stand_in((uintptr_t)before))
        before = (sighandler_t)(uintptr_t)program_actions[number].handler;
    stand_in(number);
    return before;
}

exported sighandler_t signal(int sig, sighandler_t handler)
{
    find_next();
    return finish_change(sig, next.signal(sig, handler));
}

/* This is what `signal` means to code that was compiled as strict C. */
exported sighandler_t __sysv_signal(int sig, sighandler_t handler)
{
    find_next();
    return finish_change(sig, next.sysv_signal(sig, handler));
}
