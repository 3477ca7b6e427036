#include "record/launch.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/files/file.h"
#include "base/log.h"
#include "target/proc/procfs.h"
#include "target/proc/users.h"

enum {
    EXIT_NOT_RUN = 125,
    EXIT_CANNOT_RUN = 126,
    EXIT_NOT_FOUND = 127,
};

/* systemd names the process for which its sockets and its watchdog are meant. */
static void claim_service(char **environment)
{
    static const char *const names[] = {"LISTEN_PID=", "WATCHDOG_PID=", "SYSTEMD_EXEC_PID="};
    char **kept = environment;
    for (char **entry = environment; *entry; entry++) {
        for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
            if (starts_with(*entry, names[i]) &&
                strtol(*entry + strlen(names[i]), NULL, 10) == getppid())
                *entry = xasprintf("%s%d", names[i], getpid());
        }
        if (!starts_with(*entry, "LISTEN_PIDFDID=")) /* a second, optional name for pyweft */
            *kept++ = *entry;
    }
    *kept = NULL;
}

static _Noreturn void run_child(char **command, char **environment, const struct signals *signals,
                                int gate, int result)
{
    struct preloading preloading;
    if (TEMP_FAILURE_RETRY(recv(gate, &preloading, sizeof preloading, MSG_WAITALL)) !=
        sizeof preloading)
        _exit(EXIT_NOT_RUN);
    if (*preloading.entry) {
        environ = environment;
        putenv(preload_list_with(preloading.entry));
        putenv(preloading.variable);
        environment = environ;
    }
    signals_restore(signals);
    claim_service(environment);
    execvpe(command[0], command, environment);
    int errnum = errno;
    file_write_all(result, &errnum, sizeof errnum);
    _exit(errnum == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN);
}

/* So that whoever is at the other end of a pipe or socket sees it close when the command closes it.
 */
static void let_go_of_streams(void)
{
    auto_close int null = open("/dev/null", O_RDWR | O_CLOEXEC);
    dup2(null, STDIN_FILENO);
    dup2(null, STDOUT_FILENO);
    DIR *open_files = opendir("/proc/self/fd");
    for (struct dirent *entry; open_files && (entry = readdir(open_files));) {
        int fd = (int)strtol(entry->d_name, NULL, 10);
        struct stat status;
        bool is_inherited = fd > STDERR_FILENO && fcntl(fd, F_GETFD) == 0;
        if (is_inherited && fstat(fd, &status) == 0 &&
            (S_ISFIFO(status.st_mode) || S_ISSOCK(status.st_mode)))
            dup2(null, fd);
    }
    if (open_files)
        closedir(open_files);
}

struct error *launch_prepare(struct launch *launch, char **command, char **environment,
                             const struct signals *signals)
{
    *launch = (struct launch){command[0], signals, .gate_fd = -1, .result_fd = -1};
    int gate[2], result[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, gate) < 0)
        return error_errno(errno, "cannot make a socket pair");
    auto_close int gate_end = gate[0];
    launch->gate_fd = gate[1];
    if (pipe2(result, O_CLOEXEC | O_NONBLOCK) < 0)
        return error_errno(errno, "cannot make a pipe");
    auto_close int result_end = result[1];
    launch->result_fd = result[0];

    /* A daemon then stays a descendant, which can be found, and which Yama lets pyweft read. */
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    pid_t pid = fork();
    if (pid < 0)
        return error_errno(errno, "cannot start %s", command[0]);
    if (pid == 0) {
        close(launch->gate_fd);
        run_child(command, environment, signals, gate_end, result_end);
    }
    launch->pid = pid;
    struct resident_size own = {0}; /* getrusage would give the peak of whoever started pyweft */
    procfs_resident_size(getpid(), &own);
    launch->own_peak_bytes = own.peak;
    let_go_of_streams();
    return NULL;
}

