#include "process/registry.h"

#include <signal.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/text/command_line.h"
#include "target/proc/cgroup.h"
#include "target/proc/rank.h"
#include "target/proc/users.h"

enum {
    NAMING_INTERVAL_NS = 250 * NS_PER_MS,
    NAMING_INTERVAL_PER_THREAD_NS = 25 * NS_PER_MS,
    NAMING_SLOWDOWN = 8,
    COMMAND_LIMIT = 64 << 10,
};

/* The longest that a source may lag, or an exec take, for a process to count as the same. */
#define RETENTION_NS (10 * NS_PER_S)

static bool is_same(const struct lifetime *lifetime, struct sighting sighting)
{
    if (sighting.kind == SIGHTING_NEW && (lifetime->seen_by & sighting.observer))
        return false;
    return !lifetime->ended_ns || sighting.alive_ns <= lifetime->ended_ns;
}

static void release(struct lifetime *lifetime)
{
    lifetime->holds--;
    lifetime->released_ns = clock_now();
}

struct process *process_find(struct registry *registry, pid_t pid, struct sighting sighting)
{
    struct process *process = map_get_pointer(&registry->known_processes, (uint64_t)pid);
    return process && is_same(&process->lifetime, sighting) ? process : NULL;
}

struct process *process_meet(struct registry *registry, pid_t pid, pid_t parent_pid,
                             struct sighting sighting)
{
    struct process *process = process_find(registry, pid, sighting);
    /* Unless a sampler sees processes end, only these tell an exec from a reused pid. */
    if (process && sighting.kind == SIGHTING_EXEC &&
        !(process->lifetime.seen_by & OBSERVER_SAMPLER) &&
        (process->description.parent_pid != (uint32_t)parent_pid ||
         sighting.alive_ns > process->lifetime.released_ns + RETENTION_NS))
        process = NULL;
    if (!process) {
        process = xcalloc(1, sizeof *process);
        process->registry = registry;
        process->pid = pid;
        process->description.pid = (uint32_t)pid;
        process->description.parent_pid = (uint32_t)parent_pid;
        const struct process *parent =
            map_get_pointer(&registry->known_processes, (uint64_t)parent_pid);
        process->description.rank = parent ? parent->description.rank : 0;
        process->description.cgroup = parent ? parent->description.cgroup : 0;
        map_put_pointer(&registry->known_processes, (uint64_t)pid, process);
        vector_push(&registry->all_processes, process);
    }
    process->lifetime.seen_by |= sighting.observer;
    return process;
}

struct thread *thread_meet(struct process *process, pid_t tid, struct sighting sighting)
{
    struct thread *thread = map_get_pointer(&process->known_threads, (uint64_t)tid);
    if (!thread || !is_same(&thread->lifetime, sighting)) {
        thread = xmalloc(sizeof *thread);
        *thread = (struct thread){process, tid, .lifetime.released_ns = sighting.alive_ns};
        map_put_pointer(&process->known_threads, (uint64_t)tid, thread);
        vector_push(&process->registry->all_threads, thread);
    }
    thread->lifetime.seen_by |= sighting.observer;
    return thread;
}

void thread_hold(struct thread *thread)
{
    thread->lifetime.holds++;
    thread->process->lifetime.holds++;
}

void thread_release(struct thread *thread)
{
    release(&thread->lifetime);
    release(&thread->process->lifetime);
}

static void forget_key(struct map *known, pid_t id, const void *record)
{
    if (map_get_pointer(known, (uint64_t)id) == record)
        map_remove(known, (uint64_t)id);
}

/* A traced process may live on with no thread that has made a call. */
static bool may_be_alive(const struct process *process)
{
    return !(process->lifetime.seen_by & OBSERVER_SAMPLER) &&
           map_get_pointer(&process->registry->known_processes, (uint64_t)process->pid) ==
               process &&
           (kill(process->pid, 0) == 0 || errno == EPERM);
}

