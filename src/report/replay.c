#include "report/replay.h"

#include "analysis/describe.h"
#include "analysis/time/call_merge.h"
#include "base/cleanup.h"
#include "base/log.h"
#include "base/text/text.h"
#include "base/text/units.h"
#include "report/pager.h"

struct replay {
    const struct replay_options *options;
    struct view view;
    struct event_list events;
    struct printer printer;
    struct replay_columns columns;
    struct buffer *names; /* by site: escaped and coloured, once needed */

    /* An entry waits for the next item, to share a line with its exit. */
    bool waiting;
    struct call_item entry;
    thread_id entry_thread;
    struct buffer entry_text;

    struct buffer comment, escaped;
};

static void replay_deinit(struct replay *replay)
{
    for (size_t id = 0; id < replay->view.sites.sites.size; id++)
        buffer_deinit(&replay->names[id]);
    free(replay->names);
    buffer_deinit(&replay->entry_text);
    buffer_deinit(&replay->comment);
    buffer_deinit(&replay->escaped);
    replay_columns_deinit(&replay->columns);
    printer_deinit(&replay->printer);
    event_list_deinit(&replay->events);
    view_deinit(&replay->view);
}

static void begin_line(struct replay *replay, struct replay_line line, uint32_t depth)
{
    replay_print_fields(&replay->columns, &line);
    print_spaces(&replay->printer, 2 * (size_t)depth);
}

static void add_comment(struct replay *replay, struct str text)
{
    if (replay->comment.size)
        text_put(&replay->comment, ", ");
    buffer_put(&replay->comment, text.data, text.size);
}

/* With the comment, if one was added. */
static void end_line(struct replay *replay, int style, const char *gap)
{
    struct buffer *out = &replay->printer.stream.buffer, *escaped = &replay->escaped;
    if (replay->comment.size) {
        text_put(out, gap);
        escaped->size = 0;
        text_put(escaped, "/* ");
        text_put_escaped(escaped, buffer_str(&replay->comment), "");
        text_put(escaped, " */");
        printer_put_styled(&replay->printer, style, buffer_str(escaped), out);
        replay->comment.size = 0;
    }
    print_newline(&replay->printer);
}

static void take_entry(struct replay *replay, thread_id thread, const struct call_item *entry)
{
    struct buffer *name = &replay->names[entry->site], *text = &replay->entry_text;
    if (!name->size) {
        const struct function *function = site_function(&replay->view.sites, entry->site);
        replay->escaped.size = 0;
        text_put_escaped(&replay->escaped, function->name, "");
        printer_put_styled(&replay->printer, STYLE_CATEGORY + (int)function->category,
                           buffer_str(&replay->escaped), name);
    }
    text->size = 0;
    buffer_put(text, name->data, name->size);
    buffer_put_u8(text, '(');
    struct str arguments = replay->options->no_arguments ? (struct str){0} : entry->arguments;
    for (struct str value; call_values_next(&arguments, &value);) {
        text_put_escaped(text, value, "");
        text_put(text, arguments.size ? ", " : "");
    }
    buffer_put_u8(text, ')');
    replay->entry = *entry;
    replay->entry_thread = thread;
    replay->waiting = true;
}

static void put_result(struct replay *replay, const struct call_item *exit, bool with_semicolon)
{
    struct buffer *out = &replay->printer.stream.buffer;
    if (exit->result.data && !replay->options->no_arguments) {
        text_put(out, " = ");
        text_put_escaped(out, exit->result, "");
        with_semicolon = true;
    }
    text_put(out, with_semicolon ? ";" : "");
    if (exit->ending != CALL_RETURNED)
        add_comment(replay, str_from(exit->ending == CALL_UNWOUND ? "unwound" : "unfinished"));
}

/* `exit` is NULL unless it shares the line. */
static void print_entry(struct replay *replay, const struct call_item *exit)
{
    const struct call_item *entry = &replay->entry;
    struct buffer *out = &replay->printer.stream.buffer;
    begin_line(replay,
               (struct replay_line){replay->entry_thread, entry->frame, entry->time_ns,
                                    exit ? exit->time_ns - entry->time_ns : 0, exit},
               entry->depth);
    buffer_put(out, replay->entry_text.data, replay->entry_text.size);
    if (replay->options->source_lines)
        site_put_location(&replay->view.sites, entry->site, &replay->comment);
    if (entry->inherited)
        add_comment(replay, str_from("began earlier"));
    if (exit)
        put_result(replay, exit, true);
    else
        text_put(out, " {");
    end_line(replay, exit && exit->ending == CALL_UNFINISHED ? STYLE_WARNING : STYLE_DIM, " ");
    replay->waiting = false;
}

