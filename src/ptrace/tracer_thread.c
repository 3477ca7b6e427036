#include "ptrace/tracer_thread.h"

#include <pthread.h>
#include <signal.h>

struct error *run_as_tracer(void *(*function)(void *), void *argument)
{
    sigset_t all, old;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &old);
    pthread_t thread;
    int errnum = pthread_create(&thread, NULL, function, argument);
    if (!errnum)
        pthread_join(thread, NULL);
    pthread_sigmask(SIG_SETMASK, &old, NULL);
    return errnum ? error_errno(errnum, "cannot start a thread") : NULL;
}
