/* Choosing a back end, and starting it on a tree of processes. */
#pragma once

#include "sample/sampler.h"

enum backend_choice {
    BACKEND_AUTO,
    BACKEND_BPF,
    BACKEND_IN_PROCESS,
    BACKEND_PTRACE,
};

/* Under `auto`, says why if it falls back. */
struct error *backend_create(enum backend_choice choice, bool nonblocking, struct tracker *tracker,
                             const struct sampler_options *options, struct sampler **sampler)
    must_check;

/* Attaches to a running process and, if children are followed, to those that it already has. */
struct error *backend_attach_tree(struct sampler *sampler, pid_t pid, pid_t parent_pid) must_check;

/* Tries a back end for real, without sampling anything. NULL if it works here. */
struct error *backend_probe(enum backend_choice choice) must_check;

/* Fails where pyweft may not read memory from outside at all, as in some containers. */
struct error *backend_check_reads(void) must_check;