static void print_exit(struct replay *replay, thread_id thread, const struct call_item *exit)
{
    begin_line(replay,
               (struct replay_line){thread, exit->frame, exit->time_ns,
                                    exit->time_ns - exit->start_ns, true},
               exit->depth);
    buffer_put_u8(&replay->printer.stream.buffer, '}');
    add_comment(replay, site_function(&replay->view.sites, exit->site)->name);
    put_result(replay, exit, false);
    end_line(replay, exit->ending == CALL_UNFINISHED ? STYLE_WARNING : STYLE_DIM, " ");
}

static void print_event(struct replay *replay, const struct call_item *item)
{
    const struct capture *capture = replay->view.capture;
    struct capture_event event;
    event_list_get(&replay->events, item->number, &event);
    begin_line(
        replay,
        (struct replay_line){event.thread, 0, event.time_ns, event.duration_ns, event.duration_ns},
        item->depth);
    struct str label = event_label(capture, &event);
    add_comment(replay, label.size ? label : event_trace_name(capture, event.name));
    if (event_is(capture, event.name, EVENT_SCHEDULE)) {
        text_put(&replay->comment,
                 event_value(capture, &event, FIELD_PREEMPTED, false) ? " (pre-empted)" : "");
    } else if (event.field_count > !!label.size) {
        text_put(&replay->comment, " (");
        event_put_fields(capture, &event, &replay->comment);
        text_put(&replay->comment, ")");
    }
    end_line(replay, STYLE_CATEGORY + CATEGORY_KERNEL, "");
}

static void print_source_line(struct replay *replay, thread_id thread, const struct call_item *line)
{
    begin_line(
        replay,
        (struct replay_line){.thread = thread, .frame = line->frame, .time_ns = line->time_ns},
        line->depth);
    text_put(&replay->comment, "line ");
    text_put_decimal(&replay->comment, line->number);
    end_line(replay, STYLE_DIM, "");
}

static void print_loss(struct replay *replay, thread_id thread, const struct call_item *loss)
{
    begin_line(replay, (struct replay_line){.thread = thread, .time_ns = loss->time_ns},
               loss->depth);
    buffer_printf(&replay->comment, "LOST %s %s", format_count(loss->number).text,
                  plural(loss->number, "entry or exit", "entries and exits"));
    end_line(replay, STYLE_WARNING, "");
}

static void print_item(struct replay *replay, thread_id thread, const struct call_item *item)
{
    if (replay->waiting) {
        bool merges =
            item->kind == ITEM_EXIT && thread == replay->entry_thread && !replay->options->no_merge;
        print_entry(replay, merges ? item : NULL);
        if (merges)
            return;
    }
    if (item->kind == ITEM_ENTRY)
        take_entry(replay, thread, item);
    else if (item->kind == ITEM_EXIT)
        print_exit(replay, thread, item);
    else if (item->kind == ITEM_EVENT)
        print_event(replay, item);
    else if (item->kind == ITEM_LINE)
        print_source_line(replay, thread, item);
    else
        print_loss(replay, thread, item);
}

static struct error *print_calls(struct replay *replay)
{
    const struct replay_options *options = replay->options;
    struct stream *out = &replay->printer.stream;
    cleanup(call_merge_deinit) struct call_merge merge;
    call_merge_init(&merge, &replay->view, options->no_events ? NULL : &replay->events);
    merge.with_lines = !options->no_events;
    const struct merged_thread *next = call_merge_next(&merge);
    progress_end(&replay->view.progress);
    if (!next) {
        log_warning("nothing to show: %s", explain_no_calls(&replay->view));
        return NULL;
    }
    replay->view.progress.quiet = isatty(out->fd);
    cleanup(pager_deinit) struct pager pager = {0};
    if (!options->no_pager)
        pager_start(&pager, out);
    replay_print_heading(&replay->columns);
    for (; next && !out->failure; next = call_merge_next(&merge))
        print_item(replay, next->id, &next->item);
    return stream_flush(out);
}

/* uftrace's users give the times that `-f time` shows. As offsets they would be past the end. */
static void accept_timestamp(const struct capture *capture, uint64_t *ns)
{
    if (*ns > capture_duration(capture) && *ns > capture->session.start_ns &&
        *ns <= capture->end_ns)
        *ns -= capture->session.start_ns;
}

struct error *replay_print(const struct capture *capture, struct replay_options *options)
{
    warn_of_capture_losses(capture);
    accept_timestamp(capture, &options->view.range.from_ns);
    accept_timestamp(capture, &options->view.range.to_ns);

    cleanup(replay_deinit) struct replay replay = {.options = options};
    view_init(&replay.view, capture, &options->view);
    if (!options->no_events)
        event_list_init(&replay.events, capture);
    replay.names = xcalloc(replay.view.sites.sites.size, sizeof *replay.names);
    replay.printer = printer_to_output(options->view.colour);
    replay_columns_init(&replay.columns, &replay.printer, &replay.view, options->fields);
    return print_calls(&replay);
}
