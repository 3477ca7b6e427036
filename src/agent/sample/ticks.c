#include "agent/sample/ticks.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/resource.h>

#include "agent/sample/faults.h"
#include "agent/sample/interruption.h"
#include "agent/sample/timer.h"

enum {
    OWN_TIMER = -1, /* the value of a timer's signal, unless that is the index of an invitation */
    /* A perf clock that has been silent for this many ticks in user mode has stopped. */
    PERF_SILENCE_TICKS = 3,
    LONG_WALK_STEPS = 1 << 14,
    KERNEL_TICK_WORTH = 3, /* a tick in the kernel stands for at most this many times its length */
    HANDLING_NS = 250000,  /* a signal is over after this much CPU time */
    NOTABLE_ABSENCE_NS = 250000, /* from the CPU */
};

static struct kernel_sigaction program_action;
static int invitations[SAMPLER_THREAD_COUNT]; /* timers */
static int invitation_count;

/* Between 0 and `limit`, and different at each call. */
static uint64_t random_below(uint64_t limit)
{
    return random_mix(kernel_clock(CLOCK_MONOTONIC)) % (limit | 1);
}

static bool is_slower_than_ticks(void)
{
    return session.control->period_ns > session.control->tick_ns;
}

static uint64_t read_ticks(void)
{
    return cpu_clock_read(0, session.control->ticks_in_user_mode_only ? CPU_USER_TICKS : CPU_TICKS);
}

void ticks_resume(struct sampled_thread *thread)
{
    const struct tick_state *ticks = &thread->ticks;
    cpu_timer_start(thread->timer,
                    ticks->due_ns > ticks->ticks_ns ? ticks->due_ns - ticks->ticks_ns : 0);
}

/* The first sample is due at a random point of a period, so a brief thread has its fair chance. */
void ticks_start(struct sampled_thread *thread)
{
    thread->is_busy = true;
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
    if (thread_join(thread) && session.control->period_ns) {
        struct tick_state *ticks = &thread->ticks;
        *ticks =
            (struct tick_state){read_ticks(), .user_ticks_ns = cpu_clock_read(0, CPU_USER_TICKS)};
        ticks->covered_ns = cpu_clock_read(0, CPU_EXACT);
        if (is_slower_than_ticks())
            ticks->due_ns = ticks->ticks_ns + 1 + random_below(session.control->period_ns);
        faults_start(thread);
        thread->timer = cpu_timer_create(thread->tid, OWN_TIMER);
        ticks_resume(thread);
    }
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
    thread->is_busy = false;
}

/*
 * The perf clock sends nothing for a period that ends in the kernel, so the CPU clock has to count
 * those. At a tick, the current period is not over, and is left out.
 */
static uint64_t count_missed(struct tick_state *ticks, uint64_t cpu_ns, bool is_timer)
{
    if (!ticks->has_perf_clock || cpu_ns <= ticks->covered_ns)
        return 0;
    uint64_t missed_ns = cpu_ns - ticks->covered_ns;
    missed_ns -= is_timer ? missed_ns % session.control->period_ns : 0;
    ticks->covered_ns += missed_ns;
    ticks->missed_ns += missed_ns;
    return missed_ns;
}

static uint32_t take_missed(struct tick_state *ticks, uint64_t cpu_ns, bool is_timer)
{
    count_missed(ticks, cpu_ns, is_timer);
    uint64_t missed_ns = ticks->missed_ns;
    ticks->missed_ns = 0;
    return missed_ns < UINT32_MAX ? (uint32_t)missed_ns : UINT32_MAX;
}

/*
 * A tick that finds the kernel delivering the perf clock's signal, or serving this handler, sends
 * its own before the program has moved on. That line of the program was not in the kernel.
 */
static bool has_found_handler(const struct sampled_thread *thread,
                              const struct registers *registers, uint64_t cpu_ns)
{
    return registers->value[REGISTER_PC] == thread->ticks.perf_pc &&
           registers->value[REGISTER_SP] == thread->ticks.perf_sp &&
           cpu_ns < thread->buffer.entry->signal_cpu_ns + HANDLING_NS;
}

