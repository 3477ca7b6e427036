#include "sample/python/task_runs.h"

#include <xxhash.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "capture/event_names.h"
#include "sample/python/suspended.h"
#include "sample/python/task_survey.h"

enum {
    /* Around the CFA of the eval call: its saved registers, and the frames that run the task. */
    FIRST_OFFSET = -64,
    LAST_OFFSET = 1024,
    MISS_LIMIT = 4096, /* code objects */
    AWAITERS_INTERVAL_NS = 10 * NS_PER_MS,
    LOWEST_ADDRESS = 1 << 16,
    HEAVIEST_COUNT = 6,
    TENANT_COUNT = 4096,
    REUSE_DOUBT_NS = 200 * NS_PER_MS,
};

/* The run that a thread was last seen in. */
struct task_run {
    struct task_sighting sighting;
    uint64_t start_ns, end_ns, cpu_ns, ready_ns;
    struct run_lines {
        uint64_t lines, weight_ns;
        uint64_t sp, lead_ns; /* the majority among their samples, and by how much */
        stack_id stack;
    } heaviest[HEAVIEST_COUNT];

    uint64_t task;             /* its address, while its awaiters are yet to be read */
    uint64_t next_awaiters_ns; /* they are read only now and then for runs that look short */
};

/* Of one process. */
struct search_hints {
    int64_t offset;    /* where the last task was found, from the CFA of its eval call */
    struct map misses; /* code id -> how often in a row no task was found running it */
};

static void deinit_hints(void *state)
{
    map_deinit(&((struct search_hints *)state)->misses);
}

static void end_run(void *state, struct thread *thread, uint64_t now_ns)
{
    (void)now_ns;
    struct task_run *open = state;
    struct tracker *tracker = thread_tracker(thread);
    if (!open->sighting.serial)
        return;
    const struct run_lines *heaviest = open->heaviest;
    for (size_t i = 1; i < HEAVIEST_COUNT; i++)
        heaviest =
            open->heaviest[i].weight_ns > heaviest->weight_ns ? &open->heaviest[i] : heaviest;

    struct capture_writer *writer = tracker->writer;
    struct capture_event event = event_make(writer, EVENT_TASK_STEP, thread->id, open->start_ns,
                                            open->end_ns - open->start_ns, heaviest->stack);
    event_add(writer, &event, FIELD_FUNCTION, open->sighting.function);
    event_add(writer, &event, FIELD_CPU_NS, (int64_t)open->cpu_ns);
    if (open->ready_ns)
        event_add(writer, &event, FIELD_READY_NS, (int64_t)MIN(open->ready_ns, event.duration_ns));
    task_add_fields(tracker, &open->sighting.identity, &event);
    capture_add_event(writer, &event);
    *open = (struct task_run){.task = open->task, .next_awaiters_ns = open->next_awaiters_ns};
}

static struct task_run *run_of(struct thread *thread)
{
    static const struct slot_type type = {sizeof(struct task_run), .finish = end_run,
                                          .is_derived = true};
    return thread_slot(thread, &type);
}

enum loop_role {
    ROLE_NONE,
    ROLE_CALLBACK, /* Handle._run */
    ROLE_LOOP,     /* asyncio's own loop */
    ROLE_RUNNER, /* asyncio.run; if Python frames come next, a native loop such as uvloop runs them
                  */
};

static bool has_suffix(struct str text, const char *suffix)
{
    size_t size = strlen(suffix);
    return text.size >= size && memcmp(text.data + text.size - size, suffix, size) == 0;
}

static enum loop_role role_of(const struct code_table *codes, uint64_t id)
{
    struct str file = code_table_part(codes, id, CODE_FILE);
    if (has_suffix(file, "asyncio/base_events.py")) {
        struct str name = code_table_part(codes, id, CODE_NAME);
        return has_suffix(name, "_run_once") || has_suffix(name, "run_forever") ? ROLE_LOOP
                                                                                : ROLE_NONE;
    }
    if (has_suffix(file, "asyncio/events.py"))
        return has_suffix(code_table_part(codes, id, CODE_NAME), "_run") ? ROLE_CALLBACK
                                                                         : ROLE_NONE;
    if (has_suffix(file, "asyncio/runners.py"))
        return has_suffix(code_table_part(codes, id, CODE_NAME), "run") ? ROLE_RUNNER : ROLE_NONE;
    return ROLE_NONE;
}

/* The innermost frame with a role, and in `callee` the one that it runs, or else itself. */
static enum loop_role find_loop(const struct code_table *codes, const struct snapshot *snapshot,
                                const struct python_entry **callee)
{
    *callee = NULL;
    for (size_t i = 0; i < snapshot->python_count; i++) {
        const struct python_entry *entry = &snapshot->python[i];
        enum loop_role role =
            entry->kind == PYTHON_FRAME ? role_of(codes, entry->value) : ROLE_NONE;
        if (entry->kind == PYTHON_FRAME && (!role || !*callee))
            *callee = entry;
        if (role)
            return role;
    }
    return ROLE_NONE;
}

