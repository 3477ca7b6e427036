/*
 * Gets one of pyweft's libraries into a running process, and hands it a shared file
 * (abi/trace/trace_attach.h). The library may make requests while it starts, so the caller serves
 * those between polls.
 */
#pragma once

#include "abi/seccomp.h"
#include "base/error.h"
#include "target/address_space.h"

struct injected_library {
    const char *file_name; /* as for preload_find_library */
    /* Exported by this library alone. It gets the name of an abstract socket to connect to. */
    const char *entry;
    const struct expected_call *calls; /* that the process's seccomp filters must allow */
    bool enters_containers;            /* its user translates ids, and knows it when it is a copy */
};

/* Fill in the first four, and set `fd` to -1. */
struct attachment {
    pid_t pid;
    const struct injected_library *library;
    int shared_fd;
    uint64_t patience_ns; /* for a thread to come to a point where it can load the library */

    bool forbids_vm_read; /* the filters do; known once attachment_begin has worked */
    int fd;               /* readable when the next poll has something to do */
    bool is_connected, is_done, has_told_of_gil;
    uint64_t start_ns;
};

/*
 * Stops one thread briefly, and has it call the entry. No thread of the process may be under
 * ptrace. `attachment` needs attachment_deinit either way.
 */
struct error *attachment_begin(struct attachment *attachment, struct module_table *modules)
    must_check;

/* Sets `is_done` once the library has answered ATTACH_DONE. It waits only for its thread to end. */
struct error *attachment_poll(struct attachment *attachment) must_check;

void attachment_deinit(struct attachment *attachment);
