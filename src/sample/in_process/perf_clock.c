#include "sample/in_process/perf_clock.h"

#include <fcntl.h>
#include <linux/perf_event.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#include "abi/faults.h"
#include "base/cleanup.h"
#include "base/clock.h"
#include "sample/detuning.h"
#include "sample/poll/ledger.h"
#include "target/proc/rights.h"

/*
 * Signals that a thread has blocked pile up, and at the user's limit the kernel sends a fatal SIGIO
 * in their place. So a clock may run only this far ahead of the signals that have been handled.
 */
enum {
    CREDIT_SIGNALS = 128,
    PENDING_LIMIT_NEEDED = 8 * CREDIT_SIGNALS,
};

/*
 * The kernel stops and starts a clock's timer at each of its thread's switches, which takes some
 * microseconds in a virtual machine. So a thread that switches this often makes do with its ticks.
 */
enum {
    SWITCHES_PER_MS_LIMIT = 4,
    SWITCH_COUNTING_NS = 20 * NS_PER_MS,
};

struct perf_clock {
    int fd;
    bool is_tried;
    uint64_t renewed_signals; /* the agent's count, as far as the credit has been made up for */
    bool is_resting;          /* closed for as long as the thread switches too often */
    uint64_t counted_ns, counted_switches;
    struct detuning detuning;
    uint64_t detuned_signals; /* the agent's count when the period was last set */
};

static void init_clock(void *state, struct thread *thread)
{
    (void)thread;
    ((struct perf_clock *)state)->fd = -1;
}

static void deinit_clock(void *state)
{
    cleanup_close(&((struct perf_clock *)state)->fd);
}

static const struct slot_type time_slot = {sizeof(struct perf_clock), init_clock,
                                           .has_no_ids = true, .deinit = deinit_clock};
static const struct slot_type fault_slot = {sizeof(struct perf_clock), init_clock,
                                            .has_no_ids = true, .deinit = deinit_clock};

/* It must go at an exec, whose new program has no handler. Linux has that from 5.13. */
static int open_clock(pid_t tid, uint64_t event, uint64_t period)
{
    struct perf_event_attr attributes = {
        .size = sizeof attributes,
        .type = PERF_TYPE_SOFTWARE,
        .config = event,
        .sample_period = period,
        .disabled = 1,
        .exclude_kernel = 1,
        .exclude_hv = 1,
        .remove_on_exec = 1,
    };
    return (int)syscall(SYS_perf_event_open, &attributes, tid, -1, -1, PERF_FLAG_FD_CLOEXEC);
}

static bool has_room_for_signals(pid_t pid)
{
    struct rlimit limit;
    return prlimit(pid, RLIMIT_SIGPENDING, NULL, &limit) < 0 ||
           limit.rlim_cur >= PENDING_LIMIT_NEEDED;
}

struct error *perf_clock_probe(void)
{
    auto_close int fd = open_clock(0, PERF_COUNT_SW_TASK_CLOCK, NS_PER_S);
    int errnum = errno;
    if (fd >= 0 && !has_room_for_signals(0))
        return error_cure(error_new("the limit on pending signals is too low for perf events"),
                          "raise it with ulimit -i");
    if (fd >= 0)
        return NULL;
    if (errnum == EINVAL)
        return error_new("this kernel's perf events are older than those of Linux 5.13");
    return perf_refusal_cure(error_errno(errnum, "cannot use perf events"));
}

/* A descriptor's signals reach another user's threads only from root, whatever the capabilities. */
static bool may_signal(pid_t tid)
{
    struct process_status status;
    return geteuid() == 0 || (procfs_status(tid, &status) && status.uid == geteuid());
}

static int start_clock(const struct linked_thread *linked, uint64_t event, uint64_t period)
{
    pid_t tid = linked->thread->tid;
    auto_close int fd =
        has_room_for_signals(tid) && may_signal(tid) ? open_clock(tid, event, period) : -1;
    if (event != PERF_COUNT_SW_TASK_CLOCK)
        linked->entry->fault_fd = MAX(fd, 0);
    /* An exec that came before the clock has not removed it. */
    bool works = fd >= 0 && link_has_same_program(linked) &&
                 fcntl(fd, F_SETOWN_EX, &(struct f_owner_ex){F_OWNER_TID, tid}) == 0 &&
                 fcntl(fd, F_SETSIG, SAMPLER_SIGNAL) == 0 && fcntl(fd, F_SETFL, O_ASYNC) == 0 &&
                 ioctl(fd, PERF_EVENT_IOC_REFRESH, CREDIT_SIGNALS) == 0;
    if (!works && event != PERF_COUNT_SW_TASK_CLOCK)
        linked->entry->fault_fd = 0;
    return works ? take_fd(&fd) : -1;
}

