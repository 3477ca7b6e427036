#include "record/recording.h"

#include <inttypes.h>
#include <limits.h>
#include <poll.h>
#include <pthread.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "alloc/allocations.h"
#include "base/cleanup.h"
#include "base/clock.h"
#include "base/files/file.h"
#include "base/log.h"
#include "capture/write/output.h"
#include "process/ending.h"
#include "record/attach.h"
#include "record/discovery.h"
#include "record/endings.h"
#include "record/marks.h"
#include "record/orphans.h"
#include "record/relay.h"
#include "record/tuning.h"
#include "resident/counters.h"
#include "target/proc/rank.h"
#include "trace/native/running.h"

enum {
    /* A kill loses what is not yet flushed, and the promise is at most a second. */
    FLUSH_INTERVAL_NS = 500 * NS_PER_MS,
    /* Between flushes that are further apart, what is at hand is written this often. */
    SPILL_INTERVAL_NS = 800 * NS_PER_MS,
    LIVENESS_INTERVAL_NS = 500 * NS_PER_MS,
    SOURCE_LIMIT = SIGNALS_FD_LIMIT - 1,
};

struct run {
    struct recording *recording;
    struct source *sources[SOURCE_LIMIT + 1]; /* in the order of their turns, up to a NULL */
    struct sampler *sampler;                  /* one of them, or NULL */
    struct source *allocations;               /* likewise */
    struct source *endings;                   /* likewise */
    struct source *marks;                     /* likewise */
    struct orphans orphans;
    int target_fd; /* of a traced process that pyweft did not start; or -1 */
    uint64_t start_ns, end_ns, next_flush_ns, next_spill_ns, next_liveness_ns;
    uint64_t last_heard_ns; /* of a traced thread, after the target's end */
    long told_rate_limit;
    bool is_started, is_over, were_all_gone;
    struct error *error;
};

#define for_each_source(source, run)                                                               \
    for (struct source **each = (run)->sources, *source; (source = *each); each++)

/* Accepts NULL. */
static void add_source(struct run *run, struct source *source)
{
    struct source **end = run->sources;
    while (*end)
        end++;
    *end = source;
}

static void on_status(void *context, pid_t pid, int status)
{
    struct run *run = context;
    struct launch *launch = run->recording->launch;
    if (run->endings)
        endings_take_status(run->endings, pid, status);
    if (launch && pid == launch->pid && !launch->has_ended)
        launch_take_status(launch, status);
}

static void describe_session(const struct run *run)
{
    struct capture_writer *writer = run->recording->writer;
    char host[HOST_NAME_MAX + 1] = "";
    gethostname(host, sizeof host - 1);
    struct capture_session session = {
        .recorder = capture_add_string(writer, str_from(PYWEFT_VERSION)),
        .backend = capture_add_string(
            writer, str_from(run->sampler ? run->sampler->methods->name : "agent")),
        .host = capture_add_string(writer, str_from(host)),
        .period_ns = run->sampler ? run->sampler->options.period_ns : 0,
        .start_ns = run->start_ns,
        .kind = run->sampler ? CAPTURE_SAMPLED : CAPTURE_TRACED,
        .wall_offset_ns = (int64_t)(clock_read(CLOCK_REALTIME) - clock_now()),
        .rank =
            run->recording->launch ? rank_of_self() : rank_of_process(run->recording->target.pid),
    };
    capture_set_session(writer, &session);
}

static void set_paused(struct run *run, bool paused)
{
    for_each_source(source, run) {
        if (source->methods->pause)
            source->methods->pause(source, paused);
    }
    registry_set_paused(&run->recording->registry, paused);
}

static void plan_flush(struct run *run, uint64_t now_ns)
{
    uint64_t interval_ns = run->recording->options.flush_interval_ns;
    run->next_flush_ns = now_ns + (interval_ns ? interval_ns : FLUSH_INTERVAL_NS);
    run->next_spill_ns = now_ns + SPILL_INTERVAL_NS;
}

static bool has_target_ended(const struct run *run)
{
    const struct recording *recording = run->recording;
    if (recording->launch)
        return recording->launch->has_ended;
    if (!recording->trace)
        return !recording->registry.processes.size && !recording_discovers(&recording->options);
    return run->target_fd >= 0 ? poll(&(struct pollfd){run->target_fd, POLLIN, 0}, 1, 0) > 0
                               : kill(recording->target.pid, 0) < 0;
}

