#include "sample/python/task_survey.h"

#include "base/cleanup.h"
#include "base/clock.h"
#include "capture/suspended.h"
#include "capture/write/labels.h"
#include "cpython/suspended/greenlet.h"
#include "process/span_history.h"
#include "sample/python/roster.h"
#include "sample/python/suspended.h"
#include "sample/python/task_waits.h"
#include "sample/waits/names.h"

enum {
    /* One part in this many of a CPU, for all processes together. */
    SHARE = 40,
    FRUGAL_SHARE = 400,
    CREDIT_LIMIT_NS = 5 * NS_PER_MS, /* of CPU time that can be saved up */
    SHORTEST_PASS_NS = 10 * NS_PER_MS,
    LOOKING_INTERVAL_NS = 5 * NS_PER_MS, /* for a process whose turn it is */

    LOOK_NS = 5 * NS_PER_US, /* allowed for each process in that search */

    SWEEP_STEP = 2048, /* objects */
    /* The first sweep of a process has this many steps for nothing. */
    FREE_SWEEP_STEPS = 512,
    SWEEP_SLICE_NS = 5 * NS_PER_MS,
    SWEEP_INTERVAL_NS = 2000 * NS_PER_MS,
    SWEEP_PAUSE_FACTOR = 4, /* times as long as the last one took */

    MARK_GONE = 1, /* of a greenlet */
    MARK_ALIVE,
};

struct process_survey {
    uint64_t space_version; /* in which the next two were looked for, plus 1 */
    bool has_tasks, has_greenlets;
    pid_t loop_tid; /* of the last thread that was seen in a loop */
    uint64_t pass_ns;
    struct roster tasks, greenlets;

    struct greenlet_search search;
    uint32_t free_steps;
    uint64_t first_ns; /* what those find is taken to have been there since then */
    uint64_t sweep_ns; /* when the sweep began, or the next will */
};

struct survey {
    uint64_t due_ns, next_look_ns;
    bool is_sweeping; /* some process has free steps left */
};

static void deinit_process(void *state)
{
    roster_deinit(&((struct process_survey *)state)->tasks);
    roster_deinit(&((struct process_survey *)state)->greenlets);
}

static struct process_survey *survey_of(struct process *process)
{
    static const struct slot_type type = {sizeof(struct process_survey), .deinit = deinit_process,
                                          .is_permanent = true};
    return process_slot(process, &type);
}

void survey_note_loop(struct thread *thread)
{
    survey_of(thread->process)->has_tasks = true;
    survey_of(thread->process)->loop_tid = thread->tid;
}

/* uvloop need leave no frame of asyncio's on the stack. */
static bool is_surveyed(struct process *process, uint64_t now_ns)
{
    if (!process->interpreter.process.runtime || !process->threads.size)
        return false;
    struct process_survey *survey = survey_of(process);
    if (survey->space_version != process->space.version + 1) {
        survey->space_version = process->space.version + 1;
        vector_for_each(mapping, &process->space.mappings)
            survey->has_tasks |= strstr(mapping->module->path, "/uvloop/") != NULL;
        if (!survey->has_greenlets && greenlet_is_loaded(&process->space)) {
            survey->has_greenlets = true;
            survey->free_steps = tracker_of(process->registry)->is_frugal ? 0 : FREE_SWEEP_STEPS;
            survey->first_ns = now_ns;
        }
    }
    if (!survey->has_tasks && !survey->has_greenlets)
        return false;
    survey->pass_ns = survey->pass_ns ? survey->pass_ns : now_ns;
    return true;
}

struct pass {
    struct process *process;
    struct process_survey *survey;
    struct thread *usual_thread; /* for what does not say whose it is */
    uint64_t start_ns, end_ns;
    struct suspension found;
    struct map loops;    /* -> the tid of the thread that runs it, or -1 */
    struct map awaiters; /* awaiting task -> struct task_identity */
    VECTOR(struct capture_value) values;
};