void registry_forget(struct registry *registry, uint64_t before_ns)
{
    size_t kept = 0;
    vector_for_each(each, &registry->all_threads) {
        struct thread *thread = *each;
        if (thread->lifetime.holds || thread->lifetime.released_ns >= before_ns) {
            registry->all_threads.data[kept++] = thread;
            continue;
        }
        forget_key(&thread->process->known_threads, thread->tid, thread);
        free(thread);
    }
    registry->all_threads.size = kept;
    kept = 0;
    vector_for_each(each, &registry->all_processes) {
        struct process *process = *each;
        if (process->lifetime.holds || process->known_threads.size ||
            process->lifetime.released_ns >= before_ns ||
            (before_ns != UINT64_MAX && may_be_alive(process))) {
            registry->all_processes.data[kept++] = process;
            continue;
        }
        forget_key(&registry->known_processes, process->pid, process);
        map_deinit(&process->known_threads);
        free(process);
    }
    registry->all_processes.size = kept;
}

/* A prefork server's worker is a copy of its master, title and all, until it sets its own. */
static void update_title(struct process *process)
{
    cleanup(buffer_deinit) struct buffer command = {0};
    if (!process->id || !process->has_program ||
        !procfs_read(process_reader(process), "cmdline", &command) ||
        command.size > COMMAND_LIMIT || !command_line_title(buffer_str(&command)).size)
        return;
    string_id title = capture_add_string(process->registry->writer, buffer_str(&command));
    if (title != process->description.command) {
        process->description.command = title;
        process_describe(process, 0, 0);
    }
}

/*
 * True if it has changed. One that has ended keeps what it had, which may be its parent's: under
 * version 1 of cgroups, the kernel shows it in the root.
 */
static bool read_cgroup(struct process *process)
{
    pid_t reader = process_reader(process);
    auto_free char *path = process->core ? NULL : cgroup_path(reader);
    string_id cgroup = path ? capture_add_string(process->registry->writer, str_from(path)) : 0;
    struct process_status status;
    if (!cgroup || cgroup == process->description.cgroup || !procfs_status(reader, &status) ||
        !status.has_memory)
        return false;
    process->description.cgroup = cgroup;
    return true;
}

void registry_flush(struct registry *registry, uint64_t now_ns)
{
    /* A process may change its user or its root at any time. */
    vector_for_each(process, &registry->all_processes) {
        if ((*process)->lifetime.holds)
            users_note(registry->writer, (*process)->pid);
    }
    map_for_each(entry, &registry->processes) {
        struct process *process = entry->pointer;
        update_title(process);
        if (process->id && read_cgroup(process))
            process_describe(process, 0, 0);
    }
    registry_forget(registry, now_ns - MIN(now_ns, RETENTION_NS));
}

void registry_deinit(struct registry *registry)
{
    for (struct map_entry *entry; (entry = map_next(&registry->processes, NULL));)
        process_remove(entry->pointer, 0);
    registry_forget(registry, UINT64_MAX);
    slots_end(&registry->slots, SLOTS_REMOVAL, NULL, 0);
    map_deinit(&registry->processes);
    map_deinit(&registry->thread_ids);
    map_deinit(&registry->known_processes);
    vector_deinit(&registry->threads);
    vector_deinit(&registry->all_processes);
    vector_deinit(&registry->all_threads);
    module_table_deinit(&registry->modules);
}

void registry_finish_threads(struct registry *registry, uint64_t now_ns)
{
    now_ns = registry->is_paused ? 0 : now_ns;
    vector_for_each(thread, &registry->threads)
        slots_end(&(*thread)->slots, SLOTS_PAUSE, *thread, now_ns);
    slots_end(&registry->slots, SLOTS_PAUSE, NULL, now_ns);
}

void registry_set_paused(struct registry *registry, bool is_paused)
{
    uint64_t now_ns = clock_now();
    registry->is_paused = is_paused;
    vector_for_each(thread, &registry->threads)
        (*thread)->since_ns = now_ns;
}

