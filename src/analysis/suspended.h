/*
 * The time of suspended tasks and greenlets (capture/suspended.h) in views of wall time. It is
 * added to that of the threads, under a root of its own, except where threads are told apart.
 */
#pragma once

#include "analysis/view.h"

/* Start with {.view = ...}. */
struct suspended_pass {
    struct view *view;
    bool any_mode; /* set it to have what --mode wall shows, whatever the view's mode */
    bool is_idle;  /* with that: --mode active would leave the last value out */
    bool has_begun, has_values;
    struct capture_events events;
    uint8_t *activity; /* by stack, for --mode active */
    struct map rooted; /* for call_tree_graft */
};

void suspended_pass_deinit(struct suspended_pass *pass);

/* The next value that the view shows, and its node among the view's stacks. */
bool suspended_pass_next(struct suspended_pass *pass, struct capture_value *value, node_id *node);
