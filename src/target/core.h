/*
 * A core file of any known architecture, the kernel's, gcore's or qemu-user's: the memory, mappings
 * and threads of a process.
 */
#pragma once

#include <sys/procfs.h>

#include "architecture/architecture.h"

/* A range of memory. Its first `stored` bytes were written to the file, which may since be cut. */
struct core_segment {
    uint64_t start, size, offset, stored;
    bool executable;
};

/* A mapped file. A core leaves out the pages that the process had not changed. */
struct core_mapping {
    uint64_t start, end, offset;
    const char *path;
    const struct elf_file *file; /* for the caller to set, once it has found the right one */
};

struct core_thread {
    pid_t tid;
    int signal;
    struct cursor registers; /* the architecture's whole `register_set` */
};

struct core_process {
    pid_t pid, parent;
    uid_t uid;
    gid_t gid;
    char command[ELF_PRARGSZ + 1]; /* its start, with spaces between the arguments */
};

struct core {
    struct elf_file file;
    const struct architecture *arch;
    bool is_native; /* of the host's architecture, and not written by an emulator */
    VECTOR(struct core_segment) segments; /* ascending */
    VECTOR(struct core_mapping) mappings; /* qemu-user lists none: see link_map.h */
    VECTOR(struct core_thread) threads;   /* the one that got the signal comes first */
    struct core_process process;
    uint64_t vdso, main_stack_top, entry, program_name; /* addresses, or 0 */
    uint64_t whole_size;                                /* more than `file.size` if it is cut */
};

/* `core` needs core_deinit either way. */
struct error *core_open(const char *path, struct core *core) must_check;

/* Accepts a zeroed one. */
void core_deinit(struct core *core);

/* NULL if there is none. */
const struct core_segment *core_segment_at(const struct core *core, uint64_t address);

/* The number of bytes read before the first that neither the core nor a mapped file has. */
size_t core_read(const struct core *core, uint64_t address, void *data, size_t size);
