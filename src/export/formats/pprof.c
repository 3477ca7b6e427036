/* pprof's gzipped Profile: a sample for each stack, thread, state and set of labels. */
#include <math.h>

#include "analysis/describe.h"
#include "analysis/spans.h"
#include "analysis/values.h"
#include "base/cleanup.h"
#include "export/gzip.h"
#include "export/heap_types.h"
#include "export/pprof_encoder.h"
#include "export/writers.h"

struct sum {
    struct view_value value; /* the first */
    /* A heap profile has two of each: what was allocated, and what is in use. */
    double counts[2];
    uint64_t amounts[2];
};

struct sums {
    VECTOR(struct sum) list;
    struct map contexts, numbers;
};

static void sums_deinit(struct sums *sums)
{
    vector_deinit(&sums->list);
    map_deinit(&sums->contexts);
    map_deinit(&sums->numbers);
}

/* 0 for the interpreter, 1 for another program, and 2 for the rest. */
static int module_rank(const struct capture *capture, module_id id)
{
    const char *name = path_base(capture_string(capture, capture->modules.data[id].path).data);
    if (capture->modules.data[id].flags & MODULE_INTERPRETER)
        return 0;
    return name[0] == '[' || strstr(name, ".so") ? 2 : 1;
}

/* pprof takes the first for the main program. */
static void put_mappings(struct pprof *pprof, const struct capture *capture)
{
    for (int rank = 0; rank <= 2; rank++) {
        for (module_id id = 1; id < capture->modules.size; id++) {
            const struct capture_module *module = &capture->modules.data[id];
            if (module_rank(capture, id) == rank)
                pprof_add_mapping(pprof, capture_string(capture, module->path),
                                  capture_string(capture, module->build_id));
        }
    }
}

static struct pprof_frame describe_site(const void *table, site_id id)
{
    const struct site *site = site_get(table, id);
    const struct function *function = site_function(table, id);
    return (struct pprof_frame){function->name, site->file,
                                str_from(function->module.size ? function->origin : ""), site->line,
                                function->first_line};
}

static void put_thread_labels(struct pprof *pprof, const struct capture *capture, thread_id id)
{
    const struct capture_thread *thread = &capture->threads.data[id];
    auto_free char *pid = xasprintf("%u", capture->processes.data[thread->process].pid);
    auto_free char *tid = xasprintf("%u", thread->tid);
    pprof_add_label(pprof, str_from("pid"), str_from(pid));
    pprof_add_label(pprof, str_from("tid"), str_from(tid));
    if (thread->name)
        pprof_add_label(pprof, str_from("thread"), capture_string(capture, thread->name));
}

static void put_sample(struct pprof *pprof, const struct view *view, const struct sum *sum)
{
    const struct capture *capture = view->capture;
    for (node_id id = sum->value.node; id; id = call_tree_node(&view->stacks, id)->parent)
        pprof_add_frame(pprof, call_tree_node(&view->stacks, id)->key, view_is_inlined(view, id));
    for (int column = 0; column <= measure_reads_blocks(&view->measure); column++) {
        pprof_add_value(pprof, (uint64_t)llround(sum->counts[column]));
        pprof_add_value(pprof, sum->amounts[column]);
    }
    if (!sum->value.is_suspended)
        put_thread_labels(pprof, capture, sum->value.thread);
    if (view->measure.source == SOURCE_SAMPLES)
        pprof_add_label(pprof, str_from("state"), str_from(thread_state_name(sum->value.state)));
    size_t count;
    const struct capture_label *labels = capture_labels(capture, sum->value.labels, &count);
    for (size_t i = 0; i < count; i++) {
        if (!label_is_internal(capture, labels[i]))
            pprof_add_label(pprof, capture_string(capture, labels[i].key),
                            capture_string(capture, labels[i].value));
    }
    pprof_end_sample(pprof);
}

/* Counts from 1, in the order in which keys first come. */
static uint64_t number_of(struct map *numbers, uint64_t key)
{
    uint64_t number = map_get(numbers, key);
    if (!number)
        map_put(numbers, key, number = numbers->size + 1);
    return number;
}

