/* Tells pyweft the name that `threading` has for a thread, which the kernel has only from 3.14. */
#pragma once

#include "agent/thread.h"

/* `frame` is any that the thread is running, or NULL. Only the first call with a frame looks. */
void python_name_thread(struct agent_thread *thread, void *frame);

/* A flag of a trace_function, beside those of enum trace_function_flag. */
enum {
    FUNCTION_RENAMES_THREAD = 1 << 15
};

/* Whether `code`, which has that definition, is the setter of Thread.name. */
bool python_renames_thread(const void *code, const struct trace_definition *head, const char *text);

/* `frame` is a call of that setter, which is just beginning. It may rename any thread. */
void python_rename_thread(struct agent_thread *thread, void *frame);
