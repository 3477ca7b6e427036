/*
 * The Firefox Profiler's processed format, in a fixed version that it upgrades on loading. Its
 * other format, Gecko's, has no weights, which waits and traced calls need. Tables are columns, and
 * each thread has its own.
 */
#include "analysis/describe.h"
#include "analysis/memory/curves.h"
#include "analysis/time/timeline.h"
#include "analysis/totals/profile.h"
#include "base/cleanup.h"
#include "base/clock.h"
#include "base/text/text.h"
#include "capture/memory.h"
#include "export/amounts.h"
#include "export/writers.h"

enum {
    PROCESSED_VERSION = 48,
    GECKO_VERSION = 27,
    RESOURCE_UNKNOWN = 0,
    PHASE_INSTANT = 0,
    PHASE_INTERVAL = 1,
    /* After those of frames. */
    CATEGORY_WAIT = CATEGORY_COUNT,
    CATEGORY_EVENT,
};

/* Gives ids a row each, in the order of their first use. */
struct rows {
    struct map numbers; /* id -> row + 1 */
    VECTOR(uint32_t) ids;
};

struct firefox {
    struct timeline timeline;
    struct stream *out;
    struct json json;
    struct buffer scratch;
    struct amounts amounts;
    struct map first_threads; /* process -> 1 + the place of its first thread in the file */

    /* Of the thread. */
    thread_id thread;
    const struct amount *first_amount, *end_amount;
    struct rows stacks, frames, functions, resources; /* of nodes, sites, functions and strings */
    struct intern_table strings;
    VECTOR(node_id) pending;
};

static uint32_t row_of(struct rows *rows, uint32_t id)
{
    uint64_t number = map_get(&rows->numbers, id);
    if (!number) {
        vector_push(&rows->ids, id);
        map_put(&rows->numbers, id, number = rows->ids.size);
    }
    return (uint32_t)number - 1;
}

static void rows_deinit(struct rows *rows)
{
    map_deinit(&rows->numbers);
    vector_deinit(&rows->ids);
}

/* Escaped, because the profiler's command line prints names as they are. */
static struct str printable(struct firefox *firefox, struct str text)
{
    firefox->scratch.size = 0;
    text_put_escaped(&firefox->scratch, text, "");
    return buffer_str(&firefox->scratch);
}

static uint32_t string_row(struct firefox *firefox, struct str text)
{
    return intern(&firefox->strings, printable(firefox, text), NULL) - 1;
}

/* A caller's row comes before its callee's. */
static uint32_t stack_row(struct firefox *firefox, node_id node)
{
    for (node_id id = node; id && !map_get(&firefox->stacks.numbers, id);
         id = call_tree_node(&firefox->timeline.view.stacks, id)->parent)
        vector_push(&firefox->pending, id);
    while (firefox->pending.size)
        row_of(&firefox->stacks, firefox->pending.data[--firefox->pending.size]);
    return row_of(&firefox->stacks, node);
}

static void put_milliseconds(struct json *json, const char *key, uint64_t ns)
{
    char text[32], *start = text + sizeof text;
    for (int digits = 0; ns || digits < 7; digits++, ns /= 10) {
        if (digits == 6)
            *--start = '.';
        *--start = (char)('0' + ns % 10);
    }
    json_raw(json, key, (struct str){start, (size_t)(text + sizeof text - start)});
}

static void put_time(struct firefox *firefox, uint64_t time_ns)
{
    put_milliseconds(&firefox->json, NULL,
                     capture_since_start(firefox->timeline.view.capture, time_ns));
}

static void put_same(struct firefox *firefox, const char *key, const char *value, size_t count)
{
    json_begin_array(&firefox->json, key);
    for (; count && stream_poll(firefox->out); count--)
        json_raw(&firefox->json, NULL, str_from(value));
    json_end_array(&firefox->json);
}

enum sample_column {
    SAMPLE_STACK,
    SAMPLE_TIME,
    SAMPLE_WEIGHT
};

