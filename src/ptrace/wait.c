#include "ptrace/wait.h"

#include <setjmp.h>
#include <sys/ptrace.h>
#include <sys/wait.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "target/proc/procfs.h"

enum {
    POLL_US = 20,
    REAP_INTERVAL_NS = 5 * NS_PER_MS,
    SEIZE_ATTEMPTS = 400,
    REFUSAL_LIMIT = 32,
    WAKING_SIGNAL = SIGURG, /* nothing else uses it, and a stray one is ignored */
};

pid_t wait_peek(pid_t tid, siginfo_t *news)
{
    *news = (siginfo_t){0};
    int options = WEXITED | __WALL | WNOHANG | WNOWAIT;
    return waitid(tid < 0 ? P_ALL : P_PID, tid < 0 ? 0 : (id_t)tid, news, options) < 0
               ? -1
               : news->si_pid;
}

pid_t wait_take(const siginfo_t *news, int *status)
{
    /* The stop for a sample is left there too, which saves a call while the thread waits. */
    bool stays = news->si_code == CLD_TRAPPED &&
                 (news->si_status < NSIG || news->si_status == (PTRACE_EVENT_STOP << 8 | SIGTRAP));
    if (!stays)
        return waitpid(news->si_pid, status, __WALL | WNOHANG);
    *status = W_STOPCODE(news->si_status);
    return news->si_pid;
}

pid_t wait_poll(pid_t tid, int *status)
{
    siginfo_t news;
    pid_t found = wait_peek(tid, &news);
    return found > 0 ? wait_take(&news, status) : found;
}

void wait_reap_threads(pid_t tid)
{
    cleanup(pid_list_deinit) pid_list threads = {0};
    procfs_threads(tid, &threads);
    vector_for_each(thread, &threads) {
        siginfo_t news;
        if (wait_peek(*thread, &news) > 0 && news.si_code != CLD_TRAPPED)
            waitpid(*thread, NULL, __WALL | WNOHANG);
    }
}

static void leave_call(int signal, siginfo_t *info, void *context)
{
    (void)signal;
    (void)context;
    if (info->si_code == SI_TIMER)
        siglongjmp(*(sigjmp_buf *)info->si_value.sival_ptr, 1);
}

/*
 * Returns an errno, or 0. After EINTR the thread may be seized or not. The kernel starts this call
 * again after any handler that returns, so the timer's does not.
 */
static int seize_briefly(pid_t tid, long options)
{
    sigjmp_buf way_out;
    timer_t timer;
    struct sigevent event = {.sigev_notify = SIGEV_THREAD_ID,
                             .sigev_signo = WAKING_SIGNAL,
                             .sigev_value.sival_ptr = &way_out,
                             ._sigev_un._tid = gettid()};
    if (timer_create(CLOCK_MONOTONIC, &event, &timer) < 0) /* past RLIMIT_SIGPENDING */
        return ptrace(PTRACE_SEIZE, tid, NULL, options) < 0 ? errno : 0;
    struct sigaction action = {.sa_sigaction = leave_call, .sa_flags = SA_SIGINFO}, old_action;
    sigset_t waking, old_mask;
    sigemptyset(&waking);
    sigaddset(&waking, WAKING_SIGNAL);
    sigaction(WAKING_SIGNAL, &action, &old_action);
    pthread_sigmask(SIG_UNBLOCK, &waking, &old_mask);

    volatile int errnum = EINTR;
    if (!sigsetjmp(way_out, false)) {
        struct itimerspec once = {.it_value = clock_timespec(REAP_INTERVAL_NS)};
        timer_settime(timer, 0, &once, NULL);
        errnum = ptrace(PTRACE_SEIZE, tid, NULL, options) < 0 ? errno : 0;
        timer_settime(timer, 0, &(struct itimerspec){0}, NULL);
    }
    timer_delete(timer);
    pthread_sigmask(SIG_SETMASK, &old_mask, NULL);
    sigaction(WAKING_SIGNAL, &old_action, NULL);
    return errnum;
}

static bool read_living(pid_t tid, struct process_status *status)
{
    return procfs_status(tid, status) && status->state != 'Z' && status->state != 'X';
}

bool wait_to_seize(pid_t tid, long options)
{
    for (int attempt = 0, refusals = 0; attempt < SEIZE_ATTEMPTS; attempt++) {
        struct process_status status;
        int errnum = seize_briefly(tid, options);
        if (!errnum)
            return true;
        if (errnum == EINTR) {
            if (procfs_status(tid, &status) && status.tracer == gettid())
                return true;
            wait_reap_threads(tid);
            continue;
        }
        bool is_alive = read_living(tid, &status);
        /* The refusal may be for a first thread that has died, and whose id an exec has taken. */
        if (is_alive && status.pid == tid && !status.tracer && ++refusals < REFUSAL_LIMIT)
            continue;
        errno = is_alive ? errnum : ESRCH;
        return false;
    }
    errno = ETIMEDOUT;
    return false;
}

bool wait_for_stop(pid_t tid, uint64_t deadline_ns, int *status)
{
    pid_t found;
    for (uint64_t reap_ns = clock_now() + REAP_INTERVAL_NS; !(found = wait_poll(tid, status));
         usleep(POLL_US)) {
        uint64_t now_ns = clock_now();
        if (now_ns >= deadline_ns) {
            errno = ETIMEDOUT;
            return false;
        }
        if (now_ns < reap_ns)
            continue;
        /* A first thread that ends before the others is not reported. */
        struct process_status seen;
        bool is_lost = !read_living(tid, &seen) || seen.tracer != gettid();
        wait_reap_threads(tid);
        if (is_lost)
            break;
        reap_ns = clock_now() + REAP_INTERVAL_NS;
    }
    errno = ESRCH;
    return found == tid && WIFSTOPPED(*status);
}
