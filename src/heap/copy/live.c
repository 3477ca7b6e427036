#include "heap/copy/live.h"

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/files/file.h"
#include "ptrace/refusal.h"
#include "ptrace/stop.h"
#include "ptrace/tracer_thread.h"
#include "target/proc/procfs.h"

enum {
    STOP_PATIENCE_NS = 2000 * NS_PER_MS,
    PAGEMAP_BATCH = 4096,
};

struct copying {
    struct heap_source *source;
    struct heap_facts *facts;
    struct process_status status;
    pid_t reader; /* a thread that was alive just before */
    struct error *error;
};

/* Reading any other page would make the kernel bring it in, at the target's expense. */
static bool is_private_page(uint64_t entry)
{
    enum {
        FILE_BIT = 61,
        SWAPPED_BIT = 62,
        PRESENT_BIT = 63,
    };
    return (entry >> PRESENT_BIT & 1 || entry >> SWAPPED_BIT & 1) && !(entry >> FILE_BIT & 1);
}

static struct error *copy_mapping(struct copying *copying, pid_t tid, int pagemap,
                                  const struct map_line *line)
{
    uint64_t page_size = (uint64_t)getpagesize(), entries[PAGEMAP_BATCH];
    for (uint64_t at = line->start, count; at < line->end; at += count * page_size) {
        count = MIN((line->end - at) / page_size, PAGEMAP_BATCH);
        if (!file_read_at(pagemap, at / page_size * sizeof *entries, entries,
                          count * sizeof *entries)) {
            return error_cure(error_errno(errno, "cannot read /proc/%d/pagemap", tid),
                              "if the process is still there, read a core of it ('gcore PID')");
        }
        for (uint64_t first = 0, end; first < count; first = end + 1) {
            for (end = first; end < count && is_private_page(entries[end]);)
                end++;
            struct image_range run = {at + first * page_size, at + end * page_size};
            TRY(source_copy(copying->source, memory_of(tid), run, copying->facts));
        }
    }
    return NULL;
}

static struct error *copy_memory(struct copying *copying, pid_t tid)
{
    cleanup(maps_deinit) struct maps maps = {0};
    maps_read(tid, &maps);
    auto_close int pagemap = procfs_open_thread_file(copying->status.pid, tid, "pagemap");
    if (pagemap < 0 && errno == EACCES)
        return error_cure(error_errno(errno, "cannot read /proc/%d/pagemap", tid),
                          "run pyweft as the process's user, or add CAP_DAC_READ_SEARCH");
    image_ranges *mappings = &copying->source->image->mappings;
    vector_for_each(line, &maps.lines) {
        if (line->is_writable && !line->is_shared)
            ranges_add(mappings, (struct image_range){line->start, line->end});
    }
    ranges_join(mappings);
    vector_for_each(line, &maps.lines) {
        if (line->is_readable && !line->is_shared && (line->is_writable || !line->executable) &&
            !starts_with(line->path, "[v"))
            TRY(copy_mapping(copying, tid, pagemap, line));
    }
    return source_copy_statics(copying->source, memory_of(tid), copying->facts);
}

static struct error *stop_error(const struct copying *copying, int errnum)
{
    if (errnum == EPERM)
        return refusal_error(copying->status.pid, copying->reader);
    return error_cure(error_errno(errnum, "cannot hold process %d", copying->status.pid),
                      "if it is still there, try again");
}

static void *hold_and_copy(void *argument)
{
    struct copying *copying = argument;
    struct stopped_process stopped = {
        .pid = copying->status.pid, .patience_ns = STOP_PATIENCE_NS, .spares_sleepers = true};
    copying->facts->time_ns = clock_read(CLOCK_REALTIME);
    uint64_t start_ns = copying->facts->monotonic_ns = clock_now();
    if (!stop_all_threads(&stopped, 0)) {
        copying->error = stop_error(copying, errno);
        return NULL;
    }
    pid_t tid = stopped.threads.size ? stopped.threads.data[0].tid : copying->reader;
    copying->error = copy_memory(copying, tid);
    if (!copying->error && !procfs_main_stack_top(tid)) /* it was killed meanwhile */
        copying->error = stop_error(copying, ESRCH);
    copying->facts->held_ns = clock_now() - start_ns;
    copying->facts->has_moved = !stop_has_held(&stopped);
    stop_release(&stopped);
    return NULL;
}

/* The first thread may have ended, and nothing can be read through one that has. */
static pid_t map_code(struct heap_source *source, pid_t pid)
{
    cleanup(pid_list_deinit) pid_list tids = {0};
    procfs_threads(pid, &tids);
    vector_for_each(tid, &tids) {
        if (address_space_refresh(&source->space, &source->files.registry.modules, pid, *tid))
            return *tid;
    }
    return pid;
}

struct error *source_copy_process(struct heap_source *source, pid_t id, struct heap_facts *facts)
{
    struct copying copying = {.source = source, .facts = facts};
    TRY(procfs_check());
    TRY(procfs_check_target(id, &copying.status));
    facts->pid = (uint64_t)copying.status.pid;
    copying.reader = map_code(source, copying.status.pid);
    auto_free char *name = xasprintf("process %d", copying.status.pid);
    TRY(source_find_python(source, memory_of(copying.reader), name, facts));
    TRY(run_as_tracer(hold_and_copy, &copying));
    return copying.error;
}