static void pass_deinit(struct pass *pass)
{
    suspension_deinit(&pass->found);
    map_deinit(&pass->loops);
    map_deinit_and_free(&pass->awaiters);
    vector_deinit(&pass->values);
}

static void add_found(struct pass *pass, struct thread *thread, uint64_t weight, uint64_t start_ns)
{
    struct registry *registry = pass->process->registry;
    struct capture_value found = {
        .time_ns = start_ns + (pass->end_ns - start_ns) / 2,
        .amount = weight * (pass->end_ns - start_ns),
        .thread = thread_identify(thread, NULL, pass->end_ns),
        .stack = pass->found.stack,
        .labels = capture_join_labels(
            registry->writer, wait_labels(tracker_of(registry), buffer_str(&pass->found.peer).data),
            span_labels_add(registry, buffer_str(&pass->found.labels))),
    };
    vector_for_each(value, &pass->values) {
        if (value->stack == found.stack && value->labels == found.labels &&
            value->thread == found.thread) {
            value->amount += found.amount;
            return;
        }
    }
    vector_push(&pass->values, found);
}

static void write_values(struct pass *pass)
{
    struct capture_writer *writer = pass->process->registry->writer;
    vector_for_each(value, &pass->values) {
        struct capture_measure measure = {capture_add_string(writer, str_from(MEASURE_SUSPENDED)),
                                          capture_add_string(writer, str_from("nanoseconds")),
                                          MEASURE_AMOUNT, SHORTEST_PASS_NS};
        value->measure = capture_add_measure(writer, &measure);
        capture_add_value(writer, value);
    }
}

/* NULL if the loop is not running, so that nothing waits for its tasks. */
static struct thread *thread_of_loop(struct pass *pass, const struct objects *objects,
                                     uint64_t loop)
{
    pid_t tid = (pid_t)map_get(&pass->loops, loop);
    if (!tid) {
        uint64_t pointer = loop_thread_pointer(objects, loop);
        tid = pointer ? pass->usual_thread->tid : -1;
        map_for_each(entry, &pass->process->threads) {
            const struct thread *thread = entry->pointer;
            tid = pointer && thread->thread_pointer == pointer ? thread->tid : tid;
        }
        map_put(&pass->loops, loop, (uint64_t)tid);
    }
    return registry_thread(pass->process->registry, tid);
}

static struct task_identity identify(struct pass *pass, const struct objects *objects)
{
    struct tracker *tracker = tracker_of(pass->process->registry);
    const struct asyncio_layout *layout = task_layout(pass->process);
    const struct asyncio_task *task = &pass->found.task.task;
    string_id name = task_name(tracker, objects, task);
    uint64_t awaiter =
        layout->task_size && task->address ? asyncio_awaiter(objects, layout, task->address) : 0;
    struct task_identity *known = awaiter ? map_get_pointer(&pass->awaiters, awaiter) : NULL;
    if (awaiter && !known) {
        known = xcalloc(1, sizeof *known);
        task_awaiters(tracker, pass->process, objects, awaiter, known);
        map_put_pointer(&pass->awaiters, awaiter, known);
    }
    struct task_identity identity = known ? *known : (struct task_identity){0};
    identity.name = name;
    return identity;
}

static void read_task(struct pass *pass, const struct objects *objects, struct member *member,
                      uint64_t weight)
{
    struct registry *registry = pass->process->registry;
    suspended_read_task(pass->process, member->handle, &pass->found);
    struct thread *thread =
        pass->found.stack ? thread_of_loop(pass, objects, pass->found.task.loop) : NULL;
    if (!thread || thread->tid != member->tid)
        task_wait_end(registry_thread(registry, member->tid), member->handle);
    if (thread)
        add_found(pass, thread, weight, pass->start_ns);
    if (thread && !tracker_of(registry)->is_frugal) {
        struct task_wait wait = {identify(pass, objects), pass->found.stack,
                                 MAX(member->read_ns, thread->since_ns), pass->end_ns};
        wait.start_ns = MIN(wait.start_ns, wait.end_ns);
        task_wait_follow(thread, member->handle, &wait);
    }
    member->tid = thread ? thread->tid : 0;
    member->read_ns = pass->end_ns;
}

