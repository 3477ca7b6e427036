#include "analysis/wait_kinds.h"

#include "base/cleanup.h"
#include "capture/waits_on.h"

static enum wait_kind kind_of_call(struct str name)
{
    static const struct {
        const char *name;
        enum wait_kind kind;
    } calls[] = {
        {"futex", WAIT_LOCK},
        {"futex_waitv", WAIT_LOCK},
        {"semop", WAIT_LOCK},
        {"semtimedop", WAIT_LOCK},
        {"flock", WAIT_LOCK},
        {"clock_nanosleep", WAIT_SLEEP},
        {"nanosleep", WAIT_SLEEP},
        {"pause", WAIT_SLEEP},
        {"restart_syscall", WAIT_SLEEP},
        {"rt_sigsuspend", WAIT_SLEEP},
        {"rt_sigtimedwait", WAIT_SLEEP},
        {"wait4", WAIT_CHILD},
        {"waitid", WAIT_CHILD},
        {"vfork", WAIT_CHILD},
        {"recvfrom", WAIT_SOCKET},
        {"recvmsg", WAIT_SOCKET},
        {"sendto", WAIT_SOCKET},
        {"sendmsg", WAIT_SOCKET},
        {"connect", WAIT_SOCKET},
        {"poll", WAIT_POLL},
        {"ppoll", WAIT_POLL},
        {"select", WAIT_POLL},
        {"pselect6", WAIT_POLL},
        {"accept", WAIT_FOR_WORK},
        {"accept4", WAIT_FOR_WORK},
        {"epoll_wait", WAIT_FOR_WORK},
        {"epoll_pwait", WAIT_FOR_WORK},
        {"epoll_pwait2", WAIT_FOR_WORK},
    };
    for (size_t i = 0; i < ARRAY_SIZE(calls); i++) {
        if (name.data[0] == calls[i].name[0] && strcmp(name.data, calls[i].name) == 0)
            return calls[i].kind;
    }
    return WAIT_OTHER;
}

/* From 3.11 a function's name starts with its class. */
static bool is_named(const char *name, const char *wanted)
{
    const char *dot = strrchr(name, '.');
    return strcmp(dot ? dot + 1 : name, wanted) == 0;
}

static enum wait_place place_of_function(const char *file, const char *name)
{
    static const struct {
        const char *file, *name;
    } idle_loops[] = {
        {"/concurrent/futures/thread.py", "_worker"},
        {"/concurrent/futures/process.py", "_process_worker"},
        {"/concurrent/futures/process.py", "wait_result_broken_or_wakeup"},
        {"/concurrent/futures/process.py", "_queue_management_worker"},
        {"/multiprocessing/pool.py", "worker"},
        {"/multiprocessing/pool.py", "_wait_for_updates"},
        {"/multiprocessing/pool.py", "_handle_tasks"},
        {"/multiprocessing/pool.py", "_handle_results"},
        {"/multiprocessing/queues.py", "_feed"},
        {"/multiprocessing/resource_tracker.py", "main"},
        {"/multiprocessing/forkserver.py", "main"},
        {"/process_executor.py", "_process_worker"}, /* joblib's loky */
        {"/process_executor.py", "wait_result_broken_or_wakeup"},
        {"/asyncio/base_events.py", "_run_once"},
        {"/socketserver.py", "serve_forever"},
        {"/socket.py", "accept"},
        {"/http/server.py", "handle_one_request"}, /* a connection that is kept alive */
        {"/servers/basehttp.py", "handle_one_request"},
        {"/threading.py", "_shutdown"},
        {"/gunicorn/arbiter.py", "sleep"},
        {"/gunicorn/arbiter.py", "wait_for_signals"},
        {"/gunicorn/workers/sync.py", "wait"},
        {"/IPython/core/history.py", "run"},
        {"/ipykernel/heartbeat.py", "run"},
        {"/tqdm/_monitor.py", "run"},
    };
    static const char *const primitives[] = {
        "/threading.py",
        "/queue.py",
        "/selectors.py",
        "/socket.py",
        "/ssl.py",
        "/multiprocessing/connection.py",
        "/multiprocessing/queues.py",
        "/multiprocessing/synchronize.py",
        "/backend/queues.py",
        "/backend/synchronize.py",
    };
    for (size_t i = 0; i < ARRAY_SIZE(idle_loops); i++) {
        if (ends_with(file, idle_loops[i].file) && is_named(name, idle_loops[i].name))
            return WAITS_IN_IDLE_LOOP;
    }
    for (size_t i = 0; i < ARRAY_SIZE(primitives); i++) {
        if (ends_with(file, primitives[i]))
            return WAITS_IN_PRIMITIVE;
    }
    return WAITS_IN_PROGRAM;
}

void wait_kinds_init(struct wait_kinds *kinds, const struct capture *capture)
{
    *kinds = (struct wait_kinds){capture, xcalloc(capture->strings.size, 1),
                                 xcalloc(capture->stacks.size, 1)};
    for (string_id id = 1; id < capture->strings.size; id++)
        kinds->calls[id] = (uint8_t)kind_of_call(capture_string(capture, id));

    auto_free uint8_t *by_frame = xcalloc(capture->frames.size, 1);
    for (frame_id id = 1; id < capture->frames.size; id++) {
        const struct capture_frame *frame = &capture->frames.data[id];
        if (frame->kind == FRAME_PYTHON)
            by_frame[id] = (uint8_t)place_of_function(capture_string(capture, frame->file).data,
                                                      capture_string(capture, frame->name).data);
    }
    for (stack_id id = 1; id < capture->stacks.size; id++) {
        struct capture_stack stack = capture->stacks.data[id];
        uint8_t own = by_frame[stack.frame], caller = kinds->places[stack.parent];
        bool inherits = own == WAITS_WITHOUT_PYTHON ||
                        (own == WAITS_IN_PRIMITIVE && caller == WAITS_IN_IDLE_LOOP);
        kinds->places[id] = inherits ? caller : own;
    }
}

void wait_kinds_deinit(struct wait_kinds *kinds)
{
    free(kinds->calls);
    free(kinds->places);
    *kinds = (struct wait_kinds){0};
}

bool wait_is_idle(const struct wait_kinds *kinds, const struct capture_sample *sample)
{
    if (sample->state != STATE_BLOCKED || (sample->flags & (SAMPLE_READY | SAMPLE_WORLD_STOPPED)))
        return false;
    enum wait_kind kind = wait_kind_of(kinds, sample);
    enum wait_place place = kinds->places[sample->stack];
    enum subject_kind subject = subject_kind_in(kinds->capture, sample->labels);
    if (kind == WAIT_FOR_WORK || place == WAITS_IN_IDLE_LOOP || subject == SUBJECT_LISTENER)
        return true;
    if (subject_is_lock(subject))
        return false;
    const struct capture_thread *thread = &kinds->capture->threads.data[sample->thread];
    if (thread->tid == kinds->capture->processes.data[thread->process].pid)
        return false;
    /* A native pool's worker, or a Python thread that waits on a queue or an event. */
    if (place == WAITS_WITHOUT_PYTHON)
        return kind == WAIT_LOCK || kind == WAIT_SLEEP || kind == WAIT_POLL;
    return place == WAITS_IN_PRIMITIVE && kind == WAIT_LOCK;
}
