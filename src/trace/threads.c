#include "trace/threads.h"

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/files/live_thread.h"
#include "target/proc/namespaces.h"
#include "target/proc/procfs.h"
#include "trace/flight.h"
#include "trace/schedule.h"

enum {
    KEPT_OF_FREE_RING = 64 << 10,
    PROGRAM_LIMIT = 1 << 20, /* forks and execs, each of which is remembered */
    /* Added to a container's id that ended before it was looked up. No real id is so high. */
    UNKNOWN_ID_BASE = 10000000,
};

bool trace_has_joined(const struct trace_session *session, pid_t pid, pid_t tid)
{
    auto_free char *name = xasprintf("task/%d/maps", tid);
    cleanup(buffer_deinit) struct buffer maps = {0};
    procfs_read(pid, name, &maps);
    return pid != getpid() && strstr(buffer_str(&maps).data, session->channel.file.mapping_name);
}

bool trace_is_genuine(struct trace_session *session, struct traced_thread *thread)
{
    if (!thread->is_genuine)
        thread->is_genuine = trace_has_joined(session, thread->process->pid, thread->tid);
    return thread->is_genuine;
}

static pid_t found_or_unknown(pid_t outer, pid_t inner)
{
    return outer ? outer : (pid_t)(UNKNOWN_ID_BASE + (uint32_t)inner % UNKNOWN_ID_BASE);
}

pid_t trace_outer_tid(const struct trace_session *session, pid_t pid, pid_t tid)
{
    return session->pid_namespace ? found_or_unknown(namespace_outer_tid(pid, tid), tid) : tid;
}

const struct mapping *trace_find_code(struct trace_session *session, struct traced_thread *thread,
                                      uint64_t address)
{
    struct traced_process *process = thread->process;
    if (!trace_is_genuine(session, thread))
        return NULL;
    address_space_refresh(&process->space, &session->registry->modules, process->pid, thread->tid);
    return address_space_find(&process->space, address);
}

void trace_describe_process(struct traced_process *process)
{
    process->record->description.costs = process->costs;
    process_describe(process->record, process->command, process->python_version);
}

static uint32_t slots_used(const struct trace_session *session)
{
    uint32_t used = __atomic_load_n(&session->channel.control->slots_used, __ATOMIC_ACQUIRE);
    return MIN(used, TRACE_SLOT_COUNT);
}

static void count_interruptions(struct trace_session *session, struct traced_thread *thread)
{
    uint64_t count = trace_slot_of(session, thread)->interrupting - thread->interrupting;
    thread->interrupting += count;
    if (count)
        capture_add_loss(session->writer, LOSS_HANDLER_CALLS, count);
}

void trace_remove_thread(struct trace_session *session, struct traced_thread *thread,
                         bool frees_slot)
{
    schedule_end_wait(session, thread, thread->alive_ns);
    trace_put_losses(session, thread, thread->alive_ns);
    count_interruptions(session, thread);
    if (session->flight)
        flight_end_thread(session->flight, thread->id, thread->alive_ns);
    else
        capture_track_end(capture_track(session->writer, thread->id), thread->alive_ns);
    thread_release(thread->record);
    if (!--thread->process->threads)
        address_space_deinit(&thread->process->space);
    if (map_get_pointer(&session->thread_ids, (uint64_t)thread->tid) == thread)
        map_remove(&session->thread_ids, (uint64_t)thread->tid);
    session->threads[thread->slot] = NULL;
    session->is_closed[thread->slot] = !frees_slot || session->is_finishing;
    if (thread->tail > KEPT_OF_FREE_RING)
        shared_file_discard(&session->channel.file, thread->slot);
    __atomic_store_n(&trace_slot_of(session, thread)->state, frees_slot ? SLOT_FREE : SLOT_CLAIMED,
                     __ATOMIC_RELEASE);
    vector_deinit(&thread->open);
    free(thread);
}

static struct traced_process *add_process(struct trace_session *session,
                                          const struct trace_slot *slot)
{
    struct traced_process *process = xcalloc(1, sizeof *process);
    process->pid = (pid_t)slot->pid;
    process->image = slot->image;
    process->forked_from = map_get_pointer(&session->images, slot->forked_image);
    /* A native call costs at least its two readings of the clock. */
    uint32_t reading_ns = session->timebase.reading_ns;
    process->costs.calls[CALLEE_NATIVE] = (struct capture_call_cost){reading_ns, reading_ns};
    if (process->forked_from) {
        process->costs = process->forked_from->costs;
        process->command = process->forked_from->command;
        process->python_version = process->forked_from->python_version;
    }
    map_put_pointer(&session->images, process->image, process);
    map_put_pointer(&session->processes, slot->pid, process);
    if (session->options->is_attached && !process->command &&
        trace_has_joined(session, process->pid, (pid_t)slot->tid)) {
        cleanup(buffer_deinit) struct buffer command = {0};
        procfs_read(live_thread(process->pid), "cmdline", &command);
        process->command = capture_add_string(session->writer, buffer_str(&command));
    }
    return process;
}

