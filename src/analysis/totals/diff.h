/* Two profiles of the same view, side by side. match_functions.h pairs their functions. */
#pragma once

#include "analysis/totals/profile.h"
#include "base/text/units.h"

#define NOT_DRAWN_NAME "[frames not drawn]"

struct diff_side {
    struct profile profile;
    struct call_tree tree; /* by the diff's keys, and finished */
    site_id *sites;        /* by key: one of the function's, or 0 if this side lacks it */
    struct key_amounts *amounts;
    uint64_t *calls;
};

struct diff {
    struct view_options options;
    struct diff_side base, current;
    size_t key_count; /* keys count from 1, in the order of names */
    struct buffer
        *places;      /* by key: the short file or module, with the first line among namesakes */
    uint32_t gap_key; /* of NOT_DRAWN_NAME, for whoever shortens the trees */
    bool by_line;     /* keys are lines, and not functions */
    bool normalizes;
    double scale; /* of the base's amounts */
};

struct diff_choices {
    bool normalize, by_line;
};

/* The captures and what `options` points to must outlive the diff. It needs diff_deinit either way.
 */
struct error *diff_init(struct diff *diff, const struct capture *base,
                        const struct capture *current, const struct view_options *options,
                        struct diff_choices choices) must_check;

/* Accepts a zeroed diff. */
void diff_deinit(struct diff *diff);

/* As they are now, or else as they were. */
const struct function *diff_function(const struct diff *diff, uint32_t key);
const struct site *diff_site(const struct diff *diff, uint32_t key);

struct change {
    uint64_t base, current; /* the base's is scaled */
    int64_t amount;
    bool within_noise; /* never if both sides are exact */
    uint64_t noise;    /* the largest change that would be */
};

struct change diff_change(const struct diff *diff, uint64_t base, uint64_t current);

/*
 * For a change within noise: how long each recording would have to be to tell it from noise. A
 * change of less than 1% is taken as 1%, and the result is 0 if that is told already.
 */
uint64_t diff_settling_time(const struct diff *diff, struct change change);

static inline struct change diff_whole_change(const struct diff *diff)
{
    return diff_change(diff, diff->base.profile.total, diff->current.profile.total);
}

/* Whether either side is sampled, so that a change may be noise. */
static inline bool diff_is_sampled(const struct diff *diff)
{
    return diff->base.profile.view.measure.period || diff->current.profile.view.measure.period;
}
