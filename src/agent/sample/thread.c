#include "agent/sample/thread.h"

#include <pthread.h>
#include <sys/prctl.h>

#include "agent/sample/timer.h"

enum {
    /* glibc has room for this many keys in each thread. For later ones it calls calloc. */
    STATIC_KEY_COUNT = 32,
    GUARD_SIZE = PAGE_SIZE_LIMIT,
    /* The program's SA_ONSTACK handlers run here too, unless it has a signal stack of its own. */
    SIGNAL_STACK_SIZE = 256 << 10,
};

thread_local_variable struct sampled_thread *thread_self;
thread_local_variable bool thread_has_ended;

/* Nothing is taken off this list, so it needs no lock. A thread that ends leaves its room. */
static struct sampled_thread *all_threads;
static pthread_key_t exit_key;

#define for_each_thread(thread)                                                                    \
    for (struct sampled_thread *thread = __atomic_load_n(&all_threads, __ATOMIC_ACQUIRE); thread;  \
         thread = thread->next)

struct sampled_thread *thread_allocate(void)
{
    for_each_thread(thread)
    {
        if (!__atomic_load_n(&thread->is_taken, __ATOMIC_RELAXED) &&
            !__atomic_exchange_n(&thread->is_taken, true, __ATOMIC_ACQUIRE))
            return thread;
    }
    char *guard = pages_map(GUARD_SIZE + SIGNAL_STACK_SIZE + sizeof(struct sampled_thread));
    if (!guard)
        return NULL;
    kernel_call(mprotect, guard, GUARD_SIZE, PROT_NONE);
    struct sampled_thread *thread = (void *)(guard + GUARD_SIZE + SIGNAL_STACK_SIZE);
    thread->is_taken = true;
    thread->timer = NO_TIMER;
    thread->signal_stack.own = (stack_t){.ss_sp = guard + GUARD_SIZE, .ss_size = SIGNAL_STACK_SIZE};
    thread->next = __atomic_load_n(&all_threads, __ATOMIC_RELAXED);
    while (!__atomic_compare_exchange_n(&all_threads, &thread->next, thread, false,
                                        __ATOMIC_RELEASE, __ATOMIC_RELAXED))
        continue;
    return thread;
}

void thread_free(struct sampled_thread *thread)
{
    __atomic_store_n(&thread->is_taken, false, __ATOMIC_RELEASE);
}

void thread_adopt(struct sampled_thread *thread, ucontext_t *context)
{
    thread->tid = (pid_t)kernel_call(gettid);
    thread->is_busy = false;
    signal_stack_install(&thread->signal_stack, context);
    pthread_setspecific(exit_key, thread);
    thread_self = thread;
}

bool thread_join(struct sampled_thread *thread)
{
    thread_leave(thread);
    struct thread_entry *entry = session_claim_thread();
    if (!entry)
        return false;
    entry->tid = (uint32_t)thread->tid;
    entry->thread_pointer = (uintptr_t)pthread_self();
    entry->start_ns = kernel_clock(CLOCK_MONOTONIC);
    entry->start_cpu_ns = entry->signal_cpu_ns = cpu_clock_read(0, CPU_EXACT);
    kernel_call(prctl, PR_GET_NAME, entry->name);
    thread->buffer = (struct sample_buffer){session.control, .entry = entry};
    thread->has_snapshotter = false;
    __atomic_store_n(&thread->image, session.image, __ATOMIC_RELEASE);
    __atomic_store_n(&entry->state, ENTRY_LIVE, __ATOMIC_RELEASE);
    return true;
}

void thread_leave(struct sampled_thread *thread)
{
    thread->image = 0;
    cpu_timer_delete(&thread->timer);
    buffer_unmap(&thread->buffer);
}

struct snapshotter *thread_snapshotter(struct sampled_thread *thread)
{
    if (!thread->has_snapshotter)
        snapshotter_init(&thread->snapshotter, &thread->buffer, thread->tid);
    thread->has_snapshotter = true;
    return &thread->snapshotter;
}

static void note_end(const struct sampled_thread *thread)
{
    struct thread_entry *entry = thread->buffer.entry;
    entry->end_cpu_ns = cpu_clock_read(thread->tid, CPU_EXACT);
    __atomic_store_n(&entry->end_ns, kernel_clock(CLOCK_MONOTONIC), __ATOMIC_RELEASE);
}

static void end_thread(void *argument)
{
    struct sampled_thread *thread = argument;
    if (!session_is_callers())
        return;
    thread_has_ended = true;
    thread_self = NULL; /* from here on, signals are ignored */
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
    bool has_entry = session_is_sampling() && thread_has_joined(thread);
    thread_leave(thread);
    if (has_entry) {
        struct thread_entry *entry = thread->buffer.entry;
        kernel_call(prctl, PR_GET_NAME, entry->name);
        note_end(thread);
        __atomic_store_n(&entry->state, ENTRY_ENDED, __ATOMIC_RELEASE);
    }
    if (signal_stack_remove(&thread->signal_stack))
        thread_free(thread);
}

bool threads_init(void)
{
    return pthread_key_create(&exit_key, end_thread) == 0 && exit_key < STATIC_KEY_COUNT;
}

/* By the entries, since those of threads that have ended count too. */
bool threads_have_unread_samples(void)
{
    const struct sampler_control *control = session.control;
    for (uint32_t i = 0; i < control->threads_used && i < SAMPLER_THREAD_COUNT; i++) {
        const struct thread_entry *entry = &control->threads[i];
        if (entry->image == session.image && __atomic_load_n(&entry->head, __ATOMIC_RELAXED) !=
                                                 __atomic_load_n(&entry->tail, __ATOMIC_RELAXED))
            return true;
    }
    return false;
}

void threads_note_end(void)
{
    for_each_thread(thread)
    {
        if (thread_has_joined(thread))
            note_end(thread);
    }
}

void threads_delete_timers(void)
{
    for_each_thread(thread) cpu_timer_delete(&thread->timer);
}

void threads_forget_parent(void)
{
    for_each_thread(thread)
    {
        thread->image = 0;
        thread->timer = NO_TIMER;
        thread->buffer.mapping = NULL;
        thread->is_taken = thread == thread_self;
    }
    if (thread_self)
        thread_self->tid = (pid_t)kernel_call(gettid);
}
