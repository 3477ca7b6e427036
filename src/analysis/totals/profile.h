/* A view's values, added up by stack in one pass. */
#pragma once

#include "analysis/totals/call_totals.h"
#include "analysis/values.h"

struct profile {
    struct view view;
    struct call_tree tree; /* by site, and not finished; the root has no amount of its own */
    uint64_t total;
    uint64_t count;             /* of the samples or calls that are shown */
    struct value_totals values; /* zeroed if the view shows calls */

    /* If the view shows calls. */
    uint64_t overhead_ns; /* the tracer's own cost, which has been taken out of every figure */
    struct function_calls *functions; /* by function id */
    size_t function_count;
};

/* `shape` applies to a trace. `capture` and `options` must outlive the profile. */
void profile_init(struct profile *profile, const struct capture *capture,
                  const struct view_options *options, enum tree_shape shape);

/* Accepts a zeroed profile. */
void profile_deinit(struct profile *profile);

/* Why it shows nothing, and what to try; or NULL. */
const char *explain_empty_profile(const struct profile *profile);

static inline struct quantity profile_format(const struct profile *profile, uint64_t amount)
{
    return format_amount(profile->view.measure.unit, amount);
}

/*
 * The profile's tree with the sites merged that have the same label. Its keys are sites, renumbered
 * in the order of their labels: `*sites`, to free, leads from each key back to a site.
 */
void profile_by_label(const struct profile *profile, struct call_tree *tree, site_id **sites);
