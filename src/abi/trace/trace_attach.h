/*
 * Attaching to a running process. pyweft has one of its threads load the agent and call
 * ATTACH_ENTRY with the name of an abstract socket. That starts a thread, which connects, is sent
 * the shared file, sets the hooks, answers with one byte and its own id, and ends.
 *
 * The agent is never unloaded. It goes quiet, and the next attach gives it a new shared file.
 */
#pragma once

#include "abi/trace/trace_event.h"

#define ATTACH_ENTRY "pyweft_attach"

enum {
    ATTACH_NAME_SIZE = 64
};

enum attach_answer {
    ATTACH_DONE = 1,
    ATTACH_TAKEN, /* another pyweft is tracing the process */
    ATTACH_FAILED,
};

/* Code that other threads may be running is changed between these two. */
enum attach_request {
    ASK_PAUSE =
        ASK_NATIVE - 2, /* nothing -> a 0 and each other thread's PC, or nothing on failure */
    ASK_RESUME,
};