/* A server that daemonises goes on in the target's children. */
static bool has_successor(struct run *run, uint64_t now_ns)
{
    const struct recording *recording = run->recording;
    if (!recording->options.follow_children || (!recording->launch && !recording->trace))
        return false;
    if (recording->launch)
        return orphans_keep_running(&run->orphans, recording->launch, now_ns);
    /* A child is heard of only once it runs, which may be after its parent's end. */
    if (recording->trace->thread_ids.size || !run->last_heard_ns)
        run->last_heard_ns = now_ns;
    return now_ns < run->last_heard_ns + ORPHANS_SETTLING_NS;
}

static bool is_alive(pid_t pid)
{
    struct process_status status;
    cleanup(pid_list_deinit) pid_list threads = {0};
    return procfs_status(pid, &status) &&
           (status.state != 'Z' || (procfs_threads(pid, &threads) && threads.size > 1));
}

/*
 * A process that ends just as it is attached to sends no event. It takes two looks, since the news
 * of a last fork may still be on its way at the first.
 */
static bool are_all_gone(struct run *run, uint64_t now_ns)
{
    const struct recording *recording = run->recording;
    if (recording->launch || recording->trace || recording_discovers(&recording->options) ||
        now_ns < run->next_liveness_ns)
        return false;
    run->next_liveness_ns = now_ns + LIVENESS_INTERVAL_NS;
    bool were_gone = run->were_all_gone;
    run->were_all_gone = true;
    for (struct map_entry *entry = NULL;
         run->were_all_gone && (entry = map_next(&recording->registry.processes, entry));)
        run->were_all_gone = !is_alive((pid_t)entry->key);
    return were_gone && run->were_all_gone;
}

/* The kernel stops a timer that fires more often, and lowers the limit when handlers are slow. */
static void check_rate(struct run *run)
{
    if (!run->sampler || strcmp(run->sampler->methods->name, "bpf") != 0)
        return;
    uint64_t rate = NS_PER_S / MAX(run->recording->options.period_ns, 1);
    long limit = procfs_setting("kernel/perf_event_max_sample_rate", LONG_MAX);
    if (rate > (uint64_t)limit && limit != run->told_rate_limit) {
        run->told_rate_limit = limit;
        tracker_warn(run->sampler->tracker,
                     "kernel.perf_event_max_sample_rate is %ld, so the kernel will drop samples; "
                     "raise it, or lower -r",
                     limit);
    }
}

static struct error *attach_to_command(struct run *run)
{
    struct launch *launch = run->recording->launch;
    if (run->sampler)
        TRY(run->sampler->methods->attach(run->sampler, launch->pid, getpid(), true));
    launch_release(launch, run->sampler ? &run->sampler->preloading : &(struct preloading){0});
    return NULL;
}

/* The agent goes first, as a sampler's ptrace would be in its way. The time counts from then. */
static struct error *attach_to_process(struct run *run)
{
    struct recording *recording = run->recording;
    pid_t pid = recording->target.pid;
    if (recording->trace) {
        run->target_fd = (int)syscall(SYS_pidfd_open, pid, 0);
        TRY(attach_agent(recording->trace, pid, recording->options.follow_children,
                         recording->signals));
    }
    if (run->sampler)
        TRY(backend_attach_tree(run->sampler, pid, recording->target.parent));
    vector_for_each(other, &recording->other_pids) {
        struct process_status status;
        /* It may be a child of an earlier one, or have ended since it was checked. */
        if (!registry_process(&recording->registry, *other) && procfs_status(*other, &status))
            TRY(backend_attach_tree(run->sampler, *other, status.parent));
    }
    if (recording->options.duration_ns)
        run->end_ns = clock_now() + recording->options.duration_ns;
    return NULL;
}

