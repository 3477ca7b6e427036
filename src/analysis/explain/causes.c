#include "analysis/explain/causes.h"

#include "analysis/explain/lines.h"
#include "analysis/frame_filter.h"
#include "analysis/plumbing.h"
#include "base/cleanup.h"
#include "capture/waits_on.h"

/* What a frame shows about itself and all that it calls. */
enum clue {
    CLUE_EXIT = 1 << 0,
    CLUE_JIT = 1 << 1,
    CLUE_IMPORT = 1 << 2,
    CLUE_PAGE_FAULT = 1 << 3,
    /* These hold only down to the next Python frame. */
    CLUE_SOCKET = 1 << 4,
    CLUE_MUTEX = 1 << 5,
    CLUE_EXTENSION = 1 << 6,
    /* This holds only through libc and the kernel. */
    CLUE_SPINS = 1 << 7,
};

#define MATCHES(text, ...) matches_any_glob((const char *const[]){__VA_ARGS__, NULL}, text)

bool frame_starts_import(const struct capture *capture, const struct capture_frame *frame)
{
    return frame->kind == FRAME_PYTHON &&
           strcmp(capture_string(capture, frame->name).data, "_find_and_load") == 0;
}

static bool is_libc(const char *module)
{
    return MATCHES(module, "libc.so*", "libc-[0-9]*", "libpthread[.-]*", "ld-*", "libpyweft-*") ||
           module[0] == '[';
}

static unsigned python_clues(const char *name, const char *file)
{
    if ((ends_with(file, "/numba/core/dispatcher.py") && strstr(name, "compile")) ||
        ends_with(file, "/numba/core/compiler.py") ||
        ends_with(file, "/torch/_dynamo/convert_frame.py") ||
        ends_with(file, "/jax/_src/compiler.py"))
        return CLUE_JIT;
    return ends_with(file, "/socket.py") || ends_with(file, "/ssl.py") ? CLUE_SOCKET : 0;
}

static unsigned native_clues(const char *name, const char *module, bool is_interpreter)
{
    unsigned clues = 0;
    if (MATCHES(name, "Py_Finalize*", "_Py_Finalize", "finalize_modules"))
        clues |= CLUE_EXIT;
    if (MATCHES(name, "pthread_mutex_lock*", "__pthread_mutex_lock*", "___pthread_mutex_lock*",
                "pthread_rwlock_*lock*", "__lll_lock_wait*"))
        clues |= CLUE_MUTEX;
    if (starts_with(name, "sock_") ||
        MATCHES(module, "_socket.*", "_ssl.*", "libssl*", "libpq[.-]*", "_psycopg*",
                "libmysqlclient*", "libmariadb*", "libcurl*"))
        clues |= CLUE_SOCKET;
    /* An OpenMP runtime only hands out work and waits, so its own time is spent waiting. */
    if (MATCHES(module, "libgomp*", "libomp*", "libiomp5*") ||
        MATCHES(name, "blas_thread_server*", "exec_blas_async_wait", "sched_yield", "__sched_yield",
                "__GI___sched_yield", "pthread_spin_lock"))
        clues |= CLUE_SPINS;
    return clues | (is_interpreter || is_libc(module) ? 0 : CLUE_EXTENSION);
}

struct frame_clues {
    uint8_t own, kept; /* of its caller's */
};

static struct frame_clues clues_of_frame(const struct capture *capture,
                                         const struct capture_frame *frame)
{
    const char *name = capture_string(capture, frame->name).data;
    const char *origin = frame_origin(capture, frame);
    unsigned own = 0, kept = UINT8_MAX;
    if (frame->kind == FRAME_PYTHON) {
        own = frame_starts_import(capture, frame) ? CLUE_IMPORT : python_clues(name, origin);
        kept = CLUE_EXIT | CLUE_JIT | CLUE_IMPORT;
    } else if (frame->kind == FRAME_KERNEL) {
        own = MATCHES(name, "asm_exc_page_fault", "exc_page_fault", "do_page_fault",
                      "handle_mm_fault")
                  ? CLUE_PAGE_FAULT
                  : 0;
    } else if (frame->kind != FRAME_GAP) {
        own = native_clues(name, path_base(origin), frame_in_interpreter(capture, frame));
        /* What is inlined into a spin loop, such as a read of the clock, is a part of it. */
        if (!is_libc(path_base(origin)) && !(frame->flags & FRAME_INLINED))
            kept &= ~(unsigned)CLUE_SPINS;
    }
    return (struct frame_clues){(uint8_t)own, (uint8_t)kept};
}

