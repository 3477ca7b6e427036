#include "sample/python/collections.h"

#include "capture/event_names.h"

/* The collection that a thread was last seen in. */
struct sampled_collection {
    uint64_t serial; /* 0 for none */
    uint32_t python_entries;
    struct collection collection;
    uint64_t outside_until_ns; /* when the thread was last known to be in none */
};

/* Who is collecting in a process. */
struct collector {
    uint64_t serial, flag;
    pid_t tid;
    uint64_t probed_since_ns; /* 0 unless its collections are timed exactly */
};

static struct collector *collector_of(struct process *process)
{
    static const struct slot_type type = {sizeof(struct collector), .is_permanent = true};
    return process_slot(process, &type);
}

/* The incremental collector of 3.14.0 to 3.14.4 gives the counts another meaning. */
static bool has_generations(const struct python_binary *binary)
{
    if (!binary || binary->layout.minor != 14 || binary->layout.free_threaded)
        return true;
    return strtol(binary->version + strlen("3.14."), NULL, 10) >= 5;
}

static void write_collection(struct thread *thread, const struct collection *collection,
                             bool is_estimated)
{
    const struct tracker *tracker = thread_tracker(thread);
    struct capture_writer *writer = tracker->writer;
    if (tracker->omits_collections)
        return;
    thread_id id = thread_identify(thread, NULL, collection->start_ns);
    struct capture_event event = event_make(writer, EVENT_GC, id, collection->start_ns,
                                            collection->duration_ns, collection->stack);
    if (collection->generation >= 0 && has_generations(thread->process->interpreter.binary))
        event_add(writer, &event, FIELD_GENERATION, collection->generation);
    if (collection->collected >= 0)
        event_add(writer, &event, FIELD_COLLECTED, collection->collected);
    if (is_estimated)
        event_add(writer, &event, FIELD_ESTIMATED, true);
    capture_add_event(writer, &event);
}

static void end_collection(void *state, struct thread *thread, uint64_t now_ns)
{
    (void)now_ns;
    struct sampled_collection *open = state;
    uint64_t probed_since_ns = collector_of(thread->process)->probed_since_ns;
    if (open->serial && (!probed_since_ns || open->collection.start_ns < probed_since_ns))
        write_collection(thread, &open->collection, true);
    open->serial = 0;
}

static struct sampled_collection *collection_of(struct thread *thread)
{
    static const struct slot_type type = {sizeof(struct sampled_collection),
                                          .finish = end_collection, .is_derived = true};
    return thread_slot(thread, &type);
}

bool collection_is_by(struct thread *thread, const struct python_notes *notes)
{
    uint64_t serial = notes->gc_serial;
    if (!serial)
        return false;
    struct collector *collector = collector_of(thread->process);
    /* Serials do come round again, so a claim lasts only until its thread is seen elsewhere. */
    struct thread *owner = serial == collector->serial
                               ? registry_thread(thread->process->registry, collector->tid)
                               : NULL;
    if (owner && (collection_of(owner)->serial == serial ||
                  (is_in_wait(owner) && history_of(owner)->wait.gc_serial == serial)))
        return owner == thread;
    if (!notes->has_had_gil && thread->process->threads.size > 1)
        return false;
    collector->serial = serial;
    collector->flag = notes->gc_flag;
    collector->tid = thread->tid;
    return true;
}

void collection_claim_wait(struct thread *thread)
{
    struct observation *wait = &history_of(thread)->wait;
    if (wait->unclaimed_gc_serial && wait->unclaimed_gc_serial == collection_of(thread)->serial) {
        wait->gc_serial = wait->unclaimed_gc_serial;
        wait->sample.flags |= SAMPLE_IN_GC;
    }
    wait->unclaimed_gc_serial = 0;
}

bool collection_of_wait_has_ended(struct thread *thread)
{
    const struct observation *wait = &history_of(thread)->wait;
    int is_collecting = true;
    if (wait->sample.thread && wait->gc_serial && thread->process->threads.size > 1)
        memory_read(memory_of(thread->tid), collector_of(thread->process)->flag, &is_collecting,
                    sizeof is_collecting);
    return !is_collecting;
}

void collection_disown_wait(struct thread *thread)
{
    struct observation *wait = &history_of(thread)->wait;
    wait->sample.flags &= ~(uint32_t)SAMPLE_IN_GC;
    wait->gc_serial = 0;
}

void collection_follow(struct thread *thread, const struct observation *observation)
{
    struct sampled_collection *open = collection_of(thread);
    const struct capture_sample *sample = &observation->sample;
    /* A wait for a CPU between two samples is as likely to have been on either side of an edge. */
    uint64_t ready_ns = observation->ready_ns;
    if (open->serial != observation->gc_serial) {
        ready_ns /= 2;
        open->collection.duration_ns += ready_ns;
        end_collection(open, thread, 0);
    }
    if (!observation->gc_serial) {
        open->outside_until_ns =
            sample->time_ns + (sample->state == STATE_CPU ? 0 : sample->weight_ns);
        return;
    }

    if (!open->serial) {
        /* A CPU sample is as likely to be early in the time that it stands for as late. */
        uint64_t lead = ready_ns + (sample->state == STATE_CPU ? sample->weight_ns / 2 : 0);
        uint64_t earliest_ns = MIN(open->outside_until_ns, sample->time_ns);
        open->serial = observation->gc_serial;
        open->python_entries = UINT32_MAX;
        open->collection = (struct collection){.start_ns = MAX(sample->time_ns - lead, earliest_ns),
                                               .generation = (int)observation->gc_generation,
                                               .collected = -1};
    }
    open->collection.duration_ns += sample->weight_ns + ready_ns;
    /* A deeper stack is in a finalizer or a callback. */
    if (observation->python_entries < open->python_entries) {
        open->python_entries = observation->python_entries;
        open->collection.stack = sample->stack;
    }
}

void collection_write_exact(struct thread *thread, const struct collection *collection)
{
    struct collector *collector = collector_of(thread->process);
    if (!collector->probed_since_ns)
        collector->probed_since_ns = collection->start_ns - thread_tracker(thread)->period_ns;
    collection_of(thread)->serial = 0;
    write_collection(thread, collection, false);
}

void collection_probes_lost(struct process *process)
{
    collector_of(process)->probed_since_ns = 0;
}