struct search {
    const struct snapshot *snapshot;
    struct process *process;
    struct objects objects;
    uint64_t cfa;
    struct str function;
};

/* Under BPF the sample is some milliseconds old, and another task may have taken its place. */
static bool try_offset(const struct search *search, int64_t offset, struct asyncio_task *task)
{
    uint64_t word;
    cleanup(buffer_deinit) struct buffer name = {0};
    return snapshot_read(search->snapshot, search->cfa + (uint64_t)offset, &word) &&
           word >= LOWEST_ADDRESS && word % sizeof word == 0 &&
           !snapshot_stack_at(search->snapshot, word) &&
           asyncio_match_task(&search->objects, task_layout(search->process), word,
                              search->snapshot->notes.context, task) &&
           asyncio_coroutine_name(&search->objects, task->coroutine, &name) &&
           str_equal(buffer_str(&name), search->function);
}

/* The C code that runs a task needs its address afterwards, so that is on the stack. */
static bool search_task(const struct search *search, uint64_t code, struct asyncio_task *task)
{
    static const struct slot_type type = {sizeof(struct search_hints), .deinit = deinit_hints,
                                          .is_permanent = true};
    struct search_hints *hints = process_slot(search->process, &type);
    bool found = hints->offset && try_offset(search, hints->offset, task);
    uint64_t misses = map_get(&hints->misses, code);
    bool is_due = (misses & (misses - 1)) == 0 || misses % 256 == 0;
    for (int64_t offset = FIRST_OFFSET; !found && is_due && offset < LAST_OFFSET;
         offset += sizeof(uint64_t)) {
        if ((found = try_offset(search, offset, task)))
            hints->offset = offset;
    }
    if (hints->misses.size == MISS_LIMIT)
        map_deinit(&hints->misses);
    if (!found)
        map_put(&hints->misses, code, misses + 1);
    else if (misses)
        map_remove(&hints->misses, code);
    return found;
}

/* The task that was last read at an address. */
struct tenant {
    uint64_t coroutine, name_hash;
    uint64_t trusted_ns; /* samples from then on are its own, while it is still there */
};

static bool is_still_in_step(const struct search *search)
{
    const struct python_notes *notes = &search->snapshot->notes;
    struct memory fresh = search->objects.memory;
    fresh.cache = NULL;
    return memory_follow(fresh, notes->state, search->objects.python->thread_context_version) ==
           notes->context_version;
}

/*
 * A task is read after its sample, when a successor may have its addresses. It is the sampled one
 * if its step still runs, or if it was there before the sample too. Where tasks have come and gone,
 * a name may return, so it must first stay for a while. Default names are not told apart anyway.
 */
static bool is_sampled_task(const struct search *search, const struct asyncio_task *task,
                            uint64_t sampled_ns)
{
    static const struct slot_type type = {TENANT_COUNT * sizeof(struct tenant),
                                          .is_permanent = true};
    cleanup(buffer_deinit) struct buffer name = {0};
    bool is_default;
    if (!asyncio_task_name(&search->objects, task, &name, &is_default))
        return false;
    struct tenant *tenant = process_slot(search->process, &type);
    tenant += XXH3_64bits(&task->coroutine, sizeof task->coroutine) % TENANT_COUNT;
    uint64_t hash = XXH3_64bits(name.data, name.size);
    if (tenant->coroutine != task->coroutine || tenant->name_hash != hash) {
        uint64_t doubt_ns = tenant->coroutine == task->coroutine ? REUSE_DOUBT_NS : 0;
        *tenant = (struct tenant){task->coroutine, hash, clock_now() + doubt_ns};
    }
    return is_default || sampled_ns >= tenant->trusted_ns || is_still_in_step(search);
}

static uint64_t hash_lines(const struct process *process, const struct snapshot *snapshot,
                           const struct python_entry *outermost)
{
    uint64_t hash = 0;
    for (const struct python_entry *entry = snapshot->python; entry <= outermost; entry++) {
        if (entry->kind == PYTHON_FRAME)
            hash = (hash + entry->value) * 1000003 + code_table_line(&process->codes, entry);
    }
    return hash;
}