/* Returns an array by stack, to free. */
static uint8_t *find_clues(const struct capture *capture)
{
    auto_free struct frame_clues *frames = xcalloc(capture->frames.size, sizeof *frames);
    for (frame_id id = 1; id < capture->frames.size; id++)
        frames[id] = clues_of_frame(capture, &capture->frames.data[id]);
    uint8_t *clues = xcalloc(capture->stacks.size, sizeof *clues);
    for (stack_id id = 1; id < capture->stacks.size; id++) {
        struct capture_stack stack = capture->stacks.data[id];
        clues[id] = (clues[stack.parent] & frames[stack.frame].kept) | frames[stack.frame].own;
    }
    return clues;
}

static enum cause cause_of_run(const struct capture_sample *sample, unsigned clues)
{
    if (clues & (CLUE_EXIT | CLUE_JIT | CLUE_IMPORT))
        return clues & CLUE_EXIT ? CAUSE_EXIT : clues & CLUE_JIT ? CAUSE_JIT : CAUSE_IMPORT;
    if (sample->flags & SAMPLE_IN_GC)
        return CAUSE_GC;
    if (clues & CLUE_PAGE_FAULT || sample->flags & SAMPLE_IN_FAULT)
        return CAUSE_PAGE_FAULT;
    return clues & CLUE_SPINS ? CAUSE_SPINNING : CAUSE_NONE;
}

static enum cause cause_of_wait(const struct wait_kinds *waits, const struct capture_sample *sample,
                                unsigned clues)
{
    if (sample->state == STATE_GIL_WAIT)
        return CAUSE_GIL;
    if (sample->flags & (SAMPLE_WORLD_STOPPED | SAMPLE_READY))
        return sample->flags & SAMPLE_READY ? CAUSE_NO_CPU : CAUSE_WORLD_STOPPED;
    enum subject_kind subject = subject_kind_in(waits->capture, sample->labels);
    if (subject_is_lock(subject) || subject == SUBJECT_PEER)
        return subject == SUBJECT_PEER ? CAUSE_PEER : CAUSE_LOCK;
    enum wait_kind kind = wait_kind_of(waits, sample);
    /* A join, an event, or an extension that waits for its pool, is no contention. */
    if (kind == WAIT_LOCK) {
        bool takes_lock =
            waits->places[sample->stack] == WAITS_IN_PROGRAM && !(clues & CLUE_EXTENSION);
        return takes_lock || (clues & CLUE_MUTEX) ? CAUSE_LOCK : CAUSE_NONE;
    }
    bool may_be_socket = kind == WAIT_POLL || (kind == WAIT_OTHER && sample->syscall);
    return kind == WAIT_SOCKET || (may_be_socket && (clues & CLUE_SOCKET)) ? CAUSE_PEER
                                                                           : CAUSE_NONE;
}

void causes_init(struct causes *causes, struct view *view)
{
    const struct capture *capture = view->capture;
    *causes = (struct causes){.elapsed_ns = view_clamp(view, capture->end_ns) -
                                            view_clamp(view, capture->session.start_ns)};
    auto_free uint8_t *clues = find_clues(capture);
    cleanup(map_deinit) struct map by_node = {0}; /* cause << 32 | node -> time */
    cleanup(capture_events_deinit) struct capture_events events = {.capture = capture};
    for (struct capture_sample sample; capture_next_sample(&events, &sample);) {
        if (!is_shown_in_some_mode(view_judge(view, &sample)) ||
            wait_is_idle(&view->waits, &sample))
            continue;
        causes->active_ns += sample.weight_ns;
        causes->cpu_ns += sample.state == STATE_CPU ? sample.weight_ns : 0;
        enum cause cause = sample.state == STATE_CPU
                               ? cause_of_run(&sample, clues[sample.stack])
                               : cause_of_wait(&view->waits, &sample, clues[sample.stack]);
        string_id subject = cause >= CAUSE_LOCK ? waits_on(capture, sample.labels) : 0;
        map_add(&causes->times[cause].by_subject, subject, subject ? sample.weight_ns : 0);
        if (cause)
            map_add(&by_node, (uint64_t)cause << 32 | view_stack(view, sample.stack, 0),
                    sample.weight_ns);
    }
    map_for_each(entry, &by_node) {
        struct cause_time *time = &causes->times[entry->key >> 32];
        site_id site = own_site_of(view, (node_id)entry->key);
        time->ns += entry->value;
        map_add(&time->by_site, site, site ? entry->value : 0);
    }
}

void causes_deinit(struct causes *causes)
{
    for (int cause = 0; cause < CAUSE_COUNT; cause++) {
        map_deinit(&causes->times[cause].by_site);
        map_deinit(&causes->times[cause].by_subject);
    }
}

uint64_t cause_time_at(const struct cause_time *time, const struct view *view, site_id site)
{
    uint64_t ns = 0;
    map_for_each(entry, &time->by_site) {
        if (is_same_line(site_get(&view->sites, (site_id)entry->key), site_get(&view->sites, site)))
            ns += entry->value;
    }
    return ns;
}
