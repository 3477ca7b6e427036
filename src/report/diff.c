#include "report/diff.h"

#include <inttypes.h>

#include "analysis/describe.h"
#include "base/cleanup.h"
#include "report/capture_json.h"
#include "report/printer.h"

struct row {
    uint32_t key;
    struct change self, total;
    int64_t calls_change;
    enum {
        NOISE,
        REAL_IN_CALLEES,
        REAL
    } reality;     /* the highest first */
    uint64_t rank; /* the largest first */
};

DEFINE_ORDER(compare_rows, struct row, COMPARE(b->reality, a->reality) ?: COMPARE(b->rank, a->rank) ?: COMPARE(a->key, b->key))

/* Returns an array to free. */
static struct row *rank_rows(const struct diff *diff, const struct diff_table *table, size_t *count)
{
    struct row *rows = xcalloc(diff->key_count, sizeof *rows);
    *count = 0;
    for (uint32_t key = 1; key < diff->key_count; key++) {
        struct key_amounts base = diff->base.amounts[key], current = diff->current.amounts[key];
        struct row row = {
            .key = key,
            .self = diff_change(diff, base.self, current.self),
            .total = diff_change(diff, base.total, current.total),
            .calls_change = (int64_t)(diff->current.calls[key] - diff->base.calls[key]),
        };
        int64_t ranks[] = {[SORT_SELF] = row.self.amount,
                           [SORT_TOTAL] = row.total.amount,
                           [SORT_NAME] = 0,
                           [SORT_CALLS] = row.calls_change};
        if (table->sort == SORT_SELF && !row.self.within_noise)
            row.reality = REAL;
        else if ((table->sort == SORT_SELF || table->sort == SORT_TOTAL) && !row.total.within_noise)
            row.reality = REAL_IN_CALLEES;
        int64_t rank = ranks[row.reality == REAL_IN_CALLEES ? SORT_TOTAL : table->sort];
        row.rank = rank < 0 ? -(uint64_t)rank : (uint64_t)rank;
        if (MAX(row.total.base, row.total.current) >= MAX(table->least, 1))
            rows[(*count)++] = row;
    }
    qsort(rows, *count, sizeof *rows, compare_rows);
    return rows;
}

static void json_change(struct json *json, const struct diff *diff, const char *name,
                        struct change change)
{
    const char *unit = diff->current.profile.view.measure.unit;
    char stem[32];
    json_uint(json, amount_key(unit, name).text, change.current);
    snprintf(stem, sizeof stem, "base_%s", name);
    json_uint(json, amount_key(unit, stem).text, change.base);
    snprintf(stem, sizeof stem, "%s_change", name);
    json_int(json, amount_key(unit, stem).text, change.amount);
    snprintf(stem, sizeof stem, "%s_within_noise", name);
    if (diff_is_sampled(diff))
        json_bool(json, stem, change.within_noise);
}

static void write_json(struct stream *out, const struct diff *diff, const struct row *rows,
                       size_t count)
{
    const struct view *view = &diff->current.profile.view;
    struct json json = {.out = &out->buffer, .line_depth = 2};
    json_begin_object(&json, NULL);
    json_string(&json, "mode", view->measure.name);
    json_string(&json, "frames", frame_level_names[view_level(view)]);
    json_double(&json, "base_scale", diff->scale);
    json_change(&json, diff, "total", diff_whole_change(diff));
    uint64_t settling_ns = diff_settling_time(diff, diff_whole_change(diff));
    json_known_uint(&json, "settling_ns", settling_ns);
    json_bool(&json, "complete",
              view->capture->complete && diff->base.profile.view.capture->complete);
    json_caveats(&json, view->capture);
    json_begin_array(&json, diff->by_line ? "lines" : "functions");
    for (const struct row *row = rows; row < rows + count && stream_poll(out); row++) {
        const struct function *function = diff_function(diff, row->key);
        json_begin_object(&json, NULL);
        json_str(&json, "name", function_whole_name(function));
        json_string(&json, "kind", category_kind_name(function->category));
        json_known_str(&json, "module", function->module);
        json_known_str(&json, "file", function->file);
        uint32_t line = diff->by_line ? diff_site(diff, row->key)->line : function->first_line;
        json_known_uint(&json, "line", line);
        json_change(&json, diff, "self", row->self);
        json_change(&json, diff, "total", row->total);
        if (view->shows_calls) {
            json_uint(&json, "calls", diff->current.calls[row->key]);
            json_uint(&json, "base_calls", diff->base.calls[row->key]);
        }
        json_end_object(&json);
    }
    json_end_array(&json);
    json_end_object(&json);
}

