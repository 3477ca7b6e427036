/*
 * Perfetto's protobuf trace: TrackEvent packets on one sequence, with interned names, categories
 * and source locations. Slices lie on their thread's track; waits and events on tracks below it.
 */
#include "analysis/describe.h"
#include "analysis/memory/curves.h"
#include "analysis/time/timeline.h"
#include "base/cleanup.h"
#include "capture/memory.h"
#include "export/protobuf.h"
#include "export/writers.h"

/* The field numbers of perfetto_trace.proto. */
enum {
    TRACE_PACKET = 1,
    PACKET_CLOCKS = 6,
    PACKET_TIME = 8,
    PACKET_SEQUENCE = 10,
    PACKET_EVENT = 11,
    PACKET_INTERNED = 12,
    PACKET_FLAGS = 13,
    PACKET_DEFAULTS = 59,
    PACKET_TRACK = 60,
    DEFAULTS_CLOCK_ID = 58,
    CLOCKS_READING = 1,
    CLOCKS_PRIMARY = 2,
    READING_CLOCK_ID = 1,
    READING_TIME = 2,
    EVENT_CATEGORY_ID = 3,
    EVENT_ANNOTATION = 4,
    EVENT_TYPE = 9,
    EVENT_NAME_ID = 10,
    EVENT_TRACK = 11,
    EVENT_COUNTER_VALUE = 30,
    EVENT_LOCATION_ID = 34,
    TRACK_ID = 1,
    TRACK_NAME = 2,
    TRACK_PROCESS = 3,
    TRACK_THREAD = 4,
    TRACK_PARENT = 5,
    TRACK_COUNTER = 8,
    COUNTER_UNIT = 3,
    PROCESS_PID = 1,
    PROCESS_NAME = 6,
    THREAD_PID = 1,
    THREAD_TID = 2,
    THREAD_NAME = 5,
    INTERNED_CATEGORY = 1,
    INTERNED_NAME = 2,
    INTERNED_LOCATION = 4,
    ENTRY_ID = 1,
    ENTRY_TEXT = 2,
    LOCATION_FUNCTION = 3,
    LOCATION_LINE = 4,
    ANNOTATION_BOOLEAN = 2,
    ANNOTATION_INTEGER = 4,
    ANNOTATION_TEXT = 6,
    ANNOTATION_NAME = 10,
};

enum builtin_clock {
    BUILTIN_REALTIME = 1,
    BUILTIN_MONOTONIC = 3,
};

enum event_type {
    SLICE_BEGIN = 1,
    SLICE_END = 2,
    INSTANT = 3,
    COUNTER = 4,
};

enum counter_unit {
    UNIT_COUNT = 2,
    UNIT_SIZE_BYTES = 3,
};

enum {
    STATE_CLEARED = 1, /* a flag of the first packet */
    NEEDS_STATE = 2,
    REUSED_LANES = 64, /* a thread's; more are not searched for one that is free */
};

/* A track for markers of one name that do not overlap. */
struct lane {
    uint32_t name;
    uint64_t track, end_ns;
};

struct perfetto {
    struct timeline timeline;
    struct stream *out;
    struct intern_table names;
    uint32_t *site_names;     /* by site: its name's id, once it is interned */
    uint64_t *process_tracks; /* by process */
    uint64_t tracks;
    VECTOR(struct lane) lanes;
    struct buffer interned, event; /* of the packet being built */
};

static size_t begin_packet(struct buffer *out, unsigned flags)
{
    size_t start = proto_begin(out, TRACE_PACKET);
    proto_uint(out, PACKET_SEQUENCE, 1);
    proto_uint(out, PACKET_FLAGS, flags);
    return start;
}

static void put_event(struct perfetto *trace, uint64_t track, enum event_type type,
                      uint64_t time_ns)
{
    struct buffer *out = &trace->out->buffer;
    proto_uint(&trace->event, EVENT_TYPE, type);
    proto_uint(&trace->event, EVENT_TRACK, track);
    size_t packet = begin_packet(out, NEEDS_STATE);
    proto_uint(out, PACKET_TIME, time_ns);
    if (trace->interned.size)
        proto_bytes(out, PACKET_INTERNED, buffer_str(&trace->interned));
    proto_bytes(out, PACKET_EVENT, buffer_str(&trace->event));
    proto_end(out, packet);
    trace->interned.size = trace->event.size = 0;
}

