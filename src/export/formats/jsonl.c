/* JSON Lines: an object for each sample, then for each value, allocation, traced call and event. */
#include "analysis/spans.h"
#include "analysis/values.h"
#include "base/cleanup.h"
#include "base/text/json.h"
#include "capture/waits_on.h"
#include "export/writers.h"

struct jsonl {
    struct view view;
    struct stream *out;
    struct json json;
    struct buffer *frames; /* by site: its JSON, once it has been needed */
    VECTOR(site_id) stack; /* leaf first */
};

static struct str frame_json(struct jsonl *jsonl, site_id id)
{
    struct buffer *text = &jsonl->frames[id];
    if (!text->size) {
        struct json json = {.out = text};
        json_begin_object(&json, NULL);
        site_put_json(&jsonl->view.sites, id, &json);
        json_end_object(&json);
        text->size--; /* the end of the line */
    }
    return (struct str){(const char *)text->data, text->size};
}

static void put_thread(struct jsonl *jsonl, thread_id id)
{
    const struct capture *capture = jsonl->view.capture;
    const struct capture_thread *thread = &capture->threads.data[id];
    json_uint(&jsonl->json, "pid", capture->processes.data[thread->process].pid);
    json_uint(&jsonl->json, "tid", thread->tid);
    if (jsonl->view.options->threads)
        json_known_str(&jsonl->json, "thread", capture_string(capture, thread->name));
}

static void put_stack(struct jsonl *jsonl, const char *key, stack_id stack)
{
    const struct view *view = &jsonl->view;
    for (node_id id = view->visible[stack]; id;) {
        const struct call_node *node = call_tree_node(&view->stacks, id);
        vector_push(&jsonl->stack, node->key);
        id = node->parent;
    }
    json_begin_array(&jsonl->json, key);
    while (jsonl->stack.size)
        json_raw(&jsonl->json, NULL, frame_json(jsonl, jsonl->stack.data[--jsonl->stack.size]));
    json_end_array(&jsonl->json);
}

static void note_subject(struct jsonl *jsonl, string_id name)
{
    if (name && subject_kind_of(capture_string(jsonl->view.capture, name)) != SUBJECT_LOCK)
        jsonl->out->contents |= CONTENTS_PEERS;
}

static void put_labels(struct jsonl *jsonl, label_set_id id)
{
    const struct capture *capture = jsonl->view.capture;
    size_t count;
    const struct capture_label *labels = capture_labels(capture, id, &count);
    struct str subject = capture_string(capture, waits_on(capture, id));
    json_known_str(&jsonl->json, WAITS_ON_KEY, subject);
    note_subject(jsonl, waits_on(capture, id));
    if (count == (subject.size > 0))
        return;
    json_begin_object(&jsonl->json, "labels");
    for (size_t i = 0; i < count; i++) {
        if (!label_is_internal(capture, labels[i]))
            json_str(&jsonl->json, capture_string(capture, labels[i].key).data,
                     capture_string(capture, labels[i].value));
    }
    json_end_object(&jsonl->json);
}

static void put_sample(struct jsonl *jsonl, const struct capture_sample *sample)
{
    static const struct {
        enum sample_flag flag;
        const char *key;
    } flags[] = {
        {SAMPLE_READY, "ready"},
        {SAMPLE_ESTIMATED, "estimated"},
        {SAMPLE_WORLD_STOPPED, "world_stopped"},
        {SAMPLE_IN_GC, "gc"},
        {SAMPLE_GRAFTED, "pool"},
    };
    struct json *json = &jsonl->json;
    json_begin_object(json, NULL);
    json_string(json, "type", "sample");
    json_uint(json, "time_ns", sample->time_ns);
    put_thread(jsonl, sample->thread);
    json_string(json, "state", thread_state_name(sample->state));
    json_known_str(json, "syscall", capture_string(jsonl->view.capture, sample->syscall));
    for (size_t i = 0; i < ARRAY_SIZE(flags); i++) {
        json_flag(json, flags[i].key, sample->flags & flags[i].flag);
    }
    json_uint(json, "weight_ns", sample->weight_ns);
    put_labels(jsonl, sample->labels);
    put_stack(jsonl, "frames", sample->stack);
    json_end_object(json);
}

static void put_samples(struct jsonl *jsonl, uint64_t counts[VERDICT_COUNT])
{
    struct view *view = &jsonl->view;
    cleanup(capture_events_deinit) struct capture_events events = {.capture = view->capture};
    struct capture_sample sample;
    while (stream_poll(jsonl->out) && capture_next_sample(&events, &sample)) {
        progress_count(&view->progress, "samples", 0);
        enum verdict verdict = view_judge(view, &sample);
        counts[verdict]++;
        if (verdict == VERDICT_SHOWN)
            put_sample(jsonl, &sample);
    }
    progress_end(&view->progress);
}

