#include "sample/bpf/fault_events.h"

#include <bpf/libbpf.h>
#include <linux/perf_event.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>

#include "base/cleanup.h"

/* These two events come after the fault has been handled, and only once if it was retried. */
static const uint64_t kinds[] = {PERF_COUNT_SW_PAGE_FAULTS_MIN, PERF_COUNT_SW_PAGE_FAULTS_MAJ};

static struct error *open_event(struct fault_events *events, int program, int cpu, uint64_t kind)
{
    struct perf_event_attr attributes = {
        .size = sizeof attributes,
        .type = PERF_TYPE_SOFTWARE,
        .config = kind,
        .sample_period = 1,
        .sample_type = PERF_SAMPLE_ADDR,
    };
    auto_close int fd =
        (int)syscall(SYS_perf_event_open, &attributes, -1, cpu, -1, PERF_FLAG_FD_CLOEXEC);
    if (fd < 0 && errno == ENODEV) /* offline */
        return NULL;
    if (fd < 0 || ioctl(fd, PERF_EVENT_IOC_SET_BPF, program) < 0)
        return error_errno(errno, "cannot sample page faults");
    vector_push(&events->fds, take_fd(&fd));
    return NULL;
}

struct error *fault_events_open(struct fault_events *events, int program)
{
    for (int cpu = 0; cpu < libbpf_num_possible_cpus(); cpu++) {
        for (size_t i = 0; i < ARRAY_SIZE(kinds); i++)
            TRY(open_event(events, program, cpu, kinds[i]));
    }
    return NULL;
}

void fault_events_close(struct fault_events *events)
{
    vector_for_each(fd, &events->fds)
        close(*fd);
    vector_deinit(&events->fds);
}
