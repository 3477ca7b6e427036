#include "report/explain.h"

#include "analysis/describe.h"
#include "analysis/topics/bottleneck.h"
#include "base/cleanup.h"
#include "base/log.h"
#include "base/text/text.h"
#include "report/endings.h"
#include "report/explain_expression.h"
#include "report/explain_json.h"
#include "report/explain_sources.h"
#include "report/footprint.h"
#include "report/missing_symbols.h"
#include "report/topics/topic.h"

enum {
    DEFAULT_WIDTH = 120, /* off a terminal */
    FIGURES_WIDTH = sizeof "100%  1.22 ms  " - 1,
    PLACE_WIDTH = 40,
    LEAST_WIDTH = 20, /* of the source, and of what follows it */
    OTHER_ROWS = 3,
    OTHER_PERCENT = 5, /* a row outside the user's code with this share gets those a table */
    WAIT_ROWS = 4,
    DETAILED_LINES = 5,
    DETAILED_CALLEES = 5,
    DETAILED_PERCENT = 3,
};

struct table {
    struct printer *printer;
    const struct explanation *explanation;
    const struct view *view;
    struct source_cache sources;
    size_t width, place_width, source_width;
};

static void table_deinit(struct table *table)
{
    source_cache_deinit(&table->sources);
}

static struct table table_make(struct printer *printer, const struct explanation *explanation)
{
    return (struct table){printer, explanation, explanation->lines.view,
                          .width = printer->width ? printer->width : DEFAULT_WIDTH};
}

/* The line's text, or else its function. */
static struct str text_of(struct table *table, const struct explained_line *line)
{
    struct str text = table->view->shows_calls
                          ? (struct str){0}
                          : source_cache_line(&table->sources, table->view, line->site);
    return text.size ? text : site_function(&table->view->sites, line->site)->name;
}

static void put_call(const struct explained_lines *lines, node_id call, struct buffer *out)
{
    explained_put_callee(lines, call, false, out);
    node_id hot_spot = explained_hot_spot(lines, call);
    if (hot_spot) {
        text_put(out, " > ");
        explained_put_callee(lines, hot_spot, false, out);
    }
}

/* Nothing is named unless it takes a third of the line, or more than the line's own bytecode. */
static void put_reason(const struct table *table, const struct explained_line *line,
                       struct buffer *out)
{
    const struct explained_lines *lines = &table->explanation->lines;
    const struct call_node *node = call_tree_node(&lines->callees, line->node);
    uint64_t first =
        node->first_child ? call_tree_node(&lines->callees, node->first_child)->total : 0;
    double share;
    const char *cause = explanation_line_cause(table->explanation, line, &share);
    if (first < node->self && first < node->total / 3)
        text_put(out, site_get(&table->view->sites, line->site)->file.size ? "itself" : "");
    else if (cause)
        explained_put_callee(lines, node->first_child, false, out);
    else
        put_call(lines, node->first_child, out);
    if (cause)
        buffer_printf(out, ", %.0f%% of it %s", 100 * share, cause);
}

static void print_figures(const struct table *table, uint64_t amount, uint64_t whole)
{
    print_format(table->printer, STYLE_BOLD, "%3.0f%%", percent(amount, whole));
    print_format(table->printer, STYLE_DIM, " %8s  ",
                 format_amount(table->view->measure.unit, amount).text);
}

/* Code is cut at its end, since it reads from the start. Returns the columns that it took. */
static size_t print_source(const struct table *table, struct str text, size_t width)
{
    cleanup(buffer_deinit) struct buffer escaped = {0};
    text_put_escaped(&escaped, text, "");
    struct str shown = buffer_str(&escaped);
    bool is_cut = text_width(shown) > width;
    size_t used =
        print_text(table->printer, STYLE_PLAIN, is_cut ? text_head(shown, width - 3) : shown, 0);
    return used + (is_cut ? print_format(table->printer, STYLE_DIM, "...") : 0);
}

