/*
 * The files in which processes name their JIT code. They are found while a process lives, since its
 * /tmp may be its own, and read when the recording has ended, since they grow.
 */
#pragma once

#include <stdbool.h>
#include <sys/types.h>
#include <time.h>

#include "base/map.h"
#include "base/vector.h"

struct jit_file {
    int fd;
    char *path;
    uint64_t inode;
};

struct jit_process {
    int tmp_fd; /* its /tmp, until a perf map has been found */
    pid_t inner_pid;
    uid_t uid;
    time_t started;
    VECTOR(struct jit_file) files;
};

/* A zeroed table is empty. */
struct jit_table {
    struct map processes; /* by pid */
};

void jit_table_deinit(struct jit_table *table);

/* Forgets the processes that have ended, unless their pids are keys of `wanted`. */
void jit_table_drop_ended(struct jit_table *table, const struct map *wanted);

/* Call it when process or thread `id` maps anonymous code. */
void jit_table_note_code(struct jit_table *table, pid_t id);

/* A compiler announces its jitdump file by mapping it. Takes over `fd`. */
bool is_jitdump_path(const char *path);
void jit_table_add_dump(struct jit_table *table, pid_t id, int fd, const char *path,
                        uint64_t inode);

/* With its perf map among the files, if it has written one. NULL if it was never seen alive. */
const struct jit_process *jit_table_finish(struct jit_table *table, pid_t pid);