/* `span` has no node for time with no stack. */
static void put_sample_cell(struct firefox *firefox, enum sample_column column,
                            const struct span *span)
{
    if (column == SAMPLE_TIME)
        put_time(firefox, span->start_ns);
    else if (column == SAMPLE_WEIGHT)
        put_milliseconds(&firefox->json, NULL, span->duration_ns);
    else if (span->node)
        json_uint(&firefox->json, NULL, stack_row(firefox, span->node));
    else
        json_null(&firefox->json, NULL);
}

/* The charts draw a sample up to the next, so an empty one marks where each gap starts. */
static size_t put_sample_column(struct firefox *firefox, enum sample_column column)
{
    static const char *const keys[] = {"stack", "time", "weight"};
    size_t count = 0;
    struct span span, gap = {0};
    json_begin_array(&firefox->json, keys[column]);
    timeline_start(&firefox->timeline, firefox->thread);
    while (stream_poll(firefox->out) && timeline_next_span(&firefox->timeline, &span)) {
        if (count && span.start_ns != gap.start_ns) {
            put_sample_cell(firefox, column, &gap);
            count++;
        }
        put_sample_cell(firefox, column, &span);
        gap.start_ns = span.end_ns;
        count++;
    }
    if (count)
        put_sample_cell(firefox, column, &gap);
    json_end_array(&firefox->json);
    return count + !!count;
}

static void put_samples(struct firefox *firefox)
{
    json_begin_object(&firefox->json, "samples");
    json_string(&firefox->json, "weightType", "tracing-ms");
    put_sample_column(firefox, SAMPLE_STACK);
    put_sample_column(firefox, SAMPLE_TIME);
    json_uint(&firefox->json, "length", put_sample_column(firefox, SAMPLE_WEIGHT));
    json_end_object(&firefox->json);
}

static bool shows_values(const struct firefox *firefox)
{
    return firefox->timeline.view.measure.source == SOURCE_VALUES;
}

/* Writes a column with a row for each of the thread's amounts. */
#define PUT_AMOUNTS(firefox, key, each, statement)                                                 \
    do {                                                                                           \
        json_begin_array(&(firefox)->json, key);                                                   \
        for (const struct amount *each = (firefox)->first_amount;                                  \
             each < (firefox)->end_amount && stream_poll((firefox)->out); each++)                  \
            statement;                                                                             \
        json_end_array(&(firefox)->json);                                                          \
    } while (0)

/* They take the place of samples in a view of values, and otherwise stand beside them. */
static void put_amounts(struct firefox *firefox)
{
    struct json *json = &firefox->json;
    const char *unit = shows_values(firefox) ? firefox->timeline.view.measure.unit : MEMORY_UNIT;
    bool is_time = strcmp(unit, UNIT_NANOSECONDS) == 0;
    json_begin_object(json, shows_values(firefox) ? "samples" : "nativeAllocations");
    json_string(json, "weightType",
                is_time                          ? "tracing-ms"
                : strcmp(unit, MEMORY_UNIT) == 0 ? "bytes"
                                                 : "samples");
    PUT_AMOUNTS(firefox, "stack", each, json_uint(json, NULL, stack_row(firefox, each->node)));
    PUT_AMOUNTS(firefox, "time", each, put_time(firefox, each->time_ns));
    if (is_time)
        PUT_AMOUNTS(firefox, "weight", each, put_milliseconds(json, NULL, (uint64_t)each->weight));
    else
        PUT_AMOUNTS(firefox, "weight", each, json_int(json, NULL, each->weight));
    if (!shows_values(firefox)) {
        uint32_t tid = firefox->timeline.view.capture->threads.data[firefox->thread].tid;
        PUT_AMOUNTS(firefox, "memoryAddress", each, json_uint(json, NULL, each->address));
        PUT_AMOUNTS(firefox, "threadId", each, json_uint(json, NULL, tid));
    }
    json_uint(json, "length", (size_t)(firefox->end_amount - firefox->first_amount));
    json_end_object(json);
}

