/* report --by span: a row for each name of a span. */
#include "analysis/spans.h"
#include "analysis/suspended.h"
#include "base/cleanup.h"
#include "base/text/units.h"
#include "report/topics/topic.h"

struct span_row {
    struct str name;
    uint64_t cpu_ns;
    uint64_t last_sample;                    /* that was added, as spans of one name may nest */
    uint64_t count, wall_ns, p50_ns, p99_ns; /* of those that ended */
    uint64_t unfinished;
};

struct span_table {
    struct intern_table names;
    VECTOR(struct span_row) rows; /* by the id of the name, from 0 */
    struct map counted;           /* the ids of spans */
    uint64_t samples;
};

static void span_table_deinit(struct span_table *table)
{
    intern_deinit(&table->names);
    vector_deinit(&table->rows);
    map_deinit(&table->counted);
}

static struct span_row *row_of(struct span_table *table, struct str name)
{
    bool added;
    uint32_t id = intern(&table->names, name, &added);
    if (added)
        vector_push(&table->rows, (struct span_row){.name = name});
    return &table->rows.data[id - 1];
}

/* By nearest rank, so it is the duration of a real span. */
static uint64_t percentile(const struct span *slowest_first, size_t count, size_t rank)
{
    return slowest_first[count * (100 - rank) / 100].duration_ns;
}

static void add_durations(struct span_table *table, const struct spans *spans)
{
    const struct span *list = spans->list.data;
    for (size_t first = 0, end = 0; first < spans->list.size; first = end) {
        struct span_row *row = row_of(table, capture_string(spans->capture, list[first].name));
        for (; end < spans->list.size && list[end].name == list[first].name; end++) {
            row->wall_ns += list[end].duration_ns;
            map_put(&table->counted, list[end].id ?: 1, true);
        }
        row->count = end - first;
        row->p50_ns = percentile(list + first, row->count, 50);
        row->p99_ns = percentile(list + first, row->count, 99);
    }
}

static void add_sample(struct span_table *table, const struct spans *spans, label_set_id set,
                       uint64_t cpu_ns)
{
    size_t count;
    const struct capture_label *labels = capture_labels(spans->capture, set, &count);
    uint64_t serial = ++table->samples;
    for (size_t i = 0; i < count; i++) {
        struct str name;
        if (!spans_enclose(spans, labels[i], &name))
            continue;
        struct span_row *row = row_of(table, name);
        row->cpu_ns += row->last_sample == serial ? 0 : cpu_ns;
        row->last_sample = serial;
        uint64_t id = span_id_of(spans->capture, labels[i]) ?: 1;
        row->unfinished += !map_get(&table->counted, id);
        map_put(&table->counted, id, true);
    }
}

/* A request that hangs has neither an end nor CPU time, and is known only from its waits. */
static void add_samples(struct span_table *table, const struct spans *spans, struct view *view)
{
    cleanup(capture_events_deinit) struct capture_events events = {.capture = view->capture};
    for (struct capture_sample sample; capture_next_sample(&events, &sample);) {
        enum verdict verdict = view_judge(view, &sample);
        bool is_cpu = verdict == VERDICT_SHOWN && sample.state == STATE_CPU;
        if (is_shown_in_some_mode(verdict))
            add_sample(table, spans, sample.labels, is_cpu ? sample.weight_ns : 0);
    }
    cleanup(suspended_pass_deinit) struct suspended_pass pass = {.view = view, .any_mode = true};
    node_id node;
    for (struct capture_value value; suspended_pass_next(&pass, &value, &node);)
        add_sample(table, spans, value.labels, 0);
}

DEFINE_ORDER(compare_rows, struct span_row,
             a->wall_ns != b->wall_ns ? COMPARE(b->wall_ns, a->wall_ns)
                                      : strcmp(a->name.data, b->name.data))

static void write_rows(struct json *json, const struct span_row *rows, size_t count)
{
    json_begin_array(json, "groups");
    for (size_t i = 0; i < count; i++) {
        json_begin_object(json, NULL);
        json_str(json, "span", rows[i].name);
        json_uint(json, "count", rows[i].count);
        json_uint(json, "cpu_ns", rows[i].cpu_ns);
        json_uint(json, "wall_ns", rows[i].wall_ns);
        json_uint(json, "p50_ns", rows[i].p50_ns);
        json_uint(json, "p99_ns", rows[i].p99_ns);
        json_known_uint(json, "unfinished", rows[i].unfinished);
        json_end_object(json);
    }
    json_end_array(json);
}

static void print_rows(struct printer *printer, const struct span_row *rows, size_t count)
{
    print_newline(printer);
    if (!count) {
        print_line(printer, STYLE_PLAIN,
                   "No spans; make some with pyweft.span, pyweft.wsgi or pyweft.asgi");
        return;
    }
    print_line(printer, STYLE_BOLD, "%9s %9s %9s %9s %9s  SPAN", "COUNT", "WALL", "CPU", "P50",
               "P99");
    for (const struct span_row *row = rows; row < rows + count; row++) {
        size_t used = print_format(printer, STYLE_PLAIN, "%9s", format_count(row->count).text);
        const uint64_t times_ns[] = {row->wall_ns, row->cpu_ns, row->p50_ns, row->p99_ns};
        for (size_t i = 0; i < ARRAY_SIZE(times_ns); i++)
            used += print_format(printer, STYLE_PLAIN, " %9s",
                                 times_ns[i] ? format_duration(times_ns[i]).text : "-");
        print_spaces(printer, 2);
        print_text(printer, STYLE_PLAIN, row->name, printer_room(printer, used + 2));
        if (row->unfinished)
            print_format(printer, STYLE_DIM, "  (%s unfinished)",
                         format_count(row->unfinished).text);
        print_newline(printer);
    }
}

void report_by_span(const struct topic_report *report)
{
    cleanup(spans_deinit) struct spans spans;
    view_find_spans(report->view, &spans);
    cleanup(span_table_deinit) struct span_table table = {0};
    add_durations(&table, &spans);
    add_samples(&table, &spans, report->view);
    vector_sort(&table.rows, compare_rows);
    size_t shown = MIN(table.rows.size, report->limit);
    if (report->json) {
        write_rows(report->json, table.rows.data, shown);
    } else {
        print_rows(report->printer, table.rows.data, shown);
        print_left_out(report, table.rows.size);
    }
}
