#include "agent/sample/session.h"

#include <linux/futex.h>
#include <sys/stat.h>

enum {
    /* Enough for pyweft to read a large interpreter's symbols on a busy machine. */
    SYNC_PATIENCE_NS = 250 * NS_PER_MS,
    FIRST_PYTHON_VERSION = 2, /* see process_entry */
};

struct session session;

static struct python_process forked_python;
static uint32_t forked_python_version;
static uint64_t gave_up_at_ns; /* pyweft's `awake_ns` when a wait for it ran out */

/* Anywhere else, the ids that the agent tells of would be those of other processes. */
static bool is_in_namespace_of(const struct sampler_control *control)
{
    struct stat status = {0};
    return kernel_call(newfstatat, -1, "/proc/thread-self/ns/pid", &status) < 0 ||
           status.st_ino == control->pid_namespace;
}

/*
 * A thread may still be in the last recording's control block, so that stays mapped. The one before
 * it gives up its place.
 */
bool session_connect(int fd)
{
    static void *spare_place;
    long address = kernel_call(mmap, spare_place, SAMPLER_CONTROL_SIZE, PROT_READ | PROT_WRITE,
                               MAP_SHARED | (spare_place ? MAP_FIXED : 0), fd);
    kernel_call(close, fd);
    struct sampler_control *control = spare_place = address < 0 ? NULL : (void *)address;
    if (!control || control->magic != SAMPLER_MAGIC || control->is_over ||
        !is_in_namespace_of(control))
        return false;
    kernel_call(madvise, control, SAMPLER_CONTROL_SIZE, MADV_DONTDUMP);
    spare_place = session.control;
    forked_python_version = 0;
    __atomic_store_n(&session.process, NULL, __ATOMIC_RELAXED);
    __atomic_store_n(&session.control, control, __ATOMIC_RELEASE);
    return true;
}

/* Takes a free one of `count` entries that begin with their state. Returns its index, or -1. */
/* NOLINTNEXTLINE(readability-non-const-parameter): it is changed by compare-and-swap */
static long claim(void *entries, size_t entry_size, uint32_t count, uint32_t *used)
{
    for (uint32_t i = 0; i < count; i++) {
        uint32_t *state = (uint32_t *)((char *)entries + i * entry_size), expected = ENTRY_FREE;
        if (__atomic_load_n(state, __ATOMIC_RELAXED) != ENTRY_FREE ||
            !__atomic_compare_exchange_n(state, &expected, ENTRY_CLAIMED, false, __ATOMIC_ACQUIRE,
                                         __ATOMIC_RELAXED))
            continue;
        uint32_t before = __atomic_load_n(used, __ATOMIC_RELAXED);
        while (before <= i && !__atomic_compare_exchange_n(used, &before, i + 1, false,
                                                           __ATOMIC_RELEASE, __ATOMIC_RELAXED))
            continue;
        return i;
    }
    return -1;
}

struct thread_entry *session_claim_thread(void)
{
    struct sampler_control *control = session.control;
    uint32_t limit = control->thread_limit;
    long index =
        claim(control->threads, sizeof *control->threads,
              limit < SAMPLER_THREAD_COUNT ? limit : SAMPLER_THREAD_COUNT, &control->threads_used);
    if (index < 0)
        return NULL;
    control->threads[index].image = session.image;
    return &control->threads[index];
}

static void write_command(struct process_entry *process, char **argv)
{
    uint32_t size = 0;
    for (; argv && *argv; argv++) {
        for (const char *next = *argv; size < SAMPLER_COMMAND_SIZE; next++) {
            process->command[size++] = *next;
            if (!*next)
                break;
        }
    }
    process->command_size = size;
}