static struct error *create_sampler(struct run *run)
{
    struct recording *recording = run->recording;
    const struct recording_options *options = &recording->options;
    struct tracker *tracker = tracker_of(&recording->registry);
    tracker->is_frugal = options->is_frugal;
    tracker->probes_collections = options->exact_gc;
    tracker->omits_collections = recording->trace && !recording->trace->options->no_events;
    decoder_set_method(tracker->decoder, options->unwind);
    struct sampler_options sampling = {options->period_ns,
                                       options->follow_children,
                                       on_status,
                                       run,
                                       .program =
                                           recording->launch ? recording->launch->program : NULL,
                                       .samples_faults = options->memory != MEMORY_OFF,
                                       .stays_outside = options->memory == MEMORY_RESIDENT};
    TRY(backend_create(options->backend, options->nonblocking, tracker, &sampling, &run->sampler));
    struct error *error = NULL;
    if (options->memory == MEMORY_ALL)
        error = allocations_create(run->sampler, options->memory_interval, !options->nonblocking,
                                   &run->allocations);
    add_source(run, run->allocations);
    const uint64_t *last_peak =
        recording->launch && options->follow_children ? &recording->launch->peak_bytes : NULL;
    /* These come first, since the sampler's finish ends every slot. */
    add_source(run, memory_counters_create(&recording->registry, options->is_frugal, last_peak));
    add_source(run, &run->sampler->source);
    if (strcmp(run->sampler->methods->name, "bpf") != 0) /* which sees each end in the kernel */
        add_source(run, run->endings = endings_create(&recording->registry, recording->launch));
    return error;
}

static struct source *listen_for_marks(struct run *run, pid_t pid)
{
    struct source *marks =
        marks_create(&run->recording->registry, run->recording->options.is_frugal);
    if (run->recording->options.takes_all)
        marks_listen(marks, 1); /* the ancestor of all */
    else if (pid)
        marks_listen(marks, pid);
    vector_for_each(other, &run->recording->other_pids)
        marks_listen(marks, *other);
    return marks;
}

static struct error *attach_to_found(struct run *run, pid_t pid)
{
    struct process_status status;
    TRY(procfs_check_target(pid, &status));
    if (run->marks && run->recording->options.cgroup)
        marks_listen(run->marks, pid);
    if (run->allocations)
        allocations_enter(run->allocations, pid, false);
    return backend_attach_tree(run->sampler, pid, status.parent);
}

static void take_found(void *context, pid_t pid)
{
    struct run *run = context;
    struct error *error = attach_to_found(run, pid);
    if (error && is_alive(pid)) {
        tracker_warn(run->sampler->tracker, "a process is left out: %s", error->message);
        capture_add_loss(run->recording->writer, LOSS_PROCESS, 1);
    }
    error_destroy(error);
}

static struct error *start_discovery(struct run *run)
{
    struct recording *recording = run->recording;
    struct source *discovery;
    TRY(discovery_create(&recording->registry, recording->options.cgroup, take_found, run,
                         &discovery));
    add_source(run, discovery);
    discovery->methods->advance(discovery, clock_now(), false);
    if (recording->options.duration_ns)
        run->end_ns = clock_now() + recording->options.duration_ns;
    return NULL;
}

static void drop_source(struct source **source)
{
    if (*source)
        (*source)->methods->destroy(*source);
}

static struct error *start(struct run *run)
{
    struct recording *recording = run->recording;
    const struct recording_options *options = &recording->options;
    pid_t pid = recording->launch ? recording->launch->pid : recording->target.pid;
    cleanup(drop_source) struct source *marks =
        options->takes_marks ? listen_for_marks(run, pid) : NULL;
    /* From then on, a program that is running already finds pyweft before it sends anything. */
    struct timespec heard = clock_timespec(clock_now() + MARKS_SEARCH_INTERVAL_NS);
    if (options->period_ns)
        TRY(create_sampler(run));
    if (marks && !recording->launch)
        clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &heard, NULL);
    check_rate(run);
    run->start_ns = clock_now();
    run->end_ns = options->duration_ns ? run->start_ns + options->duration_ns : UINT64_MAX;
    describe_session(run);
    /* Find out now, and not with the command running, if the file cannot be written. */
    TRY(capture_writer_flush(recording->writer, run->start_ns));
    plan_flush(run, run->start_ns);

    if (recording->trace) {
        TRY(trace_session_start(recording->trace, &recording->registry, pid));
        add_source(run, &recording->trace->source);
    }
    add_source(run, run->marks = marks);
    marks = NULL;
    if (options->starts_paused)
        set_paused(run, true);
    if (recording_discovers(options))
        return start_discovery(run);
    if (run->allocations) {
        allocations_enter(run->allocations, pid, recording->launch);
        vector_for_each(other, &recording->other_pids)
            allocations_enter(run->allocations, *other, false);
    }
    return recording->launch ? attach_to_command(run) : attach_to_process(run);
}