static void print_side(struct printer *printer, const char *label, const struct profile *profile)
{
    cleanup(buffer_deinit) struct buffer text = {0};
    buffer_printf(&text, "%s of %s in %s: ", profile_format(profile, profile->total).text,
                  profile->view.measure.title, profile->view.capture->path);
    describe_target(profile->view.capture, profile->view.options, &text);
    size_t used = print_format(printer, STYLE_BOLD, "%-8s", label);
    print_text_line(printer, STYLE_PLAIN, buffer_str(&text), printer_room(printer, used));
    print_caveats(printer, profile->view.capture, true);
}

static void print_header(struct printer *printer, const struct diff *diff)
{
    print_side(printer, "Before", &diff->base.profile);
    print_side(printer, "After", &diff->current.profile);
    struct change whole = diff_whole_change(diff);
    print_format(printer, STYLE_BOLD, "Change  ");
    if (diff->scale != 1) {
        print_format(printer, STYLE_PLAIN, "of shares only: the times before are scaled by %.3g",
                     diff->scale);
    } else {
        print_format(printer, STYLE_PLAIN, "%s (%+.1f%%)%s",
                     format_change(diff->current.profile.view.measure.unit, whole.amount).text,
                     percent(whole.current, whole.base) - 100,
                     whole.within_noise ? ": cannot tell from sampling noise" : "");
        if (diff_settling_time(diff, whole))
            print_format(printer, STYLE_PLAIN, "; recordings of %s each would settle it",
                         format_duration(diff_settling_time(diff, whole)).text);
        else if (whole.within_noise)
            print_format(printer, STYLE_PLAIN, ", which is under 1%%");
    }
    print_newline(printer);
    print_newline(printer);
}

static size_t print_change(struct printer *printer, const char *unit, struct change change,
                           int first_width)
{
    auto_free char *text = xasprintf("%s%s", change.within_noise && change.amount ? "~" : "",
                                     format_change(unit, change.amount).text);
    size_t used = print_format(printer, STYLE_DIM, "%*s  %9s  ", first_width,
                               change.base ? format_amount(unit, change.base).text : "-",
                               change.current ? format_amount(unit, change.current).text : "-");
    int style = change.amount > 0 ? STYLE_WARNING : STYLE_BOLD;
    return used + print_format(printer, change.within_noise ? STYLE_DIM : style, "%9s  ", text);
}

static void print_rows(struct printer *printer, const struct diff *diff, const struct row *rows,
                       size_t count)
{
    const char *unit = diff->current.profile.view.measure.unit;
    bool traced = diff->current.profile.view.shows_calls;
    print_line(printer, STYLE_BOLD,
               "SELF BEFORE      AFTER     CHANGE  TOTAL BEFORE      AFTER     CHANGE  %sFUNCTION",
               traced ? "     CALLS  " : "");
    for (const struct row *row = rows; row < rows + count; row++) {
        const struct function *function = diff_function(diff, row->key);
        size_t used = print_change(printer, unit, row->self, (int)strlen("SELF BEFORE"));
        used += print_change(printer, unit, row->total, (int)strlen("TOTAL BEFORE"));
        if (traced)
            used += print_format(printer, STYLE_PLAIN,
                                 row->calls_change ? "%+10" PRId64 "  " : "%10" PRId64 "  ",
                                 row->calls_change);
        used += print_text(printer, STYLE_CATEGORY + (int)function->category, function->name,
                           printer_room(printer, used));
        if (diff->places[row->key].size) {
            print_spaces(printer, 2);
            print_text(printer, STYLE_DIM, buffer_str(&diff->places[row->key]),
                       printer_room(printer, used + 2));
        }
        print_newline(printer);
    }
}

static void print_noise_legend(struct printer *printer, const struct diff *diff,
                               const struct row *rows, size_t count)
{
    print_format(printer, STYLE_DIM, "~ marks a change that one cannot tell from sampling noise");
    const struct row *row = rows;
    while (row < rows + count && !(row->self.amount && diff_settling_time(diff, row->self)))
        row++;
    if (row < rows + count)
        print_format(printer, STYLE_DIM, "; recordings of %s each would settle the first",
                     format_duration(diff_settling_time(diff, row->self)).text);
    print_newline(printer);
}

struct error *report_diff(const struct diff *diff, const struct diff_table *table)
{
    cleanup(printer_deinit) struct printer printer =
        printer_to_output(diff->current.profile.view.options->colour);
    size_t count;
    auto_free struct row *rows = rank_rows(diff, table, &count);
    size_t shown = MIN(count, table->limit);
    if (table->json) {
        write_json(&printer.stream, diff, rows, shown);
        return stream_flush(&printer.stream);
    }
    print_header(&printer, diff);
    print_rows(&printer, diff, rows, shown);
    print_more(&printer, count - shown, "--limit 0 shows all");
    if (diff_is_sampled(diff))
        print_noise_legend(&printer, diff, rows, shown);
    return stream_flush(&printer.stream);
}
