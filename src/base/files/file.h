/* Whole reads and writes. Each returns false with errno set when it fails. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"
#include "base/files/user.h"

bool file_write_all(int fd, const void *data, size_t size);

/* NFS and FUSE may report a full disk only when a file is closed. This asks, and keeps it open. */
bool file_check_writes(int fd);

/* Fails with ENODATA if the file ends first. */
bool file_read_at(int fd, uint64_t offset, void *data, size_t size);

/* Appends the first `size` bytes of `from` to `to`. Fails with ENODATA if it has fewer. */
bool file_copy(int from, uint64_t size, int to);

/* Appends the rest of the file to `contents`. Fails with EFBIG past `limit` bytes. */
bool file_read_all(int fd, size_t limit, struct buffer *contents);

/* The same for a path. */
bool file_read_path(const char *path, size_t limit, struct buffer *contents);

/*
 * Opens for reading, or gives -1. EINVAL for a pipe, a device or a file of /proc or /sys, whose
 * opening or reading may block or act.
 */
int file_open_regular(const char *path);

/* The same for an O_PATH descriptor, which it takes over, or for -1. */
int file_open_handle(int handle);

/* The same for a path inside the directory `root`, if `user` may read it. */
int file_open_as(int root, const char *path, struct user_ids user);

/* Opens what an O_PATH descriptor stands for, whatever it is. */
int file_reopen(int handle, int flags);

/* `name` shows only in /proc. */
struct error *file_create_in_memory(const char *name, int *fd) must_check;