/* Returns why there is nothing, or NULL. */
static const char *add_column(struct sums *sums, struct view *view, int column)
{
    cleanup(value_pass_deinit) struct value_pass pass;
    value_pass_init(&pass, view, 0);
    for (struct view_value value; value_pass_next(&pass, &value);) {
        uint64_t context =
            number_of(&sums->contexts,
                      ((uint64_t)value.thread * STATE_COUNT + value.state) << 32 | value.labels);
        uint64_t number = number_of(&sums->numbers, context << 32 | value.node);
        if (number > sums->list.size)
            vector_push(&sums->list, (struct sum){.value = value});
        struct sum *sum = &sums->list.data[number - 1];
        sum->amounts[column] += value.amount;
        sum->counts[column] += measure_reads_blocks(&view->measure) ? value.objects : value.counts;
    }
    return explain_empty(view, pass.totals.verdicts);
}

static const char *add_up(struct sums *sums, struct view *view)
{
    if (!measure_reads_blocks(&view->measure))
        return add_column(sums, view, 0);
    enum memory_mode chosen = view->measure.memory;
    view->measure.memory = MEMORY_ALLOCATED;
    const char *none_allocated = add_column(sums, view, 0);
    view->measure.memory = chosen == MEMORY_PEAK ? MEMORY_PEAK : MEMORY_LIVE;
    const char *none_in_use = add_column(sums, view, 1);
    view->measure.memory = chosen;
    return chosen == MEMORY_ALLOCATED ? none_allocated : none_in_use;
}

static void put_types(struct pprof *pprof, const struct measure *measure)
{
    bool is_heap = measure_reads_blocks(measure);
    if (is_heap) {
        for (size_t i = 0; i < HEAP_TYPE_COUNT; i++)
            pprof_add_type(pprof, heap_types[i].name, heap_types[i].unit);
        pprof_set_default_type(pprof,
                               measure->memory == MEMORY_ALLOCATED ? "alloc_space" : "inuse_space");
    } else {
        pprof_add_type(pprof, measure->items, "count");
        pprof_add_type(pprof, measure->name, measure->unit);
    }
    pprof_set_period(pprof, is_heap ? HEAP_PERIOD_TYPE : measure->name, measure->unit,
                     MAX(measure->period, 1));
}

static void put_header(struct pprof *pprof, const struct view *view)
{
    const struct capture_session *session = &view->capture->session;
    uint64_t start_ns = view_clamp(view, session->start_ns);
    pprof_begin(pprof, start_ns + (uint64_t)session->wall_offset_ns,
                view_clamp(view, view->capture->end_ns) - start_ns);
    put_types(pprof, &view->measure);

    cleanup(buffer_deinit) struct buffer comment = {0};
    describe_target(view->capture, view->options, &comment);
    describe_part(view->capture, view->options, &comment);
    pprof_add_comment(pprof, buffer_str(&comment));
    comment.size = 0;
    describe_caveats(view->capture, &comment);
    pprof_add_comment(pprof, buffer_str(&comment));
}

const char *export_pprof(const struct capture *capture, const struct view_options *options,
                         struct stream *out)
{
    cleanup(view_deinit) struct view view;
    view_init(&view, capture, options);
    cleanup(sums_deinit) struct sums sums = {0};
    const char *empty = add_up(&sums, &view);

    cleanup(gzip_deinit) struct gzip gzip;
    gzip_init(&gzip);
    cleanup(pprof_deinit) struct pprof pprof = {
        .out = &gzip.input, .describe = describe_site, .context = &view.sites};
    put_header(&pprof, &view);
    put_mappings(&pprof, capture);
    for (size_t i = 0; i < sums.list.size && stream_poll(out); i++) {
        put_sample(&pprof, &view, &sums.list.data[i]);
        gzip_poll(&gzip, &out->buffer);
    }
    gzip_finish(&gzip, &out->buffer);
    return empty;
}
