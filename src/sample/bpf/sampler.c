#include "sample/bpf/sampler.h"

#include <bpf/bpf.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "sample/bpf/fault_events.h"
#include "sample/bpf/gc_probes.h"
#include "sample/bpf/object.h"
#include "sample/bpf/records.h"
#include "sample/detuning.h"
#include "sample/python/collections.h"
#include "sample/python/task_survey.h"
#include "sample/waits/lock_survey.h"
#include "sample/waits/lock_waits.h"

enum {
    SHORTEST_ROUND_NS = 5 * NS_PER_MS,
    /* A file must be opened soon after it is mapped, whatever the rate. */
    LONGEST_ROUND_NS = 10 * NS_PER_MS,
    /* Waking up, with cold caches, costs more than the samples of a round do. */
    CALM_ROUND_NS = 20 * NS_PER_MS,
    FRUGAL_ROUND_NS = 50 * NS_PER_MS,
    /* Then it doubles. A new process loads libraries, and needs buffers for its spans. */
    FRUGAL_CALM_AFTER_NS = 500 * NS_PER_MS,
    /* If samples come faster than they are decoded, signals and the file still get their turn. */
    BATCH_LIMIT_NS = 100 * NS_PER_MS,
    RENEWAL_INTERVAL_NS = 1000 * NS_PER_MS,
    /* After an exec, the dynamic loader maps libpython within about this long. */
    LOADING_NS = 30 * NS_PER_MS,
    SHORTEST_LOOK_NS = 500 * NS_PER_US,
    DETUNING_NS_PER_CPU = NS_PER_MS, /* a new period interrupts each CPU, and waits for it */
};

#define PAUSED_PERIOD_NS (3600 * NS_PER_S)

struct bpf_sampler {
    struct sampler base;
    struct sampler_object object;
    struct cpu_clocks clocks;
    struct fault_events faults;
    struct bpf_records records;
    struct gc_probes *probes;
    struct ring_buffer *ring;
    struct sampler_counters counted;
    uint64_t next_round_ns, next_renewal_ns, batch_end_ns;
    uint64_t detuned_ns;
    struct detuning detuning;
    uint64_t urgent_ns;  /* the last time that the target had to be read promptly */
    uint64_t spawned_ns; /* the last fork or exec */
    struct ring_event last_exec;
    uint64_t drained_ns; /* a wait whose end is not known has lasted until then */
};

static struct bpf_sampler *self_of(struct sampler *sampler)
{
    return (struct bpf_sampler *)sampler;
}

static void take_mappings(struct bpf_sampler *self, uint64_t until_ns)
{
    cpu_clocks_collect(&self->clocks);
    for (struct mapping_event event; cpu_clocks_next_event(&self->clocks, until_ns, &event);) {
        if (registry_process(self->base.registry, event.pid))
            self->urgent_ns = event.time_ns;
        bpf_records_take_mapping(&self->records, &event);
        free((void *)event.line.path);
    }
}

/* Whether it tells of something that pyweft has to read from the target before it is gone. */
static bool is_urgent(const struct ring_event *event)
{
    if (event->kind == RING_SAMPLE || event->kind == RING_WAIT) /* which may be in a task */
        return ((const struct ring_sample *)event)->notes.context;
    if (event->kind == RING_POOL) /* waits with no snapshot, of which the long ones are read */
        return !wait_key_is_ready(((const struct ring_pool *)event)->pool.key);
    return event->kind == RING_FORK || event->kind == RING_EXEC;
}

static int take_record(void *context, void *record, size_t size)
{
    (void)size;
    struct bpf_sampler *self = context;
    const struct ring_event *event = record;
    if (event->kind == RING_PIECE) {
        bpf_records_take_piece(&self->records, record);
        return 0;
    }
    take_mappings(self, event->time_ns);
    bpf_records_take_event(&self->records, event);
    if (event->kind == RING_EXEC)
        self->last_exec = *event;
    if (event->kind == RING_EXEC || event->kind == RING_FORK)
        self->spawned_ns = event->time_ns;
    if (is_urgent(event))
        self->urgent_ns = event->time_ns;
    return clock_now() > self->batch_end_ns ? -EAGAIN : 0;
}

