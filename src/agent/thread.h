/*
 * The state of one traced thread. Every hook holds it for as long as it runs:
 *
 *     struct agent_thread *thread = agent_hold();
 *     if (thread) {
 *         agent_enter(thread, function, FRAME_OF_NATIVE, slot, trace_ticks());
 *         agent_release(thread);
 *     }
 *
 * A hook that comes meanwhile, from a signal handler or from code that the agent called, gets NULL
 * and must do nothing.
 */
#pragma once

#include "agent/agent.h"

enum {
    AGENT_VALUES_SIZE = 2048
};

/* The arguments or the result of one call; see values.h. */
struct agent_values {
    uint32_t size;
    bool is_full;
    uint8_t bytes[AGENT_VALUES_SIZE];
};

/* The writing end of a ring. A fork clears it, which sends the child down the slow path. */
struct agent_ring {
    uint64_t head;
    uint64_t fast_limit; /* a bare record may be written below this, with nothing else to check */
    uint64_t limit;      /* there is room up to here */
    uint8_t *data;
    struct trace_slot *slot;
    uint64_t lost_since;
    uint32_t lost_exits;
    bool has_lost;
    bool is_scratch;        /* pyweft does not read it; see python/calibration.h */
    uint64_t waiting_since; /* for room, in the current ring_put; or 0 */
    struct ring_speed {     /* see python/speed.h */
        uint64_t next_head, probe_ticks, percent, probes;
    } speed;
};

enum agent_frame_kind {
    FRAME_OF_NOTHING,  /* the floor */
    FRAME_OF_NATIVE,   /* key: the address of its return slot */
    FRAME_OF_PYTHON,   /* key: the interpreter's frame */
    FRAME_OF_CALLABLE, /* key: the interpreter's frame that called it */
};

enum agent_frame_state {
    FRAME_WRITTEN = 1 << 0, /* its entry is in the ring */
    FRAME_PENDING = 1 << 1,
    FRAME_INHERITED = 1 << 2,
    FRAME_ENDED = 1 << 3,       /* it has returned, and goes when the frames above it have */
    FRAME_ABOVE_ENDED = 1 << 4, /* so the next one down may have to go with it */
};

struct agent_frame {
    uintptr_t key;
    uint64_t spare;     /* for whoever opened it */
    const void *result; /* how to find a native call's, if that is recorded */
    uint64_t start;     /* while it is pending */
    struct trace_function function;
    uint8_t kind;         /* enum agent_frame_kind */
    uint8_t state;        /* enum agent_frame_state */
    uint16_t values_size; /* of its arguments, while it is pending */
    bool is_evaluated;    /* a Python call whose end the frame evaluator will report */
    uint32_t values_offset;
    call_scope scope; /* only if there are filters */
};

struct agent_thread {
    union {
        _Alignas(TARGET_PAGE_SIZE) struct agent_ring ring;
        char ring_page[PAGE_SIZE_LIMIT];
    };

    uintptr_t holder;    /* the stack pointer of the hook that holds it, or 0 */
    bool is_calling_out; /* so a hook that comes now is no loss */
    bool is_quiet;       /* nothing more will be written */
    bool is_stale;       /* it is of an earlier trace; see abi/trace/trace_attach.h */

    /* The shadow stack; see stack.h. frames[0] is a floor, and no call. */
    struct agent_frame *top, *frames, *last;
    uint32_t pending;     /* how many frames have an entry that is yet to be written */
    uint8_t *held_values; /* the arguments of those */
    uint32_t held_size, held_capacity;

    bool has_sought_name; /* see python/thread_name.h */
    void *python_state;   /* as of its last event; alive while a Python call is on top */
    struct agent_thread *next;
    void *mapping; /* of the ring */
    struct trace_slot *slot;
    uint32_t serial, image;

    void *native; /* for agent/native. It stays when a later thread takes this state over */
    struct agent_values values;
};

/* Every state that was ever made, by `next`. After a fork, those of other images are dead. */
extern struct agent_thread *agent_threads;

/* NULL until the thread's first hook, and AGENT_NO_THREAD if it cannot be traced. */
extern agent_thread_local struct agent_thread *agent_self;

#define AGENT_NO_THREAD ((struct agent_thread *)1)

struct agent_thread *agent_hold_slowly(uintptr_t stack_pointer);

/* NULL where agent_hold has more to do. */
abi_inline struct agent_thread *agent_hold_if_free(void)
{
    struct agent_thread *thread = agent_self;
    if (unlikely((uintptr_t)thread <= (uintptr_t)AGENT_NO_THREAD ||
                 (thread->holder | thread->is_stale)))
        return NULL;
    thread->holder = agent_stack_pointer();
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
    return thread;
}

/* Still gives the thread after the agent has gone quiet, so that open calls can return. */
abi_inline struct agent_thread *agent_hold(void)
{
    struct agent_thread *thread = agent_hold_if_free();
    return likely(thread) ? thread : agent_hold_slowly(agent_stack_pointer());
}

abi_inline void agent_release(struct agent_thread *thread)
{
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
    thread->holder = 0;
}

/* agent_call_out, for code that may itself be traced. */
void agent_thread_call_out(struct agent_thread *thread, void (*function)(void *), void *context);

/* Empties its shadow stack. */
void agent_stack_reset(struct agent_thread *thread);

/* After a fork: gives it a new ring, and marks its open calls as inherited. False if it is quiet.
 */
bool agent_thread_reopen(struct agent_thread *thread);

/* Before a new trace: each thread will start anew at its next hook. Waits for those in one. */
void agent_threads_make_stale(void);

/* Whether a live thread has its slot there. */
bool agent_threads_use(const struct trace_control *control);