static void survey_tasks(struct pass *pass)
{
    struct registry *registry = pass->process->registry;
    struct roster *roster = &pass->survey->tasks;
    cleanup(object_list_deinit) object_list handles = {0};
    bool is_whole = suspended_list_tasks(pass->process, &handles);
    if (handles.size >= SUSPENDED_LIMIT)
        tracker_warn(tracker_of(registry), "only %d of the tasks of a process are recorded",
                     SUSPENDED_LIMIT);
    roster->pass++;
    vector_for_each(handle, &handles)
        roster_note(roster, *handle, roster->pass, pass->start_ns);
    auto_vector member_list ended = {0};
    if (is_whole || roster->members.size >= SUSPENDED_LIMIT)
        roster_prune(roster, roster->pass, &ended);
    vector_for_each(member, &ended)
        task_wait_end(registry_thread(registry, member->tid), member->handle);

    const struct objects *objects = &suspended_reader_of(pass->process)->objects;
    for (size_t i = roster->members.size; i-- > 0;) {
        uint64_t weight = roster_weight(roster, i);
        if (weight)
            read_task(pass, objects, &roster->members.data[i], weight);
    }
}

static void note_greenlets(struct roster *roster, const object_list *found, uint64_t since_ns)
{
    for (size_t i = 0; i < found->size && roster->members.size < SUSPENDED_LIMIT; i++)
        roster_note(roster, found->data[i], MARK_ALIVE, since_ns);
}

static void find_new_greenlets(struct process *process)
{
    struct process_survey *survey = survey_of(process);
    cleanup(object_list_deinit) object_list found = {0};
    greenlet_find_new(suspended_reader_of(process), &survey->search, &found);
    note_greenlets(&survey->greenlets, &found, 0);
}

static void sweep(struct process *process, uint64_t now_ns)
{
    struct process_survey *survey = survey_of(process);
    cleanup(object_list_deinit) object_list found = {0};
    uint64_t since_ns = survey->free_steps ? survey->first_ns : 0;
    survey->free_steps -= survey->free_steps > 0;
    survey->sweep_ns = survey->sweep_ns ? survey->sweep_ns : now_ns;
    if (greenlet_sweep(suspended_reader_of(process), &survey->search, SWEEP_STEP, &found)) {
        survey->sweep_ns =
            now_ns + MAX(SWEEP_INTERVAL_NS, SWEEP_PAUSE_FACTOR * (now_ns - survey->sweep_ns));
        survey->free_steps = 0;
    }
    if (since_ns && found.size) /* new ones have not been there from the start */
        find_new_greenlets(process);
    note_greenlets(&survey->greenlets, &found, since_ns);
}

static void survey_greenlets(struct pass *pass)
{
    struct roster *roster = &pass->survey->greenlets;
    if (!pass->survey->free_steps && pass->end_ns >= pass->survey->sweep_ns)
        sweep(pass->process, pass->end_ns);
    find_new_greenlets(pass->process);

    suspended_reader_of(pass->process);
    roster->pass++;
    bool has_lost = false;
    for (size_t i = roster->members.size; i-- > 0;) {
        uint64_t weight = roster_weight(roster, i), handle = roster->members.data[i].handle;
        uint64_t since_ns = roster->members.data[i].read_ns;
        since_ns = since_ns ? MAX(since_ns, pass->usual_thread->since_ns) : pass->start_ns;
        roster->members.data[i].read_ns = 0;
        if (!weight)
            continue;
        suspended_read_greenlet(pass->process, handle, &pass->found);
        if (pass->found.stack)
            add_found(pass, pass->usual_thread, weight, MIN(since_ns, pass->start_ns));
        if (pass->found.is_gone)
            roster_note(roster, handle, MARK_GONE, 0);
        has_lost |= pass->found.is_gone;
    }
    auto_vector member_list ended = {0};
    if (has_lost)
        roster_prune(roster, MARK_ALIVE, &ended);
}

