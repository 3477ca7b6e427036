#include "analysis/totals/diff.h"

#include <math.h>

#include "analysis/describe.h"
#include "analysis/totals/match_functions.h"
#include "analysis/totals/match_lines.h"
#include "base/cleanup.h"

/* Standard deviations. With hundreds of functions compared, two would be passed by chance. */
#define NOISE_LIMIT 3.0

static void add_up(struct diff_side *side, const uint32_t *keys, size_t key_count)
{
    call_tree_regroup(&side->profile.tree, keys, &side->tree);
    call_tree_finish(&side->tree, ORDER_BY_KEY);
    side->amounts = call_tree_amounts(&side->tree, key_count);
    side->calls = xcalloc(key_count, sizeof *side->calls);
    vector_for_each(node, &side->tree.nodes)
        side->calls[node->key] += node->calls;
}

/* Whether the two would look alike without their first lines. */
static bool are_namesakes(const struct diff *diff, const struct short_path *paths, uint32_t a,
                          uint32_t b)
{
    return a && b < diff->key_count && str_equal(paths[a].whole, paths[b].whole) &&
           str_equal(diff_function(diff, a)->name, diff_function(diff, b)->name);
}

static struct short_path side_path(const struct diff_side *side, uint32_t key)
{
    return function_path(site_function(&side->profile.view.sites, side->sites[key]));
}

/* A function that is gone goes by the present path of its file, if its neighbours tell that. */
static void find_paths(const struct diff *diff, struct short_path *paths)
{
    cleanup(intern_deinit) struct intern_table old_paths = {0};
    cleanup(map_deinit) struct map survivors = {0}; /* old path -> a key that both sides have */
    for (uint32_t key = 1; key < diff->key_count; key++) {
        if (diff->base.sites[key] && diff->current.sites[key])
            map_put(&survivors, intern(&old_paths, side_path(&diff->base, key).whole, NULL), key);
    }
    for (uint32_t key = 1; key < diff->key_count; key++) {
        uint32_t present = key;
        if (!diff->current.sites[key])
            present = (uint32_t)map_get(
                &survivors, intern(&old_paths, side_path(&diff->base, key).whole, NULL));
        paths[key] = present ? side_path(&diff->current, present) : side_path(&diff->base, key);
    }
}

/* Each side has told its own paths apart, but one that is gone may look like one that is new. */
static void name_places(struct diff *diff)
{
    auto_free struct short_path *paths = xcalloc(diff->key_count, sizeof *paths);
    find_paths(diff, paths);
    source_paths_tell_apart(paths + 1, diff->key_count - 1);
    diff->places = xcalloc(diff->key_count, sizeof *diff->places);
    for (uint32_t key = 1; key < diff->key_count; key++) {
        uint32_t line = diff_function(diff, key)->first_line;
        buffer_put(&diff->places[key], paths[key].shown.data, paths[key].shown.size);
        if (diff->by_line)
            buffer_printf(&diff->places[key], ":%u", diff_site(diff, key)->line);
        else if (line && (are_namesakes(diff, paths, key - 1, key) ||
                          are_namesakes(diff, paths, key, key + 1)))
            buffer_printf(&diff->places[key], ":%u", line);
    }
}

static void compare(struct diff *diff)
{
    struct diff_side *sides[] = {&diff->base, &diff->current};
    struct site_table *tables[] = {&diff->base.profile.view.sites,
                                   &diff->current.profile.view.sites};
    site_id gap = site_of_gap(tables[0], NOT_DRAWN_NAME);
    site_of_gap(tables[1], NOT_DRAWN_NAME);
    uint32_t *by_function[2];
    diff->key_count = match_functions(tables[0], tables[1], by_function) + 1;
    diff->gap_key = by_function[0][site_get(tables[0], gap)->function];
    uint32_t *keys[2];
    for (size_t i = 0; i < 2; i++) {
        keys[i] = xcalloc(tables[i]->sites.size, sizeof *keys[i]);
        for (site_id id = 1; id < tables[i]->sites.size; id++)
            keys[i][id] = by_function[i][site_get(tables[i], id)->function];
        free(by_function[i]);
    }
    if (diff->by_line)
        diff->key_count =
            match_lines((const struct profile *[]){&sides[0]->profile, &sides[1]->profile}, keys) +
            1;
    for (size_t i = 0; i < 2; i++) {
        sides[i]->sites = xcalloc(diff->key_count, sizeof(site_id));
        for (site_id id = 1; id < tables[i]->sites.size; id++)
            sides[i]->sites[keys[i][id]] = id;
        add_up(sides[i], keys[i], diff->key_count);
        free(keys[i]);
    }
    name_places(diff);
}

