/* Why ptrace has refused. Linux gives EPERM for every cause. */
#pragma once

#include <sys/types.h>

#include "base/error.h"

/* The error, with its cure, for a thread of process `pid` that could not be seized. */
struct error *refusal_error(pid_t pid, pid_t tid) must_check;
