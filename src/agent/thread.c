#include "agent/thread.h"

#include <pthread.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "abi/trace/trace_clock.h"

enum {
    FIRST_FRAME_COUNT = 256
};

agent_thread_local struct agent_thread *agent_self;

struct agent_thread *agent_threads;

_Static_assert(sizeof(pthread_mutex_t) <= sizeof(struct life), "a mutex fits");

static bool lock_robust_mutex(struct life *life)
{
    pthread_mutexattr_t attributes;
    pthread_mutexattr_init(&attributes);
    pthread_mutexattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
    pthread_mutexattr_setrobust(&attributes, PTHREAD_MUTEX_ROBUST);
    return pthread_mutex_init((pthread_mutex_t *)life, &attributes) == 0 &&
           pthread_mutex_trylock((pthread_mutex_t *)life) == 0;
}

static struct trace_slot *claim_slot(void)
{
    struct trace_control *control = agent.control;
    for (uint32_t i = 0; i < TRACE_SLOT_COUNT; i++) {
        uint32_t expected = SLOT_FREE;
        if (__atomic_load_n(&control->slots[i].state, __ATOMIC_RELAXED) != SLOT_FREE ||
            !__atomic_compare_exchange_n(&control->slots[i].state, &expected, SLOT_CLAIMED, false,
                                         __ATOMIC_ACQUIRE, __ATOMIC_RELAXED))
            continue;
        uint32_t used = __atomic_load_n(&control->slots_used, __ATOMIC_RELAXED);
        while (used <= i && !__atomic_compare_exchange_n(&control->slots_used, &used, i + 1, false,
                                                         __ATOMIC_RELEASE, __ATOMIC_RELAXED))
            continue;
        return &control->slots[i];
    }
    return NULL;
}

/*
 * With an old size of 0, mremap maps a shared file again. That needs no descriptor and no path, so
 * it works after the program has closed its files, changed its root or dropped its privileges.
 */
static void *map_ring(const struct trace_slot *slot)
{
    size_t offset = TRACE_CONTROL_SIZE + (size_t)(slot - agent.control->slots) * TRACE_RING_SIZE;
    long whole = agent_syscall(SYS_mremap, (long)agent.control, 0, (long)(offset + TRACE_RING_SIZE),
                               MREMAP_MAYMOVE, 0, 0);
    if (whole < 0)
        return NULL;
    agent_unmap((void *)whole, offset);
    return (char *)whole + offset;
}

static void name_image(void)
{
    agent_lock(LOCK_THREADS);
    if (!agent.process->image) {
        agent.forked_image = agent.image;
        agent.image = __atomic_add_fetch(&agent.control->last_image, 1, __ATOMIC_RELAXED);
        agent.process->image = agent.image;
    }
    agent_unlock(LOCK_THREADS);
}

static void open_ring(void *context)
{
    struct agent_thread *thread = context;
    agent_unmap(thread->mapping, TRACE_RING_SIZE);
    long pid = agent_syscall(SYS_getpid, 0, 0, 0, 0, 0, 0),
         tid = agent_syscall(SYS_gettid, 0, 0, 0, 0, 0, 0);
    long parent = agent_syscall(SYS_getppid, 0, 0, 0, 0, 0, 0);
    struct trace_slot *slot = pid > 0 && tid > 0 ? claim_slot() : NULL;
    thread->mapping = slot ? map_ring(slot) : NULL;
    if (!thread->mapping || !lock_robust_mutex(&slot->life)) {
        if (slot)
            __atomic_store_n(&slot->state, SLOT_FREE, __ATOMIC_RELEASE);
        __atomic_add_fetch(&agent.control->threads_refused, 1, __ATOMIC_RELAXED);
        thread->is_quiet = true;
        return;
    }
    name_image();
    slot->pid = (uint32_t)pid;
    slot->tid = (uint32_t)tid;
    slot->parent_pid = parent > 0 ? (uint32_t)parent : 0;
    slot->start_ticks = trace_ticks();
    slot->image = agent.image;
    slot->forked_image = agent.forked_image;
    slot->request = REQUEST_IDLE;
    slot->head = slot->tail = slot->lost = slot->interrupting = 0;
    slot->name[0] = '\0';
    agent_syscall(SYS_prctl, PR_GET_NAME, (long)slot->name, 0, 0, 0, 0);
    thread->ring = (struct agent_ring){.data = thread->mapping, .slot = slot};
    thread->serial = ++slot->serial;
    thread->image = agent.image;
    __atomic_store_n(&thread->slot, slot, __ATOMIC_RELEASE);
    __atomic_store_n(&slot->state, SLOT_LIVE, __ATOMIC_RELEASE);
}

/* No destructor runs for a thread: it may make calls after the last one. */
static struct agent_thread *take_over_ended_thread(void)
{
    for (struct agent_thread *thread = agent_threads; thread; thread = thread->next) {
        const struct trace_slot *slot = __atomic_load_n(&thread->slot, __ATOMIC_ACQUIRE);
        if (slot && thread->ring.slot && /* a fork clears that */
            (!life_is_held(&slot->life) || slot->serial != thread->serial)) {
            thread->slot = NULL;
            return thread;
        }
    }
    return NULL;
}

static struct agent_thread *create_thread(void)
{
    struct agent_thread *thread = agent_map(sizeof *thread);
    struct agent_frame *frames = agent_map(FIRST_FRAME_COUNT * sizeof *frames);
    if (!thread || !frames ||
        agent_syscall(SYS_madvise, (long)thread, offsetof(struct agent_thread, holder),
                      MADV_WIPEONFORK, 0, 0, 0) < 0) {
        agent_unmap(thread, sizeof *thread);
        agent_unmap(frames, FIRST_FRAME_COUNT * sizeof *frames);
        return NULL;
    }
    thread->frames = frames;
    thread->last = frames + FIRST_FRAME_COUNT - 1;
    thread->next = agent_threads;
    __atomic_store_n(&agent_threads, thread, __ATOMIC_RELEASE);
    return thread;
}

