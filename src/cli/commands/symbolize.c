#include <sys/stat.h>

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/files/file.h"
#include "base/files/output_file.h"
#include "base/files/path.h"
#include "base/log.h"
#include "cli/files.h"
#include "cli/flags/symbol.h"
#include "cli/parser.h"
#include "naming/pass.h"
#include "report/missing_symbols.h"

struct settings {
    const char *output;
    struct naming_options naming;
};

/* The work is done on a copy, which takes the capture's name only when it is safely on disk. */
static struct error *write_copy(const struct capture *capture, const char *path,
                                const struct naming_options *naming, struct output_file *file)
{
    struct stat source, replaced;
    if (fstat(capture->fd, &source) < 0)
        return error_errno(errno, "cannot read %s", capture->path);
    auto_close int handle = path_open(path);
    bool in_place =
        handle >= 0 && fstat(handle, &replaced) == 0 && is_same_file(&replaced, &source);
    auto_free char *link = xasprintf("/proc/self/fd/%d", handle);
    auto_free char *real = in_place ? realpath(link, NULL) : NULL;
    /* In another mount namespace, that name is some other file's. */
    bool is_reachable = real && stat(real, &replaced) == 0 && is_same_file(&replaced, &source);

    TRY(open_capture_output(is_reachable ? real : path, file));
    if (!file_copy(capture->fd, capture->file_size, file->fd))
        return output_error(errno, path);
    TRY(naming_pass(file->fd, path, naming));
    if (fsync(file->fd) < 0)
        return output_error(errno, path);

    /* What could not be read, or is still being recorded, is not in the copy. */
    bool copied_all = capture->complete && capture->file_size == (uint64_t)source.st_size;
    TRY(in_place && copied_all ? output_file_commit(file) : capture_output_commit(file));
    /* Only root can give a file away, and for anyone else it is no loss to own the result. */
    if (in_place && (fchmod(file->fd, source.st_mode & ACCESSPERMS) < 0 ||
                     fchown(file->fd, source.st_uid, source.st_gid) < 0))
        log_debug("%s gets a new owner or mode: %s", path, strerror(errno));
    return NULL;
}

static struct error *symbolize(const char *operand, const struct settings *settings)
{
    cleanup(capture_deinit) struct capture capture = {0};
    TRY(open_capture_operand(operand, &capture));
    const char *path = settings->output ? settings->output : capture.path;
    cleanup(output_file_deinit) struct output_file file = {0};
    TRY(write_copy(&capture, path, &settings->naming, &file));

    cleanup(capture_deinit) struct capture result = {0};
    TRY(capture_open_fd(file.fd, &result));
    cleanup(printer_deinit) struct printer printer =
        printer_make((struct stream){.fd = STDERR_FILENO, .name = "standard error"});
    print_capture_missing_symbols(&printer, &result, false);
    print_line(&printer, STYLE_PLAIN, "Wrote %s", file.path);
    error_destroy(stream_flush(&printer.stream)); /* there is nowhere to report it */
    return NULL;
}

static int run(const struct command *command, char **argv)
{
    struct settings settings = {0};
    char **operands = command_parse(command, argv, &settings);
    if (operands[0] && strcmp(operands[0], "-") == 0 && !settings.output)
        usage_error(command, "a capture from standard input needs -o");
    struct error *error = symbolize(operands[0], &settings);
    vector_deinit(&settings.naming.debug_directories);
    return command_finish(error);
}

static const struct cli_option options[] = {
    {"output", 'o', "OUT", "The capture to write (default: FILE itself)",
     OPTION(option_text, struct settings, output)},
    {0},
};

const struct command symbolize_command = {
    .name = "symbolize",
    .summary = "Add names, lines and inlined frames to a capture",
    .usage = "[FILE] [--debug-dir DIR] [-o OUT]",
    .description =
        "Names the native frames of FILE (default: " DEFAULT_CAPTURE_PATH ") again, with the debug "
        "files that this machine has, and those of the servers in DEBUGINFOD_URLS. A file from "
        "another build is never used, and a module never ends up with less than it had.",
    .examples = "pyweft symbolize\n"
                "pyweft symbolize prod.weft --debug-dir build/ -o named.weft",
    .operands = OPERANDS_ONE,
    .groups =
        (const struct option_group[]){
            {"Options", options, 0},
            {"Symbols", symbol_flags, offsetof(struct settings, naming.debug_directories)},
            {0},
        },
    .run = run,
};
