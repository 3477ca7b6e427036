#include "sample/poll/polled_faults.h"

#include <sys/epoll.h>
#include <sys/syscall.h>

#include "abi/faults.h"
#include "base/cleanup.h"
#include "base/clock.h"
#include "sample/faults.h"
#include "sample/poll/running_thread.h"
#include "target/perf_ring.h"
#include "target/proc/stat.h"

enum {
    /* Frames that are read within this much of the thread's CPU time are taken for the fault's. */
    LAG_LIMIT_NS = 500 * NS_PER_US,
    LEAST_UNEXPLAINED = 256, /* half a huge page, since the kernel's counts lag */
    READY_LIMIT = 64,        /* threads in one step; the others wake pyweft again */
};

struct fault_record {
    struct perf_event_header header;
    uint64_t address;
    struct event_reading {
        uint64_t faults, run_ns;
    } reading;
};

struct fault_count {
    bool is_tried;
    struct perf_ring ring;  /* unmapped if there is no event */
    uint64_t seen, written; /* of the thread's faults, as /proc counts them */
};

/* As of the last tick in the process. */
struct process_pages {
    uint64_t faults, anonymous;
};

static void deinit_count(void *state)
{
    struct fault_count *count = state;
    if (count->ring.page)
        perf_ring_deinit(&count->ring);
}

static struct fault_count *count_of(struct thread *thread)
{
    static const struct slot_type type = {sizeof(struct fault_count), .deinit = deinit_count,
                                          .is_permanent = true};
    return thread_slot(thread, &type);
}

static struct process_pages *pages_of(struct process *process)
{
    static const struct slot_type type = {sizeof(struct process_pages), .is_permanent = true};
    return process_slot(process, &type);
}

static stack_id *last_stack_of(struct thread *thread)
{
    static const struct slot_type type = {.size = sizeof(stack_id)};
    return thread_slot(thread, &type);
}

void polled_faults_start(struct sampler *sampler)
{
    sampler->source.fd = epoll_create1(EPOLL_CLOEXEC);
}

static void open_event(const struct sampler *sampler, struct thread *thread)
{
    struct perf_event_attr attributes = {
        .size = sizeof attributes,
        .type = PERF_TYPE_SOFTWARE,
        .config = PERF_COUNT_SW_PAGE_FAULTS_MIN,
        .sample_period = FAULT_PERIOD,
        .sample_type = PERF_SAMPLE_ADDR | PERF_SAMPLE_READ,
        .read_format = PERF_FORMAT_TOTAL_TIME_RUNNING,
        .wakeup_events = 1,
        .exclude_kernel = 1,
        .exclude_hv = 1,
    };
    auto_close int fd =
        (int)syscall(SYS_perf_event_open, &attributes, thread->tid, -1, -1, PERF_FLAG_FD_CLOEXEC);
    struct perf_ring *ring = &count_of(thread)->ring;
    /* By edges, since the event of a thread that has ended is ready for ever. */
    if (fd >= 0 && perf_ring_map(ring, &fd, 2 * (size_t)getpagesize()))
        epoll_ctl(sampler->source.fd, EPOLL_CTL_ADD, ring->fd,
                  &(struct epoll_event){EPOLLIN | EPOLLET, .data.u32 = (uint32_t)thread->tid});
}

/* Returns the pages by which the process has grown since the last call, beyond its faults. */
static uint64_t count_huge_pages(struct process *process)
{
    struct resident_size size;
    if (!procfs_resident_size(process_reader(process), &size))
        return 0;
    struct process_pages before = *pages_of(process),
                         now = {proc_stat_read(process->pid, 0).faults,
                                size.anonymous / (uint64_t)getpagesize()};
    *pages_of(process) = now;
    uint64_t explained = before.anonymous + (now.faults - before.faults);
    return before.anonymous && now.anonymous >= explained + LEAST_UNEXPLAINED
               ? now.anonymous - explained
               : 0;
}

void polled_faults_skip(struct process *process)
{
    count_huge_pages(process);
    map_for_each(entry, &process->threads)
        count_of(entry->pointer)->written = proc_stat_read(process->pid, (pid_t)entry->key).faults;
}

static stack_id decode_copy(struct sampler *sampler, struct thread *thread)
{
    thread_identify(thread, NULL, clock_now());
    return outside_decode(&sampler->outside, thread, clock_now()).stack;
}

/* The ring is emptied first, so that no fault in it is later than the frames. */
static void read_event(struct sampler *sampler, struct thread *thread)
{
    struct fault_count *count = count_of(thread);
    auto_vector VECTOR(struct fault_record) records = {0};
    for (const struct perf_event_header *header;
         count->ring.page && (header = perf_ring_next(&count->ring));) {
        if (header->type == PERF_RECORD_SAMPLE)
            vector_push(&records, *(const struct fault_record *)header);
    }
    if (!records.size || sampler->registry->is_paused)
        return;
    count->written += records.size * FAULT_PERIOD;
    running_thread_copy(&sampler->outside, thread, clock_now());
    struct event_reading now;
    if (read(count->ring.fd, &now, sizeof now) != sizeof now)
        now.run_ns = UINT64_MAX;
    stack_id stack = decode_copy(sampler, thread), *last = last_stack_of(thread);
    bool is_near = false;
    vector_for_each(record, &records) {
        is_near = now.run_ns - record->reading.run_ns <= LAG_LIMIT_NS;
        struct fault_sample fault = {clock_now(), record->address, FAULT_PERIOD, .stack = stack};
        if (!is_near && stack != *last) { /* which was the stack of the fault before it */
            fault.stack =
                decoder_unknown_stack(sampler->tracker->decoder, LOSS_PYTHON_CHANGING).stack;
            capture_add_loss(sampler->tracker->writer, LOSS_PYTHON_CHANGING, 1);
        }
        fault_write(thread, &fault);
    }
    *last = is_near ? stack : 0;
}

void polled_faults_read(struct sampler *sampler)
{
    struct epoll_event ready[READY_LIMIT];
    int count = epoll_wait(sampler->source.fd, ready, READY_LIMIT, 0);
    for (int i = 0; i < count; i++) {
        struct thread *thread = registry_thread(sampler->registry, (pid_t)ready[i].data.u32);
        if (thread)
            read_event(sampler, thread);
    }
}

void polled_faults_tick(struct sampler *sampler, struct thread *thread)
{
    struct fault_count *count = count_of(thread);
    if (!count->is_tried)
        open_event(sampler, thread);
    count->is_tried = true;
    uint64_t faults = proc_stat_read(thread->process->pid, thread->tid).faults;
    read_event(sampler, thread);
    uint64_t pages = faults - MIN(faults, count->written);
    struct touched_pages touched = {.by_faults = pages >= FAULT_LEAST_AT_TICK ? pages : 0};
    if (faults != count->seen)
        touched.in_huge = count_huge_pages(thread->process);
    count->seen = faults;
    count->written += touched.by_faults;
    bool has_any = touched.by_faults || touched.in_huge;
    if (has_any)
        running_thread_copy(&sampler->outside, thread, clock_now());
    stack_id stack = has_any ? decode_copy(sampler, thread) : 0;
    faults_write_touched(thread, &(struct touching_sample){clock_now(), touched, .stack = stack,
                                                           .snapshot = &sampler->outside.snapshot});
}
