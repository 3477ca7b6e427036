#include "ui/top.h"

#include <fcntl.h>
#include <pthread.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/files/file.h"
#include "base/log.h"
#include "cli/files.h"
#include "cli/flags/view.h"
#include "cli/parser.h"
#include "cli/target.h"
#include "ui/top_screen.h"

enum {
    SHORTEST_DELAY_NS = 50 * NS_PER_MS,
    /* A request to quit is seen at the next flush. */
    LONGEST_FLUSH_INTERVAL_NS = 250 * NS_PER_MS,
};

struct settings {
    struct target_settings target;
    uint64_t delay_ns;
    struct top top;
};

static const struct cli_option options[] = {
    {"delay", 0, "SECONDS", "The time between updates (default 1)",
     OPTION(option_duration, struct settings, delay_ns)},
    {"lines", 0, NULL, "Give each line of a function its own row",
     OPTION(option_flag, struct settings, top.choices.by_line)},
    {0},
};

static void publish(struct top *top)
{
    top->flushed_size = (uint64_t)lseek(top->fd, 0, SEEK_CUR);
    top->flush_count++;
}

static bool after_flush(void *context)
{
    struct top *top = context;
    publish(top);
    return !top->has_quit;
}

static void *run_view(void *top)
{
    return top_run(top);
}

static struct error *record_and_show(struct recording *recording, struct top *top)
{
    top_screen_prepare(top->output_fd);
    pthread_t thread;
    int errnum = pthread_create(&thread, NULL, run_view, top);
    if (errnum)
        return error_errno(errnum, "cannot start a thread");
    struct error *error = recording_run(recording);
    if (!error)
        publish(top);
    bool has_quit = top->has_quit;
    top->is_recorded = true;
    struct error *view_error;
    pthread_join(thread, (void **)&view_error);
    if (has_quit && !view_error && recording->launch && !recording->launch->has_ended)
        log_info("waiting for the command to end; Ctrl-C interrupts it");
    if (!error && view_error && view_error->errnum != EPIPE)
        return view_error;
    error_destroy(view_error);
    return error;
}

static struct error *show_live(struct settings *settings, char **command_line,
                               struct target *target)
{
    struct top *top = &settings->top;
    auto_close int fd = -1;
    TRY(file_create_in_memory("samples", &fd));
    top->fd = fd;
    /* Once a command is launched, the standard streams are its alone. */
    auto_close int output_fd = top->output_fd = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0);
    struct output_file output = {.fd = fd, .path = (char *)"the samples", .named = true};
    cleanup(recording_deinit) struct recording recording = {
        .output = &output, .after_flush = after_flush, .context = top};
    TRY(target_check(target, &settings->target, &recording));
    TRY(target_prepare(target, command_line));

    top->flushes_per_page = (settings->delay_ns - 1) / LONGEST_FLUSH_INTERVAL_NS + 1;
    recording.options.flush_interval_ns = settings->delay_ns / top->flushes_per_page;
    recording.options.hide_progress = recording.options.holds_no_roots = true;
    return record_and_show(&recording, top);
}

static int run(const struct command *command, char **argv)
{
    struct settings settings = {.delay_ns = NS_PER_S};
    char **command_line = target_command(command_parse(command, argv, &settings));
    target_settings_finish(command, &settings.target, command_line);
    if (settings.delay_ns < SHORTEST_DELAY_NS)
        usage_error(command, "--delay must be 50ms or more");
    fill_closed_streams();

    cleanup(target_deinit) struct target target = TARGET_NONE;
    struct error *error = show_live(&settings, command_line, &target);
    view_options_deinit(&settings.top.choices.view);
    pid_list_deinit(&settings.target.other_pids);
    return target_finish(&target, *command_line, error);
}

const struct command top_command = {
    .name = "top",
    .summary = "Show live where a program spends its time",
    .usage = "[OPTION...] -p PID\n[OPTION...] -- COMMAND...",
    .description = "Shows the busiest functions, or with -t the threads. Shares are of one core "
                   "since the last update, and times are since the start. Off a terminal it prints "
                   "plain text.\n"
                   "Keys: q quits, 1 to 4 sort by a column, m changes the mode, f the frames, l "
                   "shows lines, t threads, r starts the times anew, and the arrows scroll.",
    .examples = "pyweft top -p 1234\n"
                "pyweft top -p 1234 --delay 5 -d 60 > load.txt",
    .operands = OPERANDS_COMMAND,
    .groups =
        (const struct option_group[]){
            {"Target", target_flags, offsetof(struct settings, target)},
            {"Options", options, 0},
            {"View", view_flags, offsetof(struct settings, top.choices.view)},
            {0}},
    .run = run,
};