static void put_entry(struct buffer *out, unsigned table, uint32_t id, struct str text)
{
    size_t start = proto_begin(out, table);
    proto_uint(out, ENTRY_ID, id);
    proto_text(out, ENTRY_TEXT, text);
    proto_end(out, start);
}

static uint32_t name_id(struct perfetto *trace, struct str name)
{
    bool added;
    uint32_t id = intern(&trace->names, name, &added);
    if (added)
        put_entry(&trace->interned, INTERNED_NAME, id, name);
    return id;
}

static void name_slice(struct perfetto *trace, site_id id)
{
    const struct site *site = site_get(&trace->timeline.view.sites, id);
    const struct function *function = site_function(&trace->timeline.view.sites, id);
    if (!trace->site_names[id]) {
        trace->site_names[id] = name_id(trace, function->name);
        struct buffer *out = &trace->interned;
        size_t start = proto_begin(out, INTERNED_LOCATION);
        proto_uint(out, ENTRY_ID, id);
        proto_text(out, ENTRY_TEXT, site->file.size ? site->file : function->module);
        proto_text(out, LOCATION_FUNCTION, function->name);
        proto_uint(out, LOCATION_LINE, site->line);
        proto_end(out, start);
    }
    proto_uint(&trace->event, EVENT_NAME_ID, trace->site_names[id]);
    proto_uint(&trace->event, EVENT_CATEGORY_ID, function->category + 1);
    proto_uint(&trace->event, EVENT_LOCATION_ID, id);
}

static void annotate_text(struct perfetto *trace, const char *name, struct str text)
{
    size_t start = proto_begin(&trace->event, EVENT_ANNOTATION);
    proto_text(&trace->event, ANNOTATION_NAME, str_from(name));
    proto_text(&trace->event, ANNOTATION_TEXT, text);
    proto_end(&trace->event, start);
}

static void annotate(struct perfetto *trace, const char *name, unsigned type, uint64_t value)
{
    size_t start = proto_begin(&trace->event, EVENT_ANNOTATION);
    proto_text(&trace->event, ANNOTATION_NAME, str_from(name));
    proto_uint(&trace->event, type, value);
    proto_end(&trace->event, start);
}

static void put_call_record(struct perfetto *trace, uint64_t track, struct call_item *item)
{
    if (call_has_values(item))
        trace->out->contents |= CONTENTS_VALUES;
    if (item->kind == ITEM_ENTRY) {
        name_slice(trace, item->site);
        struct str value;
        for (unsigned number = 1; call_values_next(&item->arguments, &value); number++) {
            char name[16];
            snprintf(name, sizeof name, "arg%u", number);
            annotate_text(trace, name, value);
        }
        if (item->inherited)
            annotate(trace, "inherited", ANNOTATION_BOOLEAN, true);
        if (site_get(&trace->timeline.view.sites, item->site)->inlined)
            annotate(trace, "inlined", ANNOTATION_BOOLEAN, true);
        put_event(trace, track, SLICE_BEGIN, item->time_ns);
    } else if (item->kind == ITEM_EXIT) {
        if (item->result.data)
            annotate_text(trace, "result", item->result);
        if (item->ending != CALL_RETURNED)
            annotate(trace, item->ending == CALL_UNWOUND ? "unwound" : "unfinished",
                     ANNOTATION_BOOLEAN, true);
        if (!trace->timeline.view.shows_calls && item->number)
            annotate(trace, "weight_ns", ANNOTATION_INTEGER, item->number);
        put_event(trace, track, SLICE_END, item->time_ns);
    } else {
        proto_uint(&trace->event, EVENT_NAME_ID, name_id(trace, str_from("lost")));
        annotate(trace, "count", ANNOTATION_INTEGER, item->number);
        put_event(trace, track, INSTANT, item->time_ns);
    }
}

/* `details` are the descriptor's other fields. Returns the new track. */
static uint64_t put_track(struct perfetto *trace, uint64_t parent, const struct buffer *details)
{
    struct buffer *out = &trace->out->buffer;
    size_t packet = begin_packet(out, 0), track = proto_begin(out, PACKET_TRACK);
    proto_uint(out, TRACK_ID, ++trace->tracks);
    if (parent)
        proto_uint(out, TRACK_PARENT, parent);
    buffer_put(out, details->data, details->size);
    proto_end(out, track);
    proto_end(out, packet);
    return trace->tracks;
}

