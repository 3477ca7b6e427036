#include "export/output.h"

#include <ctype.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "base/files/file.h"
#include "base/files/path.h"
#include "base/text/text.h"
#include "base/text/units.h"
#include "capture/format.h"

enum {
    HEAD_SIZE = 256 << 10
};

/* Each line is a stack, a space and a count. The last may be cut, since this is only the head. */
static bool is_folded(struct str head)
{
    const char *line = head.data, *end = line + head.size;
    for (const char *newline; (newline = memchr(line, '\n', (size_t)(end - line)));
         line = newline + 1) {
        const char *count = newline;
        while (count > line && isdigit((unsigned char)count[-1]))
            count--;
        if (count == newline || count - line < 2 || count[-1] != ' ' || strchr("=:", count[-2]))
            return false;
    }
    return line == end || (head.size == HEAD_SIZE && memchr(head.data, ';', head.size));
}

static bool is_export(const struct export_format *wanted, const char *path, struct str head)
{
    for (const struct export_format *format = export_formats; format->name; format++) {
        /* Archives begin as pprof does, and drawings as a flame graph does. */
        bool is_vague = format->write == export_pprof || format->write == export_flamegraph;
        bool is_likely = export_format_by_path(path) == format ||
                         (wanted == format && !ends_with(path, ".gz") && !ends_with(path, ".tgz"));
        /* Perfetto's follows the tag and the length of its first packet. */
        size_t offset = format->write == export_perfetto && head.size > 2 ? 2 : 0;
        if (format->signature && starts_with(head.data + offset, format->signature) &&
            (!is_vague || is_likely))
            return true;
    }
    /* A file of settings can have a word and a number on each line too. */
    bool has_frames = strchr(head.data, ';') || strstr(head.data, ") ") ||
                      strstr(head.data, "] ") || ends_with(path, ".folded");
    return (has_frames && is_folded(head)) ||
           (wanted->write == export_pstats && str_equal(head, str_from("{0")));
}

static struct error *check_replaceable(const struct export_format *format, const char *path)
{
    auto_close int fd = file_open_handle(path_open(path));
    struct stat status;
    if (fd < 0 || fstat(fd, &status) < 0 || !status.st_size)
        return NULL;
    cleanup(buffer_deinit) struct buffer head = {0};
    size_t size = MIN((size_t)status.st_size, HEAD_SIZE);
    if (!file_read_at(fd, 0, buffer_extend(&head, size), size))
        return path_error(errno, "read", path);
    if (starts_with(buffer_str(&head).data, CAPTURE_MAGIC)) {
        return error_cure(error_new("%s is a capture, which this would overwrite", path),
                          "choose another path with -o");
    }
    if (is_export(format, path, buffer_str(&head)))
        return NULL;
    return error_cure(error_new("%s is not an export, and would be lost", path),
                      "choose another path with -o, or remove it");
}

struct error *export_output_open(const struct export_format *format, const char *path,
                                 struct output_file *file)
{
    TRY(output_file_open(path, 0666, file));
    return file->named ? NULL : check_replaceable(format, path);
}

void export_output_describe(const struct output_file *file, unsigned contents, struct buffer *out)
{
    static const char *const names[] = {"source text", "the arguments and results of calls",
                                        "the command line", "the peers and paths of waits"};
    struct stat status;
    text_put(out, file->path);
    if (fstat(file->fd, &status) == 0 && S_ISREG(status.st_mode))
        buffer_printf(out, " (%s)", format_size((uint64_t)status.st_size).text);
    const char *joint = ", private because it holds ";
    for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
        if (contents & 1U << i) {
            buffer_printf(out, "%s%s", joint, names[i]);
            joint = ", and ";
        }
    }
}
