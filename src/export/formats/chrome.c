/*
 * Chrome's Trace Event JSON, an event a line. Slices nest on their thread. Waits and events need
 * not, so they are asynchronous.
 */
#include "analysis/describe.h"
#include "analysis/memory/curves.h"
#include "analysis/time/timeline.h"
#include "base/cleanup.h"
#include "base/text/text.h"
#include "export/writers.h"

/* The parts of a site's events that never change. */
struct site_text {
    struct buffer head;  /* ,\n{"name":...,"cat":...,"ph":" */
    struct buffer place; /* the members of "args" */
};

struct chrome {
    struct timeline timeline;
    struct stream *out;
    struct site_text *sites;
    struct buffer thread; /* what lies between the phase and the time */
    struct buffer scratch;
    VECTOR(bool) begun; /* by open slice: its start has been written */
    uint64_t markers;
};

static void put_buffer(struct buffer *out, const struct buffer *text)
{
    buffer_put(out, text->data, text->size);
}

/* Three digits a division: this is most of the work of a large export. */
static void put_microseconds(struct buffer *out, uint64_t ns)
{
    char text[24], *end = text + sizeof text, *start = end;
    for (int group = 0; ns || group < 2; group++, ns /= 1000) {
        unsigned digits = (unsigned)(ns % 1000);
        if (group == 1)
            *--start = '.';
        *--start = (char)('0' + digits % 10);
        *--start = (char)('0' + digits / 10 % 10);
        *--start = (char)('0' + digits / 100);
    }
    while (start[0] == '0' && start[1] != '.')
        start++;
    buffer_put(out, start, (size_t)(end - start));
}

/* Writes members into an object whose braces are the caller's. */
static struct json members(struct buffer *out, bool follows_value)
{
    return (struct json){.out = out, .depth = 1, .follows_value = follows_value};
}

static void put_head(struct buffer *out, struct str name, const char *category)
{
    text_put(out, ",\n{");
    struct json json = members(out, false);
    json_str(&json, "name", name);
    json_string(&json, "cat", category);
    text_put(out, ",\"ph\":\"");
}

static void put_phase(struct chrome *chrome, char phase, uint64_t time_ns)
{
    struct buffer *out = &chrome->out->buffer;
    buffer_put_u8(out, (uint8_t)phase);
    put_buffer(out, &chrome->thread);
    put_microseconds(out, time_ns);
}

static const struct site_text *site_text(struct chrome *chrome, site_id id)
{
    struct site_text *text = &chrome->sites[id];
    if (!text->head.size) {
        const struct site *site = site_get(&chrome->timeline.view.sites, id);
        const struct function *function = site_function(&chrome->timeline.view.sites, id);
        put_head(&text->head, function->name, category_name(function->category));
        struct json json = members(&text->place, false);
        json_known_str(&json, site->file.size ? "file" : "module",
                       site->file.size ? site->shown_file : function->module);
        json_known_uint(&json, "line", site->line);
        json_flag(&json, "inlined", site->inlined);
    }
    return text;
}

static void put_slice(struct chrome *chrome, char phase, struct call_item *item)
{
    struct buffer *out = &chrome->out->buffer;
    const struct site_text *text = site_text(chrome, item->site);
    put_buffer(out, &text->head);
    put_phase(chrome, phase, phase == 'X' ? item->start_ns : item->time_ns);
    if (phase == 'X') {
        text_put(out, ",\"dur\":");
        put_microseconds(out, item->time_ns - item->start_ns);
    }
    text_put(out, ",\"args\":{");
    put_buffer(out, &text->place);
    struct json json = members(out, text->place.size);
    if (phase != 'B')
        json_call_outcome(&json, item);
    if (phase == 'E' && !chrome->timeline.view.shows_calls && item->number)
        json_uint(&json, "weight_ns", item->number);
    if (call_has_values(item))
        chrome->out->contents |= CONTENTS_VALUES;
    text_put(out, "}}");
}

/*
 * A whole slice is half the text of a start and an end. But viewers nest those by time alone, which
 * fails where a caller and its callee start together.
 */
static bool needs_begin(const struct view *view, const struct call_item *entry)
{
    return !view->shows_calls || entry->inherited || entry->time_ns == view->from_ns;
}

static void put_slices(struct chrome *chrome)
{
    struct buffer *out = &chrome->out->buffer;
    for (struct call_item item = {0};
         stream_poll(chrome->out) && timeline_next_slice(&chrome->timeline, &item);) {
        if (item.kind == ITEM_ENTRY) {
            vector_push(&chrome->begun, needs_begin(&chrome->timeline.view, &item));
            if (*vector_last(&chrome->begun))
                put_slice(chrome, 'B', &item);
        } else if (item.kind == ITEM_EXIT) {
            put_slice(chrome, chrome->begun.data[--chrome->begun.size] ? 'E' : 'X', &item);
        } else {
            put_head(out, str_from("lost"), "loss");
            put_phase(chrome, 'i', item.time_ns);
            text_put(out, ",\"s\":\"t\",\"args\":{\"count\":");
            text_put_decimal(out, item.number);
            text_put(out, "}}");
        }
    }
}

