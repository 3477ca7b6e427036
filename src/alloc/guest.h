/*
 * Gets the sampling agent into the target beside a back end that has no use for it: BPF or ptrace.
 * That back end says which processes there are, and the agents' entries are matched to those.
 */
#pragma once

#include "sample/in_process/loader.h"
#include "sample/sampler.h"

struct guest {
    struct link link;
    struct loader loader;
    struct sampler *sampler;
    uint64_t known_ns; /* the back end has taken the forks and execs up to then */
    uint64_t next_check_ns;
    bool is_waiting; /* for the back end to learn of a process */
};

/* `guest` must stay where it is, and needs guest_deinit either way. */
struct error *guest_init(struct guest *guest, struct sampler *sampler, bool may_stop) must_check;
void guest_deinit(struct guest *guest);

/* Before the back end attaches, since a tracer would be in the way. */
void guest_enter(struct guest *guest, pid_t pid, bool launched);

/* Before each turn of the back end. Returns when it wants to be called next. */
uint64_t guest_advance(struct guest *guest, uint64_t now_ns);