static size_t print_place_of(const struct table *table, site_id site, size_t width)
{
    cleanup(buffer_deinit) struct buffer place = {0};
    site_put_location(&table->view->sites, site, &place);
    return print_text(table->printer,
                      STYLE_CATEGORY + (int)site_function(&table->view->sites, site)->category,
                      buffer_str(&place), width);
}

static void print_row(struct table *table, const struct explained_line *line)
{
    struct printer *printer = table->printer;
    print_figures(table, line->amount, table->explanation->profile->total);
    size_t used = FIGURES_WIDTH + table->place_width + table->source_width + 4;
    if (table->view->shows_calls)
        used += print_format(printer, STYLE_DIM, "%10s  ", format_count(line->calls).text);
    print_spaces(printer,
                 table->place_width + 2 - print_place_of(table, line->site, table->place_width));
    size_t taken = print_source(table, text_of(table, line), table->source_width);
    cleanup(buffer_deinit) struct buffer reason = {0};
    put_reason(table, line, &reason);
    if (reason.size)
        print_spaces(printer, table->source_width + 2 - taken);
    print_text_line(printer, STYLE_CATEGORY + CATEGORY_NATIVE, buffer_str(&reason),
                    printer_room(printer, used));
}

/* The source gets a little more of the rest of the row than the reason does. */
static void fit_columns(struct table *table, const explained_line_list *list, size_t count)
{
    table->place_width = 3;
    table->source_width = LEAST_WIDTH;
    for (size_t i = 0; i < count; i++) {
        cleanup(buffer_deinit) struct buffer place = {0};
        site_put_location(&table->view->sites, list->data[i].site, &place);
        size_t place_width = text_escaped_width(buffer_str(&place));
        size_t source_width = text_escaped_width(text_of(table, &list->data[i]));
        table->place_width = MIN(MAX(table->place_width, place_width), PLACE_WIDTH);
        table->source_width = MAX(table->source_width, source_width);
    }
    size_t used = FIGURES_WIDTH + table->place_width + 4;
    size_t room = table->width > used ? (table->width - used) * 11 / 20 : 0;
    table->source_width = MIN(table->source_width, MAX(room, LEAST_WIDTH));
}

static void print_table(struct table *table, const char *title, const explained_line_list *list,
                        size_t limit)
{
    struct printer *printer = table->printer;
    uint64_t total = table->explanation->profile->total;
    size_t count = MIN(list->size, limit);
    /* On the first screen, a row that would round to 0% is not worth reading. */
    while (limit <= EXPLAIN_ROWS && count > 1 && percent(list->data[count - 1].amount, total) < 0.5)
        count--;
    fit_columns(table, list, count);
    bool traced = table->view->shows_calls;
    print_line(printer, STYLE_BOLD, "%-*s%-*s  %s", FIGURES_WIDTH + (traced ? 5 : 0), title,
               (int)(table->place_width + table->source_width + 2 + (traced ? 7 : 0)) -
                   MAX((int)strlen(title) - FIGURES_WIDTH - (traced ? 5 : 0), 0),
               traced ? "calls" : "",
               strcmp(table->view->measure.unit, UNIT_NANOSECONDS) == 0 ? "spend it in" : "in");
    for (size_t i = 0; i < count; i++)
        print_row(table, &list->data[i]);
    uint64_t rest = 0;
    for (size_t i = count; i < list->size; i++)
        rest += list->data[i].amount;
    if (percent(rest, total) >= 0.5) {
        print_figures(table, rest, total);
        print_line(printer, STYLE_DIM, "in %s more", format_count(list->size - count).text);
    }
}

