/* `doctor --frame-pointers`: which modules keep them, and how far they lead in real stacks. */
#pragma once

#include "audit/share.h"
#include "audit/stacks.h"

typedef VECTOR(const char *) pattern_list;

struct audit_options {
    double threshold;      /* a percentage */
    pattern_list excluded; /* globs for a module's path, or for its last name */
    const char *sysroot;   /* for cores; or NULL */
};

/* Start with {.options = ...}. */
struct audit {
    const struct audit_options *options;
    VECTOR(struct share) modules;
    VECTOR(struct walked_process) processes;
    size_t left_out; /* modules of other systems and of unknown architectures */
    struct map seen; /* files, by device and inode */
};

void audit_deinit(struct audit *audit);

/* A binary, a wheel, a core, or a directory with the binaries and wheels below it. */
struct error *audit_path(struct audit *audit, const char *path) must_check;

/* Stops the threads that are running for a moment, several times. */
struct error *audit_process(struct audit *audit, pid_t pid) must_check;

/* For the two halves of the above: files.c and process.c. */
bool audit_wants(const struct audit *audit, const char *path);
bool audit_is_new_file(struct audit *audit, int fd);
void audit_add_module(struct audit *audit, const struct frame_tables *tables, const char *path);
struct error *audit_core(struct audit *audit, const char *path) must_check;

size_t audit_count_failures(const struct audit *audit);
