/* The columns before each line of a replay, laid out as uftrace's. */
#pragma once

#include "analysis/time/calls.h"
#include "report/printer.h"

enum replay_field {
    REPLAY_DURATION,
    REPLAY_TID,
    REPLAY_ADDRESS,
    REPLAY_TIME,
    REPLAY_DELTA,
    REPLAY_ELAPSED,
    REPLAY_TASK,
    REPLAY_MODULE,
    REPLAY_FIELD_COUNT,
};

enum {
    REPLAY_DEFAULT_FIELDS = 1 << REPLAY_DURATION | 1 << REPLAY_TID
};

/* Parses the value of --output-fields into a bit for each field. */
struct error *replay_parse_fields(const char *text, unsigned *chosen) must_check;

struct replay_columns {
    struct printer *printer;
    const struct view *view;
    unsigned fields;
    size_t tid_width;
    uint64_t *last_ns; /* by thread: the time of its last line */
};

struct replay_line {
    thread_id thread;
    frame_id frame; /* 0 unless it is of a call */
    uint64_t time_ns, duration_ns;
    bool has_duration;
};

void replay_columns_init(struct replay_columns *columns, struct printer *printer,
                         const struct view *view, unsigned chosen);
void replay_columns_deinit(struct replay_columns *columns);

void replay_print_heading(const struct replay_columns *columns);
void replay_print_fields(struct replay_columns *columns, const struct replay_line *line);
