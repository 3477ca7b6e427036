/* Has a running process load one of pyweft's libraries. */
#pragma once

#include "inject/injector.h"

/*
 * Both start and end with a thread stopped, as by injector_stop. Neither can tell whether the
 * library was loaded: look among the injector's mappings.
 */

/* By its path, unless the process has another file there, or none. */
struct error *load_by_path(struct injector *injector, const char *path, uint64_t patience_ns)
    must_check;

/* From a copy in the process's memory, which leaves nothing in its file system. Needs root. */
struct error *load_copy(struct injector *injector, const char *path, uint64_t patience_ns)
    must_check;

/* A path by which root can open the copy that `pid` has loaded, or NULL. The caller frees it. */
char *loaded_copy_path(pid_t pid);
