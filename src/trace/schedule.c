#include "trace/schedule.h"

#include <sys/ioctl.h>
#include <sys/syscall.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "target/perf_ring.h"
#include "target/proc/procfs.h"

enum {
    BUFFER_SIZE = 256 << 10, /* for each CPU; perf_event_mlock_kb allows 512 kB */
};

struct change {
    uint64_t time_ns;
    uint32_t tid;
    uint16_t misc;
};

struct schedule_log {
    struct trace_session *session;
    VECTOR(struct perf_ring) rings; /* one for each CPU */
    VECTOR(int) cpus;               /* by ring */
    VECTOR(int) other_fds; /* of threads that were there before, which write to the same buffers */
    VECTOR(struct change) changes; /* not yet paired */
};

static int open_event(const struct schedule_log *log, pid_t tid, int cpu)
{
    bool is_attached = log->session->options->is_attached;
    struct perf_event_attr attributes = {
        .type = PERF_TYPE_SOFTWARE,
        .size = sizeof attributes,
        .config = PERF_COUNT_SW_DUMMY,
        .sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_TIME,
        .disabled = !is_attached,
        .inherit = 1,
        .exclude_kernel = 1,
        .exclude_hv = 1,
        .enable_on_exec = !is_attached,
        .sample_id_all = 1,
        .use_clockid = 1,
        .context_switch = 1,
        .clockid = CLOCK_MONOTONIC,
    };
    return (int)syscall(SYS_perf_event_open, &attributes, tid, cpu, -1, PERF_FLAG_FD_CLOEXEC);
}

/* Sends the events of a process's threads, except for `skipped`, to the ring with that index. */
static bool add_threads(struct schedule_log *log, size_t index, pid_t pid, pid_t skipped)
{
    cleanup(pid_list_deinit) pid_list threads = {0};
    if (!procfs_threads(pid, &threads))
        return false;
    vector_for_each(tid, &threads) {
        if (*tid == skipped)
            continue;
        int other = open_event(log, *tid, log->cpus.data[index]);
        if (other < 0 && errno == ESRCH)
            continue;
        if (other < 0)
            return false;
        vector_push(&log->other_fds, other);
        if (ioctl(other, PERF_EVENT_IOC_SET_OUTPUT, log->rings.data[index].fd) < 0)
            return false;
    }
    return true;
}

static bool open_ring(struct schedule_log *log, pid_t pid, int cpu)
{
    auto_close int fd = open_event(log, pid, cpu);
    if (fd < 0)
        return errno == ENODEV; /* it is offline */
    struct perf_ring ring;
    if (!perf_ring_map(&ring, &fd, BUFFER_SIZE))
        return false;
    vector_push(&log->rings, ring);
    vector_push(&log->cpus, cpu);
    return !log->session->options->is_attached || add_threads(log, log->rings.size - 1, pid, pid);
}

static const char *cure_for(int errnum)
{
    return errnum == EMFILE ? "they take a descriptor for each thread and CPU, so raise "
                              "'ulimit -Hn'"
                            : "they need kernel.perf_event_paranoid at 2 or less, or root";
}

struct schedule_log *schedule_log_create(struct trace_session *session, pid_t pid)
{
    if (procfs_is_clock_shifted()) {
        capture_add_note(session->writer, "time off the CPU is not marked, as this time namespace "
                                          "shifts the clock, but not that of perf events");
        return NULL;
    }
    struct schedule_log *log = xcalloc(1, sizeof *log);
    log->session = session;
    for (int i = 0, count = (int)sysconf(_SC_NPROCESSORS_CONF); i < count; i++) {
        if (open_ring(log, pid, i))
            continue;
        auto_free char *note =
            xasprintf("time off the CPU is not marked, as perf events cannot be used: %s; %s",
                      strerror(errno), cure_for(errno));
        capture_add_note(session->writer, note);
        schedule_log_destroy(log);
        return NULL;
    }
    return log;
}

void schedule_log_add(struct schedule_log *log, pid_t pid)
{
    for (size_t i = 0; i < log->rings.size; i++) {
        if (add_threads(log, i, pid, 0))
            continue;
        auto_free char *note = xasprintf("time off the CPU is not marked in process %d: %s; %s",
                                         pid, strerror(errno), cure_for(errno));
        capture_add_note(log->session->writer, note);
        return;
    }
}

void schedule_log_destroy(struct schedule_log *log)
{
    if (!log)
        return;
    vector_for_each(ring, &log->rings)
        perf_ring_deinit(ring);
    vector_for_each(fd, &log->other_fds)
        close(*fd);
    vector_deinit(&log->other_fds);
    vector_deinit(&log->rings);
    vector_deinit(&log->cpus);
    vector_deinit(&log->changes);
    free(log);
}

static void read_ring(struct schedule_log *log, struct perf_ring *ring)
{
    for (const struct perf_event_header *header; (header = perf_ring_next(ring));) {
        const uint64_t *words = (const void *)(header + 1);
        if (header->type == PERF_RECORD_SWITCH) /* pid and tid, time */
            vector_push(&log->changes,
                        (struct change){words[1], (uint32_t)(words[0] >> 32), header->misc});
        if (header->type != PERF_RECORD_LOST) /* id, count */
            continue;
        capture_add_loss(log->session->writer, LOSS_SWITCHES, words[1]);
        map_for_each(entry, &log->session->thread_ids)
            ((struct traced_thread *)entry->pointer)->off_cpu_ns = 0;
    }
}

DEFINE_ORDER(compare_changes, struct change, COMPARE(a->time_ns, b->time_ns))

void schedule_end_wait(struct trace_session *session, struct traced_thread *thread,
                       uint64_t time_ns)
{
    struct trace_item item = {thread->was_preempted ? TRACED_PREEMPTED : TRACED_BLOCKED,
                              thread->off_cpu_ns, time_ns - thread->off_cpu_ns, NULL, 0};
    if (thread->off_cpu_ns && time_ns > thread->off_cpu_ns &&
        item.number >= session->options->rules.filter.threshold)
        trace_put_item(session, thread, &item);
    thread->off_cpu_ns = 0;
}

static void take_change(struct trace_session *session, const struct change *change)
{
    struct traced_thread *thread = map_get_pointer(&session->thread_ids, change->tid);
    if (!thread || change->time_ns < thread->start_ns)
        return;
    if (change->misc & PERF_RECORD_MISC_SWITCH_OUT) {
        thread->off_cpu_ns = change->time_ns;
        thread->was_preempted = change->misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT;
    } else {
        schedule_end_wait(session, thread, change->time_ns);
    }
}

void schedule_log_drain(struct schedule_log *log)
{
    /* A thread leaves one CPU and comes back on another, whose buffer may be read first. */
    uint64_t complete_ns = clock_now();
    vector_for_each(ring, &log->rings)
        read_ring(log, ring);
    vector_sort(&log->changes, compare_changes);
    size_t kept = 0;
    vector_for_each(change, &log->changes) {
        if (change->time_ns <= complete_ns)
            take_change(log->session, change);
        else
            log->changes.data[kept++] = *change;
    }
    log->changes.size = kept;
}
