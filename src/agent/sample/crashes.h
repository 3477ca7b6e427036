/*
 * Takes the stack of a thread that a signal of abi/crash.h is about to kill.
 *
 * The agent's handler stands in for the default action only, so a handler of the program's, such as
 * faulthandler's, runs just as it would. This file wraps sigaction and signal, which go on saying
 * SIG_DFL. The handler ends by sending the same signal again, so the process dies with the
 * registers and the siginfo of the crash.
 */
#pragma once

/* Replaces each of those actions that is the default. */
void crashes_start(void);

/* Puts them back. */
void crashes_stop(void);

/* Before an exit or an exec, which must not get ahead of another thread's crash. */
void crashes_give_way(void);
