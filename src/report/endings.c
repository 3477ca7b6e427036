#include "report/endings.h"

#include "analysis/describe.h"
#include "base/cleanup.h"
#include "base/text/text.h"
#include "base/text/units.h"
#include "capture/event_names.h"
#include "report/crash.h"

enum {
    FAILURES_SHOWN = 5
};

static bool is_about_an_end(const struct capture *capture, string_id name)
{
    return event_is(capture, name, EVENT_EXIT) || event_is(capture, name, EVENT_CRASH);
}

/* A crash tells of the end too, where the status was missed. Another end overrules it. */
static void take_event(const struct capture *capture, const struct capture_event *event,
                       struct process_end *end)
{
    string_id signal = (string_id)event_value(capture, event, FIELD_SIGNAL, 0);
    if (!str_equal(capture_string(capture, signal), capture_string(capture, end->signal)))
        end->crash_thread = end->crash_stack = 0;
    if (!end->crash_thread && event_is(capture, event->name, EVENT_CRASH)) {
        end->crash_thread = event->thread;
        end->crash_stack = event->stack;
    }
    end->is_known = true;
    end->is_out_of_memory = event_value(capture, event, FIELD_OUT_OF_MEMORY, false);
    end->is_estimated = event_value(capture, event, FIELD_ESTIMATED, false);
    end->exit_status = (int)event_value(capture, event, FIELD_EXIT_STATUS, 0);
    end->signal = signal;
    end->time_ns = event->time_ns;
}

struct process_end *read_process_ends(const struct capture *capture)
{
    struct process_end *ends = xcalloc(capture->processes.size, sizeof *ends);
    /* Most captures with many events are traces, which have no such event to look for. */
    string_id name = 0;
    while (name < capture->strings.size && !is_about_an_end(capture, name))
        name++;
    cleanup(capture_events_deinit) struct capture_events events = {.capture = capture};
    for (struct capture_event event;
         name < capture->strings.size && capture_next_event(&events, &event);) {
        if (is_about_an_end(capture, event.name))
            take_event(capture, &event, &ends[capture->threads.data[event.thread].process]);
    }
    return ends;
}

void json_process_end(struct json *json, const struct capture *capture,
                      const struct process_end *end)
{
    if (end->signal)
        json_str(json, "signal", capture_string(capture, end->signal));
    else if (end->is_known)
        json_int(json, "exit_status", end->exit_status);
    if (end->is_out_of_memory)
        json_string(json, "out_of_memory", end->is_estimated ? "likely" : "certain");
    if (end->crash_thread)
        json_crash(json, capture, end->crash_thread, end->crash_stack);
}

/* Pools end their workers with SIGTERM, and tools such as grep answer with their status. */
static bool is_failure(const struct capture *capture, process_id id, const struct process_end *end)
{
    static const char *const requests[] = {"SIGTERM", "SIGINT", "SIGHUP", "SIGPIPE"};
    for (size_t i = 0; id > 1 && i < ARRAY_SIZE(requests); i++) {
        if (str_equal(capture_string(capture, end->signal), str_from(requests[i])))
            return false;
    }
    return end->signal ||
           (end->exit_status && (id == 1 || capture->processes.data[id].python_version));
}

static void print_failure(struct printer *printer, const struct capture *capture,
                          const struct view_options *options, process_id id,
                          const struct process_end *end)
{
    cleanup(buffer_deinit) struct buffer text = {0};
    buffer_printf(&text, "Process %u (", capture->processes.data[id].pid);
    describe_command(capture, options, id, &text);
    if (end->signal)
        buffer_printf(&text, ") was killed by %s", capture_string(capture, end->signal).data);
    else
        buffer_printf(&text, ") exited with status %d", end->exit_status);
    buffer_printf(&text, " at %s",
                  format_duration(capture_since_start(capture, end->time_ns)).text);
    if (end->is_out_of_memory)
        text_put(&text, end->is_estimated ? ": probably out of memory" : ": out of memory");
    print_text_line(printer, STYLE_WARNING, buffer_str(&text), 0);
    if (end->crash_thread)
        print_crash(printer, capture, options, end->crash_thread, end->crash_stack);
}

void print_failures(struct printer *printer, const struct capture *capture,
                    const struct view_options *options)
{
    auto_free struct process_end *ends = read_process_ends(capture);
    size_t count = 0;
    for (int by_signal = 1; by_signal >= 0; by_signal--) {
        for (process_id id = 1; id < capture->processes.size; id++) {
            if (!!ends[id].signal == by_signal && is_failure(capture, id, &ends[id]) &&
                ++count <= FAILURES_SHOWN)
                print_failure(printer, capture, options, id, &ends[id]);
        }
    }
    if (count > FAILURES_SHOWN) {
        print_line(printer, STYLE_WARNING, "%s more failed; 'pyweft info --json' lists every end",
                   format_count(count - FAILURES_SHOWN).text);
    }
}
