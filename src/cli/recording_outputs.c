#include "cli/recording_outputs.h"

#include <sys/stat.h>

#include "analysis/pools/graft.h"
#include "base/cleanup.h"
#include "base/files/path.h"
#include "base/log.h"
#include "cli/flags/format.h"
#include "cli/flags/view.h"
#include "cli/output_name.h"
#include "export/export.h"
#include "report/summary.h"

void recording_outputs_deinit(struct recording_outputs *outputs)
{
    output_file_deinit(&outputs->capture);
    output_file_deinit(&outputs->export);
    free(outputs->capture_path);
    free(outputs->export_path);
    free(outputs->working_directory);
}

static char *with_extension(const char *path, const char *extension)
{
    const char *base = path_base(path), *dot = strrchr(base, '.');
    size_t stem =
        dot && dot != base && strcmp(dot, extension) != 0 ? (size_t)(dot - path) : strlen(path);
    return xasprintf("%.*s%s", (int)stem, path, extension);
}

/* An export is a view, so the capture is kept beside it: out.svg comes with out.weft. */
void recording_outputs_name(struct recording_outputs *outputs, const struct command *command,
                            const char *output, const char *format, pid_t pid)
{
    auto_free char *expanded =
        output_name_expand(command, output ? output : DEFAULT_CAPTURE_PATH, pid);
    const char *path = strcmp(expanded, "-") == 0 ? "/dev/stdout" : expanded;
    outputs->format = choose_export_format(command, format, output);
    if (!outputs->format || ends_with(path, ".weft")) {
        outputs->capture_path = xstrdup(path);
        if (outputs->format)
            outputs->export_path = with_extension(path, outputs->format->extensions[0]);
        return;
    }
    struct stat status;
    bool is_device =
        starts_with(path, "/dev/std") || (stat(path, &status) == 0 && !S_ISREG(status.st_mode));
    outputs->export_path = xstrdup(path);
    outputs->capture_path =
        is_device ? xstrdup(DEFAULT_CAPTURE_PATH) : with_extension(path, ".weft");
}

struct error *recording_outputs_open(struct recording_outputs *outputs)
{
    outputs->working_directory = getcwd(NULL, 0);
    if (outputs->export_path)
        TRY(export_output_open(outputs->format, outputs->export_path, &outputs->export));
    return capture_output_open(outputs->capture_path, &outputs->capture);
}

void recording_outputs_settle(struct recording_outputs *outputs, pid_t pid)
{
    char **names[] = {&outputs->capture_path, &outputs->export_path, &outputs->capture.path,
                      &outputs->export.path};
    for (size_t i = 0; i < ARRAY_SIZE(names); i++)
        output_name_settle(names[i], pid);
}

static void return_to_working_directory(const struct recording_outputs *outputs)
{
    auto_free char *current = getcwd(NULL, 0);
    if (current || !outputs->working_directory || outputs->capture.path[0] == '/')
        return;
    auto_close int directory = path_make_directories(outputs->working_directory, ACCESSPERMS);
    if (directory < 0 || fchdir(directory) < 0)
        log_debug("cannot return to %s: %s", outputs->working_directory, strerror(errno));
}

/*
 * The directory may be another one by now, and so may the file that is to be replaced. A capture
 * that had to take a number passes it on: out.2.weft comes with out.2.svg.
 */
static struct error *reopen_export(struct recording_outputs *outputs)
{
    if (outputs->export.named)
        return NULL;
    const char *asked = outputs->capture_path, *given = outputs->capture.path;
    size_t stem = strlen(asked) - strlen(".weft"), added = strlen(given) - strlen(asked);
    auto_free char *path =
        added && strncmp(asked, outputs->export_path, stem) == 0
            ? xasprintf("%.*s%s", (int)(stem + added), given, outputs->export_path + stem)
            : xstrdup(outputs->export_path);
    output_file_deinit(&outputs->export);
    return export_output_open(outputs->format, path, &outputs->export);
}

struct error *recording_outputs_finish(struct recording_outputs *outputs,
                                       const struct view_options *options, bool quiet)
{
    return_to_working_directory(outputs);
    struct error *error = capture_output_restore(&outputs->capture);
    struct stat status;
    bool is_file = fstat(outputs->capture.fd, &status) == 0 && S_ISREG(status.st_mode);
    bool has_moved = error && is_file && status.st_nlink;
    if (error && !has_moved)
        return error;
    error_destroy(error);
    if (has_moved) {
        log_warning("%s was moved during the recording, and cannot be put back",
                    outputs->capture.path);
    }
    if (!is_file || (quiet && !outputs->format))
        return NULL;
    cleanup(capture_deinit) struct capture capture = {0};
    TRY(capture_open_fd(outputs->capture.fd, &capture));
    graft_pool_threads(&capture);
    view_flags_check(options, &capture);
    cleanup(buffer_deinit) struct buffer exported = {0};
    if (outputs->format) {
        unsigned contents;
        TRY(has_moved ? NULL : reopen_export(outputs));
        TRY(export_to_file(outputs->format, &capture, options, NULL, &outputs->export, &contents));
        export_output_describe(&outputs->export, contents, &exported);
    }
    if (!quiet && !has_moved) {
        summary_print(&capture, options, outputs->capture.path,
                      exported.size ? buffer_str(&exported).data : NULL);
    }
    return NULL;
}