struct task_sighting task_run_sight(struct tracker *tracker, struct thread *thread,
                                    const struct snapshot *snapshot, uint64_t now_ns)
{
    struct process *process = thread->process;
    struct task_run *open = run_of(thread);
    const struct python_entry *callee;
    enum loop_role role = find_loop(&process->codes, snapshot, &callee);
    if (role)
        survey_note_loop(thread);
    if ((role != ROLE_CALLBACK && role != ROLE_RUNNER) || !snapshot->notes.context || !callee)
        return (struct task_sighting){0};

    struct search search = {snapshot, process, task_objects(tracker, thread),
                            decoder_cfa_of(tracker->decoder, (size_t)(callee - snapshot->python)),
                            code_table_part(&process->codes, callee->value, CODE_NAME)};
    uint64_t serial = snapshot->notes.context_version * 2 + 1;
    bool is_same = serial == open->sighting.serial;
    struct task_sighting sighting = is_same ? open->sighting : (struct task_sighting){0};
    struct asyncio_task task;
    if (!sighting.identity.name) {
        bool found = search.cfa && search_task(&search, callee->value, &task);
        if (!found && role == ROLE_RUNNER)
            return (struct task_sighting){0};
        found = found && is_sampled_task(&search, &task, now_ns);
        sighting.function = capture_add_string(tracker->writer, search.function);
        sighting.identity.name = found ? task_name(tracker, &search.objects, &task) : 0;
        open->task = found ? task.address : 0;
    }
    sighting.serial = serial;
    sighting.sp = snapshot->registers.value[REGISTER_SP];
    sighting.lines = hash_lines(process, snapshot, callee);
    if (is_same || now_ns >= open->next_awaiters_ns) {
        open->next_awaiters_ns =
            open->task ? now_ns + AWAITERS_INTERVAL_NS : open->next_awaiters_ns;
        task_run_add_awaiters(tracker, thread, &sighting);
    }
    return sighting;
}

void task_run_add_awaiters(struct tracker *tracker, struct thread *thread,
                           struct task_sighting *sighting)
{
    if (!sighting->serial || !run_of(thread)->task)
        return;
    struct objects objects = suspended_reader_of(thread->process)->objects;
    uint64_t awaiter =
        asyncio_awaiter(&objects, task_layout(thread->process), run_of(thread)->task);
    task_awaiters(tracker, thread->process, &objects, awaiter, &sighting->identity);
    run_of(thread)->task = 0;
}

/* Keeps the heaviest lines in bounded room: new ones take over the lightest, and its weight. */
static void add_lines(struct task_run *run, const struct capture_sample *sample)
{
    uint64_t lines = run->sighting.lines;
    struct run_lines *chosen = run->heaviest;
    for (struct run_lines *each = chosen; each < run->heaviest + HEAVIEST_COUNT; each++) {
        if (each->lines == lines || (chosen->lines != lines && each->weight_ns < chosen->weight_ns))
            chosen = each;
    }
    uint64_t lead_ns = chosen->lines == lines ? chosen->lead_ns : 0;
    if (lead_ns && chosen->sp == run->sighting.sp) {
        chosen->lead_ns += sample->weight_ns;
    } else if (lead_ns >= sample->weight_ns) {
        chosen->lead_ns -= sample->weight_ns;
    } else {
        chosen->lead_ns = sample->weight_ns - lead_ns;
        chosen->sp = run->sighting.sp;
        chosen->stack = sample->stack;
    }
    chosen->lines = lines;
    chosen->weight_ns += sample->weight_ns;
}

void task_run_follow(struct thread *thread, const struct task_sighting *sighting,
                     const struct capture_sample *sample, uint64_t ready_ns)
{
    struct task_run *open = run_of(thread);
    if (open->sighting.serial != sighting->serial)
        end_run(open, thread, 0);
    if (!sighting->serial)
        return;

    bool is_running = sample->state == STATE_CPU;
    uint64_t margin =
        is_running ? MIN(sample->weight_ns, thread_tracker(thread)->period_ns) / 2 : 0;
    if (!open->sighting.serial)
        open->start_ns = sample->time_ns - margin;
    else
        open->ready_ns += ready_ns;
    open->ready_ns += sample->flags & SAMPLE_READY ? sample->weight_ns : 0;
    open->end_ns = MAX(open->end_ns, sample->time_ns + (is_running ? margin : sample->weight_ns));
    open->cpu_ns += is_running ? sample->weight_ns : 0;
    open->sighting = *sighting;
    add_lines(open, sample);
}

void task_run_add_estimate(struct thread *thread, const struct task_sighting *sighting,
                           const struct capture_sample *sample, uint64_t ns)
{
    if (!sighting->serial || !ns)
        return;
    if (run_of(thread)->sighting.serial == sighting->serial) {
        run_of(thread)->cpu_ns += ns;
        return;
    }
    /* Its step has been written. One of a nanosecond within it completes the task's total. */
    struct task_run addition = {*sighting, sample->time_ns, sample->time_ns + 1, ns,
                                .heaviest[0].stack = sample->stack};
    end_run(&addition, thread, 0);
}