void launch_release(struct launch *launch, const struct preloading *preloading)
{
    procfs_children(getpid(), &launch->own_children);
    send(launch->gate_fd, preloading, sizeof *preloading, MSG_NOSIGNAL);
    cleanup_close(&launch->gate_fd);
}

struct error *launch_read_result(struct launch *launch)
{
    ssize_t size = TEMP_FAILURE_RETRY(read(launch->result_fd, &launch->exec_errno, sizeof(int)));
    if (size < 0 && errno == EAGAIN)
        return NULL;
    cleanup_close(&launch->result_fd);
    if (size <= 0)
        return NULL;
    struct error *error = error_errno(launch->exec_errno, "cannot run %s", launch->program);
    if (launch->exec_errno == ENOENT)
        return error_cure(error, "check its name and PATH, and a script's #! line");
    return error_cure(error, "make it executable, or put its interpreter first: -- python3 FILE");
}

void launch_take_status(struct launch *launch, int status)
{
    launch->is_stopped = WIFSTOPPED(status);
    launch->has_ended = WIFEXITED(status) || WIFSIGNALED(status);
    launch->status = status;
}

void launch_poll(struct launch *launch, struct capture_writer *writer)
{
    const int options = WNOHANG | WUNTRACED | WCONTINUED;
    for (siginfo_t news = {0};
         waitid(P_ALL, 0, &news, options | WEXITED | WNOWAIT) == 0 && news.si_pid;
         news.si_pid = 0) {
        if (writer && news.si_code != CLD_STOPPED && news.si_code != CLD_CONTINUED)
            users_note_last(writer, news.si_pid);
        int status;
        struct rusage usage;
        if (wait4(news.si_pid, &status, options, &usage) != launch->pid || launch->has_ended)
            continue;
        launch_take_status(launch, status);
        uint64_t peak_bytes = (uint64_t)usage.ru_maxrss << 10;
        if (launch->has_ended && peak_bytes > 2 * launch->own_peak_bytes)
            launch->peak_bytes = peak_bytes;
    }
}

/* The shell watches pyweft, so that must stop too; but last, as under ptrace the command needs it.
 */
static void stop_too(struct launch *launch)
{
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, launch->stop_signal);
    log_progress_clear();
    raise(launch->stop_signal);
    pthread_sigmask(SIG_UNBLOCK, &set, NULL);
    pthread_sigmask(SIG_BLOCK, &set, NULL);
    kill(launch->pid, SIGCONT); /* in case only pyweft was continued */
    launch->stop_signal = 0;
    launch->is_stopped = false;
}

void launch_take_signal(struct launch *launch, int signal)
{
    launch->is_told_to_end |= signal == SIGINT || signal == SIGTERM || signal == SIGQUIT ||
                              (signal == SIGHUP && launch->has_ended);
    if (signal && signal != SIGCHLD && signal != launch->signals->kept && !launch->has_ended) {
        if (!signals_was_for_group(launch->signals, signal) || getpgid(launch->pid) != getpgrp())
            kill(launch->pid, signal);
        if (is_stop_signal(signal))
            launch->stop_signal = signal;
    }
    if (launch->stop_signal && launch->is_stopped)
        stop_too(launch);
}

void launch_wait(struct launch *launch)
{
    if (!launch->pid)
        return;
    cleanup_close(&launch->gate_fd);
    for (launch_poll(launch, NULL); !launch->has_ended;) {
        int signal = signals_wait(launch->signals, NULL, 0, NS_PER_S);
        launch_poll(launch, NULL);
        launch_take_signal(launch, signal);
    }
}

int launch_exit_status(const struct launch *launch)
{
    return WIFSIGNALED(launch->status) ? -WTERMSIG(launch->status) : WEXITSTATUS(launch->status);
}

void launch_deinit(struct launch *launch)
{
    if (!launch->signals)
        return;
    cleanup_close(&launch->gate_fd);
    cleanup_close(&launch->result_fd);
    pid_list_deinit(&launch->own_children);
}
