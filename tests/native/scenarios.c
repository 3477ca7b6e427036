/* A program without Python, which spends its time where unwinding is hard. Takes a scenario. */
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/time.h>
#include <unistd.h>

#include "burn.h"

static const double SECONDS = 0.3;
static volatile sig_atomic_t handled;

FRAME void inner(void)
{
    burn(SECONDS);
}

FRAME void run_plain(void)
{
    inner();
}

FRAME void *thread_main(void *argument)
{
    inner();
    return argument;
}

FRAME void run_thread(void)
{
    pthread_t thread;
    if (pthread_create(&thread, NULL, thread_main, NULL) || pthread_join(thread, NULL))
        abort();
}

FRAME void on_signal(int number)
{
    burn(SECONDS);
    if (number == SIGILL)
        _exit(0);
    handled = 1;
}

static void handle(int number, int flags)
{
    struct sigaction action = {.sa_handler = on_signal, .sa_flags = flags};
    if (sigaction(number, &action, NULL))
        abort();
}

FRAME void interrupted(void)
{
    while (!handled)
        continue;
}

/* Counts only time in user mode, so it expires in interrupted(). */
static void start_timer(int flags)
{
    handle(SIGVTALRM, flags);
    struct itimerval timer = {.it_value.tv_usec = 20000};
    if (setitimer(ITIMER_VIRTUAL, &timer, NULL))
        abort();
}

FRAME void run_signal(void)
{
    start_timer(0);
    interrupted();
}

FRAME void run_altstack(void)
{
    static char memory[1 << 16];
    stack_t stack = {.ss_sp = memory, .ss_size = sizeof memory};
    if (sigaltstack(&stack, NULL))
        abort();
    start_timer(SA_ONSTACK);
    interrupted();
}

/* Is interrupted at its first byte: taken for a return address, that is in another function. */
FRAME void trap(void)
{
    __builtin_trap();
}

FRAME void run_trap(void)
{
    handle(SIGILL, 0);
    trap();
}

FRAME void run_vdso(void)
{
    struct timespec now;
    double end = cpu_seconds() + SECONDS;
    while (cpu_seconds() < end) {
        for (int i = 0; i < 10000; i++)
            clock_gettime(CLOCK_MONOTONIC, &now);
    }
}

/* Built with -fplt -fno-builtin, it spends much of its time in the stub of labs. */
static const struct {
    const char *name;
    void (*run)(void);
} scenarios[] = {
    {"plain", run_plain},       {"thread", run_thread}, {"signal", run_signal},
    {"altstack", run_altstack}, {"trap", run_trap},     {"vdso", run_vdso},
};

int main(int argc, char **argv)
{
    for (size_t i = 0; argc == 2 && i < sizeof scenarios / sizeof *scenarios; i++) {
        if (strcmp(argv[1], scenarios[i].name) == 0) {
            scenarios[i].run();
            return 0;
        }
    }
    return 2;
}