struct process *process_add(struct registry *registry, pid_t pid, pid_t parent_pid, uint64_t image)
{
    struct process *process = registry_process(registry, pid);
    if (process)
        process_remove(process, 0);
    process = process_meet(registry, pid, parent_pid,
                           (struct sighting){OBSERVER_SAMPLER, SIGHTING_NEW, 0});
    process->lifetime.holds++;
    process->space.memory = memory_of(pid);
    process->codes.pid = pid;
    process->image = process->interpreter.process.salt = image;
    map_put_pointer(&registry->processes, (uint64_t)pid, process);
    return process;
}

static void forget_program(struct process *process, uint64_t now_ns)
{
    for (struct map_entry *entry; (entry = map_next(&process->threads, NULL));)
        thread_remove(entry->pointer, now_ns);
    slots_end(&process->slots, SLOTS_REMOVAL, NULL, 0);
    interpreter_assign(&process->interpreter, NULL);
    address_space_deinit(&process->space);
    code_table_deinit(&process->codes);
    process->has_program = false;
    process->gil = 0;
}

void process_remove(struct process *process, uint64_t now_ns)
{
    if (now_ns && process->registry->on_end)
        process->registry->on_end(process->registry->on_end_context, process);
    /* First, so that a slot which ends can tell this from an exec. */
    map_remove(&process->registry->processes, (uint64_t)process->pid);
    forget_program(process, now_ns);
    map_deinit(&process->threads);
    release(&process->lifetime);
    process->lifetime.ended_ns = now_ns ? now_ns : process->lifetime.released_ns;
}

void process_inherit(struct process *process, const struct process *parent)
{
    address_space_copy(&parent->space, &process->space);
    interpreter_assign(&process->interpreter, &parent->interpreter);
    process->has_program = true;
    if (!process->id) { /* or else another source is further ahead */
        process->description.command = parent->description.command;
        process->description.python_version = parent->description.python_version;
    }
    process_describe(process, 0, 0);
}

void process_read(struct process *process)
{
    cleanup(buffer_deinit) struct buffer command = {0};
    pid_t reader = process->space.memory.id = process_reader(process);
    /* In this order: an exec sets the command first, and then the stack by which it is noticed. */
    address_space_refresh(&process->space, &process->registry->modules, process->pid, reader);
    procfs_read(reader, "cmdline", &command);
    process_end_exec(process, process->image, buffer_str(&command));
}

void process_begin_exec(struct process *process, uint64_t now_ns)
{
    forget_program(process, now_ns);
    struct thread *first = map_get_pointer(&process->known_threads, (uint64_t)process->pid);
    if (first) {
        first->lifetime.ended_ns = 0;
        first->lifetime.seen_by &= ~(uint32_t)OBSERVER_SAMPLER;
        first->has_python_name = false;
        first->next_naming_ns = first->active_until_ns = first->thread_pointer = 0;
    }
    thread_add(process, process->pid, now_ns);
}

void process_end_exec(struct process *process, uint64_t image, struct str command)
{
    command.size = MIN(command.size, COMMAND_LIMIT);
    process->image = process->interpreter.process.salt = image;
    process->has_program = true;
    process_describe(process, capture_add_string(process->registry->writer, command), 0);
}

struct thread *thread_add(struct process *process, pid_t tid, uint64_t now_ns)
{
    struct registry *registry = process->registry;
    struct thread *thread = registry_thread(registry, tid);
    if (thread && thread->process == process)
        return thread;
    if (thread)
        thread_remove(thread, 0);
    thread = thread_meet(process, tid, (struct sighting){OBSERVER_SAMPLER, SIGHTING_NEW, 0});
    thread_hold(thread);
    thread->place = registry->threads.size;
    thread->since_ns = now_ns;
    vector_push(&registry->threads, thread);
    map_put_pointer(&registry->thread_ids, (uint64_t)tid, thread);
    map_put_pointer(&process->threads, (uint64_t)tid, thread);
    return thread;
}