enum marker_column {
    MARKER_NAME,
    MARKER_START,
    MARKER_END,
    MARKER_PHASE,
    MARKER_CATEGORY,
    MARKER_DATA,
    MARKER_COLUMN_COUNT
};

static void put_marker_data(struct firefox *firefox, const struct marker *marker)
{
    const struct capture *capture = firefox->timeline.view.capture;
    cleanup(buffer_deinit) struct buffer text = {0};
    text_put(&text, capture_string(capture, marker->syscall).data);
    event_put_fields(capture, &marker->event, &text);
    json_begin_object(&firefox->json, NULL);
    json_string(&firefox->json, "type", "pyweft");
    json_str(&firefox->json, "details", printable(firefox, buffer_str(&text)));
    json_end_object(&firefox->json);
}

static void put_marker_cell(struct firefox *firefox, enum marker_column column,
                            const struct marker *marker)
{
    const struct capture_event *event = &marker->event;
    if (column == MARKER_NAME)
        json_uint(&firefox->json, NULL, string_row(firefox, marker->name));
    else if (column == MARKER_START || column == MARKER_END)
        put_time(firefox, event->time_ns + (column == MARKER_END ? event->duration_ns : 0));
    else if (column == MARKER_PHASE)
        json_uint(&firefox->json, NULL, event->duration_ns ? PHASE_INTERVAL : PHASE_INSTANT);
    else if (column == MARKER_CATEGORY)
        json_uint(&firefox->json, NULL, marker->is_wait ? CATEGORY_WAIT : CATEGORY_EVENT);
    else
        put_marker_data(firefox, marker);
}

static void put_markers(struct firefox *firefox)
{
    static const char *const keys[] = {"name", "startTime", "endTime", "phase", "category", "data"};
    size_t count = 0;
    json_begin_object(&firefox->json, "markers");
    for (int column = 0; column < MARKER_COLUMN_COUNT; column++) {
        json_begin_array(&firefox->json, keys[column]);
        if (!shows_values(firefox))
            timeline_start(&firefox->timeline, firefox->thread);
        count = 0;
        for (struct marker marker; !shows_values(firefox) && stream_poll(firefox->out) &&
                                   timeline_next_marker(&firefox->timeline, &marker);
             count++)
            put_marker_cell(firefox, column, &marker);
        json_end_array(&firefox->json);
    }
    json_uint(&firefox->json, "length", count);
    json_end_object(&firefox->json);
}

/* Writes a column with a row for each id of `rows`; `value` is a number, or NO_VALUE for null. */
#define NO_VALUE INT64_MIN
#define PUT_COLUMN(firefox, key, rows, id, value)                                                  \
    do {                                                                                           \
        json_begin_array(&(firefox)->json, key);                                                   \
        vector_for_each(id, &(rows).ids)                                                           \
            put_cell(firefox, value);                                                              \
        json_end_array(&(firefox)->json);                                                          \
    } while (0)

static void put_cell(struct firefox *firefox, int64_t value)
{
    if (value == NO_VALUE)
        json_null(&firefox->json, NULL);
    else
        json_int(&firefox->json, NULL, value);
    stream_poll(firefox->out);
}

static int64_t known(uint32_t line)
{
    return line ? line : NO_VALUE;
}

static void begin_table(struct firefox *firefox, const char *key, size_t length)
{
    json_begin_object(&firefox->json, key);
    json_uint(&firefox->json, "length", length);
}

static void put_stacks(struct firefox *firefox)
{
    const struct site_table *table = &firefox->timeline.view.sites;
    const struct call_node *nodes = firefox->timeline.view.stacks.nodes.data;
    begin_table(firefox, "stackTable", firefox->stacks.ids.size);
    PUT_COLUMN(firefox, "prefix", firefox->stacks, id,
               nodes[*id].parent ? row_of(&firefox->stacks, nodes[*id].parent) : NO_VALUE);
    PUT_COLUMN(firefox, "frame", firefox->stacks, id, row_of(&firefox->frames, nodes[*id].key));
    PUT_COLUMN(firefox, "category", firefox->stacks, id,
               site_function(table, nodes[*id].key)->category);
    put_same(firefox, "subcategory", "0", firefox->stacks.ids.size);
    json_end_object(&firefox->json);
}

