/* What the agent keeps for each thread of the program, from its first use until the thread ends. */
#pragma once

#include "abi/walk/budget.h"
#include "agent/sample/signal_stack.h"
#include "agent/sample/snapshot.h"

/* When the thread's next CPU sample is due. See ticks.c. */
struct tick_state {
    uint64_t ticks_ns, user_ticks_ns; /* its tick clocks, when last read */
    uint64_t due_ns;                  /* on the first of them */
    uint64_t user_ns_since_perf;      /* since a perf clock last sent a signal */
    uint64_t covered_ns; /* on its CPU clock: what a perf clock has stood for, or has missed */
    uint64_t missed_ns;  /* of that, since its last sample */
    uint64_t perf_pc, perf_sp; /* where the perf clock's last signal came */
    uint64_t counted_faults;   /* see faults.h */
    uint64_t faults_at_kernel_tick;
    bool was_in_kernel; /* at the signal that is being handled */
    bool has_perf_clock;
    struct budget budget;
    uint64_t rests_until_ns;     /* on the CPU clock, after a long walk */
    uint64_t sleeps, off_cpu_ns; /* when its sleeps were last counted */
};

struct sampled_thread {
    struct sampled_thread *next; /* among all that the process has, taken or not */
    uint32_t is_taken;
    pid_t tid;

    /* For a thread that has yet to start. */
    void *(*routine)(void *);
    void *argument;

    struct signal_stack signal_stack;

    /* The rest belongs to the recording of this image, and is unused while that is 0. */
    uint64_t image;
    struct tick_state ticks;
    struct sample_buffer buffer;
    int timer;
    bool is_busy; /* writing to the buffer, so a signal must not */
    bool has_snapshotter;
    struct snapshotter snapshotter;
};

#define thread_local_variable __thread __attribute__((tls_model("initial-exec")))

extern thread_local_variable struct sampled_thread *thread_self;
extern thread_local_variable bool thread_has_ended; /* so it must not be adopted again */

/* Once, before the rest. It uses libc. */
bool threads_init(void);

/* Room for a thread, or NULL. It is for thread_adopt, or else for thread_free. */
struct sampled_thread *thread_allocate(void);
void thread_free(struct sampled_thread *thread);

/* Makes it the calling thread's, until that ends. `context` is that of a signal, or NULL. */
void thread_adopt(struct sampled_thread *thread, ucontext_t *context);

/* Gives the calling thread an entry in the recording, in place of any in an earlier one. */
bool thread_join(struct sampled_thread *thread);

/* Stops the calling thread's timer, and gives up its buffer. */
void thread_leave(struct sampled_thread *thread);

static inline bool thread_has_joined(const struct sampled_thread *thread)
{
    return thread->image && thread->image == session.image;
}

/* For a thread that has joined. It is set up at the first use, which most threads never come to. */
struct snapshotter *thread_snapshotter(struct sampled_thread *thread);

/* Whether pyweft has yet to read a sample of this process. */
bool threads_have_unread_samples(void);

/* Before an exit or an exec: tells each thread's CPU time. */
void threads_note_end(void);

void threads_delete_timers(void);

/* In the child of a fork, which has none of the timers and buffers, and only the caller. */
void threads_forget_parent(void);