/* Lost events may have been mappings or exits, so every process is looked at again. */
static void make_up_for_events(struct bpf_sampler *self, uint64_t now_ns)
{
    struct tracker *tracker = self->base.tracker;
    cleanup(pid_list_deinit) pid_list gone = {0};
    map_for_each(entry, &tracker->registry->processes) {
        struct process *process = entry->pointer;
        struct followed_process followed;
        if (bpf_map_lookup_elem(self->object.processes, &process->pid, &followed) < 0) {
            vector_push(&gone, process->pid);
        } else if (process->has_program && followed.image == process->image) {
            address_space_refresh(&process->space, &tracker->registry->modules, process->pid,
                                  process_reader(process));
            bpf_records_publish(&self->records, process, now_ns);
        }
    }
    vector_for_each(pid, &gone)
        process_remove(registry_process(tracker->registry, *pid), now_ns);
}

static void count_losses(struct bpf_sampler *self, uint64_t now_ns)
{
    struct capture_writer *writer = self->base.tracker->writer;
    struct sampler_counters now = *self->object.counters;
    now.lost_events += self->clocks.lost_events;
    capture_add_loss(writer, LOSS_RING_FULL, now.lost_samples - self->counted.lost_samples);
    capture_add_loss(writer, LOSS_EVENTS, now.lost_events - self->counted.lost_events);
    capture_add_loss(writer, LOSS_PROCESS, now.lost_processes - self->counted.lost_processes);
    if (now.lost_threads || self->records.waits.lost_threads)
        tracker_warn(self->base.tracker, "of more than %d threads, some have no waits recorded",
                     THREAD_LIMIT);
    if (now.lost_events != self->counted.lost_events)
        make_up_for_events(self, now_ns);
    self->counted = now;
}

static void renew_clocks(struct bpf_sampler *self, uint64_t now_ns)
{
    self->next_renewal_ns = now_ns + RENEWAL_INTERVAL_NS;
    struct error *error = cpu_clocks_renew(&self->clocks);
    if (error)
        tracker_warn(self->base.tracker, "a new CPU is not sampled: %s", error->message);
    error_destroy(error);
}

static void detune_clocks(struct bpf_sampler *self, uint64_t now_ns)
{
    uint64_t period_ns = self->base.options.period_ns, steady_ns = now_ns - self->detuned_ns;
    if (now_ns < self->detuned_ns + MAX(detuning_interval(period_ns),
                                        self->clocks.clocks.size * DETUNING_NS_PER_CPU))
        return;
    detuning_advance(&self->detuning, period_ns, steady_ns);
    cpu_clocks_set_period(&self->clocks, self->detuning.period_ns);
    *self->object.tick_ns = self->detuning.tick_ns;
    self->detuned_ns = now_ns;
}

/* False if there is more. */
static bool drain(struct bpf_sampler *self, uint64_t now_ns, uint64_t until_ns)
{
    self->batch_end_ns = until_ns;
    if (ring_buffer__consume(self->ring) < 0)
        return false;
    take_mappings(self, now_ns); /* the forks that came before these are known now */
    return true;
}

static uint64_t round_interval(struct bpf_sampler *self, uint64_t now_ns)
{
    const struct tracker *tracker = self->base.tracker;
    uint64_t interval = MAX(self->base.options.period_ns, SHORTEST_ROUND_NS);
    if (tracker->is_frugal) {
        bool is_calm = now_ns > self->spawned_ns + FRUGAL_CALM_AFTER_NS;
        return MIN(interval, FRUGAL_ROUND_NS) * (is_calm && interval >= FRUGAL_ROUND_NS ? 2 : 1);
    }
    if (!tracker->has_seen_python || lock_waiters_of(tracker->registry)->list.size)
        self->urgent_ns = now_ns;
    return now_ns > self->urgent_ns + CALM_AFTER_NS ? CALM_ROUND_NS
                                                    : MIN(interval, LONGEST_ROUND_NS);
}

/* A new mapping wakes nobody, and the interpreter has to be known before it runs its first frame.
 */
