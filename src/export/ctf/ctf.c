/*
 * A CTF trace: a directory with metadata, and a stream each for calls, events and samples. What
 * CPython's own probes have goes by their names, as in `pyweft probes --lttng`.
 */
#include <dirent.h>
#include <sys/stat.h>

#include "analysis/time/call_merge.h"
#include "analysis/values.h"
#include "base/cleanup.h"
#include "base/files/output_file.h"
#include "base/files/path.h"
#include "base/text/text.h"
#include "export/ctf/writer.h"
#include "export/writers.h"

#define CODE_FIELDS "string _co_filename; string _co_name; i32 _line_no;"
#define NATIVE_FIELDS "string _module; string _name;"

enum {
    SAMPLE_WINDOW = 1 << 18 /* half of it is far more than a recorder writes out of order */
};

struct ctf {
    struct view view;
    struct ctf_writer writer;
    uint64_t verdicts[VERDICT_COUNT];
    bool any_call;
};

static void put_function(struct ctf *ctf, const struct call_item *item)
{
    const struct function *function = site_function(&ctf->view.sites, item->site);
    if (function->category != CATEGORY_PYTHON) {
        ctf_put_string(&ctf->writer, function->module);
        ctf_put_string(&ctf->writer, function->name);
        return;
    }
    ctf_put_string(&ctf->writer, function->file);
    ctf_put_string(&ctf->writer, str_after_last(function->name, '.')); /* without its class */
    ctf_put_integer(&ctf->writer, item->kind == ITEM_LINE ? item->number : function->first_line, 4);
}

/* As with a tracepoint, there is no event for an entry or an exit that was not seen. */
static bool was_seen(const struct view *view, const struct call_item *item)
{
    return item->time_ns >= view->from_ns && item->time_ns < view->to_ns &&
           !(item->kind == ITEM_ENTRY && item->inherited) &&
           !(item->kind == ITEM_EXIT && item->ending == CALL_UNFINISHED);
}

static void put_calls(struct ctf *ctf, struct stream *out)
{
    struct ctf_writer *writer = &ctf->writer;
    uint32_t python[ITEM_KIND_COUNT] = {0}, native[ITEM_KIND_COUNT] = {0};
    python[ITEM_ENTRY] = ctf_class(writer, "cpython:function__entry", CODE_FIELDS);
    python[ITEM_EXIT] = ctf_class(writer, "cpython:function__return", CODE_FIELDS);
    python[ITEM_LINE] = ctf_class(writer, "cpython:line", CODE_FIELDS);
    native[ITEM_ENTRY] = ctf_class(writer, "pyweft:native__entry", NATIVE_FIELDS);
    native[ITEM_EXIT] = ctf_class(writer, "pyweft:native__return", NATIVE_FIELDS);
    uint32_t lost = ctf_class(writer, "pyweft:lost", "i64 _count;");

    cleanup(call_merge_deinit) struct call_merge merge;
    call_merge_init(&merge, &ctf->view, NULL);
    for (const struct merged_thread *next; !out->failure && (next = call_merge_next(&merge));) {
        const struct call_item *item = &next->item;
        ctf->any_call = true;
        if (!was_seen(&ctf->view, item))
            continue;
        if (item->kind == ITEM_LOST) {
            ctf_begin_event(writer, lost, item->time_ns, next->id);
            ctf_put_integer(writer, item->number, 8);
            continue;
        }
        bool is_python = site_function(&ctf->view.sites, item->site)->category == CATEGORY_PYTHON;
        ctf_begin_event(writer, (is_python ? python : native)[item->kind], item->time_ns, next->id);
        put_function(ctf, item);
    }
    progress_end(&ctf->view.progress);
}

/* The start or the end of an event. */
struct moment {
    uint64_t time_ns;
    size_t index;
    bool is_end;
};

/* The list has an enclosing event first, so at one time it starts first and ends last. */
static int compare_moments(const void *left, const void *right)
{
    const struct moment *a = left, *b = right;
    if (a->time_ns != b->time_ns)
        return COMPARE(a->time_ns, b->time_ns);
    if (a->is_end != b->is_end)
        return b->is_end - a->is_end;
    return a->is_end ? COMPARE(b->index, a->index) : COMPARE(a->index, b->index);
}

static void put_gc(struct ctf_writer *writer, const struct capture_event *event,
                   struct moment moment)
{
    uint32_t class = moment.is_end ? ctf_class(writer, "cpython:gc__done", "i64 _collected;")
                                   : ctf_class(writer, "cpython:gc__start", "i32 _generation;");
    ctf_begin_event(writer, class, moment.time_ns, event->thread);
    int64_t value =
        event_value(writer->capture, event, moment.is_end ? FIELD_COLLECTED : FIELD_GENERATION, -1);
    ctf_put_integer(writer, (uint64_t)value, moment.is_end ? 8 : 4);
}

