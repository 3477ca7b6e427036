/* A capture as the view flags show it: the samples that count, and the visible part of each stack.
 */
#pragma once

#include "analysis/measure.h"
#include "analysis/own_code.h"
#include "analysis/progress.h"
#include "analysis/sites.h"
#include "analysis/span_times.h"
#include "analysis/totals/call_tree.h"
#include "analysis/wait_kinds.h"

/* A frame as a traced call. */
struct callee {
    site_id site;
    uint16_t traits; /* enum frame_trait */
    uint8_t marks;   /* enum call_mark */
    uint8_t kind;    /* enum callee_kind */
};

struct view {
    const struct capture *capture;
    const struct view_options *options;
    struct measure measure;
    struct site_table sites;
    struct call_tree stacks; /* by site, and without times */
    node_id *visible;        /* by the capture's stack id; 0 if no frame is visible */
    node_id nothing_visible; /* stands for such a stack where it must have a node */
    uint64_t from_ns, to_ns; /* the time range, on the capture's clock */
    struct progress progress;
    struct own_code own;
    struct wait_kinds waits;
    bool *in_focus; /* by the capture's stack id; NULL without --focus */

    bool *is_in_span;      /* by label set, with --span or --slowest; or NULL */
    span_times span_times; /* likewise */
    bool *is_in_cgroup;    /* by process; NULL without --cgroup */

    /* With --by-label. */
    site_id *label_sites; /* by label set; 0 if it lacks that key */
    struct map labelled;  /* for call_tree_graft */

    /* For calls.h. */
    bool shows_calls; /* rather than samples, where only one of them can show */
    enum frame_level call_level;
    struct call_filter call_filter; /* that of the options, with --focus */
    bool tells_above_python;        /* set it to have `above_python` in items */
    struct callee *callees;         /* by frame; NULL without calls */
};

/* `capture` and `options` must outlive the view. */
void view_init(struct view *view, const struct capture *capture,
               const struct view_options *options);

/* Accepts a zeroed view. */
void view_deinit(struct view *view);

/* The frames level that is in effect. */
static inline enum frame_level view_level(const struct view *view)
{
    return view->shows_calls ? view->call_level : view->options->frames;
}

static inline uint64_t view_clamp(const struct view *view, uint64_t time_ns)
{
    return MIN(MAX(time_ns, view->from_ns), view->to_ns);
}

/* As frame_traits, with TRAIT_OWN. */
unsigned view_frame_traits(struct view *view, const struct capture_frame *frame);

static inline bool view_has_stack(const struct view *view, stack_id stack)
{
    return !view->in_focus || view->in_focus[stack];
}

/* The one definition of what a mode counts. */
static inline bool view_counts(const struct view *view, enum view_mode mode,
                               const struct capture_sample *sample)
{
    return mode_counts(mode, sample) &&
           !(mode == MODE_ACTIVE && wait_is_idle(&view->waits, sample));
}

/* The node that a sample or a value counts for, which is never 0. It may add to the stacks. */
node_id view_stack(struct view *view, stack_id stack, label_set_id labels);

/* Whether a node of the stacks is inlined, and its visible caller is in the same module. */
bool view_is_inlined(const struct view *view, node_id id);

bool view_has_thread(const struct view *view, thread_id id);

/* Whether it is on one of the view's threads, reaches into its time range, and is in its spans. */
bool view_has_event(const struct view *view, const struct capture_event *event);

/* Those of its threads and time that it chooses. `spans` needs spans_deinit. */
struct spans;
void view_find_spans(const struct view *view, struct spans *spans);

/* Why a sample is left out, in the order of the checks. */
enum verdict {
    VERDICT_SHOWN,
    VERDICT_OTHER_THREAD,
    VERDICT_OTHER_TIME,
    VERDICT_OTHER_STACK,
    VERDICT_OTHER_MODE,
    VERDICT_COUNT,
};

/* Whether --mode wall would show it. */
static inline bool is_shown_in_some_mode(enum verdict verdict)
{
    return verdict == VERDICT_SHOWN || verdict == VERDICT_OTHER_MODE;
}

/* Also clips a wait to the time range. */
enum verdict view_judge(const struct view *view, struct capture_sample *sample);
enum verdict view_judge_value(const struct view *view, const struct capture_value *value);

/* The shown time of each of the capture's stacks, as an array to free. Adds it all to `*total_ns`.
 */
uint64_t *view_time_by_stack(const struct view *view, uint64_t *total_ns);