/* For a stay in the kernel that is longer than a tick, the missed periods are the finer measure. */
static uint64_t count_kernel_ticks(struct sampled_thread *thread, const struct registers *registers,
                                   uint64_t ticks_ns)
{
    uint64_t tick_ns = session.control->tick_ns, cpu_ns = cpu_clock_read(0, CPU_EXACT);
    if (has_found_handler(thread, registers, cpu_ns))
        return 0;
    uint64_t missed_ns = count_missed(&thread->ticks, cpu_ns, true);
    if (missed_ns < tick_ns)
        return tick_ns;
    return missed_ns < KERNEL_TICK_WORTH * ticks_ns ? missed_ns : KERNEL_TICK_WORTH * ticks_ns;
}

static void rely_on_perf_clock(struct sampled_thread *thread)
{
    thread->ticks.has_perf_clock = true;
    thread->ticks.user_ns_since_perf = 0;
    __atomic_store_n(&thread->buffer.entry->perf_from_ns, 0, __ATOMIC_RELAXED);
}

/* The time that a signal of the timer stands for. One long system call can be many periods. */
static uint64_t count_ticks(struct sampled_thread *thread, const struct registers *registers)
{
    struct tick_state *ticks = &thread->ticks;
    uint64_t period_ns = session.control->period_ns, now_ns = read_ticks();
    uint64_t passed_ns = now_ns - ticks->ticks_ns;
    ticks->ticks_ns = now_ns;
    if (is_slower_than_ticks()) {
        uint64_t periods = now_ns < ticks->due_ns ? 0 : 1 + (now_ns - ticks->due_ns) / period_ns;
        if (periods) /* the jitter keeps samples from locking on to a loop */
            ticks->due_ns += periods * period_ns - period_ns / 4 + random_below(period_ns / 2);
        return periods * period_ns;
    }
    uint64_t user_now_ns = cpu_clock_read(0, CPU_USER_TICKS);
    uint64_t user_ns = user_now_ns - ticks->user_ticks_ns;
    ticks->user_ticks_ns = user_now_ns;
    ticks->was_in_kernel = passed_ns > 2 * user_ns;
    ticks->user_ns_since_perf += user_ns;
    ticks->has_perf_clock &=
        ticks->user_ns_since_perf <= PERF_SILENCE_TICKS * session.control->tick_ns;
    uint64_t perf_from_ns = __atomic_load_n(&thread->buffer.entry->perf_from_ns, __ATOMIC_RELAXED);
    if (perf_from_ns && kernel_clock(CLOCK_MONOTONIC) >= perf_from_ns)
        rely_on_perf_clock(thread);
    if (!ticks->has_perf_clock) {
        ticks->covered_ns = cpu_clock_read(0, CPU_EXACT);
        return passed_ns;
    }
    return passed_ns > user_ns ? count_kernel_ticks(thread, registers, passed_ns - user_ns) : 0;
}

static uint64_t count_perf_signal(struct sampled_thread *thread, const struct registers *registers)
{
    uint64_t tick_ns = __atomic_load_n(&thread->buffer.entry->perf_tick_ns, __ATOMIC_RELAXED)
                           ?: session.control->period_ns;
    thread->ticks.covered_ns += tick_ns;
    thread->ticks.perf_pc = registers->value[REGISTER_PC];
    thread->ticks.perf_sp = registers->value[REGISTER_SP];
    rely_on_perf_clock(thread);
    __atomic_add_fetch(&thread->buffer.entry->perf_signals, 1, __ATOMIC_RELAXED);
    return tick_ns;
}

