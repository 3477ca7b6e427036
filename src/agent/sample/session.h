/*
 * The sampling agent is the library that runs inside a program under the in-process back end. This
 * is its link to pyweft (abi/sample_channel.h).
 *
 * It starts no thread, never calls malloc and keeps no descriptor open. Unless a
 * header says otherwise, its functions keep errno and may be called in a signal handler.
 */
#pragma once

#include "abi/sample_channel.h"
#include "agent/sample/kernel.h"

struct session {
    struct sampler_control *control; /* NULL if there has been no recording */
    struct process_entry *process;   /* NULL unless this process is in it */
    uint64_t image, main_stack_top;
    pid_t pid;
    bool has_left; /* for good: the agent's system calls are no longer safe here */
};

extern struct session session;

/* Maps and closes the shared file. False if it is not for this process. */
bool session_connect(int fd);

/* Tells pyweft of this process. `argv` may be NULL. */
bool session_join(enum image_origin origin, char **argv);

/* False once pyweft has died or wants no more. */
static inline bool session_is_wanted(void)
{
    const struct sampler_control *control = __atomic_load_n(&session.control, __ATOMIC_ACQUIRE);
    return control && !__atomic_load_n(&control->is_over, __ATOMIC_RELAXED) &&
           life_is_held(&control->reader);
}

static inline bool session_is_sampling(void)
{
    return session_is_wanted() && __atomic_load_n(&session.process, __ATOMIC_ACQUIRE) &&
           !session.has_left;
}

/* False in a child of vfork or of a bare clone, which has its parent's variables. */
static inline bool session_is_callers(void)
{
    return session.pid && !session.has_left && kernel_call(getpid) == session.pid;
}

/* An entry of this process, to be filled in and made ENTRY_LIVE; or NULL. */
struct thread_entry *session_claim_thread(void);

void session_wake_reader(void);

/* Waits a short while, until pyweft has decoded all that this process has written. */
void session_sync(void);

/* Copies what pyweft has found out about the interpreter, if `version` is out of date. */
void session_read_python(struct python_process *python, uint32_t *version);

/* Before a fork, whose child begins with its parent's interpreter. */
void session_prepare_fork(void);
