/*
 * The functions of libc that the sampling agent stands in for, besides those of agent/exec.h and
 * agent/sandbox.h. They tell it of threads, forks and exits, and hide it from the program.
 */
#pragma once

#include <stdbool.h>

/* A library's constructor has created a thread before the agent had started. */
extern bool wrappers_missed_a_thread;

/* Follows forks, execs and seccomp filters from now on. It uses libc. */
void wrappers_start(void);