static void make_pass(struct process *process)
{
    struct process_survey *survey = survey_of(process);
    struct thread *thread = map_get_pointer(&process->threads, (uint64_t)survey->loop_tid);
    thread = thread ? thread : registry_thread(process->registry, process_reader(process));
    uint64_t now_ns = clock_now();
    cleanup(pass_deinit) struct pass pass = {process, survey, thread,
                                             MIN(MAX(survey->pass_ns, thread->since_ns), now_ns),
                                             .end_ns = now_ns};
    survey->pass_ns = now_ns;
    if (survey->has_tasks)
        survey_tasks(&pass);
    if (survey->has_greenlets)
        survey_greenlets(&pass);
    write_values(&pass);
}

/* The one that has waited longest for its pass, if any has waited long enough. */
static struct process *next_process(struct tracker *tracker, uint64_t now_ns)
{
    struct process *next = NULL;
    uint64_t oldest_ns = now_ns - SHORTEST_PASS_NS;
    map_for_each(entry, &tracker->registry->processes) {
        if (!is_surveyed(entry->pointer, now_ns))
            continue;
        struct process_survey *survey = survey_of(entry->pointer);
        if (survey->pass_ns <= oldest_ns) {
            oldest_ns = survey->pass_ns;
            next = entry->pointer;
        }
    }
    return next;
}

/* Takes a few free steps. False if there were none. */
static bool sweep_freely(struct registry *registry, uint64_t now_ns)
{
    uint64_t end_ns = clock_now() + SWEEP_SLICE_NS;
    map_for_each(entry, &registry->processes) {
        struct process *process = entry->pointer;
        if (!is_surveyed(process, now_ns) || !survey_of(process)->free_steps)
            continue;
        do
            sweep(process, now_ns);
        while (survey_of(process)->free_steps && clock_now() < end_ns);
        return true;
    }
    return false;
}

/* The work is paid for by CPU time, as a busy machine should not make it any rarer. */
void survey_continue(struct tracker *tracker, uint64_t now_ns)
{
    static const struct slot_type type = {sizeof(struct survey), .is_permanent = true};
    struct survey *survey = registry_slot(tracker->registry, &type);
    uint64_t share = tracker->is_frugal ? FRUGAL_SHARE : SHARE;
    if (survey->is_sweeping && !tracker->registry->is_paused)
        survey->is_sweeping = sweep_freely(tracker->registry, now_ns);
    while (!tracker->registry->is_paused && now_ns >= MAX(survey->due_ns, survey->next_look_ns)) {
        struct process *process = next_process(tracker, now_ns);
        if (!process) {
            uint64_t look_ns = tracker->registry->processes.size * LOOK_NS;
            survey->next_look_ns =
                now_ns + MAX(LOOKING_INTERVAL_NS * share / SHARE, share * look_ns);
            return;
        }
        uint64_t cpu_ns = clock_read(CLOCK_THREAD_CPUTIME_ID);
        /* The first has much to look up, and paying for that would leave the start unseen. */
        bool is_free = !tracker->is_frugal && !survey_of(process)->tasks.pass &&
                       !survey_of(process)->greenlets.pass;
        make_pass(process);
        survey->is_sweeping |= survey_of(process)->free_steps > 0;
        if (is_free)
            return;
        survey->due_ns = MAX(survey->due_ns, now_ns - MIN(now_ns, share * CREDIT_LIMIT_NS)) +
                         share * (clock_read(CLOCK_THREAD_CPUTIME_ID) - cpu_ns);
    }
}
