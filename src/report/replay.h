/* What `pyweft replay` prints: the calls of a trace in order, laid out as uftrace does. */
#pragma once

#include "report/replay_fields.h"

struct replay_options {
    unsigned fields;
    bool source_lines, no_arguments, no_events, no_merge, no_pager;
    struct view_options view;
};

/* Writes to standard output or a pager. A range given as timestamps is turned into offsets. */
struct error *replay_print(const struct capture *capture, struct replay_options *options)
    must_check;
