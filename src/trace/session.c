#include "trace/session.h"

#include <signal.h>
#include <sys/eventfd.h>

#include "abi/trace/trace_calls.h"
#include "base/cleanup.h"
#include "base/clock.h"
#include "base/text/units.h"
#include "inject/seccomp.h"
#include "trace/drain.h"
#include "trace/flight.h"
#include "trace/functions.h"
#include "trace/native/tracer.h"
#include "trace/schedule.h"
#include "trace/threads.h"

enum {
    IDLE_INTERVAL_NS = 4 * NS_PER_MS,
    CHECK_INTERVAL_NS = 200 * NS_PER_MS,
    RING_BUDGET = 64 << 20, /* for all rings together */
    LEAST_WINDOW = 256 << 10,
    OPEN_CALL_LIMIT = 1 << 23, /* of all threads together */
};

/* The name of a C callable has a dot in it, and it has no file. */
static bool chooses_only_python(const struct call_rules *rules)
{
    vector_for_each(rule, &rules->list) {
        const struct call_pattern *pattern = &rule->pattern;
        if (rule->mark == CALL_MARK_ONLY && call_pattern_matches_module(pattern, "") &&
            (!*pattern->name || pattern->is_regex || strpbrk(pattern->name, ".*?[\\")))
            return false;
    }
    return true;
}

struct error *trace_session_create(const struct trace_options *options,
                                   struct trace_session **result)
{
    struct trace_session *session = *result = xcalloc(1, sizeof *session);
    session->options = options;
    session->rule_has_matched = xcalloc(options->rules.list.size + 1, sizeof(bool));
    session->native = native_tracer_create(session);
    timebase_init(&session->timebase);

    bool names_values = native_rules_have(&options->native, RULE_ARGUMENTS) ||
                        native_rules_have(&options->native, RULE_RESULT);
    struct call_filter filter = options->rules.filter;
    filter.threshold = timebase_ticks_in(&session->timebase, filter.threshold);
    cleanup(buffer_deinit) struct buffer patterns = {0};
    vector_for_each(rule, &options->rules.list) {
        buffer_put_u8(&patterns, rule->mark);
        buffer_put(&patterns, rule->text, strlen(rule->text) + 1);
    }
    bool patterns_fit = patterns.size < TRACE_PATTERNS_SIZE;
    struct trace_settings settings = {
        .options =
            (options->no_libcalls ? 0 : TRACE_LIBCALLS) |
            (filter.threshold || filter.depth || filter.marks ? TRACE_FILTERED : 0) |
            (!patterns_fit || names_values ? TRACE_ASK_FUNCTIONS : 0) |
            (native_rules_have(&options->native, RULE_PATCH) ? TRACE_PATCH : 0) |
            (options->rules.syntax == SYNTAX_GLOB ? TRACE_GLOBS : 0) |
            (options->no_libcalls || chooses_only_python(&options->rules) ? TRACE_ONLY_PYTHON : 0) |
            (options->no_events ? 0 : TRACE_EVENTS) | (options->lines ? TRACE_LINES : 0) |
            (options->usdt ? TRACE_USDT : 0) | (options->lttng ? TRACE_LTTNG : 0) |
            (options->auto_arguments ? TRACE_AUTO_ARGUMENTS : 0) |
            (options->full_ring == FULL_RING_DROP ? TRACE_NEVER_WAIT : 0),
        .filter = filter,
    };
    TRY(trace_channel_init(&session->channel, &settings));
    if (patterns_fit && patterns.size)
        memcpy(session->channel.control->patterns, patterns.data, patterns.size);
    if (options->is_attached)
        return NULL;
    struct error *error = seccomp_check_own(VM_READ_CALLS);
    session->channel.control->forbids_vm_read = error != NULL;
    error_destroy(error);
    return seccomp_check_own((const struct expected_call[]){TRACING_CALLS, {0}});
}

void trace_session_destroy(struct trace_session **variable)
{
    struct trace_session *session = *variable;
    if (!session)
        return;
    map_deinit_and_free(&session->images);
    map_deinit(&session->processes);
    map_deinit(&session->thread_ids);
    vector_deinit(&session->attached);
    schedule_log_destroy(session->schedule);
    flight_destroy(session->flight);
    native_tracer_destroy(session->native);
    shared_file_deinit(&session->channel.file);
    vector_deinit(&session->functions);
    intern_deinit(&session->native_names);
    vector_deinit(&session->values);
    buffer_deinit(&session->payload);
    buffer_deinit(&session->text);
    free(session->rule_has_matched);
    free(session);
    *variable = NULL;
}

/* True if there is more to read. */
static bool serve_thread(struct trace_session *session, struct traced_thread *thread,
                         uint64_t now_ns, size_t *open_calls)
{
    const struct trace_slot *slot = trace_slot_of(session, thread);
    if (!thread->has_stopped) {
        thread->has_ended = !life_is_held(&slot->life) || thread->process->is_replaced;
        thread->has_stopped = thread->has_ended || session->is_finishing;
        thread->head = __atomic_load_n(&slot->head, __ATOMIC_ACQUIRE);
        if (!thread->has_ended)
            thread->alive_ns = now_ns;
    }
    *open_calls += thread->open.capacity;
    enum drain_result result =
        *open_calls > OPEN_CALL_LIMIT ? DRAIN_BROKEN : trace_drain(session, thread, thread->head);
    if (result == DRAIN_BROKEN) {
        *open_calls -= thread->open.capacity;
        trace_warn(session,
                   "process %d wrote over the ring of one of its threads, or has millions of open "
                   "calls, so that thread is not traced to its end",
                   thread->process->pid);
        capture_add_loss(session->writer, LOSS_THREADS, 1);
        trace_remove_thread(session, thread, false);
    } else if (result == DRAIN_EMPTY && thread->has_stopped) {
        if (session->schedule)
            schedule_log_drain(session->schedule);
        trace_remove_thread(session, thread, thread->has_ended);
    }
    return result == DRAIN_MORE;
}

