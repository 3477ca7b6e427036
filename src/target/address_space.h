/* Which module holds the code at each address of one process. */
#pragma once

#include "target/memory.h"
#include "target/module.h"

struct mapping {
    uint64_t start, end;
    uint64_t bias; /* run-time address minus the module's own */
    struct module *module;
};

/* A zeroed one is empty. */
struct address_space {
    VECTOR(struct mapping) mappings; /* executable ones only, ascending */
    uint64_t version;                /* changes whenever they do */
    uint64_t main_stack_top;         /* or 0 */

    /* For unwind/detours.c. Its owner sets `memory`, which it keeps, and which is not copied. */
    struct memory memory;
    struct map *return_addresses; /* there is one if there is a mapping */
};

void address_space_deinit(struct address_space *space);

/* For fork. `copy` must be empty. */
void address_space_copy(const struct address_space *space, struct address_space *copy);

/* Adds code from `offset` in the module's file, in place of whatever it overlaps. */
void address_space_map(struct address_space *space, struct module *module, uint64_t start,
                       uint64_t end, uint64_t offset);

/*
 * Loaders that want huge pages put a copy of a file's code in its place, in memory that names no
 * file. The file's next mapping, `after`, still tells what belongs there. If some of the range is
 * `module`'s code by that, adds that part and returns true.
 */
bool address_space_map_moved(struct address_space *space, struct module *module, uint64_t start,
                             uint64_t end, const struct map_line *after);

/* As address_space_map, for an executable mapping of a live process. */
void address_space_add(struct address_space *space, struct module_table *modules, pid_t pid,
                       const struct map_line *line);

/* Adds what /proc lists for thread `tid` of process `pid`. False if it lists nothing. */
bool address_space_refresh(struct address_space *space, struct module_table *modules, pid_t pid,
                           pid_t tid);

/* NULL if there is no code there. Valid until the space changes. */
const struct mapping *address_space_find(const struct address_space *space, uint64_t address);
