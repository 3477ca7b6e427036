#include "report/info.h"

#include <time.h>

#include "analysis/describe.h"
#include "analysis/measure.h"
#include "analysis/totals/census.h"
#include "base/cleanup.h"
#include "base/clock.h"
#include "base/text/units.h"
#include "report/capture_json.h"
#include "report/endings.h"
#include "report/missing_symbols.h"
#include "report/patch_summary.h"
#include "report/printer.h"

enum {
    LISTED = 20 /* rows of each list, without --all */
};

/* This command is for looking into a capture, so it holds nothing back. */
static const struct view_options whole_commands = {.command_line = true};

static const char *string_of(const struct capture *capture, string_id id)
{
    return capture_string(capture, id).data;
}

/* Short of a naming pass that found more, it is what the recorder had. */
static const char *symbols_of(const struct capture *capture, module_id id)
{
    enum symbol_quality quality = capture->module_symbols.data[id].quality;
    if (quality < SYMBOLS_NAMES && (capture->modules.data[id].flags & MODULE_HAS_SYMTAB))
        quality = SYMBOLS_NAMES;
    return symbol_quality_name(quality == SYMBOLS_UNEXAMINED ? SYMBOLS_EXPORTS : quality);
}

static void json_tally(struct json *json, const struct tally *tally)
{
    json_uint(json, "samples", tally_samples(tally));
    json_begin_object(json, "samples_by_state");
    for (int state = 0; state < STATE_COUNT; state++)
        json_uint(json, thread_state_name(state), tally->samples[state]);
    json_end_object(json);
    json_begin_object(json, "time_ns_by_state");
    for (int state = 0; state < STATE_COUNT; state++)
        json_uint(json, thread_state_name(state), tally->time_ns[state]);
    json_end_object(json);
}

static void json_lists(struct json *json, const struct capture *capture,
                       const struct census *census)
{
    auto_free struct process_end *ends = read_process_ends(capture);
    json_begin_array(json, "processes");
    for (process_id id = 1; id < capture->processes.size; id++) {
        json_begin_object(json, NULL);
        json_process_members(json, capture, &whole_commands, id);
        json_process_end(json, capture, &ends[id]);
        json_end_object(json);
    }
    json_end_array(json);

    json_begin_array(json, "threads");
    for (thread_id id = 1; id < capture->threads.size; id++) {
        const struct capture_thread *thread = &capture->threads.data[id];
        json_begin_object(json, NULL);
        json_uint(json, "pid", capture->processes.data[thread->process].pid);
        json_uint(json, "tid", thread->tid);
        json_known_str(json, "name", capture_string(capture, thread->name));
        json_tally(json, &census->threads[id]);
        if (capture_is_trace(capture))
            json_uint(json, "calls", capture->thread_calls.data[id].count);
        json_end_object(json);
    }
    json_end_array(json);

    json_begin_array(json, "measures");
    for (measure_id id = 1; id < capture->measures.size; id++) {
        const struct capture_measure *measure = &capture->measures.data[id];
        json_begin_object(json, NULL);
        json_str(json, "name", capture_string(capture, measure->name));
        json_str(json, "unit", capture_string(capture, measure->unit));
        json_uint(json, "values", census->measures[id].values);
        json_uint(json, measure->kind == MEASURE_AMOUNT ? "total" : "highest",
                  census->measures[id].amount);
        json_end_object(json);
    }
    json_end_array(json);

    json_begin_array(json, "modules");
    for (module_id id = 1; id < capture->modules.size; id++) {
        const struct capture_module *module = &capture->modules.data[id];
        json_begin_object(json, NULL);
        json_str(json, "path", capture_string(capture, module->path));
        json_known_str(json, "build_id", capture_string(capture, module->build_id));
        json_known_str(json, "content_id", capture_string(capture, module->content_id));
        json_bool(json, "interpreter", module->flags & MODULE_INTERPRETER);
        json_bool(json, "symtab", module->flags & MODULE_HAS_SYMTAB);
        json_str(json, "symbols", str_from(symbols_of(capture, id)));
        json_end_object(json);
    }
    json_end_array(json);
}

