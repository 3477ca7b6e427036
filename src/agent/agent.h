/*
 * The agent: the library that runs inside a traced program.
 *
 * It is compiled without vector registers. Unless a header says otherwise, its functions call no
 * libc and keep errno, so a hook may use them between a caller and its callee. It never allocates
 * with malloc, keeps no descriptor open, and never ends the process.
 */
#pragma once

#include "abi/trace/trace_event.h"
#include "abi/trace/trace_ring.h"
#include "agent/sandbox.h"

#define agent_export __attribute__((visibility("default")))
/* This TLS model never allocates, so a hook or a signal handler may use it. */
#define agent_thread_local _Thread_local __attribute__((tls_model("initial-exec")))
#define likely(condition) __builtin_expect(!!(condition), 1)
#define unlikely(condition) __builtin_expect(!!(condition), 0)

/* The locks of one process. A fork opens them, so what they guard must be sound at each store. */
enum agent_lock {
    LOCK_THREADS,
    LOCK_PYTHON,
    LOCK_NATIVE,
    LOCK_COUNT,
};

/* A page that the kernel clears in the child of any fork, however it was made. */
struct agent_process {
    uint32_t image;
    uint32_t locks[LOCK_COUNT];
    uint64_t stalled_at; /* 1 + the heartbeat at which a wait for pyweft ran out; or 0 */
};

struct agent {
    struct trace_control *control; /* NULL if this process is not traced */
    struct trace_settings settings;
    struct agent_process *process;
    uint32_t image, forked_image;
    bool has_looked;       /* for pyweft in the environment */
    uint64_t attacher;     /* the pid and tid of the only thread that may be held for now; or 0 */
    bool has_native_calls; /* known only if there are filters */
};

extern struct agent agent;

/* Finds pyweft, once. Uses libc. False if this process is not traced. */
bool agent_connect(void);

/* Maps and closes the shared file, and starts a new trace in it. Uses libc. */
bool agent_take_control(int fd);

/* False once pyweft has died or wants no more: then the agent goes quiet. */
static inline bool agent_is_wanted(void)
{
    return agent.control && !__atomic_load_n(&agent.control->is_over, __ATOMIC_RELAXED) &&
           life_is_held(&agent.control->reader);
}

/* Hold the thread (thread.h) first, so that a signal handler cannot come here again. */
void agent_lock(enum agent_lock lock);
void agent_unlock(enum agent_lock lock);

/* Zeroed pages, or NULL. */
void *agent_map(size_t size);
void agent_unmap(void *memory, size_t size);

/* strnlen. */
static inline size_t agent_length(const char *text, size_t limit)
{
    size_t size = 0;
    while (size < limit && text[size])
        size++;
    return size;
}

static inline bool agent_text_starts(const char *text, const char *prefix)
{
    while (*prefix && *text == *prefix)
        text++, prefix++;
    return !*prefix;
}

static inline bool agent_text_is(const char *text, const char *other)
{
    for (; *text == *other; text++, other++) {
        if (!*text)
            return true;
    }
    return false;
}