bool session_join(enum image_origin origin, char **argv)
{
    struct sampler_control *control = session.control;
    pid_t parent_pid = origin == ORIGIN_FORK ? session.pid : (pid_t)kernel_call(getppid);
    session.process = NULL;
    session.pid = (pid_t)kernel_call(getpid);
    /* The first process of a new PID namespace has no parent there. */
    if ((control->only_pid && control->only_pid != (uint32_t)session.pid) ||
        (origin == ORIGIN_FORK && !kernel_call(getppid))) {
        session.control = NULL;
        return false;
    }
    long index = claim(control->processes, sizeof *control->processes, SAMPLER_PROCESS_COUNT,
                       &control->processes_used);
    if (index < 0)
        return false;

    struct process_entry *process = &control->processes[index];
    session.image = __atomic_add_fetch(&control->last_image, 1, __ATOMIC_RELAXED);
    process->origin = origin;
    process->pid = (uint32_t)session.pid;
    process->parent_pid = (uint32_t)parent_pid;
    process->image = session.image;
    process->image_address = (uintptr_t)&session.image;
    process->start_ns = kernel_clock(CLOCK_MONOTONIC);
    process->main_stack_top = session.main_stack_top;
    bool is_introduced = origin == ORIGIN_ATTACH && control->attaching_pid == process->pid;
    bytes_copy(&process->python, is_introduced ? &control->attaching_python : &forked_python,
               sizeof process->python);
    process->python_version = is_introduced ? FIRST_PYTHON_VERSION : forked_python_version;
    write_command(process, argv);
    __atomic_store_n(&process->state, ENTRY_LIVE, __ATOMIC_RELEASE);
    __atomic_store_n(&session.process, process, __ATOMIC_RELEASE);
    session_wake_reader();
    return true;
}

void session_wake_reader(void)
{
    __atomic_add_fetch(&session.control->doorbell, 1, __ATOMIC_RELEASE);
    kernel_call(futex, &session.control->doorbell, FUTEX_WAKE, 1);
}

void session_sync(void)
{
    struct process_entry *process = session.process;
    if (!process)
        return;
    uint64_t now_ns = kernel_clock(CLOCK_MONOTONIC), end_ns = now_ns + SYNC_PATIENCE_NS;
    /* A pyweft that is stopped, or stuck on its output, must not hold up one exit after another. */
    uint64_t awake_ns = __atomic_load_n(&session.control->awake_ns, __ATOMIC_RELAXED);
    if (awake_ns == gave_up_at_ns || awake_ns + SYNC_PATIENCE_NS < now_ns)
        return;
    uint32_t asked = __atomic_add_fetch(&process->syncs_asked, 1, __ATOMIC_SEQ_CST);
    session_wake_reader();
    for (; now_ns < end_ns && session_is_wanted(); now_ns = kernel_clock(CLOCK_MONOTONIC)) {
        uint32_t done = __atomic_load_n(&process->syncs_done, __ATOMIC_ACQUIRE);
        if ((int32_t)(done - asked) >= 0)
            return;
        struct timespec rest = timespec_of(end_ns - now_ns);
        kernel_call(futex, &process->syncs_done, FUTEX_WAIT, done, &rest);
    }
    gave_up_at_ns = awake_ns;
}

void session_read_python(struct python_process *python, uint32_t *version)
{
    const struct process_entry *process = session.process;
    uint32_t before = process ? __atomic_load_n(&process->python_version, __ATOMIC_ACQUIRE) : 1;
    if (before == *version || !process)
        return;
    struct python_process copy;
    bytes_copy(&copy, &process->python, sizeof copy);
    __atomic_thread_fence(__ATOMIC_ACQUIRE);
    if (before % 2 == 0 && __atomic_load_n(&process->python_version, __ATOMIC_RELAXED) == before) {
        bytes_copy(python, &copy, sizeof copy);
        *version = before;
    } else if (!*version && forked_python_version) {
        /* pyweft rewrites it just as a forked child gets going. Until then, the parent's holds. */
        bytes_copy(python, &forked_python, sizeof *python);
    }
}

void session_prepare_fork(void)
{
    if (session_is_sampling())
        session_read_python(&forked_python, &forked_python_version);
}