/* True if there is more to do. */
static bool serve_all(struct trace_session *session, uint64_t now_ns)
{
    trace_channel_beat(&session->channel);
    timebase_update(&session->timebase, now_ns);
    bool has_more = trace_add_new_threads(session);
    size_t share = RING_BUDGET / LEAST_WINDOW / MAX(session->thread_ids.size, 1) * LEAST_WINDOW;
    __atomic_store_n(&session->channel.control->window,
                     MIN(MAX(share, LEAST_WINDOW), TRACE_RING_SIZE), __ATOMIC_RELAXED);
    bool checks = now_ns >= session->next_check_ns;
    if (checks)
        session->next_check_ns = now_ns + CHECK_INTERVAL_NS;
    size_t open_calls = 0;
    for (uint32_t i = 0; i < session->slot_limit; i++) {
        if (session->threads[i] && checks)
            trace_check_thread(session, session->threads[i]);
        if (session->threads[i])
            has_more |= serve_thread(session, session->threads[i], now_ns, &open_calls);
    }
    if (session->schedule)
        schedule_log_drain(session->schedule);
    return has_more;
}

uint64_t trace_session_advance(struct trace_session *session, uint64_t now_ns)
{
    eventfd_t count;
    eventfd_read(session->channel.file.doorbell_fd, &count);
    bool has_more = serve_all(session, now_ns);
    if (session->flight)
        flight_flush(session->flight);
    __atomic_store_n(&session->channel.control->is_draining, has_more, __ATOMIC_RELAXED);
    return has_more ? now_ns : now_ns + IDLE_INTERVAL_NS;
}

static uint64_t advance(struct source *source, uint64_t now_ns, bool got_sigchld)
{
    (void)got_sigchld;
    return trace_session_advance((struct trace_session *)source, now_ns);
}

/*
 * While paused, what the agents write is dropped, so the program is no faster. Calls that are open
 * at a pause are unfinished, and those at a resume inherited.
 */
static void set_paused(struct source *source, bool is_paused)
{
    struct trace_session *session = (struct trace_session *)source;
    /* What was written before now is on the old side. */
    uint64_t now_ns = clock_now();
    trace_add_new_threads(session);
    for (uint32_t i = 0; i < session->slot_limit; i++) {
        struct traced_thread *thread = session->threads[i];
        if (thread && !thread->has_stopped)
            thread->head = __atomic_load_n(&trace_slot_of(session, thread)->head, __ATOMIC_ACQUIRE);
    }
    for (bool has_more = true; has_more;) {
        has_more = false;
        for (uint32_t i = 0; i < session->slot_limit; i++) {
            struct traced_thread *thread = session->threads[i];
            has_more |= thread && trace_drain(session, thread, thread->head) == DRAIN_MORE;
        }
    }
    for (uint32_t i = 0; i < session->slot_limit; i++) {
        if (session->threads[i])
            trace_put_open_calls(session, session->threads[i], is_paused, now_ns);
    }
    session->is_paused = is_paused;
}

/* Tells the agents to go quiet, and takes what they have written. */
static void finish_flight(struct trace_session *session)
{
    uint64_t let_go = 0;
    struct error *error = flight_finish(session->flight, &let_go);
    if (error)
        trace_warn(session, "%s", error->message);
    error_destroy(error);
    if (let_go) {
        auto_free char *note = xasprintf("--last kept the newest calls, and let %s older ones go",
                                         format_count(let_go).text);
        capture_add_note(session->writer, note);
    }
}

static void finish(struct source *source, bool has_run)
{
    struct trace_session *session = (struct trace_session *)source;
    struct trace_control *control = session->channel.control;
    __atomic_store_n(&control->is_over, true, __ATOMIC_SEQ_CST);
    session->is_finishing = true;
    for (uint64_t now_ns = clock_now(); serve_all(session, now_ns);)
        continue;
    if (control->threads_refused)
        capture_add_loss(session->writer, LOSS_THREADS, control->threads_refused);
    if (control->programs_refused)
        capture_add_loss(session->writer, LOSS_PROCESS, control->programs_refused);
    if (session->flight)
        finish_flight(session);
    if (!has_run)
        return;
    bool has_unmatched = session->images.size && native_tracer_check_rules(session->native);
    if (!session->images.size)
        trace_warn(session, "the command did not load the agent, so nothing was traced; it must be "
                            "a program that runs on glibc's dynamic loader");
    else if (!session->has_seen_python && control->settings.options & TRACE_PROBES)
        trace_warn(session, "the command ran no CPython, so there were no probes");
    else if (!session->has_seen_python && session->functions.size <= 1 && !has_unmatched)
        trace_warn(session, "nothing was traced: the command ran no CPython, and no instrumented "
                            "code; pick native functions with -P, such as -P .");
    else
        trace_check_rules(session);
}

struct error *trace_session_start(struct trace_session *session, struct registry *registry,
                                  pid_t pid)
{
    static const struct source_methods methods = {advance, .pause = set_paused, .finish = finish};
    session->source = (struct source){&methods, -1};
    session->writer = registry->writer;
    session->registry = registry;
    if (session->options->last_size)
        TRY(flight_create(session->options->last_size, session->writer, &session->flight));
    if (!session->options->no_schedule)
        session->schedule = schedule_log_create(session, pid);
    TRY(shared_file_open(&session->channel.file));
    session->source.fd = session->channel.file.doorbell_fd;
    return NULL;
}
