/*
 * A signal handler that interrupts a hook finds the thread held. Its calls are noted here, and the
 * interrupted hook writes them when it is done. The core has counted them as lost until then.
 */
#pragma once

#include "abi/trace/patch_plan.h"
#include "agent/thread.h"

extern agent_thread_local uint32_t deferred_count;

/* After an agent_hold that failed: whether a signal is the reason. */
abi_inline bool deferred_is_possible(void)
{
    const struct agent_thread *thread = agent_self;
    return (uintptr_t)thread > (uintptr_t)AGENT_NO_THREAD && !thread->is_calling_out &&
           thread->ring.slot;
}

/* Only if it is possible. False if the call will not be recorded. */
bool deferred_enter(const struct planned_function *function, uintptr_t key, uintptr_t spare);

void deferred_exit(uintptr_t key);

void deferred_write(void);

/* Calls that were deferred during a Python hook are out of order by now, and stay lost. */
abi_inline struct agent_thread *native_hold(void)
{
    struct agent_thread *thread = agent_self;
    if (unlikely(deferred_count) && thread != AGENT_NO_THREAD && !thread->holder)
        deferred_count = 0;
    return agent_hold();
}

abi_inline void native_release(struct agent_thread *thread)
{
    agent_release(thread);
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
    if (unlikely(deferred_count))
        deferred_write();
}
