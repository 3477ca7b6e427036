#include "cli/target.h"

#include <fcntl.h>
#include <signal.h>
#include <strings.h>
#include <unistd.h>

#include "abi/loadable.h"
#include "base/cleanup.h"
#include "base/clock.h"
#include "base/str.h"
#include "cli/files.h"

enum {
    EXIT_OWN_FAILURE = 125
};

const char *const backend_names[] = {"auto", "bpf", "in-process", "ptrace", NULL};
static const char *const unwind_names[] = {
    [UNWIND_AUTO] = "auto",
    [UNWIND_FP] = "fp",
    [UNWIND_DWARF] = "dwarf",
    [UNWIND_CHECK] = "check",
    NULL,
};

static struct error *parse_memory(const struct cli_option *option, const char *text, void *field)
{
    (void)option;
    *(enum memory_choice *)field = text ? MEMORY_RESIDENT : MEMORY_ALL;
    return text && strcasecmp(text, "resident") != 0 ? error_new("expected resident, or no value")
                                                     : NULL;
}

static struct error *parse_interval(const struct cli_option *option, const char *text, void *field)
{
    struct memory_interval *interval = field;
    *interval = (struct memory_interval){.is_given = true};
    struct error *error = strcmp(text, "0") ? option_size(option, text, &interval->bytes) : NULL;
    if (!error)
        return NULL;
    error_destroy(error);
    return error_new("expected 0, or a size from 1K to 1024G, such as 512K");
}

static struct error *parse_pids(const struct cli_option *option, const char *text, void *field)
{
    struct target_settings *settings = field;
    auto_free char *list = xstrdup(text);
    for (char *rest = list, *word; (word = strsep(&rest, ","));) {
        uint32_t pid;
        TRY(option_count(option, word, &pid));
        if (settings->pid)
            vector_push(&settings->other_pids, (pid_t)pid);
        else
            settings->pid = pid;
    }
    return NULL;
}

#define SETTING(parser, field) OPTION(parser, struct target_settings, field)

const struct cli_option target_flags[] = {
    {"pid", 'p', "PID,...", "Attach to running processes; repeatable", .parse = parse_pids,
     .max = INT32_MAX},
    {"cgroup", 0, "PATH", "Attach to whatever runs in this cgroup, now or later",
     SETTING(option_text, recording.cgroup)},
    {"all", 0, NULL, "Attach to every Python process that may be read, now or later",
     SETTING(option_flag, recording.takes_all)},
    {"rate", 'r', "HZ", "Samples a second of CPU time (default 997, or 19 for watch)",
     SETTING(option_count, rate), .max = RATE_LIMIT},
    {"duration", 'd', "SECONDS", "Stop after this long; a command runs on",
     SETTING(option_limit, recording.duration_ns)},
    {"backend", 0, "NAME", "How to sample (default auto: BPF where allowed, or else in-process)",
     SETTING(option_choice, recording.backend), .choices = backend_names},
    {"unwind", 0, "METHOD", "How to find native callers (default auto: frame pointers where kept)",
     SETTING(option_choice, recording.unwind), .choices = unwind_names},
    {"nonblocking", 0, NULL, "Never stop the target; without BPF, that loses native frames",
     SETTING(option_flag, recording.nonblocking)},
    {"exact-gc", 0, NULL, "Under BPF, time each collection by breakpoints in the target's code",
     SETTING(option_flag, recording.exact_gc)},
    {"memory", 0, "[=resident]", "Also sample allocations and page faults; or page faults alone",
     SETTING(parse_memory, recording.memory)},
    {"memory-interval", 0, "SIZE",
     "Mean bytes between sampled allocations; 0 takes every one (default: adapts from 256K)",
     SETTING(parse_interval, recording.memory_interval)},
    {"no-subprocesses", 0, NULL, "Leave child processes out",
     SETTING(option_flag, no_subprocesses)},
    {"native", 'n', NULL, "Accepted for py-spy's sake: it is the default", .parse = option_ignored},
    {"subprocesses", 's', NULL, "Accepted for py-spy's sake: it is the default",
     .parse = option_ignored},
    {0},
};

/* A launched command must not get it too. */
static struct error *parse_descriptor(const struct cli_option *option, const char *text,
                                      void *field)
{
    TRY(option_count(option, text, field));
    int fd = (int)*(uint32_t *)field;
    if (fd <= STDERR_FILENO || fcntl(fd, F_SETFD, FD_CLOEXEC) < 0)
        return error_new("expected an open descriptor above 2");
    return NULL;
}

static struct error *parse_paused(const struct cli_option *option, const char *text, void *field)
{
    (void)option, (void)text;
    struct recording_options *options = field;
    options->starts_paused = true;
    options->toggle_signal = options->toggle_signal ? options->toggle_signal : SIGUSR2;
    return NULL;
}