static uint64_t next_look_for_libpython(const struct bpf_sampler *self, uint64_t now_ns)
{
    const struct process *process =
        registry_process(self->base.registry, (pid_t)self->last_exec.pid);
    uint64_t age_ns = now_ns - MIN(now_ns, self->last_exec.time_ns);
    if (!process || process->interpreter.binary || age_ns > LOADING_NS ||
        self->base.tracker->is_frugal)
        return UINT64_MAX;
    return now_ns + MAX(SHORTEST_LOOK_NS, age_ns / 2);
}

static uint64_t advance(struct source *source, uint64_t now_ns, bool got_sigchld)
{
    (void)got_sigchld;
    struct sampler *sampler = (struct sampler *)source;
    struct bpf_sampler *self = self_of(sampler);
    if (!drain(self, now_ns, now_ns + BATCH_LIMIT_NS))
        return now_ns;
    if (now_ns >= self->next_renewal_ns)
        renew_clocks(self, now_ns);
    if (!sampler->registry->is_paused)
        detune_clocks(self, now_ns);
    uint64_t interval = round_interval(self, now_ns);
    /* A round that was planned while all was calm comes at once when it no longer is. */
    if (now_ns >= self->next_round_ns || self->next_round_ns > now_ns + 2 * interval) {
        self->next_round_ns = MIN(self->next_round_ns, now_ns);
        count_losses(self, now_ns);
        if (sampler->tracker->probes_collections)
            gc_probes_update(self->probes, sampler->tracker, now_ns);
        self->drained_ns = now_ns;
        if (!sampler->registry->is_paused)
            bpf_waits_round(&self->records.waits, sampler, now_ns);
        survey_continue(sampler->tracker, now_ns);
        lock_survey_continue(&sampler->outside, now_ns);
        self->next_round_ns = sampler_next_tick(sampler, self->next_round_ns, interval);
    }
    return MIN(self->next_round_ns, next_look_for_libpython(self, now_ns));
}

static struct error *attach(struct sampler *sampler, pid_t pid, pid_t parent_pid, bool launched)
{
    struct bpf_sampler *self = self_of(sampler);
    uint64_t image = launched ? 0 : sampler_new_image(sampler), now = clock_now();
    struct process *process = process_add(sampler->registry, pid, parent_pid, image);
    /* First, so that the very first sample has its Python frames. */
    if (!launched)
        bpf_records_read_process(&self->records, process, now);

    struct followed_process followed = {.image = image};
    struct process_status status;
    int errnum = -bpf_map_update_elem(self->object.processes, &pid, &followed, BPF_NOEXIST);
    if (!errnum && !launched && !procfs_status(pid, &status)) {
        bpf_map_delete_elem(self->object.processes, &pid);
        errnum = ESRCH;
    }
    if (errnum) {
        bpf_map_delete_elem(self->object.interpreters, &image);
        process_remove(process, 0);
        /* It exists if it was forked just now, and then its event is on the way. */
        return errnum == EEXIST ? NULL : error_errno(errnum, "cannot follow process %d", pid);
    }
    if (!launched) /* threads that started meanwhile had no event */
        bpf_records_add_threads(&self->records, process, now);
    return NULL;
}

/* Takes all that has happened so far. */
static void catch_up(struct bpf_sampler *self)
{
    uint64_t now = self->drained_ns = clock_now();
    drain(self, now, UINT64_MAX);
    if (!self->base.tracker->registry->is_paused)
        bpf_waits_collect(&self->records.waits, now);
    count_losses(self, now);
}

/* A wait that outlasts its collection was no part of it. But its end may yet be in the ring. */
static void check_collections(struct bpf_sampler *self)
{
    cleanup(map_deinit) struct map doubted = {0}; /* tid -> the start of its wait */
    vector_for_each(thread, &self->base.registry->threads) {
        if (collection_of_wait_has_ended(*thread))
            map_put(&doubted, (uint64_t)(*thread)->tid, history_of(*thread)->wait.sample.time_ns);
    }
    uint64_t now_ns = clock_now();
    if (!doubted.size || !drain(self, now_ns, now_ns + BATCH_LIMIT_NS))
        return;
    map_for_each(entry, &doubted) {
        struct thread *thread = registry_thread(self->base.registry, (pid_t)entry->key);
        if (thread && history_of(thread)->wait.sample.time_ns == entry->value)
            collection_disown_wait(thread);
    }
}