static uint64_t put_named_track(struct perfetto *trace, uint64_t parent, struct str name)
{
    cleanup(buffer_deinit) struct buffer details = {0};
    proto_text(&details, TRACK_NAME, name);
    return put_track(trace, parent, &details);
}

static uint64_t find_lane(struct perfetto *trace, uint64_t thread_track,
                          const struct marker *marker)
{
    uint32_t name = marker->is_wait ? 0 : marker->event.name + 1;
    uint64_t end_ns = marker->event.time_ns + marker->event.duration_ns;
    vector_for_each(lane, &trace->lanes) {
        if (lane->name == name && lane->end_ns <= marker->event.time_ns) {
            lane->end_ns = end_ns;
            return lane->track;
        }
    }
    uint64_t track = put_named_track(
        trace, thread_track,
        marker->is_wait ? str_from("waits")
                        : capture_string(trace->timeline.view.capture, marker->event.name));
    if (trace->lanes.size < REUSED_LANES)
        vector_push(&trace->lanes, (struct lane){name, track, end_ns});
    return track;
}

static void put_marker(struct perfetto *trace, uint64_t thread_track, const struct marker *marker)
{
    const struct capture *capture = trace->timeline.view.capture;
    const struct capture_event *event = &marker->event;
    uint64_t track = find_lane(trace, thread_track, marker);
    proto_uint(&trace->event, EVENT_NAME_ID, name_id(trace, marker->name));
    if (marker->syscall)
        annotate_text(trace, "syscall", capture_string(capture, marker->syscall));
    for (const struct capture_field *field = event->fields;
         field < event->fields + event->field_count; field++) {
        const char *name = capture_string(capture, field->name).data;
        cleanup(buffer_deinit) struct buffer text = {0};
        if (field->type == FIELD_INTEGER || field->type == FIELD_BOOLEAN) {
            annotate(trace, name,
                     field->type == FIELD_INTEGER ? ANNOTATION_INTEGER : ANNOTATION_BOOLEAN,
                     (uint64_t)field->value);
        } else {
            event_put_value(capture, field, &text);
            annotate_text(trace, name, buffer_str(&text));
        }
    }
    put_event(trace, track, event->duration_ns ? SLICE_BEGIN : INSTANT, event->time_ns);
    if (event->duration_ns)
        put_event(trace, track, SLICE_END, event->time_ns + event->duration_ns);
}

/* It is written at its first use. */
static uint64_t process_track(struct perfetto *trace, process_id id)
{
    const struct capture *capture = trace->timeline.view.capture;
    if (trace->process_tracks[id])
        return trace->process_tracks[id];
    cleanup(buffer_deinit) struct buffer details = {0};
    cleanup(buffer_deinit) struct buffer command = {0};
    describe_command(capture, trace->timeline.view.options, id, &command);
    size_t start = proto_begin(&details, TRACK_PROCESS);
    proto_uint(&details, PROCESS_PID, capture->processes.data[id].pid);
    proto_text(&details, PROCESS_NAME, buffer_str(&command));
    proto_end(&details, start);
    return trace->process_tracks[id] = put_track(trace, 0, &details);
}

static uint64_t put_counter_track(struct perfetto *trace, const struct curve_point *point)
{
    cleanup(buffer_deinit) struct buffer details = {0};
    proto_text(&details, TRACK_NAME, str_from(point->name));
    size_t start = proto_begin(&details, TRACK_COUNTER);
    proto_uint(&details, COUNTER_UNIT,
               strcmp(point->unit, MEMORY_UNIT) == 0 ? UNIT_SIZE_BYTES : UNIT_COUNT);
    proto_end(&details, start);
    return put_track(trace, process_track(trace, point->process), &details);
}

static void put_counters(struct perfetto *trace)
{
    auto_vector curve_points points = {0};
    curves_find(&trace->timeline.view, &points);
    uint64_t track = 0;
    vector_for_each(point, &points) {
        if (point->begins_curve)
            track = put_counter_track(trace, point);
        proto_uint(&trace->event, EVENT_COUNTER_VALUE, point->level);
        put_event(trace, track, COUNTER, point->time_ns);
        stream_poll(trace->out);
    }
}