/* Those that have no other meaning to pyweft, nor come from a terminal. */
static struct error *parse_toggle(const struct cli_option *option, const char *text, void *field)
{
    (void)option;
    const char *name = strncasecmp(text, "SIG", 3) == 0 ? text + 3 : text;
    int *signal = field;
    *signal = strcasecmp(name, "USR1") == 0    ? SIGUSR1
              : strcasecmp(name, "USR2") == 0  ? SIGUSR2
              : strcasecmp(name, "RTMIN") == 0 ? SIGRTMIN
                                               : 0;
    return *signal ? NULL : error_new("expected USR1, USR2 or RTMIN");
}

const struct cli_option control_flags[] = {
    {"paused", 0, NULL, "Record nothing until pyweft gets the toggle signal",
     .parse = parse_paused},
    {"toggle", 0, "SIGNAL", "Pause and resume on USR1, USR2 or RTMIN (default with --paused: USR2)",
     OPTION(parse_toggle, struct recording_options, toggle_signal)},
    {"ready-fd", 0, "FD", "Write a line to this descriptor once recording has begun",
     OPTION(parse_descriptor, struct recording_options, ready_fd), .max = INT32_MAX},
    {0},
};

void target_settings_finish(const struct command *command, struct target_settings *settings,
                            char **command_line)
{
    const struct recording_options *options = &settings->recording;
    if (recording_discovers(options)) {
        if (settings->pid || *command_line || (options->cgroup && options->takes_all))
            usage_error(command, "give one of -p PID, --cgroup PATH, --all and a command");
    } else if (!settings->pid == !*command_line) {
        usage_error(command, settings->pid ? "give either -p PID or a command, not both"
                                           : "name a target: -p PID, or -- COMMAND");
    }
    if (settings->recording.memory == MEMORY_RESIDENT &&
        settings->recording.backend == BACKEND_PTRACE && !settings->recording.nonblocking)
        usage_error(command, "ptrace cannot sample page faults: leave out --backend");
    if (settings->recording.memory_interval.is_given) {
        if (settings->recording.memory == MEMORY_RESIDENT)
            usage_error(command, "--memory-interval is for allocations: use --memory");
        settings->recording.memory = MEMORY_ALL;
    }
    if (settings->no_subprocesses &&
        (settings->other_pids.size ||
         recording_discovers(options))) /* the agent is told of only one */
        usage_error(command, "--no-subprocesses goes with one process");
    settings->recording.period_ns = NS_PER_S / (settings->rate ? settings->rate : DEFAULT_RATE);
    settings->recording.follow_children = !settings->no_subprocesses;
}

char **target_command(char **command_line)
{
    const char *script = *command_line;
    if (!script || !ends_with(script, ".py") || access(script, R_OK) < 0)
        return command_line;
    char program[PATH_MAX];
    find_program(script, program);
    if (*program)
        return command_line;
    command_line[-1] = (char *)"python3";
    return command_line - 1;
}

void target_deinit(struct target *target)
{
    launch_deinit(&target->launch);
    signals_deinit(&target->signals);
    preload_deinit(&target->preload);
}

struct error *target_check(struct target *target, const struct target_settings *settings,
                           struct recording *recording)
{
    recording->options = settings->recording;
    recording->signals = &target->signals;
    recording->launch =
        settings->pid || recording_discovers(&settings->recording) ? NULL : &target->launch;
    TRY(procfs_check());
    vector_for_each(pid, &settings->other_pids) {
        struct process_status status;
        TRY(procfs_check_target(*pid, &status));
        *pid = status.pid; /* a thread stands for its process */
    }
    recording->other_pids = settings->other_pids;
    return settings->pid ? procfs_check_target((pid_t)settings->pid, &recording->target) : NULL;
}

struct error *target_prepare(struct target *target, char **command_line)
{
    TRY(signals_init(&target->signals, *command_line));
    if (*command_line) {
        char **with_agent = target->preload.environment.data;
        TRY(launch_prepare(&target->launch, command_line, with_agent ? with_agent : environ,
                           &target->signals));
        TRY(signals_start_witness(&target->signals));
    }
    ignore_write_signals();
    return NULL;
}

int target_finish(struct target *target, bool has_command, struct error *error)
{
    bool failed = error;
    if (error)
        error_report(error);
    if (!has_command)
        return failed ? EXIT_FAILURE : EXIT_SUCCESS;
    launch_wait(&target->launch);
    return failed && !target->launch.exec_errno ? EXIT_OWN_FAILURE
                                                : launch_exit_status(&target->launch);
}
