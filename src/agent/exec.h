/*
 * Keeps a preloaded library in the programs that its process starts, even with an environment of
 * their own, as by subprocess.run(env=...). It keeps it out of those that it would harm. This file
 * depends on nothing of the agent but sandbox.h.
 */
#pragma once

#include "abi/loadable.h"
#include "abi/seccomp.h"

struct exec_client {
    const char *variable; /* in the environment. It holds "PATH:NAME", of the file to share */
    const struct expected_call *calls; /* what the library needs in the new program */

    /* These may run between vfork and exec. */
    bool (*is_wanted)(void);
    void (*count_refusal)(void); /* a program runs without the library; may be NULL */
    void (*prepare_exec)(void);  /* the last thing before an exec, but not a spawn; may be NULL */
};

/* From now on, programs that this process starts get the library, and `value` in its variable. */
void exec_start(const struct exec_client *client, const char *value);

/* The library's path as LD_PRELOAD has it, less any GLIBC_ONLY_PREFIX; or NULL. Both use libc. */
const char *exec_own_path(void);