static void flush(struct source *source, uint64_t now_ns)
{
    (void)now_ns;
    struct bpf_sampler *self = (struct bpf_sampler *)source;
    check_collections(self);
    vector_for_each(thread, &self->base.registry->threads) {
        struct capture_sample *wait = &history_of(*thread)->wait.sample;
        if (self->drained_ns > wait->time_ns)
            wait->weight_ns = self->drained_ns - wait->time_ns;
        write_wait_so_far(self->base.tracker, *thread);
    }
}

static void finish(struct source *source, bool has_run)
{
    struct bpf_sampler *self = (struct bpf_sampler *)source;
    cpu_clocks_stop(&self->clocks);
    fault_events_close(&self->faults);
    catch_up(self);
    walk_tally_tell(&self->records.walks, self->base.tracker);
    if (has_run)
        registry_finish_threads(self->base.registry, self->drained_ns);
}

static void set_paused(struct source *source, bool paused)
{
    struct sampler *sampler = (struct sampler *)source;
    struct bpf_sampler *self = self_of(sampler);
    if (paused)
        sampler_object_set_paused(&self->object, true);
    catch_up(self);
    if (paused) {
        registry_finish_threads(sampler->registry, self->drained_ns);
    } else {
        uint64_t now = clock_now();
        vector_for_each(thread, &sampler->registry->threads)
            bpf_waits_follow(&self->records.waits, *thread, true, now);
        *self->object.tick_ns = sampler->options.period_ns;
        self->detuned_ns = now;
        sampler_object_set_paused(&self->object, false);
    }
    /* The timers cannot be turned off, as they also report the mappings. */
    cpu_clocks_set_period(&self->clocks, paused ? PAUSED_PERIOD_NS : sampler->options.period_ns);
}

static void destroy(struct source *source)
{
    struct bpf_sampler *self = (struct bpf_sampler *)source;
    outside_deinit(&self->base.outside);
    gc_probes_destroy(self->probes);
    cpu_clocks_deinit(&self->clocks);
    fault_events_close(&self->faults);
    ring_buffer__free(self->ring);
    sampler_object_deinit(&self->object);
    bpf_records_deinit(&self->records);
    free(self);
}

static struct error *start(struct bpf_sampler *self)
{
    const struct sampler_options *options = &self->base.options;
    struct tracker *tracker = self->base.tracker;
    TRY(sampler_object_load(&self->object, options->period_ns, options->follow_children,
                            options->samples_faults, decoder_method(tracker->decoder)));
    self->records =
        (struct bpf_records){tracker, &self->object, .waits = {tracker, .object = &self->object}};
    self->probes = gc_probes_create(&self->object);
    self->ring = ring_buffer__new(self->object.ring, take_record, self, NULL);
    if (!self->ring)
        return error_errno(errno, "cannot map the BPF ring buffer");
    self->base.source.fd = ring_buffer__epoll_fd(self->ring);
    self->base.outside.has_mapping_events = true;
    self->urgent_ns = self->spawned_ns = clock_now();
    self->next_renewal_ns = self->urgent_ns + RENEWAL_INTERVAL_NS;
    self->detuned_ns = self->urgent_ns;
    if (options->samples_faults)
        TRY(fault_events_open(&self->faults, self->object.fault_program));
    return cpu_clocks_open(&self->clocks, self->object.tick_program, options->period_ns);
}

struct error *bpf_sampler_create(struct tracker *tracker, const struct sampler_options *options,
                                 struct sampler **sampler)
{
    static const struct sampler_methods methods = {
        "bpf", false, attach, {advance, flush, set_paused, finish, destroy}};
    struct bpf_sampler *self = xcalloc(1, sizeof *self);
    sampler_init(&self->base, &methods, tracker, options);
    struct error *error = start(self);
    if (error)
        destroy(&self->base.source);
    *sampler = error ? NULL : &self->base;
    return error;
}