static void put_marker(struct chrome *chrome, const struct marker *marker, char phase)
{
    const struct capture *capture = chrome->timeline.view.capture;
    const struct capture_event *event = &marker->event;
    struct buffer *out = &chrome->out->buffer, *name = &chrome->scratch;
    name->size = 0;
    buffer_put(name, marker->name.data, marker->name.size);
    if (phase != 'i') { /* viewers group these by process and name */
        text_put(name, " in thread ");
        text_put_decimal(name, capture->threads.data[event->thread].tid);
    }
    put_head(out, buffer_str(name), marker->is_wait ? "wait" : "event");
    put_phase(chrome, phase, event->time_ns + (phase == 'e' ? event->duration_ns : 0));
    struct json json = members(out, true);
    if (phase == 'i')
        json_string(&json, "s", "t");
    else
        json_uint(&json, "id", chrome->markers);
    if (phase != 'e') {
        json_begin_object(&json, "args");
        json_known_str(&json, "syscall", capture_string(capture, marker->syscall));
        for (uint32_t i = 0; i < event->field_count; i++)
            json_event_field(&json, capture, &event->fields[i]);
        json_end_object(&json);
    }
    text_put(out, "}");
}

static void put_name(struct chrome *chrome, const char *kind, struct str name)
{
    struct buffer *out = &chrome->out->buffer;
    put_head(out, str_from(kind), "__metadata");
    put_phase(chrome, 'M', 0);
    struct json json = members(out, true);
    json_begin_object(&json, "args");
    json_str(&json, "name", name);
    json_end_object(&json);
    text_put(out, "}");
}

static void put_thread(struct chrome *chrome, thread_id id, bool *named_processes)
{
    const struct capture *capture = chrome->timeline.view.capture;
    const struct capture_thread *thread = &capture->threads.data[id];
    chrome->thread.size = chrome->scratch.size = 0;
    buffer_printf(&chrome->thread,
                  "\",\"pid\":%u,\"tid\":%u,\"ts\":", capture->processes.data[thread->process].pid,
                  thread->tid);
    if (!named_processes[thread->process]) {
        describe_command(capture, chrome->timeline.view.options, thread->process, &chrome->scratch);
        put_name(chrome, "process_name", buffer_str(&chrome->scratch));
        named_processes[thread->process] = true;
    }
    if (thread->name)
        put_name(chrome, "thread_name", capture_string(capture, thread->name));

    timeline_start(&chrome->timeline, id);
    put_slices(chrome);
    timeline_start(&chrome->timeline, id);
    for (struct marker marker;
         stream_poll(chrome->out) && timeline_next_marker(&chrome->timeline, &marker);) {
        chrome->markers++;
        put_marker(chrome, &marker, marker.event.duration_ns ? 'b' : 'i');
        if (marker.event.duration_ns)
            put_marker(chrome, &marker, 'e');
    }
}

static void put_counters(struct chrome *chrome)
{
    const struct view *view = &chrome->timeline.view;
    struct buffer *out = &chrome->out->buffer;
    auto_vector curve_points points = {0};
    curves_find(view, &points);
    vector_for_each(point, &points) {
        uint32_t pid = view->capture->processes.data[point->process].pid;
        put_head(out, str_from(point->name), "memory");
        buffer_printf(out, "C\",\"pid\":%u,\"tid\":%u,\"ts\":", pid, pid);
        put_microseconds(out, point->time_ns);
        struct json json = members(out, true);
        json_begin_object(&json, "args");
        json_uint(&json, point->unit, point->level);
        json_end_object(&json);
        text_put(out, "}");
        stream_poll(chrome->out);
    }
}

static void put_start(const struct capture *capture, struct buffer *out)
{
    cleanup(buffer_deinit) struct buffer caveats = {0};
    describe_caveats(capture, &caveats);
    text_put(out, "{\"displayTimeUnit\":\"ns\",\"traceEvents\":[\n"
                  "{\"name\":\"pyweft\",\"ph\":\"M\",\"pid\":0,\"tid\":0,\"ts\":0,\"args\":{");
    struct json json = members(out, false);
    json_string(&json, "version", PYWEFT_VERSION);
    json_known_str(&json, "caveats", buffer_str(&caveats));
    text_put(out, "}}");
}

const char *export_chrome(const struct capture *capture, const struct view_options *options,
                          struct stream *out)
{
    struct view_options by_function = *options;
    by_function.first_lines = true;
    struct chrome chrome = {.out = out};
    timeline_init(&chrome.timeline, capture, &by_function);
    if (!chrome.timeline.view.shows_calls) /* a call is one event, which does no harm if dropped */
        timeline_limit_depth(&chrome.timeline);
    size_t site_count = chrome.timeline.view.sites.sites.size;
    chrome.sites = xcalloc(site_count, sizeof *chrome.sites);
    auto_free bool *named_processes = xcalloc(capture->processes.size, sizeof(bool));

    put_start(capture, &out->buffer);
    for (thread_id id = 0; (id = timeline_next_thread(&chrome.timeline, id));)
        put_thread(&chrome, id, named_processes);
    put_counters(&chrome);
    text_put(&out->buffer, "\n],\"metadata\":{\"clock-domain\":\"LINUX_CLOCK_MONOTONIC\"}}\n");

    const char *empty = explain_empty_timeline(&chrome.timeline);
    for (size_t id = 0; id < site_count; id++) {
        buffer_deinit(&chrome.sites[id].head);
        buffer_deinit(&chrome.sites[id].place);
    }
    free(chrome.sites);
    buffer_deinit(&chrome.thread);
    buffer_deinit(&chrome.scratch);
    vector_deinit(&chrome.begun);
    timeline_deinit(&chrome.timeline);
    return empty;
}
