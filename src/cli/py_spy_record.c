#include "cli/py_spy_record.h"

#include <fcntl.h>
#include <inttypes.h>

#include "analysis/totals/profile.h"
#include "base/cleanup.h"
#include "base/clock.h"
#include "base/files/file.h"
#include "base/files/path.h"
#include "export/export.h"
#include "record/symbols.h"

enum {
    GRACE_NS = 1000 * NS_PER_MS /* between SIGTERM and SIGKILL */
};

const char *const py_spy_formats[] = {"flamegraph", "raw", "speedscope", "chrometrace", NULL};

static const struct {
    const char *extension, *title;
} kinds[] = {
    {"svg", "flamegraph data"},
    {"txt", "raw flamegraph data"},
    {"json", "speedscope file"},
    {"json", "chrome trace"},
};

struct run {
    const struct py_spy_recording *settings;
    char **command_line;
    struct target target;
    int messages; /* standard output, which a launch takes from pyweft */
    int captured; /* what the command has written, with --capture; or -1 */
};

static char *choose_path(const struct run *run)
{
    if (run->settings->output)
        return xstrdup(run->settings->output);
    char now[sizeof "2000-01-01T00:00:00Z"];
    strftime(now, sizeof now, "%FT%TZ", gmtime_r(&(time_t){time(NULL)}, &(struct tm){0}));
    const char *extension = kinds[run->settings->format].extension;
    if (*run->command_line)
        return xasprintf("%s-%s.%s", path_base(*run->command_line), now, extension);
    return xasprintf("%u-%s.%s", run->settings->target.pid, now, extension);
}

/* The command inherits the standard streams at the moment that it is forked. */
static struct error *prepare(struct run *run)
{
    if (!run->settings->captures_output || !*run->command_line)
        return target_prepare(&run->target, run->command_line);
    TRY(file_create_in_memory("output", &run->captured));
    auto_close int errors = fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, 0);
    auto_close int null = open("/dev/null", O_RDONLY | O_CLOEXEC);
    fcntl(run->captured, F_SETFL, O_APPEND);
    dup2(null, STDIN_FILENO);
    dup2(run->captured, STDOUT_FILENO);
    dup2(run->captured, STDERR_FILENO);
    struct error *error = target_prepare(&run->target, run->command_line);
    dup2(errors, STDERR_FILENO);
    return error;
}

/* It tells py-spy's lines from those of the command. */
static const char *prefix(const struct run *run)
{
    return run->settings->captures_output ? "" : "py-spy> ";
}

static struct error *write_export(const struct run *run, const struct export_format *format, int fd,
                                  struct output_file *file)
{
    const struct view_options *view = &run->settings->view;
    cleanup(capture_deinit) struct capture capture = {0};
    TRY(capture_open_fd(fd, &capture));
    unsigned contents;
    TRY(export_to_file(format, &capture, view, NULL, file, &contents));

    cleanup(profile_deinit) struct profile profile;
    profile_init(&profile, &capture, view, TREE_NONE);
    uint64_t quantum = profile.view.measure.quantum, losses = 0;
    vector_for_each(loss, &capture.losses)
        losses += loss->count;
    dprintf(run->messages, "%sWrote %s to '%s'. Samples: %" PRIu64 " Errors: %" PRIu64 "\n",
            prefix(run), kinds[run->settings->format].title, file->path,
            (profile.total + quantum / 2) / quantum, losses);
    return NULL;
}

static struct error *record(struct run *run)
{
    const struct py_spy_recording *settings = run->settings;
    auto_close int fd = -1;
    TRY(file_create_in_memory("samples", &fd));
    struct output_file samples = {.fd = fd, .path = (char *)"the samples", .named = true};
    cleanup(recording_deinit) struct recording recording = {.output = &samples};
    TRY(target_check(&run->target, &settings->target, &recording));

    const struct export_format *format = export_format_by_name(py_spy_formats[settings->format]);
    auto_free char *path = choose_path(run);
    cleanup(output_file_deinit) struct output_file file = {0};
    TRY(export_output_open(format, path, &file));
    TRY(prepare(run));
    dprintf(run->messages, "%sSampling at %u Hz, until Ctrl-C at the latest.\n", prefix(run),
            settings->target.rate);
    TRY(recording_run(&recording));
    struct naming_options naming = {.jit_only = settings->view.frames == FRAMES_PYTHON};
    TRY(recording_add_symbols(&recording, &naming));
    return write_export(run, format, fd, &file);
}

static void end_command(struct launch *launch)
{
    launch_poll(launch, NULL);
    if (!launch->has_ended)
        kill(launch->pid, SIGTERM);
    for (uint64_t end_ns = clock_now() + GRACE_NS; !launch->has_ended && clock_now() < end_ns;) {
        signals_wait(launch->signals, NULL, 0, GRACE_NS / 10);
        launch_poll(launch, NULL);
    }
    if (!launch->has_ended)
        kill(launch->pid, SIGKILL);
    launch_wait(launch);
}

int py_spy_record(const struct py_spy_recording *settings, char **command_line)
{
    struct run run = {settings, command_line, TARGET_NONE, fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0),
                      .captured = -1};
    struct error *error = record(&run);
    struct launch *launch = &run.target.launch;
    if (launch->pid) {
        launch_poll(launch, NULL);
        bool has_failed = error || (launch->has_ended && launch_exit_status(launch));
        end_command(launch);
        cleanup(buffer_deinit) struct buffer output = {0};
        if (has_failed && run.captured >= 0 && lseek(run.captured, 0, SEEK_SET) == 0 &&
            file_read_all(run.captured, SIZE_MAX, &output))
            file_write_all(STDERR_FILENO, output.data, output.size);
    }
    target_deinit(&run.target);
    cleanup_close(&run.messages);
    cleanup_close(&run.captured);
    return command_finish(error);
}