static void put_value(struct jsonl *jsonl, const struct capture_value *value)
{
    const struct capture *capture = jsonl->view.capture;
    const struct capture_measure *measure = &capture->measures.data[value->measure];
    struct json *json = &jsonl->json;
    json_begin_object(json, NULL);
    json_string(json, "type", measure->kind == MEASURE_COUNTER ? "counter" : "value");
    json_str(json, "name", capture_string(capture, measure->name));
    json_str(json, "unit", capture_string(capture, measure->unit));
    json_uint(json, "time_ns", value->time_ns);
    put_thread(jsonl, value->thread);
    json_uint(json, "value", value->amount);
    json_known_uint(json, "object", value->object);
    put_labels(jsonl, value->labels);
    if (measure->kind != MEASURE_COUNTER)
        put_stack(jsonl, "frames", value->stack);
    json_end_object(json);
}

static void put_block(struct jsonl *jsonl, const struct block *block)
{
    struct json *json = &jsonl->json;
    json_begin_object(json, NULL);
    json_string(json, "type", "allocation");
    json_uint(json, "time_ns", block->value.time_ns);
    put_thread(jsonl, block->value.thread);
    json_uint(json, "size", block->value.size);
    json_uint(json, "weight_bytes", block->value.amount);
    if (block->freed_ns != BLOCK_NEVER)
        json_uint(json, "freed_ns", block->freed_ns);
    json_flag(json, "carried", block->is_carried);
    json_uint(json, "address", block->value.object);
    put_labels(jsonl, block->value.labels);
    put_stack(jsonl, "frames", block->value.stack);
    json_end_object(json);
}

/* Those that --mode counts. */
static void put_chosen_blocks(struct jsonl *jsonl, uint64_t counts[VERDICT_COUNT])
{
    cleanup(value_pass_deinit) struct value_pass pass;
    value_pass_init(&pass, &jsonl->view, 0);
    for (struct view_value value; stream_poll(jsonl->out) && value_pass_next(&pass, &value);)
        put_block(jsonl, &pass.block);
    memcpy(counts, pass.totals.verdicts, sizeof pass.totals.verdicts);
}

static void put_all_blocks(struct jsonl *jsonl, uint64_t counts[VERDICT_COUNT])
{
    cleanup(block_pass_deinit) struct block_pass pass;
    block_pass_init(&pass, jsonl->view.capture);
    for (struct block block; stream_poll(jsonl->out) && block_pass_next(&pass, &block);) {
        enum verdict verdict = view_judge_value(&jsonl->view, &block.value);
        counts[verdict]++;
        if (verdict == VERDICT_SHOWN)
            put_block(jsonl, &block);
    }
}

/* Those of --measure, or else all that are no part of a block. */
static void put_values(struct jsonl *jsonl, uint64_t counts[VERDICT_COUNT])
{
    const struct view *view = &jsonl->view;
    cleanup(capture_events_deinit) struct capture_events events = {.capture = view->capture};
    cleanup(block_pass_deinit) struct block_pass blocks;
    block_pass_init(&blocks, view->capture);
    struct capture_value value;
    while (view->capture->measures.size > 1 && stream_poll(jsonl->out) &&
           capture_next_value(&events, &value)) {
        if (view->options->measure ? !view->measure.is_chosen[value.measure]
                                   : block_pass_reads(&blocks, value.measure))
            continue;
        enum verdict verdict = view_judge_value(view, &value);
        counts[verdict] += view->capture->measures.data[value.measure].kind == MEASURE_AMOUNT;
        if (verdict == VERDICT_SHOWN)
            put_value(jsonl, &value);
    }
}

static void put_call(struct jsonl *jsonl, thread_id thread, struct call_item *exit)
{
    struct json *json = &jsonl->json;
    json_begin_object(json, NULL);
    json_string(json, "type", "call");
    json_uint(json, "start_ns", exit->start_ns);
    json_uint(json, "duration_ns", exit->time_ns - exit->start_ns);
    put_thread(jsonl, thread);
    json_uint(json, "depth", exit->depth);
    json_raw(json, "frame", frame_json(jsonl, exit->site));
    json_call_outcome(json, exit);
    if (call_has_values(exit))
        jsonl->out->contents |= CONTENTS_VALUES;
    json_end_object(json);
}

