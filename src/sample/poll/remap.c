#include "sample/poll/remap.h"

#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>
#include <xxhash.h>

#include "base/cleanup.h"
#include "base/clock.h"

/* How soon /proc is read again for an address that it did not explain, or to look for an
 * interpreter. */
enum {
    REFRESH_INTERVAL_NS = 100 * NS_PER_MS
};

struct remap {
    int maps_fd; /* -1 until needed */
    uint64_t next_refresh_ns;
    /* The keys (see staleness_key) for which rereading /proc/PID/maps recently found nothing. */
    struct map unexplained;
    uint64_t unexplained_until_ns;
    uint64_t checked_key; /* see modules_key */
    bool has_unloaded;
};

static void init_remap(void *state, struct thread *thread)
{
    (void)thread;
    ((struct remap *)state)->maps_fd = -1;
}

static void deinit_remap(void *state)
{
    cleanup_close(&((struct remap *)state)->maps_fd);
    map_deinit(&((struct remap *)state)->unexplained);
}

static struct remap *remap_of(struct process *process)
{
    static const struct slot_type type = {sizeof(struct remap), init_remap, .deinit = deinit_remap,
                                          .is_permanent = true};
    return process_slot(process, &type);
}

bool remap_refresh(struct tracker *tracker, struct thread *thread, uint64_t now_ns)
{
    struct process *process = thread->process;
    uint64_t version = process->space.version;
    address_space_refresh(&process->space, &tracker->registry->modules, process->pid, thread->tid);
    remap_of(process)->next_refresh_ns = now_ns + REFRESH_INTERVAL_NS;
    return process->space.version != version;
}

/*
 * Slower, for older kernels. The kernel names the link after the mapping's exact range, and lets
 * the process's owner read it.
 */
static uint64_t change_of_link(pid_t id, const struct mapping *mapping)
{
    const struct module *module = mapping->module;
    char link[64], path[PATH_MAX];
    snprintf(link, sizeof link, "/proc/%d/map_files/%" PRIx64 "-%" PRIx64, id, mapping->start,
             mapping->end);
    ssize_t size = readlink(link, path, sizeof path - 1);
    path[MAX(size, 0)] = '\0';
    /* A file that was replaced and loaded again has the same path, but is not marked as deleted. */
    struct stat status;
    bool is_deleted = fstat(module->file.fd, &status) < 0 || status.st_nlink == 0;
    bool is_same = starts_with(path, module->path) &&
                   strcmp(path + strlen(module->path), is_deleted ? MAPS_DELETED : "") == 0;
    return is_same ? 0 : XXH3_64bits(path, strlen(path)) | 1;
}

/* 0 if the mapping is as it was, or else a number that stands for what is there now. */
static uint64_t change_of(const struct thread *thread, const struct mapping *mapping)
{
    struct remap *remap = remap_of(thread->process);
    struct map_line now;
    if (remap->maps_fd < 0)
        remap->maps_fd = procfs_open_thread_file(thread->process->pid, thread->tid, "maps");
    uint64_t change;
    if (!maps_query(remap->maps_fd, mapping->start, &now))
        change = errno == ENOENT ? 1 : change_of_link(thread->tid, mapping);
    else if (now.start != mapping->start || now.inode != mapping->module->inode)
        change = (now.inode << 16 ^ (now.end - now.start)) | 3;
    else
        change = 0;
    return change ? change : module_is_current(mapping->module) ? 0 : 2;
}

/*
 * Not 0 if a library on the stack may have given way to another. The number differs between finding
 * it gone and finding its successor, so that a check which came too early does not hide the next.
 */
static uint64_t find_stale_mapping(const struct native_stack *stack, const struct thread *thread)
{
    enum {
        CHECK_LIMIT = 8
    };
    const struct process *process = thread->process;
    const struct module *checked[CHECK_LIMIT];
    size_t count = 0;
    vector_for_each(frame, &stack->frames) {
        const struct module *module = frame->location->module;
        size_t i = 0;
        while (i < count && checked[i] != module)
            i++;
        if (i < count)
            continue;
        if (count == CHECK_LIMIT)
            break;
        checked[count++] = module;
        /* The interpreter stays, and so does whatever can be run: the program and libc. */
        if (module == process->interpreter.module || !module->inode ||
            elf_file_segment(&module->file, PT_INTERP))
            continue;
        const struct mapping *mapping = address_space_find(&process->space, frame->pc);
        uint64_t change = mapping ? change_of(thread, mapping) : 0;
        if (change)
            return mapping->start ^ change;
    }
    return 0;
}

/* A non-zero number that stands for a reason to think that the mappings are out of date. */
static uint64_t staleness_key(const struct native_stack *stack, const struct thread *thread)
{
    if (stack->unknown_pc)
        return stack->unknown_pc | (TARGET_PAGE_SIZE - 1);
    uint64_t stale = find_stale_mapping(stack, thread);
    remap_of(thread->process)->has_unloaded |= stale != 0;
    if (stale || !(stack->loss || stack->inferred))
        return stale;
    /* A search passes over return addresses in unknown code. Each module that needs one gets a
     * look. */
    return stack->frames.size ? (uintptr_t)stack->frames.data[0].location->module : 1;
}

bool remap_if_stale(struct tracker *tracker, struct thread *thread,
                    const struct native_stack *stack, uint64_t now_ns)
{
    struct process *process = thread->process;
    uint64_t key = staleness_key(stack, thread);
    if (!key)
        return false;
    struct remap *remap = remap_of(process);
    if (now_ns >= remap->unexplained_until_ns) {
        map_deinit(&remap->unexplained);
        remap->unexplained_until_ns = now_ns + REFRESH_INTERVAL_NS;
    }
    if (map_get(&remap->unexplained, key))
        return false;
    if (!remap_refresh(tracker, thread, now_ns)) {
        map_put(&remap->unexplained, key, true);
        return false;
    }
    tracker_update_python(tracker, process, now_ns);
    return true;
}

bool remap_has_seen_unload(struct process *process)
{
    return remap_of(process)->has_unloaded;
}

void remap_before_sample(struct tracker *tracker, struct thread *thread, uint64_t now_ns)
{
    struct process *process = thread->process;
    if (!process->interpreter.is_live && now_ns >= remap_of(process)->next_refresh_ns)
        remap_refresh(tracker, thread, now_ns);
    tracker_update_python(tracker, process, now_ns);
}

/* The same for two stacks that pass through the same modules. Never 0. */
static uint64_t modules_key(const struct native_stack *stack)
{
    uint64_t key = 1;
    const struct module *last = NULL;
    vector_for_each(frame, &stack->frames) {
        if (frame->location->module != last)
            key = 31 * key + (uintptr_t)(last = frame->location->module);
    }
    return key;
}

void remap_unwind_batch(struct tracker *tracker, struct thread *thread,
                        const struct snapshot *snapshot, bool is_first, uint64_t now_ns)
{
    struct process *process = thread->process;
    if (is_first)
        remap_before_sample(tracker, thread, now_ns);
    const struct native_stack *stack = decoder_unwind(tracker->decoder, &process->space, snapshot);
    uint64_t key = modules_key(stack), *checked_key = &remap_of(process)->checked_key;
    bool is_checked = !is_first && key == *checked_key;
    *checked_key = key;
    if ((!is_checked || stack->unknown_pc || stack->loss || stack->inferred) &&
        remap_if_stale(tracker, thread, stack, now_ns))
        decoder_unwind(tracker->decoder, &process->space, snapshot);
}