static void add_thread(struct trace_session *session, uint32_t index, const struct trace_slot *slot)
{
    const uint8_t *ring = shared_file_part(&session->channel.file, index);
    if (!ring || session->images.size == PROGRAM_LIMIT) {
        session->is_closed[index] = true;
        session->channel.control->slots[index].state = SLOT_CLAIMED;
        capture_add_loss(session->writer, LOSS_THREADS, 1);
        return;
    }
    struct traced_process *process = map_get_pointer(&session->images, slot->image);
    uint64_t start_ns = timebase_ns(&session->timebase, slot->start_ticks);
    struct sighting sighting = {OBSERVER_TRACER, SIGHTING_ONGOING, start_ns};
    if (!process) {
        process = add_process(session, slot);
        sighting.kind = slot->forked_image ? SIGHTING_NEW : SIGHTING_EXEC;
    }
    if (!process->threads) {
        process->record =
            process_meet(session->registry, process->pid, (pid_t)slot->parent_pid, sighting);
        trace_describe_process(process);
    }
    struct traced_thread *thread = session->threads[index] = xcalloc(1, sizeof *thread);
    *thread = (struct traced_thread){process, (pid_t)slot->tid, .slot = index, .ring = ring};
    sighting.kind =
        thread->tid == process->pid ? SIGHTING_ONGOING : SIGHTING_NEW; /* exec keeps it */
    thread->record = thread_meet(process->record, thread->tid, sighting);
    thread_hold(thread->record);
    thread->id = thread_identify(thread->record, slot->name, start_ns);
    thread->start_ns = thread->alive_ns = start_ns;
    session->slot_limit = MAX(session->slot_limit, index + 1);
    process->threads++;
    map_put_pointer(&session->thread_ids, (uint64_t)thread->tid, thread);
}

/*
 * A new program waits until the one that it replaced has been read to its end.
 * It is the only news of an exec by another thread than the first, which the kernel does not mark.
 */
static bool must_wait(struct trace_session *session, const struct trace_slot *slot)
{
    if (map_get(&session->images, slot->image))
        return false;
    struct traced_process *before = map_get_pointer(&session->processes, slot->pid);
    if (before && before->threads) {
        /* Pids in a new namespace can be any others. */
        before->is_replaced |= !slot->forked_image;
        return before->is_replaced;
    }
    return false;
}

static bool is_new(const struct trace_session *session, uint32_t index)
{
    return !session->threads[index] && !session->is_closed[index] &&
           __atomic_load_n(&session->channel.control->slots[index].state, __ATOMIC_ACQUIRE) ==
               SLOT_LIVE;
}

/* A copy, which the target cannot change between a check and a use. The rest of a slot is in use.
 */
static struct trace_slot copy_identity(const struct trace_slot *slot)
{
    struct trace_slot copy = {.pid = slot->pid,
                              slot->tid,
                              slot->parent_pid,
                              slot->image,
                              slot->forked_image,
                              .start_ticks = slot->start_ticks};
    memcpy(copy.name, slot->name, sizeof copy.name - 1);
    return copy;
}

static void translate_ids(const struct trace_session *session, struct trace_slot *slot)
{
    const struct traced_process *known = map_get_pointer(&session->images, slot->image);
    const struct traced_process *parent = map_get_pointer(&session->images, slot->forked_image);
    pid_t inner = (pid_t)slot->pid;
    pid_t pid = known ? known->pid
                      : found_or_unknown(namespace_outer_pid(session->pid_namespace, inner), inner);
    struct process_status status = {.parent = parent ? parent->pid : 0};
    procfs_status(pid, &status);
    slot->tid =
        (uint32_t)(slot->tid == slot->pid ? pid : trace_outer_tid(session, pid, (pid_t)slot->tid));
    slot->pid = (uint32_t)pid;
    slot->parent_pid = (uint32_t)status.parent;
}

DEFINE_ORDER(compare_words, uint64_t, COMPARE(*a, *b))

bool trace_add_new_threads(struct trace_session *session)
{
    const struct trace_slot *slots = session->channel.control->slots;
    uint64_t found[TRACE_SLOT_COUNT];
    size_t count = 0;
    for (uint32_t i = 0, used = slots_used(session); i < used; i++) {
        if (is_new(session, i))
            found[count++] = (uint64_t)slots[i].image << 32 | i;
    }
    qsort(found, count, sizeof *found, compare_words);
    bool any_waits = false;
    for (size_t i = 0; i < count; i++) {
        struct trace_slot slot = copy_identity(&slots[(uint32_t)found[i]]);
        if (session->pid_namespace)
            translate_ids(session, &slot);
        if (must_wait(session, &slot))
            any_waits = true;
        else
            add_thread(session, (uint32_t)found[i], &slot);
    }
    return any_waits;
}

void trace_check_thread(struct trace_session *session, struct traced_thread *thread)
{
    count_interruptions(session, thread);
    char name[THREAD_NAME_SIZE] = "";
    if (thread->tail != thread->checked_tail &&
        procfs_thread_name(thread->process->pid, thread->tid, name))
        thread_identify(thread->record, name, thread->alive_ns);
    thread->checked_tail = thread->tail;
}
