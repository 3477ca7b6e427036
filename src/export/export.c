#include "export/export.h"

#include <sys/stat.h>

#include "analysis/describe.h"
#include "base/cleanup.h"
#include "base/log.h"
#include "capture/waits_on.h"

static struct error *warn_if_empty(const char *reason)
{
    if (reason)
        log_warning("nothing to show: %s", reason);
    return NULL;
}

static struct error *export_to_stream(const struct export_format *format,
                                      const struct capture *capture,
                                      const struct view_options *options, const struct diff *diff,
                                      struct stream *out)
{
    if (diff) {
        if (format->write == export_page)
            export_page_diff(diff, options, out);
        else
            export_flamegraph_diff(diff, out);
        return stream_flush(out);
    }
    if (format->binary && isatty(out->fd))
        return error_cure(error_new("%s is binary, and would garble the terminal", format->name),
                          "name a file with -o");
    const char *empty = format->write(capture, options, out);
    TRY(stream_flush(out));
    if (format->omits_losses && !options->like_py_spy) /* which counts them as its errors */
        warn_of_capture_losses(capture);
    return warn_if_empty(empty);
}

static unsigned private_contents(const struct export_format *format,
                                 const struct view_options *options, const struct stream *out)
{
    bool has_peers = options->by_label && strcmp(options->by_label, WAITS_ON_KEY) == 0;
    return out->contents |
           (options->command_line && format->names_command ? CONTENTS_COMMAND_LINE : 0) |
           (has_peers ? CONTENTS_PEERS : 0);
}

static void tell_of_private_file(const struct output_file *file, unsigned contents)
{
    cleanup(buffer_deinit) struct buffer description = {0};
    export_output_describe(file, contents, &description);
    if (contents)
        log_info("wrote %s", buffer_str(&description).data);
}

/* A shell has made it, with the usual mode. */
static void protect_redirected_output(unsigned contents)
{
    struct stat status;
    if (contents && fstat(STDOUT_FILENO, &status) == 0 && S_ISREG(status.st_mode) &&
        fchmod(STDOUT_FILENO, 0600) == 0)
        tell_of_private_file(&(struct output_file){"standard output", .fd = STDOUT_FILENO},
                             contents);
}

struct error *export_to_file(const struct export_format *format, const struct capture *capture,
                             const struct view_options *options, const struct diff *diff,
                             struct output_file *file, unsigned *contents)
{
    ignore_write_signals();
    cleanup(stream_deinit) struct stream out = {.fd = file->fd, .name = file->path};
    TRY(export_to_stream(format, capture, options, diff, &out));
    *contents = file->named ? 0 : private_contents(format, options, &out);
    if (*contents)
        output_file_make_private(file);
    return output_file_commit(file);
}

struct error *export_to_path(const struct export_format *format, const struct capture *capture,
                             const struct view_options *options, const struct diff *diff,
                             const char *path)
{
    cleanup(stream_deinit) struct stream out = standard_output();
    if (options->measure && !format->any_measure)
        return error_cure(
            error_new("the format %s holds only time", format->name),
            "leave out --measure or --mode, or export a flame graph, a page or pprof");
    if (!format->write) {
        const char *empty;
        TRY(export_ctf(capture, options, path, &empty));
        return warn_if_empty(empty);
    }
    if (!path) {
        struct error *error = export_to_stream(format, capture, options, diff, &out);
        protect_redirected_output(private_contents(format, options, &out));
        return error;
    }
    cleanup(output_file_deinit) struct output_file file = {0};
    unsigned contents;
    TRY(export_output_open(format, path, &file));
    TRY(export_to_file(format, capture, options, diff, &file, &contents));
    tell_of_private_file(&file, contents);
    return NULL;
}