static void write_json(struct buffer *out, const struct capture *capture,
                       const struct census *census)
{
    const struct capture_session *session = &capture->session;
    struct json json = {.out = out, .line_depth = 2};
    json_begin_object(&json, NULL);
    json_uint(&json, "format_version", capture->format_version);
    json_bool(&json, "complete", census->complete);
    json_uint(&json, "size_bytes", capture->file_size);
    json_known_str(&json, "recorder", capture_string(capture, session->recorder));
    json_str(&json, "backend", capture_string(capture, session->backend));
    json_known_str(&json, "host", capture_string(capture, session->host));
    json_uint(&json, "start_ns", session->start_ns);
    json_uint(&json, "duration_ns", capture_duration(capture));
    json_int(&json, "wall_offset_ns", session->wall_offset_ns);
    json_uint(&json, "period_ns", session->period_ns);
    json_double(&json, "rate_hz", capture_rate(capture));
    json_tally(&json, &census->all);
    json_uint(&json, "inferred_samples", census->inferred);
    json_uint(&json, "calls", capture->calls);
    json_patches(&json, capture);
    json_caveats(&json, capture);
    json_missing_symbols(&json, capture);
    json_lists(&json, capture, census);
    json_end_object(&json);
}

static void print_label(struct printer *printer, const char *label)
{
    print_format(printer, STYLE_BOLD, "%-10s", label);
}

static void print_start(struct printer *printer, const struct capture *capture)
{
    const struct capture_session *session = &capture->session;
    time_t seconds = (time_t)((session->start_ns + (uint64_t)session->wall_offset_ns) / NS_PER_S);
    struct tm local;
    char date[64];
    if (!session->start_ns || !localtime_r(&seconds, &local) ||
        !strftime(date, sizeof date, "%F %T %z", &local))
        return;
    print_label(printer, "Started");
    print_line(printer, STYLE_PLAIN, "%s on %s, by pyweft %s", date,
               string_of(capture, session->host), string_of(capture, session->recorder));
}

static void print_overview(struct printer *printer, const struct capture *capture,
                           const struct census *census)
{
    print_label(printer, "File");
    print_line(printer, STYLE_PLAIN, "%s: %s, format %u, %s", capture->path,
               format_size(capture->file_size).text, capture->format_version,
               census->complete ? "complete" : "incomplete");
    print_start(printer, capture);

    cleanup(buffer_deinit) struct buffer session = {0};
    describe_session(capture, &session);
    print_label(printer, "Recorded");
    print_text_line(printer, STYLE_PLAIN, buffer_str(&session), 0);

    if (capture_is_trace(capture)) {
        print_label(printer, "Calls");
        print_line(printer, STYLE_PLAIN, "%s", format_count(capture->calls).text);
    }
    const uint64_t *samples = census->all.samples;
    if (!capture_is_trace(capture) || capture->session.period_ns) {
        print_label(printer, "Samples");
        print_line(printer, STYLE_PLAIN, "%s: %s running, %s blocked, %s waiting for the GIL",
                   format_count(tally_samples(&census->all)).text,
                   format_count(samples[STATE_CPU]).text, format_count(samples[STATE_BLOCKED]).text,
                   format_count(samples[STATE_GIL_WAIT]).text);
    }
    if (census->inferred) {
        print_label(printer, "Inferred");
        print_line(printer, STYLE_PLAIN,
                   "%s with a caller found by a checked search, not by unwind tables",
                   format_count(census->inferred).text);
    }
    if (!capture->losses.size) {
        print_label(printer, "Lost");
        print_line(printer, STYLE_PLAIN, "nothing");
    }
    print_failures(printer, capture, &(struct view_options){0});
    print_caveats(printer, capture, true);
    print_capture_missing_symbols(printer, capture, true);
}

static bool has_several_cgroups(const struct capture *capture)
{
    string_id first = 0;
    vector_for_each(process, &capture->processes) {
        if (first && process->cgroup && process->cgroup != first)
            return true;
        first = first ? first : process->cgroup;
    }
    return false;
}

