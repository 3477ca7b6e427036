/* Spins in a function of each name below, after doing what a sampler's signal could spoil, and
 * prints what it sees. That must be the same as without a profiler. With an argument, it first says
 * "ready" and waits for a line. */
#include <dirent.h>
#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <ucontext.h>
#include <unistd.h>

#define kept __attribute__((noinline, used))

static volatile sig_atomic_t handled;

static kept void spin(void)
{
    struct timespec start, now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &start);
    do {
        for (volatile int i = 0; i < 20000; i++)
            continue;
        clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    } while ((now.tv_sec - start.tv_sec) * 1000000000 + now.tv_nsec - start.tv_nsec < 150000000);
}

static void count_signal(int signal)
{
    (void)signal;
    handled++;
}

static void set_all_actions(void (*handler)(int))
{
    for (int number = 1; number <= SIGRTMAX; number++)
        sigaction(number, &(struct sigaction){.sa_handler = handler}, NULL);
}

static kept void handles_all(void)
{
    set_all_actions(count_signal);
    spin();
    set_all_actions(SIG_DFL);
    printf("handled=%d\n", handled);
}

/* On x86-64 the vDSO's clock then faults. Elsewhere the call is refused. */
static kept void has_no_cycle_counter(void)
{
    prctl(PR_SET_TSC, PR_TSC_SIGSEGV);
    spin();
    prctl(PR_SET_TSC, PR_TSC_ENABLE);
}

static kept void blocks_all(void)
{
    sigset_t all, before;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, &before);
    spin();
    int fd = signalfd(-1, &all, SFD_NONBLOCK);
    printf("read=%zd ", read(fd, &(struct signalfd_siginfo){0}, sizeof(struct signalfd_siginfo)));
    printf("waited=%d\n", sigtimedwait(&all, NULL, &(struct timespec){0}));
    sigprocmask(SIG_SETMASK, &before, NULL);
}

static kept void on_a_tiny_stack(void)
{
    spin();
}

/* There is no room for a signal's frame above the guard page. */
static void run_coroutine(void)
{
    size_t page = (size_t)getpagesize();
    char *guard = mmap(NULL, 2 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    mprotect(guard, page, PROT_NONE);
    static ucontext_t back, coroutine;
    getcontext(&coroutine);
    coroutine.uc_stack = (stack_t){.ss_sp = guard + page, .ss_size = 768};
    coroutine.uc_link = &back;
    makecontext(&coroutine, on_a_tiny_stack, 0);
    swapcontext(&back, &coroutine);
}

static kept void has_a_small_signal_stack(void)
{
    static char room[5120];
    stack_t before, after;
    sigaltstack(&(stack_t){.ss_sp = room, .ss_size = sizeof room}, &before);
    spin();
    sigaltstack(&(stack_t){.ss_flags = SS_DISABLE}, &after);
    printf("before=%zu,%d after=%d,%zu\n", before.ss_size, before.ss_flags, after.ss_sp == room,
           after.ss_size);
}

static kept void *in_a_thread(void *argument)
{
    spin();
    return argument;
}

/* glibc has each thread make the call, by the signal that the agent uses too. */
static void set_ids_among_threads(void)
{
    pthread_t thread;
    pthread_create(&thread, NULL, in_a_thread, NULL);
    int failures = 0;
    for (int i = 0; i < 20; i++)
        failures += setuid(getuid()) != 0;
    pthread_join(thread, NULL);
    printf("setuid_failures=%d\n", failures);
}

static int count_entries(const char *path)
{
    int count = 0;
    DIR *directory = opendir(path);
    while (readdir(directory))
        count++;
    closedir(directory);
    return count;
}

static kept void closes_all(void)
{
    closefrom(3);
    spin();
    printf("descriptors=%d\n", count_entries("/proc/self/fd"));
}

/* As some launchers do between fork and exec. */
static kept void resets_all_actions(void)
{
    for (int number = 1; number <= 64; number++)
        syscall(SYS_rt_sigaction, number, (long[4]){0}, NULL, 8);
    spin();
}

static kept void after_exec(void)
{
    spin();
    printf("threads=%d\n", count_entries("/proc/self/task"));
    for (char **variable = environ; *variable; variable++)
        puts(*variable);
}

int main(int argc, char **argv)
{
    setvbuf(stdout, NULL, _IOLBF, 0);
    if (argc > 1 && strcmp(argv[1], "again") == 0) {
        after_exec();
        return 0;
    }
    if (argc > 1 && (puts("ready"), getchar() == EOF))
        return 1;
    handles_all();
    blocks_all();
    has_no_cycle_counter();
    run_coroutine();
    has_a_small_signal_stack();
    set_ids_among_threads();
    closes_all();
    if (fork() == 0) {
        resets_all_actions();
        execle(argv[0], argv[0], "again", NULL, (char *[]){"ONLY=this", NULL});
    }
    int status;
    wait(&status);
    printf("status=%d preload=%d\n", status, getenv("LD_PRELOAD") != NULL);
    return 0;
}
