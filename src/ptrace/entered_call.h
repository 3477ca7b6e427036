/*
 * On AArch64 a system call's result takes the place of its first argument, and the kernel shows no
 * copy of that to a tracer. So a call can be started again only if it was seen before it returned.
 * Where arch_settles_calls_early is false, none of this is needed and none of it does anything.
 */
#pragma once

#include "ptrace/arch.h"

/* A zeroed one is no call. */
struct entered_call {
    long number;
    uint64_t sp, pc, first_argument;
};

/* Notes the call in which the thread is blocked, if it is. */
void entered_call_peek(struct entered_call *entered, pid_t tid);

/* For each system call stop. */
void entered_call_follow(struct entered_call *entered, pid_t tid);

/* Gives the call of `stopped` its first argument back, if it is the one that was seen. */
void entered_call_recall(const struct entered_call *entered, struct stopped_thread *stopped);