static void print_process(struct printer *printer, const struct capture *capture,
                          const struct census *census, process_id id)
{
    (void)census;
    const struct capture_process *process = &capture->processes.data[id];
    cleanup(buffer_deinit) struct buffer command = {0};
    describe_command(capture, &whole_commands, id, &command);
    size_t used =
        print_format(printer, STYLE_PLAIN, "%8u %8u  %-10s ", process->pid, process->parent_pid,
                     process->python_version ? string_of(capture, process->python_version) : "-");
    if (process->host != 0 && process->host != capture->session.host)
        used += print_format(printer, STYLE_DIM, "[%s] ", string_of(capture, process->host));
    if (capture_process_rank(capture, id))
        used +=
            print_format(printer, STYLE_DIM, "[rank %u] ", capture_process_rank(capture, id) - 1);
    if (process->cgroup && has_several_cgroups(capture))
        used += print_format(printer, STYLE_DIM, "[%s] ", string_of(capture, process->cgroup));
    print_text(printer, STYLE_PLAIN, buffer_str(&command), printer_room(printer, used));
}

static void print_thread(struct printer *printer, const struct capture *capture,
                         const struct census *census, thread_id id)
{
    const struct capture_thread *thread = &capture->threads.data[id];
    print_format(printer, STYLE_PLAIN, "%8u %8u", thread->tid,
                 capture->processes.data[thread->process].pid);
    if (capture_is_trace(capture))
        print_format(printer, STYLE_PLAIN, " %13s",
                     format_count(capture->thread_calls.data[id].count).text);
    for (int state = 0; state < STATE_COUNT; state++) {
        uint64_t ns = census->threads[id].time_ns[state];
        print_format(printer, STYLE_PLAIN, " %9s", ns ? format_duration(ns).text : "-");
    }
    if (thread->name)
        print_format(printer, STYLE_PLAIN, "  %s", string_of(capture, thread->name));
}

static void print_module(struct printer *printer, const struct capture *capture,
                         const struct census *census, module_id id)
{
    (void)census;
    const struct capture_module *module = &capture->modules.data[id];
    print_format(printer, STYLE_PLAIN, "%8s  %s%s", symbols_of(capture, id),
                 string_of(capture, module->path),
                 module->flags & MODULE_INTERPRETER ? " (interpreter)" : "");
}

static void print_measure(struct printer *printer, const struct capture *capture,
                          const struct census *census, measure_id id)
{
    const struct capture_measure *measure = &capture->measures.data[id];
    const char *unit = string_of(capture, measure->unit);
    print_format(
        printer, STYLE_PLAIN, "%8s %13s  %s (%s%s)", format_count(census->measures[id].values).text,
        format_amount(unit, census->measures[id].amount).text, string_of(capture, measure->name),
        unit, measure->kind == MEASURE_AMOUNT ? "" : "; a counter, at its highest");
}

static void print_lists(struct printer *printer, const struct capture *capture,
                        const struct census *census, bool all)
{
    const struct {
        const char *heading;
        size_t count;
        void (*print_row)(struct printer *, const struct capture *, const struct census *,
                          uint32_t);
    } lists[] = {
        {"     PID   PARENT  PYTHON     COMMAND", capture->processes.size - 1, print_process},
        {capture_is_trace(capture)
             ? "     TID      PID         CALLS   RUNNING   BLOCKED  GIL WAIT  NAME"
             : "     TID      PID   RUNNING   BLOCKED  GIL WAIT  NAME",
         capture->threads.size - 1, print_thread},
        {"  VALUES        AMOUNT  MEASURE", capture->measures.size - 1, print_measure},
        {" SYMBOLS  MODULE", capture->modules.size - 1, print_module},
    };
    for (size_t i = 0; i < ARRAY_SIZE(lists); i++) {
        size_t shown = all ? lists[i].count : MIN(lists[i].count, LISTED);
        if (!shown)
            continue;
        print_newline(printer);
        print_text_line(printer, STYLE_BOLD, str_from(lists[i].heading), 0);
        for (uint32_t id = 1; id <= shown; id++) {
            lists[i].print_row(printer, capture, census, id);
            print_newline(printer);
        }
        print_more(printer, lists[i].count - shown, "--all lists them");
    }
}

struct error *info_print(const struct capture *capture, const struct info_options *options)
{
    cleanup(census_deinit) struct census census = {0};
    census_init(&census, capture);
    cleanup(printer_deinit) struct printer printer = printer_to_output(options->colour);
    if (options->json) {
        write_json(&printer.stream.buffer, capture, &census);
    } else {
        print_overview(&printer, capture, &census);
        print_lists(&printer, capture, &census, options->all);
        print_patches(&printer, capture, options->all);
    }
    return stream_flush(&printer.stream);
}
