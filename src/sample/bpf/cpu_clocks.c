#include "sample/bpf/cpu_clocks.h"

#include <bpf/libbpf.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/cursor.h"
#include "target/perf_ring.h"
#include "target/proc/procfs.h"
#include "target/proc/rights.h"

enum {
    DATA_SIZE = 128 << 10, /* about a thousand mappings between two collections */
};

struct cpu_clock {
    int cpu;
    struct perf_ring ring;
    uint64_t counted_ns; /* at the last look */
};

static struct error *open_error(int errnum)
{
    struct error *error = error_errno(errnum, "cannot start a perf timer");
    return errnum == EACCES || errnum == EPERM ? perf_refusal_cure(error) : error;
}

static struct error *open_clock(struct cpu_clocks *clocks, int cpu)
{
    struct perf_event_attr attributes = {
        .size = sizeof attributes,
        .type = PERF_TYPE_SOFTWARE,
        .config = PERF_COUNT_SW_CPU_CLOCK,
        .sample_period = clocks->period_ns,
        .sample_type = PERF_SAMPLE_TIME,
        .sample_id_all = 1,
        .disabled = 1,
        .exclude_idle = 1,
        .mmap = 1,
        .mmap2 = 1,
        .comm = 1,
        .comm_exec = 1,
        .use_clockid = 1,
        .clockid = CLOCK_MONOTONIC,
    };
    auto_close int fd =
        (int)syscall(SYS_perf_event_open, &attributes, -1, cpu, -1, PERF_FLAG_FD_CLOEXEC);
    if (fd < 0 && errno == ENODEV) /* offline */
        return NULL;
    if (fd < 0 || ioctl(fd, PERF_EVENT_IOC_SET_BPF, clocks->program) < 0 ||
        ioctl(fd, PERF_EVENT_IOC_ENABLE, 0) < 0)
        return open_error(errno);
    struct cpu_clock clock = {.cpu = cpu};
    if (!perf_ring_map(&clock.ring, &fd, DATA_SIZE))
        return error_cure(error_errno(errno, "cannot map a perf buffer"), "raise 'ulimit -l'");
    vector_push(&clocks->clocks, clock);
    return NULL;
}

static struct error *open_missing_clocks(struct cpu_clocks *clocks)
{
    for (int cpu = 0; cpu < libbpf_num_possible_cpus(); cpu++) {
        bool is_open = false;
        vector_for_each(clock, &clocks->clocks)
            is_open |= clock->cpu == cpu;
        if (!is_open)
            TRY(open_clock(clocks, cpu));
    }
    return NULL;
}

struct error *cpu_clocks_open(struct cpu_clocks *clocks, int program, uint64_t period_ns)
{
    *clocks = (struct cpu_clocks){.program = program, .period_ns = period_ns};
    if (procfs_is_clock_shifted()) {
        return error_cure(error_new("this time namespace shifts the clock, but not that of BPF"),
                          "run pyweft outside it");
    }
    TRY(open_missing_clocks(clocks));
    return clocks->clocks.size ? NULL : open_error(ENODEV);
}

struct error *cpu_clocks_renew(struct cpu_clocks *clocks)
{
    cpu_clocks_collect(clocks);
    size_t kept = 0;
    vector_for_each(clock, &clocks->clocks) {
        uint64_t before_ns = clock->counted_ns;
        if (read(clock->ring.fd, &clock->counted_ns, sizeof before_ns) > 0 &&
            clock->counted_ns != before_ns)
            clocks->clocks.data[kept++] = *clock;
        else
            perf_ring_deinit(&clock->ring);
    }
    /* A virtual machine may have hundreds of possible CPUs, too many to try each time. */
    if (kept == clocks->clocks.size && (long)kept == sysconf(_SC_NPROCESSORS_ONLN))
        return NULL;
    clocks->clocks.size = kept;
    struct error *error = open_missing_clocks(clocks);
    clocks->lost_events += clocks->clocks.size - kept;
    return error;
}

void cpu_clocks_set_period(struct cpu_clocks *clocks, uint64_t period_ns)
{
    clocks->period_ns = period_ns;
    vector_for_each(clock, &clocks->clocks)
        ioctl(clock->ring.fd, PERF_EVENT_IOC_PERIOD, &period_ns);
}

void cpu_clocks_stop(struct cpu_clocks *clocks)
{
    vector_for_each(clock, &clocks->clocks)
        ioctl(clock->ring.fd, PERF_EVENT_IOC_DISABLE, 0);
}

void cpu_clocks_deinit(struct cpu_clocks *clocks)
{
    vector_for_each(clock, &clocks->clocks)
        perf_ring_deinit(&clock->ring);
    for (struct mapping_event event; cpu_clocks_next_event(clocks, UINT64_MAX, &event);)
        free((void *)event.line.path);
    vector_deinit(&clocks->clocks);
    vector_deinit(&clocks->events);
}

static void add_event(struct cpu_clocks *clocks, struct mapping_event event)
{
    vector_push(&clocks->events, event);
    size_t at = clocks->events.size - 1;
    for (; at > clocks->first && clocks->events.data[at - 1].time_ns > event.time_ns; at--)
        clocks->events.data[at] = clocks->events.data[at - 1];
    clocks->events.data[at] = event;
}

/* The layouts are those of linux/perf_event.h. Each record ends with its time. */
static void parse_record(struct cpu_clocks *clocks, const struct perf_event_header *header)
{
    struct cursor body = cursor_make(header + 1, header->size - sizeof *header - sizeof(uint64_t));
    struct mapping_event event = {0};
    memcpy(&event.time_ns, body.position + body.left, sizeof event.time_ns);
    event.pid = (pid_t)cursor_le(&body, 4);
    cursor_take(&body, 4); /* the thread */

    if (header->type == PERF_RECORD_LOST) {
        clocks->lost_events += cursor_le(&body, 8);
    } else if (header->type == PERF_RECORD_COMM && (header->misc & PERF_RECORD_MISC_COMM_EXEC)) {
        event.is_exec = true;
        add_event(clocks, event);
    } else if (header->type == PERF_RECORD_MMAP2) {
        struct map_line *line = &event.line;
        line->start = cursor_le(&body, 8);
        line->end = line->start + cursor_le(&body, 8);
        line->offset = cursor_le(&body, 8);
        unsigned major = (unsigned)cursor_le(&body, 4);
        line->device = makedev(major, (unsigned)cursor_le(&body, 4));
        line->inode = cursor_le(&body, 8);
        line->executable = true;
        cursor_take(&body, 16); /* generation, protection and flags */
        line->path = xasprintf("%.*s", (int)body.left, (const char *)body.position);
        add_event(clocks, event);
    }
}

void cpu_clocks_collect(struct cpu_clocks *clocks)
{
    vector_for_each(clock, &clocks->clocks) {
        for (const struct perf_event_header *header; (header = perf_ring_next(&clock->ring));) {
            if (header->size >= sizeof *header + 2 * sizeof(uint64_t))
                parse_record(clocks, header);
        }
    }
}

bool cpu_clocks_next_event(struct cpu_clocks *clocks, uint64_t until_ns,
                           struct mapping_event *event)
{
    if (clocks->first == clocks->events.size ||
        clocks->events.data[clocks->first].time_ns > until_ns)
        return false;
    *event = clocks->events.data[clocks->first++];
    if (2 * clocks->first >= clocks->events.size) {
        clocks->events.size -= clocks->first;
        memmove(clocks->events.data, clocks->events.data + clocks->first,
                clocks->events.size * sizeof *event);
        clocks->first = 0;
    }
    return true;
}
