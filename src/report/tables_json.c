#include "report/tables_json.h"

#include <math.h>

#include "report/capture_json.h"
#include "report/coroutines.h"

static void put_amount(struct json *json, const struct profile *profile, const char *stem,
                       uint64_t amount)
{
    json_uint(json, amount_key(profile->view.measure.unit, stem).text, amount);
}

static struct json begin_report(struct stream *out, const struct profile *profile, const char *key)
{
    const struct view *view = &profile->view;
    struct json json = {.out = &out->buffer, .line_depth = 2};
    json_begin_object(&json, NULL);
    json_string(&json, "mode", view->measure.name);
    json_string(&json, "frames", frame_level_names[view_level(view)]);
    json_uint(&json, "samples", profile->values.verdicts[VERDICT_SHOWN]);
    if (view->shows_calls)
        json_uint(&json, "calls", profile->count);
    put_amount(&json, profile, "total", profile->total);
    if (view->measure.memory)
        put_amount(&json, profile, "error", (uint64_t)sqrt(profile->values.variance));
    if (profile->values.estimated_ns)
        put_amount(&json, profile, "estimated", profile->values.estimated_ns);
    if (profile->values.grafted_ns)
        put_amount(&json, profile, "pool", profile->values.grafted_ns);
    json_known_uint(&json, "overhead_ns", profile->overhead_ns);
    json_bool(&json, "complete", view->capture->complete);
    json_caveats(&json, view->capture);
    if (strcmp(key, "functions") == 0)
        json_coroutines(&json, profile);
    json_begin_array(&json, key);
    return json;
}

static void end_report(struct json *json)
{
    json_end_array(json);
    json_end_object(json);
}

static void begin_entry(struct json *json, const struct entry *entry)
{
    json_begin_object(json, NULL);
    json_str(json, "name", function_whole_name(entry->function));
    json_string(json, "kind", category_kind_name(entry->function->category));
    json_known_str(json, "module", entry->function->module);
    json_flag(json, "interpreter", entry->function->category == CATEGORY_INTERPRETER);
    json_known_str(json, "file", entry->file);
    json_known_uint(json, "line", entry->line);
}

static void put_calls(struct json *json, const char *key, const struct call_stats *stats)
{
    json_uint(json, key, stats->calls);
    json_known_uint(json, "unfinished", stats->unfinished);
    if (stats->calls > stats->unfinished) {
        json_uint(json, "mean_ns", call_stats_mean(stats));
        json_uint(json, "min_ns", stats->min_ns);
        json_uint(json, "max_ns", stats->max_ns);
    }
}

void report_flat_json(struct stream *out, const struct profile *profile, const char *key,
                      const struct entry *entries, size_t count)
{
    struct json json = begin_report(out, profile, key);
    for (size_t i = 0; i < count && stream_poll(out); i++) {
        begin_entry(&json, &entries[i]);
        put_amount(&json, profile, "self", entries[i].self);
        put_amount(&json, profile, "total", entries[i].total);
        if (entries[i].own_ns) {
            json_uint(&json, "own_ns", entries[i].own_ns);
            json_uint(&json, "jit_ns", entries[i].jit_ns);
        }
        if (profile->view.shows_calls)
            put_calls(&json, strcmp(key, "lines") == 0 ? "hits" : "calls", &entries[i].stats);
        json_end_object(&json);
    }
    end_report(&json);
}

void report_tree_json(struct stream *out, const struct profile *profile,
                      const struct tree_part *part, size_t limit)
{
    struct json json = begin_report(out, profile,
                                    part->inverted     ? "callers"
                                    : part->of_imports ? "imports"
                                                       : "tree");
    struct call_walk walk = {.tree = part->tree};
    while (limit && stream_poll(out) && call_walk_next(&walk)) {
        const struct call_node *node = call_tree_node(part->tree, walk.node);
        if (walk.leaving || !tree_part_has(part, node)) {
            walk.leaving = true;
            continue;
        }
        begin_entry(&json, &part->breakdown->entries.data[node->key]);
        json_uint(&json, "depth", node->depth - 1);
        if (!part->inverted)
            put_amount(&json, profile, "self", node->self);
        put_amount(&json, profile, "total", node->total);
        if (part->with_calls)
            json_uint(&json, part->of_imports ? "count" : "calls", node->calls);
        json_end_object(&json);
        limit--;
    }
    end_report(&json);
}
