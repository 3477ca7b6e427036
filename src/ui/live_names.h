/* Demangles the names of a growing capture in place. A whole naming pass would be too slow. */
#pragma once

#include "capture/read/reader.h"

/* A zeroed one has done nothing yet. */
struct live_names {
    size_t frames_done;
    struct map cython_modules; /* module id -> struct cython_names */
    struct map tables;         /* module id -> struct table_names */
};

void live_names_deinit(struct live_names *names);

/* Sees to the frames that are new since the last call. */
void live_names_update(struct live_names *names, struct capture *capture);
