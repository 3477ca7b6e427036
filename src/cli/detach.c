#include "cli/detach.h"

#include <err.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

/* In both directions, the keeper has nothing left to do once the program has gone. */
static void tell(int32_t number)
{
    if (send(STDIN_FILENO, &number, sizeof number, MSG_NOSIGNAL) != sizeof number)
        _exit(EXIT_FAILURE);
}

static int32_t hear(void)
{
    int32_t number;
    if (recv(STDIN_FILENO, &number, sizeof number, MSG_WAITALL) != sizeof number)
        _exit(EXIT_FAILURE);
    return number;
}

static pid_t fork_or_exit(void)
{
    pid_t child = fork();
    if (child < 0)
        err(EXIT_FAILURE, "cannot start a process; raise the limit on processes");
    return child;
}

void detach_from_parent(void)
{
    if (fork_or_exit())
        _exit(EXIT_SUCCESS);
    signal(SIGCHLD, SIG_DFL);
    tell(getpid());
    hear();
    pid_t command = fork_or_exit();
    if (!command) {
        if (!freopen("/dev/null", "r", stdin))
            err(EXIT_FAILURE, "cannot open /dev/null");
        return;
    }
    closefrom(STDERR_FILENO + 1); /* the end of --ready-fd tells of the command's failure */
    kill(command, hear());        /* its id is its own until it is reaped */
    int status = 0;
    waitpid(command, &status, 0);
    tell(status);
    _exit(EXIT_SUCCESS);
}
