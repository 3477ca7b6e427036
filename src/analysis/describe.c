#include "analysis/describe.h"

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/log.h"
#include "base/text/command_line.h"
#include "base/text/text.h"
#include "base/text/units.h"
#include "base/text/wall_time.h"
#include "capture/loss.h"

void describe_arguments(const struct capture *capture, const struct view_options *options,
                        process_id id, struct buffer *out)
{
    struct str command = capture_string(capture, capture->processes.data[id].command);
    struct str title = command_line_title(command);
    if (!options->command_line) {
        command_line_put_head(out, command);
    } else if (title.size) {
        buffer_put(out, title.data, title.size);
        buffer_put_u8(out, 0);
    } else {
        buffer_put(out, command.data, command.size);
    }
}

void describe_command(const struct capture *capture, const struct view_options *options,
                      process_id id, struct buffer *out)
{
    cleanup(buffer_deinit) struct buffer arguments = {0};
    describe_arguments(capture, options, id, &arguments);
    for (struct str rest = buffer_str(&arguments), argument; command_line_next(&rest, &argument);) {
        text_put_shell_word(out, argument);
        if (rest.size)
            text_put(out, " ");
    }
}

void describe_words(const struct capture *capture, const struct view_options *options,
                    process_id id, struct buffer *out)
{
    size_t start = out->size;
    describe_arguments(capture, options, id, out);
    while (out->size > start && !out->data[out->size - 1])
        out->size--;
    for (size_t at = start; at < out->size; at++)
        out->data[at] = out->data[at] ? out->data[at] : ' ';
}

process_id find_parent(const struct capture *capture, process_id id)
{
    uint32_t pid = capture->processes.data[id].parent_pid;
    while (--id && capture->processes.data[id].pid != pid)
        continue;
    return id;
}

void describe_target(const struct capture *capture, const struct view_options *options,
                     struct buffer *out)
{
    process_id id = 1;
    while (id < capture->processes.size && !capture->processes.data[id].python_version)
        id++;
    if (id < capture->processes.size) {
        describe_command(capture, options, id, out);
        buffer_printf(out, " (Python %s)",
                      capture_string(capture, capture->processes.data[id].python_version).data);
    } else if (capture->processes.size > 1) {
        describe_command(capture, options, 1, out);
    } else {
        text_put(out, "no process");
    }
}

double capture_rate(const struct capture *capture)
{
    uint64_t period_ns = capture->session.period_ns;
    return period_ns ? (double)NS_PER_S / (double)period_ns : 0;
}

void describe_session(const struct capture *capture, struct buffer *out)
{
    text_put(out, format_duration(capture_duration(capture)).text);
    double rate = capture_rate(capture);
    if (rate > 0)
        buffer_printf(out, rate < 100 ? " at %.3g Hz" : " at %.0f Hz", rate);
    if (capture->session.backend)
        buffer_printf(out, " with %s", capture_string(capture, capture->session.backend).data);
}

static struct quantity clock_time(const struct capture *capture, uint64_t since_start_ns)
{
    const struct capture_session *session = &capture->session;
    return format_wall_time(session->start_ns + (uint64_t)session->wall_offset_ns + since_start_ns);
}

void describe_start(const struct capture *capture, struct buffer *out)
{
    if (capture->session.wall_offset_ns)
        buffer_printf(out, ", from %s", clock_time(capture, 0).text);
}

static struct quantity bound(const struct capture *capture, const struct view_options *options,
                             uint64_t ns)
{
    return clock_range_is_given(&options->clock) ? clock_time(capture, ns) : format_duration(ns);
}

void describe_part(const struct capture *capture, const struct view_options *options,
                   struct buffer *out)
{
    if (options->host)
        buffer_printf(out, ", host %s", options->host);
    if (options->cgroup)
        buffer_printf(out, ", cgroup %s", options->cgroup);
    if (options->rank)
        buffer_printf(out, ", rank %u", options->rank - 1);
    if (options->pid)
        buffer_printf(out, ", process %u", options->pid);
    vector_for_each(tid, &options->tids)
        buffer_printf(out, ", thread %u", *tid);
    if (options->focus.patterns.size)
        text_put(out, ", under --focus");
    if (options->range.from_ns)
        buffer_printf(out, ", from %s", bound(capture, options, options->range.from_ns).text);
    if (options->range.to_ns)
        buffer_printf(out, ", up to %s", bound(capture, options, options->range.to_ns).text);
    if (options->slowest > 0)
        buffer_printf(out, ", in the slowest %g%% of spans", options->slowest);
    else if (options->span)
        text_put(out, ", in spans");
    if (options->span)
        buffer_printf(out, " named %s", options->span);
}

void describe_loss(const struct capture *capture, const struct capture_loss *loss,
                   struct buffer *out)
{
    const char *cause = capture_string(capture, loss->cause).data;
    const char *explanation = loss_explanation(cause);
    buffer_printf(out, "%s %s (%s)", format_count(loss->count).text,
                  explanation ? explanation : "for a cause that a later pyweft can explain", cause);
}

void describe_thread(const struct capture *capture, thread_id id, struct buffer *out)
{
    const struct capture_thread *thread = &capture->threads.data[id];
    struct str name = thread->name ? capture_string(capture, thread->name) : str_from("thread");
    buffer_put(out, name.data, name.size);
    buffer_printf(out, " (pid %u, tid %u)", capture->processes.data[thread->process].pid,
                  thread->tid);
}

void warn_of_capture_losses(const struct capture *capture)
{
    vector_for_each(loss, &capture->losses) {
        cleanup(buffer_deinit) struct buffer text = {0};
        describe_loss(capture, loss, &text);
        log_warning("%s", buffer_str(&text).data);
    }
}

bool describe_caveat(const struct capture *capture, size_t index, struct buffer *out)
{
    size_t losses = !capture->complete,
           notes = losses + capture->losses.size; /* where each starts */
    if (index >= notes + capture->notes.size)
        return false;
    if (index >= notes) {
        buffer_printf(out, "Note: %s",
                      capture_string(capture, capture->notes.data[index - notes]).data);
    } else if (index >= losses) {
        text_put(out, "Lost: ");
        describe_loss(capture, &capture->losses.data[index - losses], out);
    } else {
        text_put(out, "The capture is incomplete");
    }
    return true;
}

void describe_caveats(const struct capture *capture, struct buffer *out)
{
    cleanup(buffer_deinit) struct buffer one = {0};
    for (size_t i = 0; describe_caveat(capture, i, &one); i++, one.size = 0)
        buffer_printf(out, "%s%s", i ? "; " : "", buffer_str(&one).data);
}
