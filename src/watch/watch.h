/* Continuous profiling: one endless recording, which is cut into a capture at each interval. */
#pragma once

#include "record/recording.h"
#include "watch/keeper.h"

/* Fill in `keeper`, `interval_ns` and, as for any recording, the target of `recording`. */
struct watch_session {
    struct keeper keeper;
    uint64_t interval_ns;
    struct recording recording;

    struct output_file output; /* the capture under way, a file in memory */
    int next_fd;               /* during a rotation */
    struct error *error;
};

/* Starts the keeper. Call it before a command is launched. */
struct error *watch_start(struct watch_session *watch) must_check;

/* Records until the target ends or a signal says to stop. */
struct error *watch_run(struct watch_session *watch) must_check;

/* Ends the recording and waits for the keeper, whose failure counts if `error` is NULL. */
struct error *watch_end(struct watch_session *watch, struct error *error) must_check;
