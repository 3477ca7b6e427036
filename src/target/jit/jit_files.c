#include "target/jit/jit_files.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/files/file.h"
#include "base/files/live_thread.h"
#include "base/files/path.h"
#include "base/log.h"
#include "target/proc/procfs.h"

/* Each costs a descriptor. */
enum {
    PROCESS_LIMIT = 1024,
    FILE_LIMIT = 16,
};

static void process_destroy(struct jit_process *process)
{
    vector_for_each(file, &process->files) {
        close(file->fd);
        free(file->path);
    }
    vector_deinit(&process->files);
    cleanup_close(&process->tmp_fd);
    free(process);
}

void jit_table_deinit(struct jit_table *table)
{
    map_for_each(entry, &table->processes)
        process_destroy(entry->pointer);
    map_deinit(&table->processes);
}

void jit_table_drop_ended(struct jit_table *table, const struct map *wanted)
{
    struct map kept = {0};
    map_for_each(entry, &table->processes) {
        struct process_status status;
        if (map_get(wanted, entry->key) || procfs_status((pid_t)entry->key, &status))
            map_put_pointer(&kept, entry->key, entry->pointer);
        else
            process_destroy(entry->pointer);
    }
    map_deinit(&table->processes);
    table->processes = kept;
}

static struct jit_process *process_of(struct jit_table *table, pid_t id)
{
    struct jit_process *process = map_get_pointer(&table->processes, (uint64_t)id);
    struct process_status status;
    if (process || !procfs_status(id, &status))
        return process;
    process = map_get_pointer(&table->processes, (uint64_t)status.pid);
    if (process || table->processes.size == PROCESS_LIMIT ||
        (status.pid != id && !procfs_status(status.pid, &status)))
        return process;

    auto_free char *root_path = xasprintf("/proc/%d/root", live_thread(id));
    auto_close int root = open(root_path, O_PATH | O_CLOEXEC);
    process = xcalloc(1, sizeof *process);
    process->tmp_fd = path_open_in_root(root, "/tmp");
    process->inner_pid = status.inner_id;
    process->uid = status.uid;
    process->started = procfs_start_time(status.pid);
    map_put_pointer(&table->processes, (uint64_t)status.pid, process);
    return process;
}

void jit_table_note_code(struct jit_table *table, pid_t id)
{
    process_of(table, id);
}

bool is_jitdump_path(const char *path)
{
    return starts_with(path_base(path), "jit-") && ends_with(path, ".dump");
}

void jit_table_add_dump(struct jit_table *table, pid_t id, int fd, const char *path, uint64_t inode)
{
    auto_close int owned = fd;
    struct jit_process *process = fd >= 0 ? process_of(table, id) : NULL;
    if (!process || process->files.size == FILE_LIMIT)
        return;
    vector_for_each(file, &process->files) {
        if (file->inode == inode)
            return;
    }
    vector_push(&process->files, (struct jit_file){take_fd(&owned), xstrdup(path), inode});
}

/* Anyone can write to /tmp, and nobody removes the map of an earlier process with the same id. */
static bool open_perf_map(struct jit_process *process)
{
    auto_free char *path = xasprintf("/tmp/perf-%d.map", process->inner_pid);
    auto_close int handle =
        openat(process->tmp_fd, path_base(path), O_PATH | O_NOFOLLOW | O_CLOEXEC);
    struct stat status;
    if (handle < 0 || fstat(handle, &status) < 0)
        return false;
    if (S_ISLNK(status.st_mode) || status.st_nlink > 1 ||
        (status.st_uid != process->uid && status.st_uid != 0)) {
        log_warning("%s is a link or another user's file; it is not used", path);
    } else if (status.st_mtime < process->started - 1) { /* file times come from a coarser clock */
        log_warning("%s is older than its process; it is not used", path);
    } else {
        int fd = file_open_handle(take_fd(&handle));
        if (fd < 0)
            return false;
        vector_push(&process->files, (struct jit_file){fd, xstrdup(path), status.st_ino});
    }
    return true;
}

const struct jit_process *jit_table_finish(struct jit_table *table, pid_t pid)
{
    struct jit_process *process = map_get_pointer(&table->processes, (uint64_t)pid);
    if (process && process->tmp_fd >= 0 && open_perf_map(process))
        cleanup_close(&process->tmp_fd);
    return process;
}
