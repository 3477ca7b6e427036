/* The rank of a process in a distributed job, as its launcher has put it in the environment. */
#pragma once

#include <stdint.h>
#include <sys/types.h>

/* Both give the rank plus 1, or 0 if there is none. */
uint32_t rank_of_self(void);
uint32_t rank_of_process(pid_t pid);
