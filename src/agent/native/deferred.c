#include "agent/native/deferred.h"

#include "agent/native/frames.h"

enum {
    DEFERRED_LIMIT = 4096
};

struct deferred_event {
    struct trace_function function; /* its id is 0 for an exit */
    uintptr_t key, spare;
    uint64_t ticks;
};

agent_thread_local uint32_t deferred_count;

static bool add_event(struct agent_thread *thread, struct deferred_event event, uint32_t limit)
{
    if (!thread->native)
        thread->native = agent_map(DEFERRED_LIMIT * sizeof event);
    if (!thread->native || deferred_count >= limit)
        return false;
    uint32_t index = __atomic_fetch_add(&deferred_count, 1, __ATOMIC_RELAXED);
    if (index < DEFERRED_LIMIT)
        ((struct deferred_event *)thread->native)[index] = event;
    return true;
}

static void cancel_loss(struct agent_thread *thread)
{
    if (thread->ring.slot && thread->ring.slot->interrupting)
        __atomic_sub_fetch(&thread->ring.slot->interrupting, 1, __ATOMIC_RELAXED);
}

/* Entries get half of the room, so that each has some for its exit. */
bool deferred_enter(const struct planned_function *function, uintptr_t key, uintptr_t spare)
{
    struct trace_function bare = {function->id, function->marks, 0};
    return function->id &&
           add_event(agent_self, (struct deferred_event){bare, key, spare, trace_ticks()},
                     DEFERRED_LIMIT / 2);
}

void deferred_exit(uintptr_t key)
{
    struct agent_thread *thread = agent_self;
    if (!deferred_is_possible())
        return;
    cancel_loss(thread);
    add_event(thread, (struct deferred_event){.key = key, .ticks = trace_ticks()}, DEFERRED_LIMIT);
}

static void write_event(struct agent_thread *thread, const struct deferred_event *event,
                        size_t floor)
{
    if (event->function.id) {
        struct agent_frame *frame =
            agent_enter(thread, event->function, FRAME_OF_NATIVE, event->key, event->ticks);
        if (frame)
            frame->spare = event->spare;
        cancel_loss(thread);
        return;
    }
    /* Tail calls return together, and instrumented functions one by one. */
    for (bool goes_on = true;
         goes_on && thread->top > thread->frames + floor && thread->top->key <= event->key;) {
        goes_on = is_thunk(thread->top->spare);
        agent_exit(thread, event->ticks);
    }
}

/* More signals may come meanwhile. */
void deferred_write(void)
{
    for (struct agent_thread *thread; deferred_count && (thread = agent_hold());) {
        const struct deferred_event *events = thread->native;
        size_t floor = (size_t)(thread->top - thread->frames);
        uint32_t done = 0;
        for (uint32_t count = deferred_count; done < count;) {
            for (; done < count; done++) {
                if (done < DEFERRED_LIMIT)
                    write_event(thread, &events[done], floor);
            }
            __atomic_compare_exchange_n(&deferred_count, &count, 0, false, __ATOMIC_RELAXED,
                                        __ATOMIC_RELAXED);
        }
        agent_release(thread);
    }
}