struct error *diff_init(struct diff *diff, const struct capture *base,
                        const struct capture *current, const struct view_options *options,
                        struct diff_choices choices)
{
    *diff = (struct diff){.options = *options,
                          .by_line = choices.by_line,
                          .normalizes = choices.normalize,
                          .scale = 1};
    diff->options.no_lines = !choices.by_line;
    profile_init(&diff->base.profile, base, &diff->options, TREE_WHOLE);
    profile_init(&diff->current.profile, current, &diff->options, TREE_WHOLE);
    const struct profile *profiles[] = {&diff->base.profile, &diff->current.profile};
    if (profiles[0]->view.shows_calls != profiles[1]->view.shows_calls) {
        return error_cure(error_new("cannot compare samples with traced calls"),
                          "make both captures with 'pyweft record', or both with 'pyweft trace'");
    }
    if (choices.by_line && profiles[0]->view.shows_calls)
        return error_cure(error_new("traces are compared by function"), "leave out --lines");
    for (size_t i = 0; i < 2; i++) {
        const char *empty = explain_empty_profile(profiles[i]);
        if (empty)
            return error_new("nothing to compare in %s: %s", profiles[i]->view.capture->path,
                             empty);
    }
    if (strcmp(profiles[0]->view.measure.unit, profiles[1]->view.measure.unit) != 0) {
        return error_new("cannot compare %s with %s", profiles[0]->view.measure.unit,
                         profiles[1]->view.measure.unit);
    }
    if (choices.normalize && profiles[0]->total)
        diff->scale = (double)profiles[1]->total / (double)profiles[0]->total;
    compare(diff);
    return NULL;
}

static void side_deinit(struct diff_side *side)
{
    free(side->sites);
    free(side->amounts);
    free(side->calls);
    call_tree_deinit(&side->tree);
    profile_deinit(&side->profile);
}

void diff_deinit(struct diff *diff)
{
    for (size_t key = 0; key < diff->key_count; key++)
        buffer_deinit(&diff->places[key]);
    free(diff->places);
    side_deinit(&diff->base);
    side_deinit(&diff->current);
}

const struct function *diff_function(const struct diff *diff, uint32_t key)
{
    const struct diff_side *side = diff->current.sites[key] ? &diff->current : &diff->base;
    return site_function(&side->profile.view.sites, side->sites[key]);
}

const struct site *diff_site(const struct diff *diff, uint32_t key)
{
    const struct diff_side *side = diff->current.sites[key] ? &diff->current : &diff->base;
    return site_get(&side->profile.view.sites, side->sites[key]);
}

/* A recorder that falls behind takes fewer samples than the period says, and weighs them more. */
static double sample_weight(const struct profile *profile, uint64_t amount)
{
    const struct measure *measure = &profile->view.measure;
    /* Large blocks are exact, and no part of a profile varies more than the whole. */
    if (measure->memory)
        return fmin((double)profile->values.coarsest,
                    profile->values.variance / (double)MAX(amount, 1));
    /* Waits, and large values, are taken whole, so their mean says nothing of the sampling. */
    if (measure->source != SOURCE_SAMPLES || profile->view.options->mode == MODE_WALL ||
        profile->view.options->mode == MODE_ACTIVE)
        return (double)measure->period;
    return fmax((double)measure->period, (double)profile->total / (double)profile->count);
}

struct change diff_change(const struct diff *diff, uint64_t base, uint64_t current)
{
    double scaled = (double)base * diff->scale;
    struct change change = {.base = (uint64_t)llround(scaled), .current = current};
    change.amount = (int64_t)(current - change.base);
    /* The variance of the difference, if both sides sample the same amount at their own rates. */
    double variance = scaled * sample_weight(&diff->current.profile, current) +
                      (double)current * sample_weight(&diff->base.profile, base) * diff->scale;
    change.noise = (uint64_t)(NOISE_LIMIT * sqrt(variance));
    change.within_noise =
        diff_is_sampled(diff) && fabs((double)change.amount) <= NOISE_LIMIT * sqrt(variance);
    return change;
}

/* Noise falls with the square root of the time. Twice the bare minimum makes an answer likely. */
uint64_t diff_settling_time(const struct diff *diff, struct change change)
{
    double wanted = fmax(fabs((double)change.amount), (double)change.base / 100);
    if (!change.within_noise || wanted == 0 || (double)change.noise < wanted)
        return 0;
    double factor = 2 * pow((double)change.noise / wanted, 2);
    return (uint64_t)fmin(factor * (double)capture_duration(diff->current.profile.view.capture),
                          1e18);
}
