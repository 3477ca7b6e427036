#include "report/pager.h"

#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <sys/wait.h>

#include "base/cleanup.h"

static bool spawn(char *const *argv, int input, pid_t *pid)
{
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, input, STDIN_FILENO);
    sigset_t restored;
    sigemptyset(&restored);
    sigaddset(&restored, SIGPIPE);
    sigaddset(&restored, SIGXFSZ);
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigdefault(&attributes, &restored);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGDEF);
    bool started = posix_spawnp(pid, argv[0], &actions, &attributes, argv, environ) == 0;
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    return started;
}

void pager_start(struct pager *pager, struct stream *stream)
{
    const char *terminal = getenv("TERM");
    char *command = getenv("PAGER");
    int ends[2];
    if (!isatty(stream->fd) || (terminal && strcmp(terminal, "dumb") == 0) ||
        (command && !*command) || pipe2(ends, O_CLOEXEC) < 0)
        return;
    auto_close int input = ends[0];
    auto_close int output = ends[1];
    /* Leave at once if it fits, pass colours through, keep long lines whole, clear nothing. */
    setenv("LESS", "FRSX", false);
    char *shell[] = {"/bin/sh", "-c", command, NULL}, *less[] = {"less", "-R", NULL};
    pid_t pid;
    if (!spawn(command ? shell : less, input, &pid))
        return;
    *pager = (struct pager){pid, take_fd(&output)};
    stream->fd = pager->fd;
    /* Ctrl-C is for the pager, which would otherwise be left to fight the shell for the keys. */
    signal(SIGINT, SIG_IGN);
}

void pager_deinit(struct pager *pager)
{
    if (!pager->pid)
        return;
    cleanup_close(&pager->fd);
    TEMP_FAILURE_RETRY(waitpid(pager->pid, NULL, 0));
    pager->pid = 0;
}