/* Counting takes a system call, which a thread that has kept its CPU is spared. */
static uint64_t count_sleeps(struct tick_state *ticks, uint64_t cpu_ns)
{
    uint64_t off_cpu_ns = kernel_clock(CLOCK_MONOTONIC) - cpu_ns;
    if ((int64_t)(off_cpu_ns - ticks->off_cpu_ns) < NOTABLE_ABSENCE_NS)
        return ticks->sleeps;
    struct rusage usage = {0};
    kernel_call(getrusage, RUSAGE_THREAD, &usage);
    ticks->off_cpu_ns = off_cpu_ns;
    ticks->sleeps = (uint64_t)usage.ru_nvcsw;
    return ticks->sleeps;
}

static void take_sample(struct sampled_thread *thread, const ucontext_t *context,
                        struct registers *registers, bool is_timer, uint64_t nominal_ns,
                        struct touched_pages touched)
{
    struct snapshotter *snapshotter = thread_snapshotter(thread);
    struct budget *budget = &thread->ticks.budget;
    uint64_t cpu_ns = cpu_clock_read(0, CPU_EXACT);
    __atomic_store_n(&thread->buffer.entry->signal_cpu_ns, cpu_ns, __ATOMIC_RELAXED);
    struct forecast stack = {0};
    if (nominal_ns) {
        stack = snapshot_foresee(snapshotter, registers, nominal_ns);
        nominal_ns = budget_admit(budget, stack, nominal_ns);
    }
    if ((!nominal_ns && !touched.by_faults && !touched.in_huge) ||
        cpu_ns < thread->ticks.rests_until_ns)
        return;
    uint64_t sleeps = count_sleeps(&thread->ticks, cpu_ns);
    buffer_begin_sample(&thread->buffer);
    snapshot_take(snapshotter, registers);
    struct tick_record *tick = buffer_add(&thread->buffer, RECORD_TICK, sizeof *tick);
    if (tick)
        *tick = (struct tick_record){
            .cpu_ns = cpu_ns,
            .nominal_ns = nominal_ns,
            .reserved_ns = budget->reserved_ns,
            .touched = touched,
            .is_in_fault = faults_took_tick(thread, context, touched),
            .is_of_timer = is_timer,
            .missed_ns = nominal_ns ? take_missed(&thread->ticks, cpu_ns, is_timer) : 0,
            .sleeps = sleeps};
    buffer_end_sample(&thread->buffer);
    if (stack.stride <= 1 && snapshotter->walk.steps < LONG_WALK_STEPS)
        return;
    uint64_t cost_ns = cpu_clock_read(0, CPU_EXACT) - cpu_ns;
    if (stack.stride > 1)
        budget_charge(budget, stack, cost_ns, session.control->period_ns);
    /*
     * No budget foresees a chain that has a cycle just now. After that walk the next tick is due at
     * once, and would find the same chain for ever unless the thread is left to get on.
     */
    if (snapshotter->walk.steps >= LONG_WALK_STEPS)
        thread->ticks.rests_until_ns = cpu_ns + cost_ns + session.control->period_ns / 2;
}

/* A thread from a bare clone may share its creator's thread-local storage, and is left out. */
void ticks_join(ucontext_t *context)
{
    struct sampled_thread *thread = thread_self;
    if (!thread && !thread_has_ended && (thread = thread_allocate()))
        thread_adopt(thread, context);
    if (thread && !thread_has_joined(thread) && !thread->is_busy &&
        thread->tid == kernel_call(gettid))
        ticks_start(thread);
}

static void accept_invitation(int index, ucontext_t *context)
{
    if (index < SAMPLER_THREAD_COUNT)
        cpu_timer_delete(&invitations[index]);
    if (session_is_sampling())
        ticks_join(context);
}

/* It is glibc's own signal, for setuid, or it has come from kill. */
static void pass_on(int number, siginfo_t *info, void *context)
{
    if ((uintptr_t)program_action.handler == (uintptr_t)SIG_DFL) {
        kernel_call(rt_sigaction, number, &program_action, 0, sizeof program_action.mask);
        long pid = kernel_call(getpid);
        kernel_call(kill, pid, number);
    } else if ((uintptr_t)program_action.handler != (uintptr_t)SIG_IGN) {
        program_action.handler(number, info, context);
    }
}

