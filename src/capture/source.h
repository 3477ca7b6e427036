/*
 * Notes in a capture which file a path in a target's code stands for. Only the recorder can tell:
 * the path may be relative, in a container, or another file's by the time the capture is viewed.
 */
#pragma once

#include <sys/types.h>

#include "base/files/root.h"
#include "capture/write/writer.h"

enum {
    SOURCE_SIZE_LIMIT = 2 << 20
};

/* Stands for the hash of a file that its process may have had no right to read. */
enum {
    SOURCE_HASH_WITHHELD = 0
};

/* True only the first time that process `pid` gives `file` as that of a Python function. */
bool capture_is_new_source(struct capture_writer *writer, pid_t pid, string_id file);

/* Writes nothing if `file` names no source file, or if the process has ended. */
void capture_note_source(struct capture_writer *writer, pid_t pid, string_id file);

/* Keeps `file` out of views, unless everyone may read it, or another process has it noted. */
void capture_withhold_source(struct capture_writer *writer, string_id file);

/* Whether the capture has the user that `pid` had when it ended, and how to say that it has. */
bool capture_has_last_user(const struct capture_writer *writer, pid_t pid);
void capture_set_has_last_user(struct capture_writer *writer, pid_t pid);

/* For struct capture_source. */
uint64_t source_hash(struct str text);

/* A target may name any file, so only what looks like code is taken. `text` ends with a NUL. */
bool source_is_code(const char *path, struct str text);

/* How many of the directories that end the absolute `path` are packages: 1 for /srv/app/db.py. */
uint32_t source_package_depth(struct root root, const char *path);
