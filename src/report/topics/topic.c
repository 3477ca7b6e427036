#include "report/topics/topic.h"

#include "analysis/describe.h"
#include "analysis/topics/tasks.h"
#include "base/cleanup.h"
#include "base/text/text.h"
#include "base/text/units.h"
#include "report/capture_json.h"

enum {
    PLACE_FRAMES = 4 /* in a line of text */
};

static void print_header(struct printer *printer, const struct view *view)
{
    const struct capture *capture = view->capture;
    print_target(printer, view);
    cleanup(buffer_deinit) struct buffer text = {0};
    describe_session(capture, &text);
    describe_start(capture, &text);
    print_line(printer, STYLE_PLAIN, "Recorded %s", buffer_str(&text).data);
    text.size = 0;
    describe_part(capture, view->options, &text);
    if (text.size)
        print_line(printer, STYLE_PLAIN, "Showing a part%s", buffer_str(&text).data);
    print_caveats(printer, capture, true);
}

struct error *report_topic(const struct capture *capture, const struct view_options *options,
                           topic_printer *topic, bool as_json, struct topic_report report)
{
    cleanup(view_deinit) struct view view = {0};
    view_init(&view, capture, options);
    cleanup(printer_deinit) struct printer printer = printer_to_output(options->colour);
    struct json json = {.out = &printer.stream.buffer, .line_depth = 2};
    report.view = &view;
    report.printer = &printer;
    report.json = as_json ? &json : NULL;
    if (as_json) {
        json_begin_object(&json, NULL);
        json_bool(&json, "complete", capture->complete);
        json_caveats(&json, capture);
    } else {
        print_header(&printer, &view);
    }
    topic(&report);
    if (as_json)
        json_end_object(&json);
    return stream_flush(&printer.stream);
}

void print_left_out(const struct topic_report *report, size_t count)
{
    print_more(report->printer, count - MIN(count, report->limit), "--limit 0 shows all");
}

size_t print_share(struct printer *printer, uint64_t ns, uint64_t all_ns)
{
    return print_portion(printer, UNIT_NANOSECONDS, ns, all_ns);
}

void print_share_heading(struct printer *printer, const char *share, const char *rest)
{
    print_newline(printer);
    print_line(printer, STYLE_BOLD, "%15s  %s", share, rest);
}

size_t print_thread(const struct topic_report *report, thread_id id)
{
    const struct capture *capture = report->view->capture;
    const struct capture_thread *thread = &capture->threads.data[id];
    struct str name = capture_string(capture, thread->name);
    return print_format(report->printer, STYLE_PLAIN, "%u%s%s", thread->tid, name.size ? " " : "",
                        name.data);
}

/* The innermost frame below `place` that is not the kernel's, or 0. */
static site_id native_site(const struct view *view, stack_id stack, node_id place)
{
    for (node_id id = view->visible[stack]; id != place;) {
        const struct call_node *node = call_tree_node(&view->stacks, id);
        if (site_function(&view->sites, node->key)->category != CATEGORY_KERNEL)
            return node->key;
        id = node->parent;
    }
    return 0;
}

/* Every thread begins with these, and every step of a task. */
static bool is_starter(const struct function *function)
{
    const char *name = function->name.data, *file = function->file.data;
    return (ends_with(file, "/threading.py") && ends_with(name, "run")) ||
           (ends_with(file, "/asyncio/events.py") && ends_with(name, "_run"));
}

void print_place(const struct topic_report *report, stack_id stack, bool native, size_t used)
{
    const struct view *view = report->view;
    struct printer *printer = report->printer;
    node_id id = python_place(view, stack);
    site_id leaf = native ? native_site(view, stack, id) : 0;
    if (!id)
        print_format(printer, STYLE_DIM, "[no visible frames]");
    if (leaf) {
        const struct function *function = site_function(&view->sites, leaf);
        used += print_text(printer, STYLE_CATEGORY + (int)function->category, function->name,
                           printer_room(printer, used) / 3);
        used += print_format(printer, STYLE_DIM, " < ");
    }
    cleanup(buffer_deinit) struct buffer label = {0};
    bool has_python = false; /* not while the interpreter starts or ends, for instance */
    for (size_t shown = 0; id && shown < PLACE_FRAMES;
         id = call_tree_node(&view->stacks, id)->parent) {
        site_id site = call_tree_node(&view->stacks, id)->key;
        enum category category = site_function(&view->sites, site)->category;
        has_python |= category == CATEGORY_PYTHON;
        if (has_python && category != CATEGORY_PYTHON)
            continue;
        if (shown && is_starter(site_function(&view->sites, site)))
            break;
        label.size = 0;
        text_put(&label, shown ? " < " : "");
        site_put_label(&view->sites, site, &label);
        if (shown && printer->width && used + label.size > printer->width)
            break;
        used += print_text(printer, shown ? STYLE_DIM : STYLE_CATEGORY + (int)category,
                           buffer_str(&label), printer_room(printer, used));
        shown++;
    }
    print_newline(printer);
}