static void put_frames(struct firefox *firefox)
{
    const struct site_table *table = &firefox->timeline.view.sites;
    size_t count = firefox->frames.ids.size;
    begin_table(firefox, "frameTable", count);
    PUT_COLUMN(firefox, "func", firefox->frames, id,
               row_of(&firefox->functions, site_get(table, *id)->function));
    PUT_COLUMN(firefox, "category", firefox->frames, id, site_function(table, *id)->category);
    PUT_COLUMN(firefox, "line", firefox->frames, id, known(site_get(table, *id)->line));
    PUT_COLUMN(firefox, "inlineDepth", firefox->frames, id, site_get(table, *id)->inlined);
    put_same(firefox, "subcategory", "0", count);
    put_same(firefox, "address", "-1", count);
    static const char *const unused[] = {"nativeSymbol", "innerWindowID", "implementation",
                                         "column"};
    for (size_t i = 0; i < ARRAY_SIZE(unused); i++)
        put_same(firefox, unused[i], "null", count);
    json_end_object(&firefox->json);
}

static int64_t resource_row(struct firefox *firefox, struct str module)
{
    return module.size ? (int64_t)row_of(&firefox->resources, string_row(firefox, module)) : -1;
}

/* Python counts as JavaScript, so that the profiler's filter for that leaves the Python frames. */
static void put_functions(struct firefox *firefox)
{
    const struct function *functions = firefox->timeline.view.sites.functions.data;
    size_t count = firefox->functions.ids.size;
    begin_table(firefox, "funcTable", count);
    PUT_COLUMN(firefox, "name", firefox->functions, id, string_row(firefox, functions[*id].name));
    PUT_COLUMN(firefox, "resource", firefox->functions, id,
               resource_row(firefox, functions[*id].module));
    PUT_COLUMN(firefox, "fileName", firefox->functions, id,
               functions[*id].file.size ? string_row(firefox, functions[*id].file) : NO_VALUE);
    PUT_COLUMN(firefox, "lineNumber", firefox->functions, id, known(functions[*id].first_line));
    json_begin_array(&firefox->json, "isJS");
    vector_for_each(id, &firefox->functions.ids)
        json_bool(&firefox->json, NULL, functions[*id].category == CATEGORY_PYTHON);
    json_end_array(&firefox->json);
    put_same(firefox, "relevantForJS", "false", count);
    put_same(firefox, "columnNumber", "null", count);
    json_end_object(&firefox->json);

    count = firefox->resources.ids.size;
    begin_table(firefox, "resourceTable", count);
    PUT_COLUMN(firefox, "name", firefox->resources, id, *id);
    PUT_COLUMN(firefox, "type", firefox->resources, id, RESOURCE_UNKNOWN);
    put_same(firefox, "lib", "null", count);
    put_same(firefox, "host", "null", count);
    json_end_object(&firefox->json);
}

static void put_identity(struct firefox *firefox)
{
    const struct capture *capture = firefox->timeline.view.capture;
    const struct capture_thread *thread = &capture->threads.data[firefox->thread];
    struct json *json = &firefox->json;
    uint32_t pid = capture->processes.data[thread->process].pid;
    auto_free char *pid_text = xasprintf("%u", pid);
    cleanup(buffer_deinit) struct buffer command = {0};
    describe_command(capture, firefox->timeline.view.options, thread->process, &command);
    json_str(json, "name",
             printable(firefox,
                       thread->name ? capture_string(capture, thread->name) : str_from("thread")));
    json_str(json, "processName", printable(firefox, buffer_str(&command)));
    json_string(json, "processType", "default");
    json_string(json, "pid", pid_text);
    json_uint(json, "tid", thread->tid);
    json_bool(json, "isMainThread", thread->tid == pid);
    json_uint(json, "processStartupTime", 0);
    json_uint(json, "registerTime", 0);
    json_null(json, "processShutdownTime");
    json_null(json, "unregisterTime");
    json_raw(json, "pausedRanges", str_from("[]"));
    json_raw(
        json, "nativeSymbols",
        str_from("{\"length\":0,\"libIndex\":[],\"address\":[],\"name\":[],\"functionSize\":[]}"));
}

