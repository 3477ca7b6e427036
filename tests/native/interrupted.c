/*
 * A child signals this process each time that it has blocked in a read. Prints how many of those
 * reads went on waiting, and how many signals another thread got.
 */
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static __thread volatile int handled;

static void handle(int number)
{
    (void)number;
    handled++;
}

static void *idle(void *unused)
{
    for (;;)
        pause();
    return unused;
}

static void await_read(int calls, int fd)
{
    char wanted[32], line[32];
    snprintf(wanted, sizeof wanted, " 0x%x 0x", fd);
    do {
        memset(line, 0, sizeof line);
        pread(calls, line, sizeof line - 1, 0);
    } while (!strstr(line, wanted));
}

/* Only a read that is left waiting for a second gets a byte. */
static void interrupt(int calls, const int data[2], int answers, int rounds)
{
    for (char byte; rounds-- > 0; read(answers, &byte, 1)) {
        await_read(calls, data[0]);
        kill(getppid(), SIGUSR1);
        if (poll(&(struct pollfd){answers, POLLIN, 0}, 1, 1000) == 0)
            write(data[1], "", 1);
    }
    _exit(0);
}

int main(int argc, char **argv)
{
    int rounds = (int)strtol(argv[1], NULL, 10), restarted = 0, data[2], answers[2];
    int calls = open("/proc/thread-self/syscall", O_RDONLY);
    pthread_t thread;
    if (pipe(data) < 0 || pipe(answers) < 0)
        return 1;
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = handle}, NULL);
    if (!fork())
        interrupt(calls, data, answers[0], rounds);
    if (argc > 2)
        pthread_create(&thread, NULL, idle, NULL);
    for (int i = 0; i < rounds; i++) {
        char byte;
        restarted += read(data[0], &byte, 1) != -1 || errno != EINTR;
        write(answers[1], "", 1);
    }
    printf("%d %d\n", restarted, rounds - handled);
    return 0;
}