static void on_signal(int number, siginfo_t *info, void *context)
{
    bool is_timer = info->si_code == SI_TIMER;
    if (!is_timer && info->si_code != POLL_IN && info->si_code != POLL_HUP) {
        pass_on(number, info, context);
        return;
    }
    if (is_timer && !session.has_left)
        interruption_restore(context);
    if (is_timer && info->si_value.sival_int >= 0) {
        accept_invitation(info->si_value.sival_int, context);
        return;
    }
    struct sampled_thread *thread = thread_self;
    if (!thread || session.has_left)
        return;
    if (!session_is_sampling() || !thread_has_joined(thread)) {
        if (!thread->is_busy)
            thread_leave(thread);
        else if (is_timer) /* it is just joining */
            cpu_timer_start(thread->timer, 0);
        return;
    }
    struct thread_entry *entry = thread->buffer.entry;
    bool is_fault = !is_timer && entry->fault_fd && info->si_fd == entry->fault_fd;
    struct registers registers;
    arch_read_registers(context, &registers);
    uint64_t nominal_ns = 0;
    thread->ticks.was_in_kernel = false;
    if (is_fault)
        __atomic_add_fetch(&entry->fault_signals, 1, __ATOMIC_RELAXED);
    else
        nominal_ns =
            is_timer ? count_ticks(thread, &registers) : count_perf_signal(thread, &registers);
    if (is_timer)
        ticks_resume(thread);
    if (thread->is_busy)
        return;
    struct touched_pages touched = faults_take_pages(thread, is_fault);
    if ((nominal_ns || touched.by_faults || touched.in_huge) && !session.control->is_paused)
        take_sample(thread, context, &registers, is_timer, nominal_ns, touched);
}

/* No handler of the program's may find itself on top of this one, so all signals are blocked. */
bool ticks_take_signal(void)
{
    struct kernel_sigaction before = {0}, action = {on_signal, SA_SIGINFO | SA_RESTART | SA_ONSTACK,
                                                    .mask = UINT64_MAX};
    arch_set_restorer(&action);
    if (kernel_call(rt_sigaction, SAMPLER_SIGNAL, 0, &before, sizeof action.mask) < 0)
        return false;
    if (before.handler == on_signal)
        return true;
    program_action = before;
    return kernel_call(rt_sigaction, SAMPLER_SIGNAL, &action, 0, sizeof action.mask) == 0;
}

void ticks_change_action(const struct kernel_sigaction *wanted, struct kernel_sigaction *before)
{
    struct kernel_sigaction current = program_action;
    if (wanted)
        program_action = *wanted;
    if (before)
        *before = current;
}

static void delete_invitations(void)
{
    while (invitation_count)
        cpu_timer_delete(&invitations[--invitation_count]);
}

static void invite(const char *name)
{
    pid_t tid = 0;
    for (; *name >= '0' && *name <= '9'; name++)
        tid = 10 * tid + (*name - '0');
    if (!tid || invitation_count == SAMPLER_THREAD_COUNT)
        return;
    int index = invitation_count++;
    invitations[index] = cpu_timer_create(tid, index);
    cpu_timer_start(invitations[index], 0);
}

void ticks_invite_threads(void)
{
    delete_invitations(); /* of an earlier recording, to threads that have slept ever since */
    if (!session.control->period_ns)
        return;
    long fd = kernel_call(openat, AT_FDCWD, "/proc/self/task", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    _Alignas(struct dirent64) char room[1024] = "";
    for (long size; (size = kernel_call(getdents64, fd, room, sizeof room)) > 0;) {
        for (char *at = room; at < room + size; at += ((struct dirent64 *)at)->d_reclen)
            invite(((struct dirent64 *)at)->d_name);
    }
    kernel_call(close, fd);
}

void ticks_forget_parent(void)
{
    invitation_count = 0;
    threads_forget_parent();
}

void ticks_stop(void)
{
    delete_invitations();
    threads_delete_timers();
}