static void put_thread(struct firefox *firefox)
{
    json_begin_object(&firefox->json, NULL);
    put_identity(firefox);
    if (!shows_values(firefox))
        put_samples(firefox);
    if (firefox->first_amount != firefox->end_amount)
        put_amounts(firefox);
    put_markers(firefox);
    put_stacks(firefox);
    put_frames(firefox);
    put_functions(firefox);
    json_begin_array(&firefox->json, "stringArray");
    vector_for_each(text, &firefox->strings.items)
        json_str(&firefox->json, NULL, *text);
    json_end_array(&firefox->json);
    json_end_object(&firefox->json);

    rows_deinit(&firefox->stacks);
    rows_deinit(&firefox->frames);
    rows_deinit(&firefox->functions);
    rows_deinit(&firefox->resources);
    intern_deinit(&firefox->strings);
}

static void put_threads(struct firefox *firefox)
{
    const struct capture *capture = firefox->timeline.view.capture;
    size_t left = firefox->amounts.list.size;
    thread_id timed = shows_values(firefox) ? 0 : timeline_next_thread(&firefox->timeline, 0);
    size_t count = 0;
    firefox->end_amount = firefox->amounts.list.data;
    json_begin_array(&firefox->json, "threads");
    for (thread_id id = 1; id < capture->threads.size; id++) {
        firefox->thread = id;
        firefox->first_amount = firefox->end_amount;
        for (; left && firefox->end_amount->thread == id; left--)
            firefox->end_amount++;
        if (id != timed && firefox->first_amount == firefox->end_amount)
            continue;
        put_thread(firefox);
        count++;
        if (!map_get(&firefox->first_threads, capture->threads.data[id].process))
            map_put(&firefox->first_threads, capture->threads.data[id].process, count);
        if (id == timed)
            timed = timeline_next_thread(&firefox->timeline, id);
    }
    json_end_array(&firefox->json);
}

/* The profiler adds up changes, and draws them beside a thread of the process. */
static void put_counter(struct firefox *firefox, const struct curve_point *first, size_t count)
{
    struct json *json = &firefox->json;
    uint64_t thread = map_get(&firefox->first_threads, first->process);
    bool is_live = strcmp(first->name, CURVE_LIVE) == 0;
    if (!thread || (!is_live && strcmp(first->name, MEASURE_RSS) != 0))
        return;
    auto_free char *pid =
        xasprintf("%u", firefox->timeline.view.capture->processes.data[first->process].pid);
    json_begin_object(json, NULL);
    json_string(json, "name", first->name);
    json_string(json, "category", "Memory");
    json_string(json, "description", is_live ? "Live allocations" : "Resident size");
    json_string(json, "pid", pid);
    json_uint(json, "mainThreadIndex", thread - 1);
    begin_table(firefox, "samples", count);
    json_begin_array(json, "time");
    for (size_t i = 0; i < count; i++)
        put_time(firefox, first[i].time_ns);
    json_end_array(json);
    json_begin_array(json, "count");
    for (size_t i = 0; i < count; i++)
        put_cell(firefox, (int64_t)(first[i].level - (i ? first[i - 1].level : 0)));
    json_end_array(json);
    json_end_object(json);
    json_end_object(json);
}

static void put_counters(struct firefox *firefox)
{
    auto_vector curve_points points = {0};
    curves_find(&firefox->timeline.view, &points);
    json_begin_array(&firefox->json, "counters");
    for (size_t first = 0, end = 1; end <= points.size; end++) {
        if (end < points.size && !points.data[end].begins_curve)
            continue;
        put_counter(firefox, &points.data[first], end - first);
        first = end;
    }
    json_end_array(&firefox->json);
}