void print_explained_lines(struct printer *printer, const struct explanation *explanation,
                           size_t limit)
{
    const struct explained_lines *lines = &explanation->lines;
    const char *empty = explain_empty_profile(explanation->profile);
    if (empty) {
        print_line(printer, STYLE_PLAIN, "Nothing to show: %s", empty);
        return;
    }
    cleanup(table_deinit) struct table table = table_make(printer, explanation);
    if (lines->own.size)
        print_table(&table, lines->view->shows_calls ? "Your functions" : "Your lines", &lines->own,
                    limit);
    uint64_t total = explanation->profile->total;
    bool leads = lines->other_amount > lines->own_amount;
    if (leads ||
        (lines->other.size && percent(lines->other.data[0].amount, total) >= OTHER_PERCENT)) {
        print_table(&table, "Outside your code", &lines->other,
                    lines->own.size && limit <= EXPLAIN_ROWS ? OTHER_ROWS : limit);
    } else if (percent(lines->other_amount, total) >= 0.5) {
        print_figures(&table, lines->other_amount, total);
        print_line(printer, STYLE_DIM, "outside your code");
    }
    if (!lines->own.size && !lines->view->options->focus.patterns.size)
        print_line(printer, STYLE_DIM,
                   "None of this is under code of your own; --own PACKAGE counts an installed "
                   "package as yours");
    print_newline(printer);
}

/* Nothing is printed unless the time with waits is at least `least_ns`. */
static void print_waiting_lines(struct printer *printer, const struct view *view, uint64_t least_ns)
{
    struct view_options options = *view->options;
    options.mode = MODE_ACTIVE;
    options.mode_given = true;
    cleanup(profile_deinit) struct profile profile = {0};
    profile_init(&profile, view->capture, &options, TREE_WHOLE);
    cleanup(explanation_deinit) struct explanation explanation = {.profile = &profile};
    explained_lines_init(&explanation.lines, &profile);
    cleanup(table_deinit) struct table table = table_make(printer, &explanation);
    if (profile.total >= least_ns && explanation.lines.own_amount > profile.total / 10)
        print_table(&table, "Your lines, with their waits", &explanation.lines.own, WAIT_ROWS);
}

void print_findings(struct printer *printer, const struct explanation *explanation,
                    const char *operand)
{
    const struct view *view = explanation->lines.view;
    bool spins = false;
    vector_for_each(finding, &explanation->findings) {
        print_format(printer, STYLE_WARNING, "Found: ");
        print_line(printer, STYLE_PLAIN, "%s", finding->text);
        print_format(printer, STYLE_DIM, "       Try: %s", finding->next);
        if (finding->flags)
            print_format(printer, STYLE_DIM, "; see pyweft report%s %s", operand, finding->flags);
        print_newline(printer);
        spins |= strcmp(finding->kind, "spinning") == 0;
    }
    if (view->measure.source == SOURCE_VALUES)
        return;
    struct bottleneck bottleneck = bottleneck_of(view);
    if (bottleneck.kind && !(spins && bottleneck.kind == BOTTLENECK_CPU))
        print_bottleneck(printer, view, &bottleneck, operand);
    if ((bottleneck.kind >= BOTTLENECK_IO || view->is_in_span) && !view->options->mode_given &&
        !view->shows_calls)
        print_waiting_lines(printer, view, view->is_in_span ? 2 * explanation->profile->total : 0);
    print_stalls(printer, view, operand);
}

void put_capture_operand(struct buffer *out, const char *path)
{
    if (path && strcmp(path, DEFAULT_CAPTURE_PATH) != 0) {
        text_put(out, path[0] == '-' ? " ./" : " ");
        text_put_shell_word(out, str_from(path));
    }
}

