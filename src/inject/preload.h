/* Getting the agent into a command that pyweft starts. */
#pragma once

#include "abi/loadable.h"
#include "base/error.h"
#include "base/vector.h"

/* Fails, with the cure, if `program` is one that the loader would not put the agent into. */
struct error *preload_check_program(const char *program) must_check;

/* For one that program_obstacle has found: what follows "it", as in "is setuid". */
const char *preload_obstacle_text(enum load_obstacle obstacle);

#define AGENT_NAME "libpyweft-agent.so"

/* One that is installed with pyweft, such as AGENT_NAME. The caller frees `path`. */
struct error *preload_find_library(const char *name, char **path) must_check;

struct preloaded_library {
    char *path;
    char *entry; /* for LD_PRELOAD, which cannot hold every path */
    int fd;      /* that `entry` names, if it is not the path */
};

/* `library` needs preloaded_library_deinit either way, which accepts a zeroed one. */
struct error *preloaded_library_init(struct preloaded_library *library, const char *name)
    must_check;
void preloaded_library_deinit(struct preloaded_library *library);

/* The whole variable, with `entry` added to what it holds in the environment. The caller frees it.
 */
char *preload_list_with(const char *entry);

/* What gets a library into a command that is ready to start. A zeroed one is for none. */
struct preloading {
    char entry[PATH_MAX]; /* for LD_PRELOAD */
    char variable[256];   /* NAME=VALUE */
};

/* pyweft's environment, with what loads the agent and leads it to `address`. */
struct preload {
    VECTOR(char *) environment; /* ends with NULL */
    struct preloaded_library agent;
};

/* `preload` needs preload_deinit either way. */
struct error *preload_init(struct preload *preload, const char *address) must_check;

/* Accepts a zeroed one. */
void preload_deinit(struct preload *preload);
