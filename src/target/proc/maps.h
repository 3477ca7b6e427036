/* The mappings of a process. */
#pragma once

#include <sys/types.h>

#include "base/buffer.h"
#include "base/vector.h"

#define MAPS_DELETED " (deleted)"

struct map_line {
    uint64_t start, end, offset;
    uint64_t device, inode; /* inode 0: not a file */
    bool executable, is_readable, is_writable, is_shared;
    const char *path; /* may be empty, be in brackets, or end in MAPS_DELETED */
};

/* A zeroed one is empty. */
struct maps {
    struct buffer text; /* holds the paths */
    VECTOR(struct map_line) lines;
};

/* Replaces the contents with /proc/ID/maps. False if that is unreadable or empty. */
bool maps_read(pid_t id, struct maps *maps);

/*
 * Asks an open /proc/ID/maps for the range and inode of the mapping at `address`. Fails with ENOENT
 * if there is none, and with ENOTTY before Linux 6.11.
 */
bool maps_query(int fd, uint64_t address, struct map_line *line);

/* Parses `maps->text`. */
void maps_parse(struct maps *maps);

void maps_deinit(struct maps *maps);
