/* Finds which file or module of one run is which of another, wherever each was installed. */
#pragma once

#include <stdint.h>

#include "capture/read/reader.h"

struct matched_path {
    struct str whole;
    bool is_current; /* of the second run */
    bool is_module;
    const struct capture *capture;
    uint32_t partner; /* the result: an index plus 1, or 0 */
};

/* A run must not have a path twice. */
void match_paths(struct matched_path *paths, size_t count);

/* Whether it names a notebook's cell, which gets another name whenever it is edited. */
bool path_is_cell(const char *path);
