/* speedscope's own JSON: a profile a thread, of weighted stacks or of entries and exits. */
#include "analysis/describe.h"
#include "analysis/time/timeline.h"
#include "analysis/values.h"
#include "base/cleanup.h"
#include "export/writers.h"

struct speedscope {
    struct timeline timeline;
    struct stream *out;
    struct json json;
    uint32_t *numbers;      /* by site: its place in `frames` plus 1 */
    VECTOR(site_id) frames; /* that are used */
    VECTOR(site_id) stack;  /* leaf first */
    uint64_t profiles, busiest, busiest_ns;
};

static uint32_t frame_index(struct speedscope *file, site_id site)
{
    if (!file->numbers[site]) {
        vector_push(&file->frames, site);
        file->numbers[site] = (uint32_t)file->frames.size;
    }
    return file->numbers[site] - 1;
}

static void put_stack(struct speedscope *file, node_id node)
{
    const struct call_tree *stacks = &file->timeline.view.stacks;
    for (node_id id = node; id; id = call_tree_node(stacks, id)->parent)
        vector_push(&file->stack, call_tree_node(stacks, id)->key);
    json_begin_array(&file->json, NULL);
    while (file->stack.size)
        json_uint(&file->json, NULL, frame_index(file, file->stack.data[--file->stack.size]));
    json_end_array(&file->json);
}

/* Values have no order in time, so they make one profile of sums. Returns why it is empty. */
static const char *put_values(struct speedscope *file)
{
    struct view *view = &file->timeline.view;
    struct json *json = &file->json;
    cleanup(value_pass_deinit) struct value_pass pass;
    value_pass_init(&pass, view, 0);
    uint64_t total = 0;
    for (struct view_value value; value_pass_next(&pass, &value); total += value.amount)
        call_tree_node(&view->stacks, value.node)->self += value.amount;
    const char *unit = view->measure.unit;
    json_begin_object(json, NULL);
    json_string(json, "name", view->measure.title);
    json_string(json, "unit",
                strcmp(unit, "bytes") == 0 || strcmp(unit, UNIT_NANOSECONDS) == 0 ? unit : "none");
    json_string(json, "type", "sampled");
    json_begin_array(json, "samples");
    for (node_id id = 1; id < view->stacks.nodes.size && stream_poll(file->out); id++) {
        if (call_tree_node(&view->stacks, id)->self)
            put_stack(file, id);
    }
    json_end_array(json);
    json_begin_array(json, "weights");
    vector_for_each(node, &view->stacks.nodes) {
        json_known_uint(json, NULL, node->self);
    }
    json_end_array(json);
    json_uint(json, "startValue", 0);
    json_uint(json, "endValue", total);
    json_end_object(json);
    return explain_empty(view, pass.totals.verdicts);
}

/* Each of these two returns the profile's last value. */

static uint64_t put_samples(struct speedscope *file, thread_id thread)
{
    struct json *json = &file->json;
    struct span span;
    json_string(json, "type", "sampled");
    json_begin_array(json, "samples");
    timeline_start(&file->timeline, thread);
    while (stream_poll(file->out) && timeline_next_span(&file->timeline, &span)) {
        put_stack(file, span.node);
    }
    json_end_array(json);

    uint64_t total_ns = 0;
    json_begin_array(json, "weights");
    timeline_start(&file->timeline, thread);
    while (stream_poll(file->out) && timeline_next_span(&file->timeline, &span)) {
        json_uint(json, NULL, span.duration_ns);
        total_ns += span.duration_ns;
    }
    json_end_array(json);
    json_uint(json, "startValue", 0);
    return total_ns;
}

static uint64_t put_calls(struct speedscope *file, thread_id thread)
{
    struct json *json = &file->json;
    struct call_item item = {0};
    json_string(json, "type", "evented");
    json_begin_array(json, "events");
    timeline_start(&file->timeline, thread);
    uint64_t at = 0;
    while (stream_poll(file->out) && timeline_next_slice(&file->timeline, &item)) {
        if (item.kind == ITEM_LOST)
            continue;
        json_begin_object(json, NULL);
        json_string(json, "type", item.kind == ITEM_ENTRY ? "O" : "C");
        json_uint(json, "frame", frame_index(file, item.site));
        json_uint(json, "at", at = capture_since_start(file->timeline.view.capture, item.time_ns));
        json_end_object(json);
    }
    json_end_array(json);
    return at;
}

static void put_profile(struct speedscope *file, thread_id thread)
{
    const struct view *view = &file->timeline.view;
    struct span first;
    timeline_start(&file->timeline, thread);
    if (!timeline_next_span(&file->timeline, &first))
        return;
    struct json *json = &file->json;
    cleanup(buffer_deinit) struct buffer name = {0};
    describe_thread(view->capture, thread, &name);
    json_begin_object(json, NULL);
    json_str(json, "name", buffer_str(&name));
    json_string(json, "unit", "nanoseconds");
    uint64_t start = 0, end;
    if (view->shows_calls) {
        /* A span needs time or a counted call, so the first entry may come before the first span.
         */
        struct call_item item = {0};
        timeline_start(&file->timeline, thread);
        timeline_next_slice(&file->timeline, &item);
        json_uint(json, "startValue",
                  start = capture_since_start(file->timeline.view.capture, item.time_ns));
        end = put_calls(file, thread);
    } else {
        end = put_samples(file, thread);
    }
    json_uint(json, "endValue", end);
    json_end_object(json);
    if (end - start > file->busiest_ns) {
        file->busiest_ns = end - start;
        file->busiest = file->profiles;
    }
    file->profiles++;
}

static void put_frames(struct speedscope *file)
{
    struct json *json = &file->json;
    json_begin_object(json, "shared");
    json_begin_array(json, "frames");
    vector_for_each(id, &file->frames) {
        const struct site *site = site_get(&file->timeline.view.sites, *id);
        const struct function *function = site_function(&file->timeline.view.sites, *id);
        json_begin_object(json, NULL);
        json_str(json, "name", function->name);
        json_known_str(json, "file", site->file.size ? site->shown_file : function->module);
        json_known_uint(json, "line", site->line);
        json_end_object(json);
        stream_poll(file->out);
    }
    json_end_array(json);
    json_end_object(json);
}

const char *export_speedscope(const struct capture *capture, const struct view_options *options,
                              struct stream *out)
{
    struct speedscope file = {.out = out, .json = {.out = &out->buffer}};
    timeline_init(&file.timeline, capture, options);
    file.numbers = xcalloc(file.timeline.view.sites.sites.size, sizeof *file.numbers);

    struct json *json = &file.json;
    cleanup(buffer_deinit) struct buffer name = {0};
    describe_target(capture, options, &name);
    describe_part(capture, options, &name);
    json_begin_object(json, NULL);
    json_string(json, "$schema", "https://www.speedscope.app/file-format-schema.json");
    json_string(json, "exporter", "pyweft@" PYWEFT_VERSION);
    json_str(json, "name", buffer_str(&name));
    json_begin_array(json, "profiles");
    const char *empty;
    if (file.timeline.view.measure.source == SOURCE_VALUES) {
        empty = put_values(&file);
    } else {
        for (thread_id id = 0; (id = timeline_next_thread(&file.timeline, id));)
            put_profile(&file, id);
        empty = explain_empty_timeline(&file.timeline);
    }
    json_end_array(json);
    json_uint(json, "activeProfileIndex", file.busiest);
    put_frames(&file);
    json_end_object(json);

    free(file.numbers);
    vector_deinit(&file.frames);
    vector_deinit(&file.stack);
    timeline_deinit(&file.timeline);
    return empty;
}