static void print_details(struct table *table, const struct explained_line *line,
                          const struct instructions *instructions)
{
    struct printer *printer = table->printer;
    const struct explained_lines *lines = &table->explanation->lines;
    const struct call_node *node = call_tree_node(&lines->callees, line->node);
    print_newline(printer);
    print_place_of(table, line->site, 0);
    print_format(printer, STYLE_DIM, " in ");
    print_text(printer, STYLE_DIM, site_function(&table->view->sites, line->site)->name,
               table->width / 2);
    print_line(printer, STYLE_DIM, ": %s",
               format_amount(table->view->measure.unit, line->amount).text);
    struct str source = source_cache_line(&table->sources, table->view, line->site);
    if (source.size) {
        print_spaces(printer, 4);
        print_source(table, source, MAX(table->width, LEAST_WIDTH) - 4);
        print_newline(printer);
        print_hot_expression(printer, instructions, &table->sources, table->view, line->site,
                             line->amount, 4, MAX(table->width, LEAST_WIDTH) - sizeof "     100%");
    }
    node_id id = node->first_child;
    for (size_t shown = 0; id && shown < DETAILED_CALLEES; shown++) {
        const struct call_node *callee = call_tree_node(&lines->callees, id);
        if (percent(callee->total, line->amount) < DETAILED_PERCENT)
            break;
        cleanup(buffer_deinit) struct buffer name = {0};
        put_call(lines, id, &name);
        print_figures(table, callee->total, line->amount);
        print_text_line(printer, STYLE_PLAIN, buffer_str(&name),
                        printer_room(printer, FIGURES_WIDTH));
        id = callee->next_sibling;
    }
    if (percent(node->self, line->amount) >= DETAILED_PERCENT) {
        print_figures(table, node->self, line->amount);
        print_line(printer, STYLE_DIM, "itself");
    }
}

static void print_header(struct printer *printer, const struct profile *profile)
{
    const struct view *view = &profile->view;
    print_target(printer, view);
    cleanup(buffer_deinit) struct buffer text = {0};
    describe_session(view->capture, &text);
    describe_start(view->capture, &text);
    buffer_printf(&text, "; showing %s of %s", profile_format(profile, profile->total).text,
                  view->measure.title);
    describe_part(view->capture, view->options, &text);
    print_line(printer, STYLE_PLAIN, "Recorded %s", buffer_str(&text).data);
    print_newline(printer);
}

struct error *explain_print(const struct capture *capture, const struct explain_options *options)
{
    cleanup(profile_deinit) struct profile profile = {0};
    profile_init(&profile, capture, &options->view, TREE_SHALLOW);
    cleanup(explanation_deinit) struct explanation explanation;
    explanation_init(&explanation, &profile);
    cleanup(printer_deinit) struct printer printer = printer_make(standard_output());
    size_t limit = options->limit ? options->limit : SIZE_MAX;
    if (options->json) {
        if (explain_empty_profile(&profile))
            log_warning("nothing to show: %s", explain_empty_profile(&profile));
        struct json json = {.out = &printer.stream.buffer, .line_depth = 2};
        json_explanation(&json, NULL, &explanation, limit);
        return stream_flush(&printer.stream);
    }
    print_header(&printer, &profile);
    print_explained_lines(&printer, &explanation, limit);
    cleanup(buffer_deinit) struct buffer operand = {0};
    put_capture_operand(&operand, capture->path);
    print_findings(&printer, &explanation, buffer_str(&operand).data);
    print_memory_summary(&printer, &profile.view, buffer_str(&operand).data);
    print_failures(&printer, capture, &options->view);
    print_caveats(&printer, capture, true);
    print_missing_symbols(&printer, &profile.view, false);

    cleanup(table_deinit) struct table table = table_make(&printer, &explanation);
    const struct explained_lines *lines = &explanation.lines;
    const explained_line_list *list = lines->own.size ? &lines->own : &lines->other;
    cleanup(instructions_deinit) struct instructions instructions;
    find_view_instructions(&profile.view, lines->own.size, &instructions);
    for (size_t i = 0; i < MIN(list->size, MIN(limit, DETAILED_LINES)); i++) {
        if (percent(list->data[i].amount, profile.total) >= DETAILED_PERCENT)
            print_details(&table, &list->data[i], &instructions);
    }
    return stream_flush(&printer.stream);
}