static void put_loss(struct jsonl *jsonl, thread_id thread, const struct call_item *loss)
{
    struct json *json = &jsonl->json;
    json_begin_object(json, NULL);
    json_string(json, "type", "lost");
    json_uint(json, "time_ns", loss->time_ns);
    put_thread(jsonl, thread);
    json_uint(json, "count", loss->number);
    json_end_object(json);
}

static void put_line(struct jsonl *jsonl, thread_id thread, const struct call_item *line)
{
    const struct function *function = site_function(&jsonl->view.sites, line->site);
    struct json *json = &jsonl->json;
    json_begin_object(json, NULL);
    json_string(json, "type", "event");
    json_string(json, "name", "line");
    json_uint(json, "time_ns", line->time_ns);
    json_uint(json, "duration_ns", 0);
    put_thread(jsonl, thread);
    json_begin_object(json, "fields");
    json_str(json, "file", function->file);
    json_str(json, "function", function->name);
    json_uint(json, "line", line->number);
    json_end_object(json);
    json_end_object(json);
}

/* Returns whether there were any. */
static bool put_calls(struct jsonl *jsonl)
{
    bool any = false;
    for (thread_id id = 0; (id = view_next_traced(&jsonl->view, id));) {
        cleanup(call_pass_deinit) struct call_pass pass;
        call_pass_init(&pass, &jsonl->view, id, NULL);
        pass.with_lines = true;
        for (struct call_item item; stream_poll(jsonl->out) && call_pass_next(&pass, &item);
             any = true) {
            if (item.kind == ITEM_EXIT)
                put_call(jsonl, id, &item);
            else if (item.kind == ITEM_LOST)
                put_loss(jsonl, id, &item);
            else if (item.kind == ITEM_LINE)
                put_line(jsonl, id, &item);
        }
    }
    return any;
}

static void put_event(struct jsonl *jsonl, const struct capture_event *event)
{
    const struct capture *capture = jsonl->view.capture;
    struct json *json = &jsonl->json;
    json_begin_object(json, NULL);
    json_string(json, "type", "event");
    json_str(json, "name", capture_string(capture, event->name));
    json_uint(json, "time_ns", event->time_ns);
    json_uint(json, "duration_ns", event->duration_ns);
    put_thread(jsonl, event->thread);
    json_begin_object(json, "fields");
    for (const struct capture_field *field = event->fields;
         field < event->fields + event->field_count; field++) {
        const char *key = capture_string(capture, field->name).data;
        if (field->type == FIELD_STACK)
            put_stack(jsonl, key, (stack_id)field->value);
        else
            json_event_field(json, capture, field);
    }
    json_end_object(json);
    if (event->stack)
        put_stack(jsonl, "frames", event->stack);
    json_end_object(json);
}

static void put_events(struct jsonl *jsonl)
{
    cleanup(capture_events_deinit) struct capture_events events = {.capture = jsonl->view.capture};
    struct capture_event event;
    while (stream_poll(jsonl->out) && capture_next_event(&events, &event)) {
        if (!view_has_event(&jsonl->view, &event) ||
            event_is(jsonl->view.capture, event.name, EVENT_CALL_COSTS))
            continue;
        note_subject(jsonl, (string_id)event_value(jsonl->view.capture, &event, FIELD_LOCK, 0));
        put_event(jsonl, &event);
    }
}

const char *export_jsonl(const struct capture *capture, const struct view_options *options,
                         struct stream *out)
{
    struct jsonl jsonl = {.out = out, .json = {.out = &out->buffer}};
    view_init(&jsonl.view, capture, options);
    size_t site_count = jsonl.view.sites.sites.size;
    jsonl.frames = xcalloc(site_count, sizeof *jsonl.frames);

    uint64_t samples[VERDICT_COUNT] = {0};
    if (!options->measure)
        put_samples(&jsonl, samples);
    if (options->measure && measure_reads_blocks(&jsonl.view.measure))
        put_chosen_blocks(&jsonl, samples);
    else
        put_values(&jsonl, samples);
    if (!options->measure) {
        put_all_blocks(&jsonl, samples);
        samples[VERDICT_SHOWN] += put_calls(&jsonl);
        put_events(&jsonl);
    }
    const char *empty = out->failure ? NULL : explain_empty(&jsonl.view, samples);

    for (size_t id = 0; id < site_count; id++)
        buffer_deinit(&jsonl.frames[id]);
    free(jsonl.frames);
    vector_deinit(&jsonl.stack);
    view_deinit(&jsonl.view);
    return empty;
}
