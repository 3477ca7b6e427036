#include "record/signals.h"

#include <poll.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "base/cleanup.h"
#include "base/clock.h"

enum {
    WITNESS_PATIENCE_NS = 20 * NS_PER_MS,
    EXIT_SIGNAL = 128,
};

struct error *signals_init(struct signals *signals, bool for_command)
{
    static const int always[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGTSTP, SIGTTIN, SIGTTOU};
    static const int passed_on[] = {SIGUSR1, SIGUSR2, SIGALRM};
    *signals = (struct signals){.fd = -1, .witness_fd = -1};
    sigemptyset(&signals->taken);
    sigaddset(&signals->taken, SIGCHLD);
    for (size_t i = 0; i < ARRAY_SIZE(always); i++)
        sigaddset(&signals->taken, always[i]);
    for (size_t i = 0; for_command && i < ARRAY_SIZE(passed_on); i++)
        sigaddset(&signals->taken, passed_on[i]);

    struct sigaction hangup;
    if (!for_command && sigaction(SIGHUP, NULL, &hangup) == 0 && hangup.sa_handler == SIG_IGN)
        sigdelset(&signals->taken, SIGHUP); /* under nohup */

    /* If it were ignored, the kernel would discard exit statuses. */
    sigaction(SIGCHLD, &(struct sigaction){.sa_handler = SIG_DFL}, &signals->old_child_action);
    sigprocmask(SIG_BLOCK, &signals->taken, &signals->old_mask);
    signals->fd = signalfd(-1, &signals->taken, SFD_NONBLOCK | SFD_CLOEXEC);
    return signals->fd < 0 ? error_errno(errno, "cannot take signals") : NULL;
}

void signals_keep(struct signals *signals, int signal)
{
    signals->kept = signal;
    sigaddset(&signals->taken, signal);
    sigprocmask(SIG_BLOCK, &signals->taken, NULL);
    signalfd(signals->fd, &signals->taken, 0);
}

void signals_restore(const struct signals *signals)
{
    sigaction(SIGCHLD, &signals->old_child_action, NULL);
    sigprocmask(SIG_SETMASK, &signals->old_mask, NULL);
}

/* Answers until pyweft closes its end, or dies. */
static _Noreturn void be_witness(int fd)
{
    prctl(PR_SET_NAME, "weft-witness"); /* so that `pkill pyweft` does not pass for a group's */
    dup2(fd, STDIN_FILENO);
    closefrom(STDOUT_FILENO);
    for (int signal; read(STDIN_FILENO, &signal, sizeof signal) == sizeof signal;) {
        sigset_t set;
        sigemptyset(&set);
        sigaddset(&set, signal);
        struct timespec patience = clock_timespec(WITNESS_PATIENCE_NS);
        bool got = TEMP_FAILURE_RETRY(sigtimedwait(&set, NULL, &patience)) == signal;
        send(STDIN_FILENO, &got, sizeof got, MSG_NOSIGNAL);
    }
    _exit(0);
}

struct error *signals_start_witness(struct signals *signals)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
        return error_errno(errno, "cannot make a socket pair");
    auto_close int theirs = ends[1];
    signals->witness_fd = ends[0];
    setsockopt(ends[0], SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){.tv_sec = 1},
               sizeof(struct timeval));
    signals->witness = fork();
    if (signals->witness == 0)
        be_witness(theirs);
    return signals->witness < 0 ? error_errno(errno, "cannot fork") : NULL;
}

void signals_deinit(struct signals *signals)
{
    cleanup_close(&signals->fd);
    cleanup_close(&signals->witness_fd);
    /* It is killed, as it may be stopped; but not if a back end has reaped it, and freed its id. */
    if (signals->witness > 0 && waitpid(signals->witness, NULL, WNOHANG) == 0) {
        kill(signals->witness, SIGKILL);
        waitpid(signals->witness, NULL, 0);
    }
    signals->witness = 0;
}

int signals_wait(const struct signals *signals, const int *fds, size_t count, uint64_t timeout_ns)
{
    struct timespec timeout = clock_timespec(timeout_ns);
    struct pollfd polls[1 + SIGNALS_FD_LIMIT] = {{signals->fd, POLLIN, 0}};
    nfds_t used = 1;
    for (size_t i = 0; i < count; i++) {
        if (fds[i] >= 0)
            polls[used++] = (struct pollfd){fds[i], POLLIN, 0};
    }
    /* Under ptrace this runs twice a sample, with no descriptor, and then takes one call. */
    if (used > 1) {
        if (ppoll(polls, used, &timeout, NULL) <= 0 || !polls[0].revents)
            return 0;
        timeout = (struct timespec){0};
    }
    int signal = sigtimedwait(&signals->taken, NULL, &timeout);
    return MAX(signal, 0);
}

bool signals_was_for_group(const struct signals *signals, int signal)
{
    bool got = false;
    return send(signals->witness_fd, &signal, sizeof signal, MSG_NOSIGNAL) > 0 &&
           TEMP_FAILURE_RETRY(recv(signals->witness_fd, &got, sizeof got, 0)) > 0 && got;
}

int signals_die_of(int signal)
{
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, signal);
    prctl(PR_SET_DUMPABLE, 0); /* a core of pyweft would replace that of the command */
    sigaction(signal, &(struct sigaction){.sa_handler = SIG_DFL}, NULL);
    sigprocmask(SIG_UNBLOCK, &set, NULL);
    raise(signal);
    return EXIT_SIGNAL + signal;
}