static void put_categories(struct json *json)
{
    /* The first grey one is the profiler's default. */
    static const char *const colours[] = {
        [CATEGORY_PYTHON] = "lightblue", [CATEGORY_INTERPRETER] = "yellow",
        [CATEGORY_NATIVE] = "orange",    [CATEGORY_JIT] = "purple",
        [CATEGORY_KERNEL] = "green",     [CATEGORY_GAP] = "grey",
        [CATEGORY_THREAD] = "darkgray",  [CATEGORY_LABEL] = "darkgray",
        [CATEGORY_WAIT] = "blue",        [CATEGORY_EVENT] = "red",
    };
    json_begin_array(json, "categories");
    for (unsigned i = 0; i < ARRAY_SIZE(colours); i++) {
        json_begin_object(json, NULL);
        json_string(json, "name",
                    i < CATEGORY_COUNT   ? category_name(i)
                    : i == CATEGORY_WAIT ? "wait"
                                         : "event");
        json_string(json, "color", colours[i]);
        json_raw(json, "subcategories", str_from("[\"Other\"]"));
        json_end_object(json);
    }
    json_end_array(json);
}

static void put_meta(struct firefox *firefox)
{
    const struct view *view = &firefox->timeline.view;
    const struct capture_session *session = &view->capture->session;
    struct json *json = &firefox->json;
    cleanup(buffer_deinit) struct buffer text = {0};
    describe_target(view->capture, view->options, &text);
    describe_part(view->capture, view->options, &text);
    json_begin_object(json, "meta");
    json_uint(json, "version", GECKO_VERSION);
    json_uint(json, "preprocessedProfileVersion", PROCESSED_VERSION);
    json_str(json, "product", printable(firefox, buffer_str(&text)));
    put_milliseconds(json, "interval",
                     view->shows_calls || !session->period_ns ? NS_PER_US : session->period_ns);
    put_milliseconds(json, "startTime", session->start_ns + (uint64_t)session->wall_offset_ns);
    json_uint(json, "processType", 0);
    json_uint(json, "stackwalk", 1);
    json_bool(json, "symbolicated", true);
    json_bool(json, "sourceCodeIsNotOnSearchfox", true);
    put_categories(json);
    json_raw(
        json, "markerSchema",
        str_from(
            "[{\"name\":\"pyweft\",\"display\":[\"marker-chart\",\"marker-table\"],"
            "\"chartLabel\":\"{marker.data.details}\",\"tableLabel\":\"{marker.data.details}\","
            "\"data\":[{\"key\":\"details\",\"label\":\"Details\",\"format\":\"string\","
            "\"searchable\":true}]}]"));
    text.size = 0;
    describe_caveats(view->capture, &text);
    if (text.size) {
        json_begin_array(json, "extra");
        json_begin_object(json, NULL);
        json_string(json, "label", "pyweft");
        json_begin_array(json, "entries");
        json_begin_object(json, NULL);
        json_string(json, "label", "Caveats");
        json_string(json, "format", "string");
        json_str(json, "value", printable(firefox, buffer_str(&text)));
        json_end_object(json);
        json_end_array(json);
        json_end_object(json);
        json_end_array(json);
    }
    json_end_object(json);
}

const char *export_firefox(const struct capture *capture, const struct view_options *options,
                           struct stream *out)
{
    struct firefox firefox = {.out = out, .json = {.out = &out->buffer}};
    timeline_init(&firefox.timeline, capture, options);
    json_begin_object(&firefox.json, NULL);
    put_meta(&firefox);
    json_raw(&firefox.json, "libs", str_from("[]"));
    amounts_init(&firefox.amounts, &firefox.timeline.view);
    put_threads(&firefox);
    put_counters(&firefox);
    json_end_object(&firefox.json);

    const char *empty = shows_values(&firefox) ? firefox.amounts.why_empty
                                               : explain_empty_timeline(&firefox.timeline);
    vector_deinit(&firefox.amounts.list);
    map_deinit(&firefox.first_threads);
    vector_deinit(&firefox.pending);
    buffer_deinit(&firefox.scratch);
    timeline_deinit(&firefox.timeline);
    return empty;
}