void agent_stack_reset(struct agent_thread *thread)
{
    thread->top = thread->frames;
    thread->top->scope = call_filter_root(&agent.settings.filter);
    thread->pending = thread->held_size = 0;
}

static void start_thread(void *context)
{
    struct agent_thread **result = context, *thread = *result;
    *result = NULL;
    if (!agent_connect() || !agent_is_wanted()) {
        agent_self = thread; /* a pyweft may yet attach */
        return;
    }
    agent_lock(LOCK_THREADS);
    if (thread && thread->ring.slot)
        pthread_mutex_unlock((pthread_mutex_t *)&thread->ring.slot->life);
    if (thread)
        thread->slot = NULL;
    if (!thread)
        thread = take_over_ended_thread();
    if (!thread)
        thread = create_thread();
    agent_unlock(LOCK_THREADS);
    if (!thread) {
        __atomic_add_fetch(&agent.control->threads_refused, 1, __ATOMIC_RELAXED);
        return;
    }
    thread->ring = (struct agent_ring){0};
    thread->is_calling_out = thread->is_quiet = thread->is_stale = thread->has_sought_name = false;
    agent_stack_reset(thread);
    open_ring(thread);
    *result = thread;
}

/* A handler that interrupts a hook runs below it, unless it has a stack of its own. */
static bool has_jumped_out_of_hook(const struct agent_thread *thread, uintptr_t stack_pointer)
{
    stack_t stack = {0};
    return stack_pointer >= thread->holder &&
           agent_syscall(SYS_sigaltstack, 0, (long)&stack, 0, 0, 0, 0) == 0 &&
           !(stack.ss_flags & SS_ONSTACK);
}

static bool may_start(void)
{
    uint64_t attacher = __atomic_load_n(&agent.attacher, __ATOMIC_ACQUIRE);
    if (attacher)
        return (uint32_t)attacher == agent_syscall(SYS_gettid, 0, 0, 0, 0, 0, 0);
    return !agent.has_looked || agent_is_wanted();
}

struct agent_thread *agent_hold_slowly(uintptr_t stack_pointer)
{
    struct agent_thread *thread = agent_self;
    if (thread == AGENT_NO_THREAD)
        return NULL;
    if (!thread || (thread->is_stale && !thread->holder)) {
        /* Under probes, a hook that comes here is left over from a trace. */
        if (!may_start() || (thread && agent.settings.options & TRACE_PROBES))
            return NULL;
        agent_self = AGENT_NO_THREAD;
        __atomic_signal_fence(__ATOMIC_SEQ_CST);
        agent_call_out(start_thread, &thread);
        if (!thread)
            return NULL;
    } else if (!has_jumped_out_of_hook(thread, stack_pointer)) {
        if (!thread->is_calling_out && thread->ring.slot)
            thread->ring.slot->interrupting++;
        return NULL;
    }
    thread->holder = stack_pointer;
    thread->is_calling_out = false;
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
    agent_self = thread;
    return thread;
}

void agent_thread_call_out(struct agent_thread *thread, void (*function)(void *), void *context)
{
    bool was_calling_out = thread->is_calling_out;
    thread->is_calling_out = true;
    agent_call_out(function, context);
    thread->is_calling_out = was_calling_out;
}

bool agent_thread_reopen(struct agent_thread *thread)
{
    if (!thread->is_quiet && !agent_is_wanted())
        thread->is_quiet = true;
    if (thread->is_quiet)
        return false;
    agent_thread_call_out(thread, open_ring, thread);
    uint64_t now = trace_ticks();
    thread->pending = thread->held_size = 0;
    for (struct agent_frame *frame = thread->frames + 1; frame <= thread->top; frame++) {
        if (!(frame->state & (FRAME_WRITTEN | FRAME_PENDING)))
            continue;
        frame->state = (frame->state & ~FRAME_WRITTEN) | FRAME_PENDING | FRAME_INHERITED;
        frame->start = now;
        frame->values_offset = frame->values_size = 0;
        thread->pending++;
    }
    return !thread->is_quiet;
}

static bool is_running(const struct agent_thread *thread)
{
    const struct trace_slot *slot = __atomic_load_n(&thread->slot, __ATOMIC_ACQUIRE);
    return slot && thread->ring.slot && life_is_held(&slot->life) && slot->serial == thread->serial;
}

void agent_threads_make_stale(void)
{
    enum {
        WAIT_LIMIT_MS = 2000
    };
    static struct trace_slot ended; /* so that they hold on to nothing */
    int waited_ms = 0;
    if (!agent.process)
        return;
    agent_lock(LOCK_THREADS);
    for (struct agent_thread *thread = agent_threads; thread; thread = thread->next) {
        thread->is_stale = thread->is_quiet = true;
        if (thread->slot && !is_running(thread))
            thread->slot = &ended;
    }
    agent_unlock(LOCK_THREADS);
    for (const struct agent_thread *thread = agent_threads; thread; thread = thread->next) {
        while (is_running(thread) && __atomic_load_n(&thread->holder, __ATOMIC_SEQ_CST) &&
               waited_ms++ < WAIT_LIMIT_MS)
            usleep(1000);
    }
}

bool agent_threads_use(const struct trace_control *control)
{
    for (const struct agent_thread *thread = agent_threads; thread; thread = thread->next) {
        if ((uintptr_t)thread->slot - (uintptr_t)control < TRACE_CONTROL_SIZE)
            return true;
    }
    return false;
}