void thread_remove(struct thread *thread, uint64_t now_ns)
{
    struct registry *registry = thread->process->registry;
    slots_end(&thread->slots, SLOTS_REMOVAL, thread, registry->is_paused ? 0 : now_ns);
    struct thread *last = registry->threads.data[--registry->threads.size];
    last->place = thread->place;
    registry->threads.data[last->place] = last;
    map_remove(&registry->thread_ids, (uint64_t)thread->tid);
    map_remove(&thread->process->threads, (uint64_t)thread->tid);
    thread->process->space.memory.id = process_reader(thread->process);
    thread_release(thread);
    thread->lifetime.ended_ns = now_ns ? now_ns : thread->lifetime.released_ns;
}

pid_t process_reader(const struct process *process)
{
    const struct map_entry *any = map_next(&process->threads, NULL);
    return !any || map_get(&process->threads, (uint64_t)process->pid) ? process->pid
                                                                      : (pid_t)any->key;
}

void process_describe(struct process *process, string_id command, string_id python_version)
{
    struct capture_process *description = &process->description;
    if (command && command != description->command) {
        description->command = command;
        description->python_version = 0;
    }
    if (python_version) {
        description->python_version = python_version;
        /* One that has ended by now keeps the rank of its parent. */
        uint32_t rank = process->core ? 0 : rank_of_process(process_reader(process));
        description->rank = rank ? rank : description->rank;
    }
    read_cgroup(process);
    users_note(process->registry->writer, process->pid);
    process->id = capture_put_process(process->registry->writer, process->id, description);
}

static thread_id describe_thread(struct thread *thread)
{
    struct process *process = thread->process;
    struct capture_writer *writer = process->registry->writer;
    if (!process->id)
        process_describe(process, 0, 0);
    struct capture_thread description = {process->id, (uint32_t)thread->tid,
                                         capture_add_string(writer, str_from(thread->name))};
    return thread->id = capture_put_thread(writer, thread->id, &description);
}

/* A thread mostly takes its name as it starts, so among many it is asked less often as it ages. */
static uint64_t naming_interval(const struct thread *thread, uint64_t now_ns)
{
    size_t count = thread->next_naming_ns ? thread->process->registry->threads.size : 0;
    uint64_t shortest_ns = MIN(count * NAMING_INTERVAL_PER_THREAD_NS, RETENTION_NS);
    uint64_t age_ns = now_ns - MIN(now_ns, thread->since_ns);
    return MAX(MAX(MIN(2 * age_ns, NAMING_SLOWDOWN * shortest_ns), shortest_ns),
               NAMING_INTERVAL_NS);
}

thread_id thread_identify(struct thread *thread, const char *name, uint64_t now_ns)
{
    if (thread->has_python_name)
        return thread->id ? thread->id : describe_thread(thread);
    char found[THREAD_NAME_SIZE];
    bool is_due = !name && now_ns >= thread->next_naming_ns;
    if (name || is_due)
        thread->next_naming_ns = now_ns + naming_interval(thread, now_ns);
    if (is_due && procfs_thread_name(thread->process->pid, thread->tid, found))
        name = found;
    if (thread->id && (!name || strncmp(name, thread->name, THREAD_NAME_SIZE - 1) == 0))
        return thread->id;
    if (name)
        snprintf(thread->name, THREAD_NAME_SIZE, "%.*s", THREAD_NAME_SIZE - 1, name);
    return describe_thread(thread);
}

void thread_set_python_name(struct thread *thread, struct str name)
{
    name.size = MIN(name.size, sizeof thread->name - 1);
    if (!name.size || (thread->has_python_name && str_equal(name, str_from(thread->name))))
        return;
    snprintf(thread->name, sizeof thread->name, "%.*s", (int)name.size, name.data);
    thread->has_python_name = true;
    if (thread->id)
        describe_thread(thread);
}
