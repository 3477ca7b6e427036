/*
 * The files that targets run code from. One is opened when its mapping is first seen, and stays
 * open, so it survives deletion and its process. All processes that map it share what is learnt.
 */
#pragma once

#include "base/files/root.h"
#include "capture/read/model.h"
#include "symbols/elf_file.h"
#include "target/jit/jit_files.h"
#include "target/proc/maps.h"

/* What a higher layer has worked out about a module. It is destroyed with the module. */
struct module_cache {
    void *data;
    void (*destroy)(void *data);
};

struct module {
    char *path;           /* as the kernel gives it, or [vdso] or [jit:PID] */
    struct elf_file file; /* `file.elf` is NULL if there is no ELF file to be had */
    struct root root;     /* that its file was found in; the descriptors are the table's */
    size_t outer_size;    /* of the part of `path` that leads to the root */
    bool is_anonymous;
    uint64_t device, inode;
    struct timespec modified;
    size_t users;         /* mappings */
    module_id capture_id; /* 0 until a frame of it is written */
    struct module_cache python, unwind, frames, jit;
    uint64_t jit_descriptor; /* see gdb_jit.h */
    bool knows_jit_descriptor;
};

static inline const char *module_inner_path(const struct module *module)
{
    return module->path + module->outer_size;
}

/* An inode that is held open is not reused, but its file may be rewritten. */
bool module_is_current(const struct module *module);

enum {
    ROOT_LIMIT = 64 /* any further one counts as lost */
};

/* A zeroed table is empty. */
struct module_table {
    VECTOR(struct module *) modules; /* oldest first */
    struct jit_table jit;
    VECTOR(struct root) roots; /* the foreign ones, which keep their mounts alive */
    bool holds_no_roots;       /* as nothing will be named from them */
};

void module_table_deinit(struct module_table *table);

/* Closes what nothing maps and the capture has no frame of, and the JIT files of the dead. */
void module_table_drop_idle(struct module_table *table);

/* Lets go of every foreign root. Their modules are in a lost one until they get another. */
void module_table_drop_roots(struct module_table *table);

/* The root of a process, held by the table. */
struct root module_table_root(struct module_table *table, pid_t pid);

/* Gives a module the root of a process that maps it, unless its file came from outside that. */
void module_set_root(struct module *module, struct root root);

/* The module behind a mapping of process `pid`. Count the mapping in `users` before calling again.
 */
struct module *module_table_get(struct module_table *table, pid_t pid, const struct map_line *line);

/* Adds one that has no file yet. */
struct module *module_table_add(struct module_table *table, const char *path);

/* Adds a file that no live process maps, and takes over `fd`. */
struct error *module_table_open(struct module_table *table, int fd, const char *path,
                                struct module **module) must_check;
