#include "dump/source.h"

#include <fcntl.h>

#include "base/cleanup.h"
#include "base/files/file.h"
#include "base/files/live_thread.h"
#include "base/text/source_text.h"
#include "base/text/text.h"
#include "target/proc/procfs.h"

enum {
    SOURCE_SIZE_LIMIT = 16 << 20,
    TOTAL_SIZE_LIMIT = 64 << 20, /* one file has any number of paths */
    LINE_SIZE_LIMIT = 4096,
};

struct source_file {
    struct buffer text;
    VECTOR(uint32_t) line_ends;
};

void sources_deinit(struct sources *sources)
{
    vector_for_each(file, &sources->files) {
        buffer_deinit(&file->text);
        vector_deinit(&file->line_ends);
    }
    vector_deinit(&sources->files);
    intern_deinit(&sources->paths);
}

/*
 * A code object may name any file, so root must not show what the process could not read. A
 * relative path cannot leave the process's directory, which a core does not name.
 */
static int open_source(const struct dump_process *process, const char *path)
{
    if (!process->is_live && path[0] != '/')
        return -1;
    auto_free char *start = process->is_live ? xasprintf("/proc/%d/%s", live_thread(process->pid),
                                                         path[0] == '/' ? "root" : "cwd")
                                             : xstrdup("/");
    auto_close int directory = open(start, O_PATH | O_CLOEXEC);
    return file_open_as(directory, path, (struct user_ids){process->uid, process->gid});
}

/* As by a deployment, after which a line's number may be that of another text. */
static bool was_rewritten(const struct dump_process *process, int fd)
{
    struct stat status;
    time_t limit = process->is_live ? procfs_start_time(process->pid) + 2 : process->core_time;
    return fstat(fd, &status) < 0 || status.st_mtime > limit;
}

static void read_file(struct sources *sources, struct str path, struct source_file *file)
{
    auto_free char *name = text_to_path(path);
    auto_close int fd = open_source(sources->process, name);
    bool is_read = fd >= 0 && !was_rewritten(sources->process, fd) &&
                   file_read_all(fd, SOURCE_SIZE_LIMIT, &file->text);
    sources->size += file->text.size;
    if (!is_read) {
        buffer_deinit(&file->text);
        return;
    }
    source_text_decode(&file->text);
    struct str text = buffer_str(&file->text);
    for (size_t at = 0; at <= text.size; at++) {
        if (at == text.size || text.data[at] == '\n')
            vector_push(&file->line_ends, (uint32_t)at);
    }
    sources->size += file->line_ends.size * sizeof *file->line_ends.data;
}

static const struct source_file *file_of(struct sources *sources, struct str path)
{
    bool added;
    uint32_t id = intern(&sources->paths, path, &added);
    if (added)
        vector_push(&sources->files, (struct source_file){0});
    if (added && sources->size < TOTAL_SIZE_LIMIT)
        read_file(sources, path, vector_last(&sources->files));
    return &sources->files.data[id - 1];
}

struct str sources_line(struct sources *sources, struct str path, uint32_t line)
{
    const struct source_file *file = path.size && line ? file_of(sources, path) : NULL;
    if (!file || line > file->line_ends.size)
        return (struct str){0};
    const char *text = (const char *)file->text.data, *end = text + file->line_ends.data[line - 1];
    const char *start = line > 1 ? text + file->line_ends.data[line - 2] + 1 : text;
    if (end - start > LINE_SIZE_LIMIT) {
        end = start + LINE_SIZE_LIMIT;
        while (end > start && (*end & 0xc0) == 0x80) /* inside a character */
            end--;
    }
    return text_trim((struct str){start, (size_t)(end - start)});
}