static void put_import(struct ctf_writer *writer, const struct capture_event *event,
                       struct moment moment)
{
    const struct capture *capture = writer->capture;
    uint32_t class =
        moment.is_end
            ? ctf_class(writer, "cpython:import__find__load__done", "string _module; i32 _found;")
            : ctf_class(writer, "cpython:import__find__load__start", "string _module;");
    ctf_begin_event(writer, class, moment.time_ns, event->thread);
    ctf_put_string(
        writer, capture_string(capture, (string_id)event_value(capture, event, FIELD_MODULE, 0)));
    if (moment.is_end)
        ctf_put_integer(writer, (uint64_t)event_value(capture, event, FIELD_FOUND, -1), 4);
}

static bool is_text(const struct capture_field *field)
{
    return field->type == FIELD_STRING || field->type == FIELD_STACK;
}

static uint32_t class_of(struct ctf_writer *writer, const struct capture_event *event)
{
    cleanup(buffer_deinit) struct buffer name = {0};
    cleanup(buffer_deinit) struct buffer fields = {0};
    text_put(&name, "pyweft:");
    ctf_put_identifier(&name, capture_string(writer->capture, event->name));
    text_put(&fields, "i64 _duration_ns;");
    for (uint32_t i = 0; i < event->field_count; i++) {
        cleanup(buffer_deinit) struct buffer field = {0};
        text_put(&field, " _");
        ctf_put_identifier(&field, capture_string(writer->capture, event->fields[i].name));
        text_put(&field, ";");
        while (
            strstr(buffer_str(&fields).data, buffer_str(&field).data)) { /* no two may be alike */
            field.size--;
            text_put(&field, "_;");
        }
        buffer_printf(&fields, " %s%s", is_text(&event->fields[i]) ? "string" : "i64",
                      buffer_str(&field).data);
    }
    return ctf_class(writer, buffer_str(&name).data, buffer_str(&fields).data);
}

static void put_other(struct ctf_writer *writer, const struct capture_event *event)
{
    ctf_begin_event(writer, class_of(writer, event), event->time_ns, event->thread);
    ctf_put_integer(writer, event->duration_ns, 8);
    for (const struct capture_field *field = event->fields;
         field < event->fields + event->field_count; field++) {
        cleanup(buffer_deinit) struct buffer text = {0};
        if (is_text(field)) {
            event_put_value(writer->capture, field, &text);
            ctf_put_string(writer, buffer_str(&text));
        } else if (field->type == FIELD_THREAD) {
            ctf_put_integer(writer, writer->capture->threads.data[field->value].tid, 8);
        } else {
            ctf_put_integer(writer, (uint64_t)field->value, 8);
        }
    }
}

static void put_events(struct ctf *ctf, struct stream *out)
{
    const struct capture *capture = ctf->view.capture;
    cleanup(event_list_deinit) struct event_list list;
    event_list_init(&list, capture);
    auto_vector VECTOR(struct moment) moments = {0};
    struct capture_event event;
    for (size_t i = 0; i < list.events.size; i++) {
        event_list_get(&list, i, &event);
        if (!view_has_event(&ctf->view, &event))
            continue;
        vector_push(&moments, (struct moment){event.time_ns, i, false});
        if (event_is(capture, event.name, EVENT_GC) || event_is(capture, event.name, EVENT_IMPORT))
            vector_push(&moments,
                        (struct moment){event.time_ns + MAX(event.duration_ns, 1), i, true});
    }
    vector_sort(&moments, compare_moments);
    for (size_t i = 0; i < moments.size && !out->failure; i++) {
        event_list_get(&list, moments.data[i].index, &event);
        if (event_is(capture, event.name, EVENT_GC))
            put_gc(&ctf->writer, &event, moments.data[i]);
        else if (event_is(capture, event.name, EVENT_IMPORT))
            put_import(&ctf->writer, &event, moments.data[i]);
        else
            put_other(&ctf->writer, &event);
    }
}

/* A wait is recorded when it ends, so only by that time are samples nearly in order. */
static uint64_t sample_end(const struct capture_sample *sample)
{
    return sample->time_ns + (sample->state == STATE_CPU ? 0 : sample->weight_ns);
}

DEFINE_ORDER(compare_samples, struct capture_sample, COMPARE(sample_end(a), sample_end(b)))