/* An older capture is moved aside only when the target is certainly there. */
static struct error *commit_if_started(struct run *run)
{
    struct recording *recording = run->recording;
    if (recording->launch) {
        TRY(launch_read_result(recording->launch));
        if (recording->launch->result_fd >= 0)
            return NULL;
    } else if (!recording->options.duration_ns && !recording->after_flush &&
               isatty(STDERR_FILENO)) {
        if (recording->other_pids.size || recording_discovers(&recording->options))
            log_info("recording %zu processes; press Ctrl-C to stop",
                     recording->registry.processes.size);
        else
            log_info("recording process %d; press Ctrl-C to stop", recording->target.pid);
    }
    run->is_started = true;
    if (run->sampler && *run->sampler->caution)
        log_info("%s", run->sampler->caution);
    TRY(capture_output_commit(recording->output));
    if (recording->options.ready_fd) {
        auto_close int fd = (int)recording->options.ready_fd;
        file_write_all(fd, "\n", 1); /* whoever waits for it may have gone */
    }
    return NULL;
}

static struct error *flush(struct run *run, uint64_t now_ns)
{
    struct recording *recording = run->recording;
    plan_flush(run, now_ns);
    check_rate(run);
    for_each_source(source, run) {
        if (source->methods->flush)
            source->methods->flush(source, now_ns);
    }
    registry_flush(&recording->registry, now_ns);
    TRY(capture_writer_flush(recording->writer, now_ns));
    run->is_over |= recording->after_flush && !recording->after_flush(recording->context);

    log_retry();
    struct capture_totals totals = capture_writer_totals(recording->writer);
    if (!recording->options.hide_progress)
        log_progress("pyweft: %.0f s, %" PRIu64 " %s", (double)(now_ns - run->start_ns) / NS_PER_S,
                     recording->trace ? recording->trace->calls : totals.samples,
                     recording->trace ? "calls" : "samples");
    return NULL;
}

static void take_signal(struct run *run, int signal)
{
    struct launch *launch = run->recording->launch;
    if (launch && signal == SIGCHLD && !(run->sampler && run->sampler->methods->calls_waitpid))
        launch_poll(launch, run->recording->writer);
    if (launch)
        launch_take_signal(launch, signal);
    else if (is_stop_signal(signal)) /* under ptrace, the target would soon hang on pyweft */
        log_warning("cannot be suspended while attached; press Ctrl-C to stop");
    else
        run->is_over |= signal && signal != SIGCHLD;
}

/* Sleeps until `until_ns` at most. Returns a signal, or 0. */
static int await_work(const struct run *run, uint64_t until_ns)
{
    const struct launch *launch = run->recording->launch;
    int fds[SIGNALS_FD_LIMIT] = {launch ? launch->result_fd : -1};
    size_t count = 1;
    for (struct source *const *source = run->sources; *source; source++)
        fds[count++] = (*source)->fd;
    uint64_t now_ns = clock_now();
    return signals_wait(run->recording->signals, fds, count, until_ns - MIN(until_ns, now_ns));
}

static uint64_t advance(struct run *run, uint64_t now_ns, bool got_sigchld)
{
    uint64_t due_ns = UINT64_MAX;
    for_each_source(source, run) {
        uint64_t next_ns = source->methods->advance(source, now_ns, got_sigchld);
        due_ns = MIN(due_ns, next_ns);
    }
    return due_ns;
}

