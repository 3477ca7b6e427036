/* The root directory of a process: where the paths that its files name are followed. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

/* A zeroed one is pyweft's own. Copies share the descriptors. */
struct root {
    bool is_foreign;
    int fd;
    int mounts_fd; /* its mount namespace, without which the mounts below go with the last process
                    */
};

/* A foreign one that is out of reach. Nothing is found in it. */
#define ROOT_LOST ((struct root){true, -1, -1})

static inline bool root_is_lost(struct root root)
{
    return root.is_foreign && root.fd < 0;
}

/* Lost if the process has gone, or may not be looked at. Needs root_deinit. */
struct root root_of_process(pid_t pid);
void root_deinit(struct root *root);

/* A lost one equals none. */
bool root_equal(struct root a, struct root b);

/* An O_PATH descriptor, or -1. */
int root_find(struct root root, const char *path);

/* As file_open_regular. */
int root_open_regular(struct root root, const char *path);

/*
 * /proc gives the paths of a process in a chroot from outside. This is the end of such a path that
 * lies inside, or all of a path that does not lead there.
 */
const char *root_inner_path(struct root root, const char *path);

/* As realpath, but a copy of `path` if there is no such file. */
char *root_real_path(struct root root, const char *path);