static void maintain(struct linked_thread *thread, struct perf_clock *clock, uint64_t event,
                     uint64_t period, uint64_t signals)
{
    if (!clock->is_tried) {
        *clock = (struct perf_clock){
            .fd = start_clock(thread, event, period), true, signals, .detuned_signals = signals};
    } else if (clock->fd >= 0 && signals - clock->renewed_signals >= CREDIT_SIGNALS / 4) {
        ioctl(clock->fd, PERF_EVENT_IOC_REFRESH,
              MIN(signals - clock->renewed_signals, CREDIT_SIGNALS));
        clock->renewed_signals = signals;
    }
}

static void rest_if_switching(struct perf_clock *clock, const struct ledger *ledger)
{
    uint64_t elapsed_ns = ledger->settled_ns - clock->counted_ns;
    if (elapsed_ns < SWITCH_COUNTING_NS)
        return;
    uint64_t switches = ledger->settled.switches - clock->counted_switches;
    uint64_t limit = SWITCHES_PER_MS_LIMIT * elapsed_ns / NS_PER_MS;
    if (clock->fd >= 0 && switches > limit) {
        cleanup_close(&clock->fd);
        clock->is_resting = true;
    } else if (clock->is_resting && switches < limit / 2) {
        clock->is_resting = clock->is_tried = false;
    }
    clock->counted_ns = ledger->settled_ns;
    clock->counted_switches = ledger->settled.switches;
}

static void detune(struct linked_thread *thread, struct perf_clock *clock, uint64_t period_ns,
                   uint64_t signals)
{
    uint64_t steady_ns = MIN(signals - clock->detuned_signals, UINT16_MAX) * period_ns;
    if (clock->fd >= 0 && steady_ns >= detuning_interval(period_ns)) {
        detuning_advance(&clock->detuning, period_ns, steady_ns);
        ioctl(clock->fd, PERF_EVENT_IOC_PERIOD, &clock->detuning.period_ns);
        clock->detuned_signals = signals;
    }
    __atomic_store_n(&thread->entry->perf_tick_ns, clock->detuning.tick_ns, __ATOMIC_RELAXED);
}

void perf_clock_maintain(struct linked_thread *thread, uint64_t period_ns)
{
    struct perf_clock *clock = thread_slot(thread->thread, &time_slot);
    rest_if_switching(clock, ledger_of(thread->thread));
    uint64_t signals = __atomic_load_n(&thread->entry->perf_signals, __ATOMIC_RELAXED);
    bool is_new = !clock->is_tried;
    maintain(thread, clock, PERF_COUNT_SW_TASK_CLOCK, period_ns, signals);
    /* Its first signal stands for half a period on either side, and the ticks for all before. */
    if (is_new && clock->fd >= 0)
        __atomic_store_n(&thread->entry->perf_from_ns, clock_now() + period_ns / 2,
                         __ATOMIC_RELAXED);
    detune(thread, clock, period_ns, signals);
}

/* This event comes after the fault has been handled, so its signal interrupts nothing. */
void perf_faults_maintain(struct linked_thread *thread)
{
    maintain(thread, thread_slot(thread->thread, &fault_slot), PERF_COUNT_SW_PAGE_FAULTS_MIN,
             FAULT_PERIOD, __atomic_load_n(&thread->entry->fault_signals, __ATOMIC_RELAXED));
}

static void close_for_good(struct perf_clock *clock)
{
    deinit_clock(clock);
    *clock = (struct perf_clock){.fd = -1, .is_tried = true};
}

void perf_clock_close(struct thread *thread)
{
    close_for_good(thread_slot(thread, &time_slot));
    close_for_good(thread_slot(thread, &fault_slot));
}
