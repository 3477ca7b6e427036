#include "agent/sample/timer.h"

#include <signal.h>

int cpu_timer_create(pid_t tid, int value)
{
    struct sigevent event = {.sigev_value.sival_int = value,
                             .sigev_signo = SAMPLER_SIGNAL,
                             .sigev_notify = SIGEV_THREAD_ID,
                             ._sigev_un._tid = tid};
    enum cpu_clock clock = session.control->ticks_in_user_mode_only ? CPU_USER_TICKS : CPU_TICKS;
    int timer = NO_TIMER;
    return kernel_call(timer_create, cpu_clock_id(tid, clock), &event, &timer) < 0 ? NO_TIMER
                                                                                   : timer;
}

void cpu_timer_start(int timer, uint64_t ns)
{
    struct itimerspec setting = {.it_value = timespec_of(ns ? ns : 1)};
    if (timer != NO_TIMER)
        kernel_call(timer_settime, timer, 0, &setting);
}

/* NOLINTNEXTLINE(readability-non-const-parameter): it is changed by an exchange */
void cpu_timer_delete(int *timer)
{
    int taken = __atomic_exchange_n(timer, NO_TIMER, __ATOMIC_RELAXED);
    if (taken != NO_TIMER)
        kernel_call(timer_delete, taken);
}
