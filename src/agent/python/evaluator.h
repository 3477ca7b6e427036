/*
 * Python's calls before 3.12.
 *
 * Functions are seen from a frame evaluator (PEP 523), which is cheap, reaches every thread, and is
 * not what profilers, coverage tools and most debuggers use. C callables can be seen only from a
 * thread's profile function, so the evaluator sets that too, in front of any that the program has.
 */
#pragma once

#include "agent/python/python.h"

/* These need the GIL, and may call the interpreter and libc. */
void evaluator_start(struct agent_thread *thread, struct python_interpreter *interpreter);

/* For an interpreter that is running, and may have been hooked for an earlier trace. */
void evaluator_attach(struct agent_thread *thread, struct python_interpreter *interpreter);

/* Takes the hooks out of all threads, if they are in. */
void evaluator_detach(struct python_interpreter *interpreter);

/* If something has replaced the evaluator, the profile function takes over its work. */
void evaluator_check(struct python_interpreter *interpreter);

/* The program is about to set the thread's profile function. */
void evaluator_expect_profiler(struct agent_thread *thread);

/* It has done so. As a pending call, this gives 0. */
int evaluator_restore_profile(void *context);

/* Whether the thread has the agent's profile function, and none of the program's. */
bool evaluator_is_alone(void *state);

/* The rest is shared with the probes, which have an evaluator of their own. */
void *evaluator_get(const struct python_interpreter *interpreter);
void evaluator_set(const struct python_interpreter *interpreter, void *evaluator);

/* Whether a recursion in 3.11 has used a quarter of the C stack, so the evaluator must go. */
bool evaluator_is_too_deep(void);

enum {
    OWNED_BY_THREAD = 0
};

static inline void *evaluator_pass_on(const struct python_interpreter *interpreter, void *state,
                                      void *frame, int throws)
{
    if (python.layout.minor == 8)
        return ((void *(*)(void *, int))interpreter->evaluator)(frame, throws);
    return ((void *(*)(void *, void *, int))interpreter->evaluator)(state, frame, throws);
}

/* Profilers see neither the code of trace functions, nor the call that only makes a generator. */
static inline bool evaluator_sees_call(const void *state, const void *frame, const void *code)
{
    return !FIELD(int, state, python.objects.thread_tracing) &&
           !(python.layout.minor == 11 &&
             FIELD(int, code, python.objects.code_flags) & CODE_IS_RESUMABLE &&
             FIELD(uint8_t, frame, python.layout.frame_owner) == OWNED_BY_THREAD);
}
