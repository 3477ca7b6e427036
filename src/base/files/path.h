/*
 * Paths that someone else has a say in. They are followed one name at a time, each from the
 * descriptor of the last, so nothing can be swapped between a check and its use.
 *
 * All give an O_PATH descriptor, or -1 with errno set.
 */
#pragma once

#include "base/error.h"
#include "base/files/user.h"

/* The errno for a link that is not followed: it leads to something that its owner does not own. */
#define EPLANTED EXDEV

/* For where pyweft writes. As root, it fails with EPLANTED at such a link of another user. */
int path_open(const char *path);

/* The same for the directory that holds the last name of `path`. */
int path_open_parent(const char *path);

/* The same for a directory, which is made with `mode` if it is missing. */
int path_make_directory(const char *path, mode_t mode);

/* And with the directories above it, which get the usual mode. */
int path_make_directories(const char *path, mode_t mode);

/* The same, but fails with EPERM where another user could change what the path leads to. */
int path_make_own_directories(const char *path, mode_t mode);

/* As unlink, by the rule of path_open. */
int path_unlink(const char *path);

/* As error_errno, with words for EPLANTED. */
struct error *path_error(int errnum, const char *action, const char *path) must_check;

/* For what a target names: neither a link nor ".." leads out of the directory `root`. */
int path_open_in_root(int root, const char *path);

/* The same, if the modes of the file and of the directories on the way let `user` read it. */
int path_open_for_user(int root, const char *path, struct user_ids user);

static inline bool is_same_file(const struct stat *a, const struct stat *b)
{
    return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}
