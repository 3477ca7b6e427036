#include "alloc/allocations.h"

#include "alloc/guest.h"
#include "alloc/journal.h"
#include "base/clock.h"
#include "sample/in_process/sampler.h"
#include "sample/poll/remap.h"

enum {
    WRITE_INTERVAL_NS = 500 * NS_PER_MS
};

/* It is a slot of the registry, and so outlives the programs that point to it. */
struct allocations {
    struct source source;
    struct registry *registry;
    struct link *link; /* the back end's or the guest's; NULL once the source has finished */
    struct guest guest;
    struct thinning thinning;
    uint64_t interval, next_write_ns;
};

struct program {
    struct allocations *allocations;
    struct journal journal;
    uint64_t unwound_reads; /* 1 + the read in which a stack was last unwound */
};

static void end_program(void *state)
{
    struct program *program = state;
    struct blocks *blocks = &program->journal.blocks;
    if (program->allocations->link) {
        journal_write(&program->journal, &program->allocations->thinning, true);
        if (registry_process(blocks->process->registry, blocks->process->pid)) /* an exec */
            blocks_free_all(blocks, clock_now());
        else
            blocks_note_exit(blocks, clock_now());
    }
    journal_deinit(&program->journal);
}

static const struct slot_type program_slot = {sizeof(struct program), .deinit = end_program,
                                              .is_permanent = true};

#define for_each_program(program, allocations)                                                     \
    map_for_each(entry, &(allocations)->registry->processes)                                       \
        for (struct program *program =                                                             \
                 slots_find(&((struct process *)entry->pointer)->slots, &program_slot);            \
             program; program = NULL)

static struct program *program_of(struct allocations *self, struct process *process)
{
    struct program *program = process_slot(process, &program_slot);
    if (!program->allocations)
        *program = (struct program){self, .journal.blocks = {process, .period = self->interval}};
    return program;
}

/* So that a stack ends where the program called the allocator. */
static void drop_hooks(struct native_stack *stack)
{
    size_t count = 0;
    while (count < stack->frames.size &&
           ends_with(stack->frames.data[count].location->module->path, SAMPLER_LIBRARY))
        count++;
    if (!count)
        return;
    stack->frames.size -= count;
    memmove(stack->frames.data, stack->frames.data + count,
            stack->frames.size * sizeof *stack->frames.data);
}

/* The thread may have ended by now, and then the process is read through another. */
static void take_stack(struct program *program, const struct linked_thread *linked,
                       const struct agent_record *record)
{
    struct process *process = linked->process->process;
    struct tracker *tracker = tracker_of(process->registry);
    struct thread *reader = registry_thread(process->registry, process_reader(process));
    uint64_t serial, now_ns = clock_now();
    if (!record->snapshot || record->size != sizeof serial || !reader)
        return;
    memcpy(&serial, record->data, sizeof serial);
    bool is_first = program->unwound_reads != program->journal.reads + 1;
    program->unwound_reads = program->journal.reads + 1;
    remap_unwind_batch(tracker, reader, record->snapshot, is_first, now_ns);
    drop_hooks(decoder_native_stack(tracker->decoder));
    stack_id stack = tracker_decode(tracker, process, record->snapshot).stack;

    struct sighting sighting = {.kind = SIGHTING_ONGOING, .alive_ns = record->time_ns};
    struct thread *thread = thread_meet(process, (pid_t)linked->entry->tid, sighting);
    char name[THREAD_NAME_SIZE] = "";
    memcpy(name, linked->entry->name, sizeof name - 1);
    thread_id id = thread->id ? thread->id : thread_identify(thread, name, 0);
    journal_add_stack(&program->journal, serial, id, stack);
}

static bool take_record(void *context, const struct linked_thread *linked,
                        const struct agent_record *record)
{
    struct process *process = linked->process->process;
    if (record->kind == RECORD_ALLOCATOR)
        take_stack(program_of(context, process), linked, record);
    else if (linked->is_log)
        journal_add_record(&program_of(context, process)->journal, record);
    return record->kind == RECORD_ALLOCATOR || linked->is_log;
}

static void end_read(const struct linked_process *linked)
{
    struct program *program = slots_find(&linked->process->slots, &program_slot);
    if (program)
        journal_end_read(&program->journal, linked->entry);
}

static void write_journals(struct allocations *self, uint64_t now_ns, bool is_last)
{
    self->next_write_ns = now_ns + WRITE_INTERVAL_NS;
    for_each_program(program, self) journal_write(&program->journal, &self->thinning, is_last);
}

static void flush(struct source *source, uint64_t now_ns)
{
    write_journals((struct allocations *)source, now_ns, false);
}

static uint64_t advance(struct source *source, uint64_t now_ns, bool got_sigchld)
{
    (void)got_sigchld;
    struct allocations *self = (struct allocations *)source;
    if (now_ns >= self->next_write_ns)
        flush(source, now_ns);
    return self->guest.sampler ? guest_advance(&self->guest, now_ns) : self->next_write_ns;
}

/* Frees are followed all the same, or the blocks from before the pause would look like leaks. */
static void set_paused(struct source *source, bool is_paused)
{
    struct allocations *self = (struct allocations *)source;
    __atomic_store_n(&self->link->control->is_paused, is_paused, __ATOMIC_SEQ_CST);
}

static void finish(struct source *source, bool has_run)
{
    struct allocations *self = (struct allocations *)source;
    set_paused(source, true);
    for (int read = 0; has_run && read < 2; read++) /* see journal_write */
        link_read(self->link, clock_now());
    write_journals(self, clock_now(), true);
    self->link->listener = NULL;
    if (self->guest.sampler)
        link_close(self->link);
    self->link = NULL;
}

static void destroy(struct source *source)
{
    struct allocations *self = (struct allocations *)source;
    if (self->guest.sampler)
        guest_deinit(&self->guest);
}

static void rotate(void *state, struct thread *thread, struct capture_copy *copy)
{
    (void)thread;
    struct allocations *self = state;
    for_each_program(program, self) journal_carry(&program->journal, copy);
}

struct error *allocations_create(struct sampler *sampler, struct memory_interval interval,
                                 bool may_stop, struct source **source)
{
    static const struct slot_type type = {sizeof(struct allocations), .rotate = rotate,
                                          .is_permanent = true};
    static const struct source_methods methods = {advance, flush, set_paused, finish, destroy};
    static const struct link_listener listener = {take_record, end_read};
    struct allocations *self = registry_slot(sampler->registry, &type);
    *self = (struct allocations){
        {&methods, .fd = -1},
        sampler->registry,
        in_process_sampler_link(sampler),
        .thinning.is_on = !interval.is_given,
        .interval = interval.is_given ? interval.bytes : DEFAULT_ALLOCATION_INTERVAL,
    };
    memcpy(self->thinning.random, &sampler->random, sizeof self->thinning.random);
    if (!self->link) {
        struct error *error = guest_init(&self->guest, sampler, may_stop);
        if (error) {
            guest_deinit(&self->guest);
            return error;
        }
        self->link = &self->guest.link;
        self->source.fd = self->link->file.doorbell_fd;
    }
    self->link->control->allocations =
        (struct allocation_settings){true, interval.is_given, self->interval};
    self->link->listener = &listener;
    self->link->listener_context = self;
    *source = &self->source;
    return NULL;
}

void allocations_enter(struct source *source, pid_t pid, bool launched)
{
    struct allocations *self = (struct allocations *)source;
    if (self->guest.sampler)
        guest_enter(&self->guest, pid, launched);
}
