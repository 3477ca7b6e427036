#include <inttypes.h>

#include "base/cleanup.h"
#include "base/text/json.h"
#include "inspect/dump_stack.h"
#include "report/capture_json.h"
#include "target/proc/blocked_call.h"

static void put_frame(struct json *json, const struct view *view, const struct shown_frame *frame)
{
    json_begin_object(json, NULL);
    site_put_json(&view->sites, frame->site, json);
    json_known_str(json, "source", frame->source);
    if (frame->variables) {
        json_begin_array(json, "locals");
        vector_for_each(variable, frame->variables) {
            json_begin_object(json, NULL);
            json_str(json, "name", buffer_str(&variable->name));
            json_str(json, "value", buffer_str(&variable->value));
            json_bool(json, "argument", variable->is_argument);
            json_end_object(json);
        }
        json_end_array(json);
    }
    json_end_object(json);
}

static void put_frames(struct json *json, const struct view *view, struct sources *sources,
                       const struct dump_thread *thread)
{
    auto_vector shown_frames frames = {0};
    dump_show_frames(view, thread, sources, &frames);
    json_begin_array(json, "frames");
    for (size_t i = frames.size; i-- > 0;)
        put_frame(json, view, &frames.data[i]);
    json_end_array(json);
}

static void put_thread(struct json *json, const struct view *view, struct sources *sources,
                       struct dump_thread *thread)
{
    json_begin_object(json, NULL);
    json_int(json, "tid", thread->tid);
    json_known_str(json, "name", buffer_str(&thread->name));
    json_known_str(json, "system_name", str_from(thread->system_name));
    json_string(json, "state", thread_state_name(thread->sample.state));
    json_bool(json, "stopped", thread->is_stopped);
    json_bool(json, dump_is_free_threaded(view, sources->process) ? "attached" : "holds_gil",
              thread->sample.flags & SAMPLE_HOLDS_GIL);
    json_flag(json, "inferred", thread->is_inferred);
    if (thread->system_call >= 0)
        json_string(json, "syscall", system_call_name(thread->system_call).text);
    if (thread->lock) {
        auto_free char *address = xasprintf("0x%" PRIx64, thread->lock);
        json_string(json, "lock", address);
    }
    if (thread->lock_owner)
        json_int(json, "lock_owner", thread->lock_owner);
    json_known_uint(json, "deadlock", thread->deadlock);
    json_known_str(json, "span", buffer_str(&thread->span));

    put_frames(json, view, sources, thread);
    json_end_object(json);
}

static void put_task(struct json *json, const struct view *view, struct sources *sources,
                     struct dump_task *task)
{
    json_begin_object(json, NULL);
    json_string(json, "kind", task->is_greenlet ? "greenlet" : "task");
    json_known_str(json, "name", buffer_str(&task->place.name));
    if (task->place.tid)
        json_int(json, "tid", task->place.tid);
    json_known_str(json, "span", buffer_str(&task->place.span));
    json_known_str(json, "waits_on", buffer_str(&task->peer));
    put_frames(json, view, sources, &task->place);
    json_end_object(json);
}

void print_dump_json(struct stream *stream, const struct dump *dump, const struct view *view)
{
    enum {
        FRAME_DEPTH = 6
    };
    struct json json = {.out = &stream->buffer, .line_depth = FRAME_DEPTH};
    json_begin_object(&json, NULL);
    json_bool(&json, "complete", !dump->is_incomplete);
    json_begin_array(&json, "processes");
    vector_for_each(process, &dump->processes) {
        cleanup(sources_deinit) struct sources sources = {.process = process};
        json_begin_object(&json, NULL);
        json_process_members(&json, view->capture, view->options, process->id);
        if (process->signal)
            json_int(&json, "signal", process->signal);
        json_begin_array(&json, "threads");
        vector_for_each(thread, &process->threads) {
            if (dump_shows_thread(view, thread))
                put_thread(&json, view, &sources, thread);
        }
        json_end_array(&json);
        json_begin_array(&json, "suspended");
        vector_for_each(task, &process->tasks) {
            if (dump_shows_thread(view, &task->place))
                put_task(&json, view, &sources, task);
            stream_poll(stream);
        }
        json_end_array(&json);
        json_end_object(&json);
    }
    json_end_array(&json);
    json_end_object(&json);
}
