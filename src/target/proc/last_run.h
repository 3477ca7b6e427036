/* When a thread left its CPU, also if that was before pyweft started. */
#pragma once

#include <stdint.h>
#include <sys/types.h>

/* By clock_now. The answer is never too early, and is the present if nothing is known. */
uint64_t thread_last_ran_ns(pid_t tid);