static struct error *loop(struct run *run)
{
    struct recording *recording = run->recording;
    for (uint64_t due = 0; !run->is_over || !run->is_started;) {
        int signal = await_work(
            run, MIN(MIN(due, run->end_ns), MIN(run->next_flush_ns, run->next_spill_ns)));
        uint64_t now = clock_now();
        if (signal && signal == recording->options.toggle_signal) {
            set_paused(run, !recording->registry.is_paused);
            log_info(recording->registry.is_paused ? "paused" : "recording");
            signal = 0;
        }
        due = advance(run, now, signal == SIGCHLD);
        take_signal(run, signal);
        if (!run->is_started)
            TRY(commit_if_started(run));
        if (now >= run->next_flush_ns)
            TRY(flush(run, now));
        if (now >= run->next_spill_ns) {
            run->next_spill_ns = now + SPILL_INTERVAL_NS;
            TRY(capture_writer_flush(recording->writer, now));
        }
        run->is_over |= now >= run->end_ns || (has_target_ended(run) && !has_successor(run, now)) ||
                        are_all_gone(run, now);
    }
    return NULL;
}

/* A trace without samples follows no process to its end, but has the command's from waitpid. */
static void write_fatal_signal(struct recording *recording)
{
    const struct launch *launch = recording->launch;
    struct process *process = process_find(&recording->registry, launch->pid,
                                           (struct sighting){.kind = SIGHTING_ONGOING});
    if (process && launch->has_ended && WIFSIGNALED(launch->status))
        process_write_ending(process, (struct ending){clock_now(), launch->status, OOM_NO});
}

static struct error *finish(struct run *run)
{
    struct recording *recording = run->recording;
    if (run->sampler && !run->sampler->tracker->has_seen_python) {
        const char *note = "no CPython was found in the target, so there are native frames only";
        capture_add_note(recording->writer, note);
    }
    if (recording->launch && recording->launch->has_ended)
        orphans_report(recording->launch, recording->writer);
    if (recording->launch && !run->sampler)
        write_fatal_signal(recording);
    check_rate(run);
    if (recording->launch && recording->launch->has_ended)
        capture_set_exit_status(recording->writer, (uint32_t)launch_exit_status(recording->launch));
    return capture_writer_finish(recording->writer, clock_now());
}

static void *run_thread(void *argument)
{
    struct run *run = argument;
    tune_thread();
    log_hold();
    run->error = start(run);
    if (!run->error)
        run->error = loop(run);
    registry_flush(&run->recording->registry, clock_now());
    for_each_source(source, run) {
        if (source->methods->finish)
            source->methods->finish(source, !run->error);
    }
    if (!run->error)
        run->error = finish(run);
    log_progress_clear();
    for_each_source(source, run) {
        if (source->methods->destroy)
            source->methods->destroy(source);
    }
    log_release();
    return NULL;
}

static struct error *record_to(struct recording *recording, int fd)
{
    recording->writer = capture_writer_create(fd, recording->output->path);
    recording->registry = (struct registry){
        recording->writer, .modules.holds_no_roots = recording->options.holds_no_roots};

    /*
     * PTRACE_DETACH needs each thread stopped, which would wake every sleeper. When a tracing
     * thread ends, the kernel detaches for it and wakes nobody. So sampling has a thread of its
     * own.
     */
    struct run run = {.recording = recording, .target_fd = -1};
    pthread_t thread;
    int errnum = pthread_create(&thread, NULL, run_thread, &run);
    if (errnum)
        return error_errno(errnum, "cannot start a thread");
    pthread_join(thread, NULL);
    if (recording->trace)
        running_remove_patches(recording->trace);
    cleanup_close(&run.target_fd);
    return run.error;
}

struct error *recording_run(struct recording *recording)
{
    /* While there is one thread, so that all have the signal blocked. */
    if (recording->options.toggle_signal)
        signals_keep(recording->signals, recording->options.toggle_signal);
    tune_descriptors();

    /* A trace is too much for a queue, and its agents know how long to wait. */
    struct stat status;
    int fd = recording->output->fd;
    if (recording->trace || fstat(fd, &status) < 0 ||
        !(S_ISFIFO(status.st_mode) || S_ISSOCK(status.st_mode)))
        return record_to(recording, fd);
    struct relay relay = {0};
    TRY(relay_start(&relay, fd));
    struct error *error = record_to(recording, relay.fd);
    struct error *cause = relay_finish(&relay, recording->output->path);
    if (cause)
        error_destroy(error);
    return cause ? cause : error;
}

void recording_deinit(struct recording *recording)
{
    if (!recording->writer)
        return;
    registry_deinit(&recording->registry);
    capture_writer_destroy(recording->writer);
    recording->writer = NULL;
}
