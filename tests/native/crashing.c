/* A library with ways to crash, and handlers of its own. Each crash is in `poke` or `descend`. */
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

static sigjmp_buf way_out;

__attribute__((noinline)) void poke(void)
{
    static int *volatile nowhere = (int *)8;
    *nowhere = 1;
}

int descend(int depth)
{
    volatile char room[4000];
    room[0] = (char)depth;
    return depth < 0 ? 0 : descend(depth + 1) + room[0];
}

static void tell(int number, siginfo_t *info, void *context)
{
    (void)context;
    dprintf(STDOUT_FILENO, "handled %d, code %d, at %p\n", number, info->si_code, info->si_addr);
}

void handle_once(void)
{
    struct sigaction action = {.sa_sigaction = tell, .sa_flags = SA_SIGINFO | SA_RESETHAND};
    sigaction(SIGSEGV, &action, NULL);
    sigaction(SIGSEGV, NULL, &action);
    dprintf(STDOUT_FILENO, "own %d, flags %x\n", action.sa_sigaction == tell, action.sa_flags);
    poke();
}

static void escape(int number)
{
    siglongjmp(way_out, number);
}

void recover(void)
{
    struct sigaction action;
    sigaction(SIGSEGV, NULL, &action);
    dprintf(STDOUT_FILENO, "%p, flags %x\n", action.sa_handler, action.sa_flags);
    sighandler_t before = signal(SIGSEGV, escape);
    if (!sigsetjmp(way_out, 1))
        poke();
    dprintf(STDOUT_FILENO, "recovered; was %p\n", before);
    signal(SIGSEGV, before);
}
