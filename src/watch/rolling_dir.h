/*
 * A directory of files named by time, such as 20261225T094633.123Z.weft, kept within a size by
 * deleting the oldest. Only names that begin with such a time and end with the directory's
 * extension are ever counted or deleted.
 */
#pragma once

#include <stdint.h>

#include "base/error.h"
#include "base/str.h"
#include "base/vector.h"

struct rolling_dir {
    const char *directory, *extension;
    uint64_t budget; /* bytes on disk */
};

typedef VECTOR(char *) path_list;

void path_list_deinit(path_list *list);

/* Makes the directory, private, and those above it. Fails if it cannot be written. */
struct error *rolling_dir_prepare(const struct rolling_dir *dir) must_check;

/* Oldest first. */
path_list rolling_dir_list(const struct rolling_dir *dir);

/* Deletes the oldest files until one of `size` bytes fits, or none is left. Returns how many. */
size_t rolling_dir_make_room(const struct rolling_dir *dir, uint64_t size);

/*
 * Adds a file, which is whole and on disk before it takes its name. If another writer has the name
 * of that time, it takes the next free millisecond. A directory that has gone is made again.
 */
struct error *rolling_dir_add(const struct rolling_dir *dir, uint64_t wall_ns, struct str contents)
    must_check;

/* Replaces one of its files, in one step. */
struct error *rolling_dir_replace(const char *path, struct str contents) must_check;