static uint64_t put_thread_track(struct perfetto *trace, thread_id id)
{
    const struct capture *capture = trace->timeline.view.capture;
    const struct capture_thread *thread = &capture->threads.data[id];
    uint32_t pid = capture->processes.data[thread->process].pid;
    cleanup(buffer_deinit) struct buffer details = {0};
    size_t start = proto_begin(&details, TRACK_THREAD);
    proto_uint(&details, THREAD_PID, pid);
    proto_uint(&details, THREAD_TID, thread->tid);
    if (thread->name)
        proto_text(&details, THREAD_NAME, capture_string(capture, thread->name));
    proto_end(&details, start);
    return put_track(trace, process_track(trace, thread->process), &details);
}

static void put_thread(struct perfetto *trace, thread_id id)
{
    uint64_t track = put_thread_track(trace, id);
    timeline_start(&trace->timeline, id);
    for (struct call_item item = {0};
         stream_poll(trace->out) && timeline_next_slice(&trace->timeline, &item);)
        put_call_record(trace, track, &item);
    trace->lanes.size = 0;
    timeline_start(&trace->timeline, id);
    for (struct marker marker;
         stream_poll(trace->out) && timeline_next_marker(&trace->timeline, &marker);)
        put_marker(trace, track, &marker);
}

static void put_clock_reading(struct buffer *out, enum builtin_clock clock, uint64_t time_ns)
{
    size_t start = proto_begin(out, CLOCKS_READING);
    proto_uint(out, READING_CLOCK_ID, clock);
    proto_uint(out, READING_TIME, time_ns);
    proto_end(out, start);
}

/* Without this, Perfetto takes times for CLOCK_BOOTTIME, which runs on while a machine sleeps. */
static void put_clocks(struct buffer *out, const struct capture_session *session)
{
    size_t packet = begin_packet(out, 0), clocks = proto_begin(out, PACKET_CLOCKS);
    put_clock_reading(out, BUILTIN_MONOTONIC, session->start_ns);
    put_clock_reading(out, BUILTIN_REALTIME, session->start_ns + (uint64_t)session->wall_offset_ns);
    proto_uint(out, CLOCKS_PRIMARY, BUILTIN_MONOTONIC);
    proto_end(out, clocks);
    proto_end(out, packet);
}

static void put_start(struct perfetto *trace)
{
    const struct view *view = &trace->timeline.view;
    struct buffer *out = &trace->out->buffer;
    size_t packet = begin_packet(out, STATE_CLEARED), interned = proto_begin(out, PACKET_INTERNED);
    for (uint32_t category = 0; category < CATEGORY_COUNT; category++)
        put_entry(out, INTERNED_CATEGORY, category + 1, str_from(category_name(category)));
    proto_end(out, interned);
    size_t defaults = proto_begin(out, PACKET_DEFAULTS);
    proto_uint(out, DEFAULTS_CLOCK_ID, BUILTIN_MONOTONIC);
    proto_end(out, defaults);
    proto_end(out, packet);
    put_clocks(out, &view->capture->session);

    cleanup(buffer_deinit) struct buffer caveats = {0};
    describe_caveats(view->capture, &caveats);
    if (caveats.size) {
        uint64_t track = put_named_track(trace, 0, str_from("pyweft"));
        proto_uint(&trace->event, EVENT_NAME_ID, name_id(trace, str_from("caveats")));
        annotate_text(trace, "text", buffer_str(&caveats));
        put_event(trace, track, INSTANT, view_clamp(view, view->capture->session.start_ns));
    }
}

const char *export_perfetto(const struct capture *capture, const struct view_options *options,
                            struct stream *out)
{
    struct view_options by_function = *options;
    by_function.first_lines = true;
    struct perfetto trace = {.out = out};
    timeline_init(&trace.timeline, capture, &by_function);
    timeline_limit_depth(&trace.timeline);
    trace.site_names = xcalloc(trace.timeline.view.sites.sites.size, sizeof *trace.site_names);
    trace.process_tracks = xcalloc(capture->processes.size, sizeof *trace.process_tracks);
    put_start(&trace);
    for (thread_id id = 0; (id = timeline_next_thread(&trace.timeline, id));)
        put_thread(&trace, id);
    put_counters(&trace);

    const char *empty = explain_empty_timeline(&trace.timeline);
    free(trace.site_names);
    free(trace.process_tracks);
    intern_deinit(&trace.names);
    vector_deinit(&trace.lanes);
    buffer_deinit(&trace.interned);
    buffer_deinit(&trace.event);
    timeline_deinit(&trace.timeline);
    return empty;
}
