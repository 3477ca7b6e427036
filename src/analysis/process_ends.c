#include "analysis/process_ends.h"

#include "analysis/describe.h"
#include "base/cleanup.h"
#include "base/text/text.h"
#include "base/text/units.h"
#include "capture/event_names.h"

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

struct failures find_failures(const struct capture *capture)
{
    auto_free struct process_end *ends = read_process_ends(capture);
    struct failures failures = {0};
    for (int by_signal = 1; by_signal >= 0; by_signal--) {
        for (process_id id = 1; id < capture->processes.size; id++) {
            if (!!ends[id].signal != by_signal || !is_failure(capture, id, &ends[id]))
                continue;
            if (failures.count < FAILURES_SHOWN)
                failures.first[failures.count++] = (struct failure){id, ends[id]};
            else
                failures.others++;
        }
    }
    return failures;
}

void describe_failure(const struct capture *capture, const struct view_options *options,
                      const struct failure *failure, struct buffer *out)
{
    process_id id = failure->process;
    const struct process_end *end = &failure->end;
    buffer_printf(out, "Process %u (", capture->processes.data[id].pid);
    describe_command(capture, options, id, out);
    if (end->signal)
        buffer_printf(out, ") was killed by %s", capture_string(capture, end->signal).data);
    else
        buffer_printf(out, ") exited with status %d", end->exit_status);
    buffer_printf(out, " at %s", format_duration(capture_since_start(capture, end->time_ns)).text);
    if (end->is_out_of_memory)
        text_put(out, end->is_estimated ? ": probably out of memory" : ": out of memory");
}

bool describe_other_failures(const struct failures *failures, struct buffer *out)
{
    if (failures->others)
        buffer_printf(out, "%s more failed; 'pyweft info --json' lists every end",
                      format_count(failures->others).text);
    return failures->others;
}