static void put_sample(struct ctf *ctf, uint32_t class, const struct capture_sample *sample)
{
    const struct view *view = &ctf->view;
    struct ctf_writer *writer = &ctf->writer;
    node_id id = view->visible[sample->stack];
    ctf_begin_event(writer, class, sample_end(sample), sample->thread);
    ctf_put_string(writer, str_from(thread_state_name(sample->state)));
    ctf_put_string(writer, capture_string(view->capture, sample->syscall));
    ctf_put_integer(writer, sample->weight_ns, 8);
    ctf_put_integer(writer, call_tree_node(&view->stacks, id)->depth, 4);
    cleanup(buffer_deinit) struct buffer label = {0};
    for (; id; id = call_tree_node(&view->stacks, id)->parent) {
        label.size = 0;
        site_put_label(&view->sites, call_tree_node(&view->stacks, id)->key, &label);
        ctf_put_string(writer, buffer_str(&label));
    }
}

static void put_samples(struct ctf *ctf, struct stream *out)
{
    uint32_t class = ctf_class(
        &ctf->writer, "pyweft:sample",
        "string _state; string _syscall; i64 _weight_ns; u32 _depth; string _frames[_depth];");
    auto_vector VECTOR(struct capture_sample) window = {0};
    vector_reserve(&window, 1);
    cleanup(capture_events_deinit) struct capture_events events = {.capture = ctf->view.capture};
    for (bool more = true; more && !out->failure;) {
        struct capture_sample sample;
        while (window.size < SAMPLE_WINDOW && (more = capture_next_sample(&events, &sample))) {
            enum verdict verdict = view_judge(&ctf->view, &sample);
            ctf->verdicts[verdict]++;
            if (verdict == VERDICT_SHOWN)
                vector_push(&window, sample);
        }
        vector_sort(&window, compare_samples);
        size_t count = more ? window.size / 2 : window.size;
        for (size_t i = 0; i < count; i++) {
            progress_count(&ctf->view.progress, "samples", 0);
            put_sample(ctf, class, &window.data[i]);
        }
        window.size -= count;
        memmove(window.data, window.data + count, window.size * sizeof *window.data);
    }
    progress_end(&ctf->view.progress);
}

static void put_metadata(struct ctf *ctf, struct stream *out)
{
    ctf_put_metadata(&ctf->writer, &out->buffer);
}

static const struct {
    const char *name;
    void (*put)(struct ctf *ctf, struct stream *out);
} parts[] = {
    {"calls", put_calls},
    {"events", put_events},
    {"samples", put_samples},
    {"metadata", put_metadata},
};

/* A reader takes every file in it for a stream, so it may hold only an earlier export. */
static struct error *prepare_directory(const char *path)
{
    auto_close int handle = path_make_directory(path, 0777);
    DIR *directory = handle < 0 ? NULL : opendir(path);
    if (!directory)
        return error_cure(path_error(errno, "make the directory", path), "choose another with -o");
    bool is_ours = true;
    for (struct dirent *entry; is_ours && (entry = readdir(directory));) {
        is_ours = entry->d_name[0] == '.';
        for (size_t i = 0; i < ARRAY_SIZE(parts); i++)
            is_ours |= strcmp(entry->d_name, parts[i].name) == 0;
    }
    closedir(directory);
    return is_ours ? NULL
                   : error_cure(error_new("%s holds other files", path), "give -o a new directory");
}

static struct error *write_parts(struct ctf *ctf, const char *directory, struct output_file *files)
{
    for (size_t i = 0; i < ARRAY_SIZE(parts); i++) {
        auto_free char *path = xasprintf("%s/%s", directory, parts[i].name);
        TRY(output_file_open(path, 0666, &files[i]));
        cleanup(stream_deinit) struct stream out = {.fd = files[i].fd, .name = path};
        ctf_begin_stream(&ctf->writer, &out);
        parts[i].put(ctf, &out);
        ctf_end_stream(&ctf->writer);
        TRY(stream_flush(&out));
    }
    for (size_t i = 0; i < ARRAY_SIZE(parts); i++)
        TRY(output_file_commit(&files[i]));
    return NULL;
}

struct error *export_ctf(const struct capture *capture, const struct view_options *options,
                         const char *directory, const char **empty)
{
    TRY(prepare_directory(directory));
    struct ctf ctf = {.writer = {.capture = capture}};
    view_init(&ctf.view, capture, options);
    struct output_file files[ARRAY_SIZE(parts)] = {0};
    struct error *error = write_parts(&ctf, directory, files);
    *empty = ctf.any_call ? NULL : explain_empty(&ctf.view, ctf.verdicts);
    for (size_t i = 0; i < ARRAY_SIZE(parts); i++)
        output_file_deinit(&files[i]);
    ctf_writer_deinit(&ctf.writer);
    view_deinit(&ctf.view);
    return error;
}