void json_thread(const struct topic_report *report, thread_id id)
{
    const struct capture *capture = report->view->capture;
    const struct capture_thread *thread = &capture->threads.data[id];
    json_uint(report->json, "pid", capture->processes.data[thread->process].pid);
    json_uint(report->json, "tid", thread->tid);
    json_known_str(report->json, "thread", capture_string(capture, thread->name));
}

void json_frames(const struct topic_report *report, const char *key, stack_id stack)
{
    const struct view *view = report->view;
    struct json *json = report->json;
    auto_vector VECTOR(site_id) sites = {0};
    for (node_id id = view->visible[stack]; id; id = call_tree_node(&view->stacks, id)->parent)
        vector_push(&sites, call_tree_node(&view->stacks, id)->key);
    json_begin_array(json, key);
    while (sites.size) {
        site_id id = sites.data[--sites.size];
        const struct function *function = site_function(&view->sites, id);
        json_begin_object(json, NULL);
        json_string(json, "kind", category_kind_name(function->category));
        json_str(json, "name", function_whole_name(function));
        json_known_str(json, "module", function->module);
        site_put_json_line(site_get(&view->sites, id), json);
        json_flag(json, "inlined", site_get(&view->sites, id)->inlined);
        json_end_object(json);
    }
    json_end_array(json);
    stream_poll(&report->printer->stream);
}

void json_site(const struct topic_report *report, site_id site, stack_id stack)
{
    if (site) {
        json_str(report->json, "name",
                 function_whole_name(site_function(&report->view->sites, site)));
        site_put_json_line(site_get(&report->view->sites, site), report->json);
    }
    json_frames(report, "frames", stack);
}

void json_place(const struct topic_report *report, stack_id stack)
{
    const struct view *view = report->view;
    json_site(report, call_tree_node(&view->stacks, python_place(view, stack))->key, stack);
}

void print_bottleneck(struct printer *printer, const struct view *view,
                      const struct bottleneck *found, const char *path)
{
    static const struct wording {
        const char *name, *doing, *flags;
    } kinds[BOTTLENECK_COUNT] = {
        [BOTTLENECK_GC] = {"GC", "of that collecting garbage", "--gc"},
        [BOTTLENECK_GIL] = {"GIL", "waiting for the GIL", "--gil"},
        [BOTTLENECK_WORLD] = {"stop-the-world pauses", "stopped", "--gil"},
        [BOTTLENECK_IO] = {"I/O", "blocked, most of all in ", "--waits"},
        [BOTTLENECK_CHILDREN] = {"child processes", "waiting for them", "--mode wall"},
        [BOTTLENECK_SLEEP] = {"sleep", "sleeping", "--mode wall"},
        [BOTTLENECK_LOCKS] = {"locks", "waiting for locks, queues or each other", "--mode wall"},
        [BOTTLENECK_CONTENTION] = {"locks", "waiting for locks", "--locks"},
    };
    static const struct wording idle = {"idle", "waiting for work or events, most of all in ",
                                        "--mode active"};
    enum bottleneck_kind kind = found->kind;
    bool is_idle =
        kind == BOTTLENECK_IO && !found->subject && found->idle_io_ns > found->ns[kind] / 4 * 3;
    const struct wording *words = is_idle ? &idle : &kinds[kind];
    print_format(printer, STYLE_BOLD, "Mostly %s:", kind == BOTTLENECK_CPU ? "CPU" : words->name);
    print_format(printer, STYLE_PLAIN, " in %s, threads ran for %s",
                 format_duration(found->elapsed_ns).text,
                 format_duration(found->ns[BOTTLENECK_CPU]).text);
    if (kind != BOTTLENECK_CPU) {
        print_format(printer, STYLE_PLAIN, " and spent %s %s",
                     format_duration(found->ns[kind]).text, words->doing);
        if (kind == BOTTLENECK_IO)
            print_format(
                printer, STYLE_PLAIN, "%s%s%s", capture_string(view->capture, found->syscall).data,
                found->subject ? " on " : "", capture_string(view->capture, found->subject).data);
        print_format(printer, STYLE_PLAIN, "; see pyweft report%s %s", path, words->flags);
    }
    print_newline(printer);
}

void print_stalls(struct printer *printer, const struct view *view, const char *path_argument)
{
    cleanup(task_analysis_deinit) struct task_analysis tasks = {0};
    task_analysis_init(&tasks, view, DEFAULT_STALL_NS);
    if (tasks.stall_count) {
        print_line(printer, STYLE_PLAIN,
                   "An event loop was stalled %s %s, for %s in all; see pyweft report%s --tasks",
                   format_count(tasks.stall_count).text, plural(tasks.stall_count, "time", "times"),
                   format_duration(tasks.stalled_ns).text, path_argument);
    }
}
