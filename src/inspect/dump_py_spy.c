/* A dump in the text and the JSON of py-spy 0.4, which other programs parse. */
#include <limits.h>

#include "analysis/describe.h"
#include "base/cleanup.h"
#include "base/text/text.h"
#include "inspect/dump_stack.h"

enum {
    INDENT = 4,
    RULE_WIDTH = 80,
    JSON_DEPTH = 6,
};

typedef VECTOR(struct dump_thread *) thread_list;

/* What is shown of one process. */
struct listing {
    const struct view *view;
    const struct dump_process *process;
    const char *version;
    thread_list threads; /* the oldest first */
};

static void listing_deinit(struct listing *listing)
{
    vector_deinit(&listing->threads);
}

static bool has_thread_state(const struct dump_thread *thread)
{
    vector_for_each(entry, &thread->entries) {
        if (entry->kind == PYTHON_BEGIN && !(entry->flags & PYTHON_BORROWED))
            return true;
    }
    return false;
}

/* Ids grow from the process's own, and may have wrapped around since. */
static int compare_ages(const void *left, const void *right, void *pid)
{
    const struct dump_thread *const *a = left, *const *b = right;
    return COMPARE((uint32_t)((*a)->tid - *(pid_t *)pid), (uint32_t)((*b)->tid - *(pid_t *)pid));
}

static struct listing list_process(const struct view *view, const struct dump_process *process)
{
    string_id version = view->capture->processes.data[process->id].python_version;
    struct listing listing = {view, process,
                              .version = capture_string(view->capture, version).data};
    vector_for_each(thread, &process->threads) {
        if (has_thread_state(thread))
            vector_push(&listing.threads, thread);
    }
    pid_t pid = process->pid;
    if (listing.threads.size)
        qsort_r(listing.threads.data, listing.threads.size, sizeof(void *), compare_ages, &pid);
    return listing;
}

static bool is_active(const struct dump_thread *thread)
{
    return thread->sample.state == STATE_CPU && !thread->is_stopped;
}

/* py-spy puts every string in double quotes. Nothing between angle brackets is one. */
static void put_value(struct python_variable *variable, struct buffer *out)
{
    struct str value = buffer_str(&variable->value);
    char closer = 0;
    for (const char *at = value.data; at < value.data + value.size; at++) {
        bool is_quote = *at == '\'' && (!closer || closer == '\'');
        if (*at == '\\' && closer && closer != '>') {
            text_put(out, *++at == '\'' ? "" : "\\");
        } else if (*at == closer) {
            closer = 0;
        } else if (!closer && (is_quote || *at == '"' || *at == '<')) {
            closer = (char)(*at == '<' ? '>' : *at);
        } else if (*at == '"' && closer == '\'') {
            text_put(out, "\\");
        }
        buffer_put_u8(out, is_quote ? '"' : (uint8_t)*at);
    }
}

static void show_frames(const struct listing *listing, const struct dump_thread *thread,
                        shown_frames *frames)
{
    cleanup(sources_deinit) struct sources sources = {.process = listing->process};
    dump_show_frames(listing->view, thread, &sources, frames);
}

static void put_optional(struct json *json, const char *key, struct str value)
{
    if (value.size)
        json_str(json, key, value);
    else
        json_null(json, key);
}

static void put_locals(struct json *json, const python_variables *variables)
{
    if (!variables) {
        json_null(json, "locals");
        return;
    }
    json_begin_array(json, "locals");
    vector_for_each(variable, variables) {
        cleanup(buffer_deinit) struct buffer value = {0};
        put_value(variable, &value);
        json_begin_object(json, NULL);
        json_str(json, "name", buffer_str(&variable->name));
        json_uint(json, "addr", variable->address);
        json_bool(json, "arg", variable->is_positional);
        json_str(json, "repr", buffer_str(&value));
        json_end_object(json);
    }
    json_end_array(json);
}

static void put_frame(struct json *json, const struct listing *listing,
                      const struct shown_frame *frame, bool is_outermost)
{
    const struct site *site = site_get(&listing->view->sites, frame->site);
    const struct function *function = site_function(&listing->view->sites, frame->site);
    bool is_native = function->category != CATEGORY_PYTHON;
    json_begin_object(json, NULL);
    json_str(json, "name", is_native ? function_whole_name(function) : function->name);
    json_str(json, "filename", site->file.size ? site->file : str_from(function->origin));
    put_optional(json, "module", str_from(is_native ? function->origin : ""));
    put_optional(json, "short_filename", site->file.size ? site->shown_file : function->module);
    json_uint(json, "line", site->line);
    put_locals(json, frame->variables);
    /* 3.11 flags the frame that C code called, and later versions link a shim before it. */
    long minor = strtol(listing->version + strlen("3."), NULL, 10);
    json_bool(json, "is_entry", is_native || minor < 11 || (minor == 11 && frame->is_entry));
    json_bool(json, "is_shim_entry", is_native || is_outermost || (minor > 11 && frame->is_entry));
    json_end_object(json);
}

static void put_threads(struct json *json, const struct listing *listing)
{
    for (size_t i = listing->threads.size; i-- > 0;) {
        struct dump_thread *thread = listing->threads.data[i];
        json_begin_object(json, NULL);
        json_int(json, "pid", listing->process->pid);
        json_uint(json, "thread_id", thread->snapshot.registers.thread_pointer);
        put_optional(json, "thread_name", buffer_str(&thread->name));
        json_int(json, "os_thread_id", thread->tid);
        json_bool(json, "active", is_active(thread));
        json_bool(json, "owns_gil", thread->sample.flags & SAMPLE_HOLDS_GIL);
        auto_vector shown_frames frames = {0};
        show_frames(listing, thread, &frames);
        json_begin_array(json, "frames");
        vector_for_each(frame, &frames)
            put_frame(json, listing, frame, frame == vector_last(&frames));
        json_end_array(json);
        json_null(json, "process_info");
        json_end_object(json);
    }
}

static void print_variables(struct printer *printer, const python_variables *variables,
                            bool positional, const char *title)
{
    vector_for_each(variable, variables) {
        if (variable->is_positional != positional)
            continue;
        if (title)
            print_line(printer, STYLE_DIM, "%*s%s:", 2 * INDENT, "", title);
        title = NULL;
        cleanup(buffer_deinit) struct buffer value = {0};
        put_value(variable, &value);
        print_line(printer, STYLE_PLAIN, "%*s%s: %s", 3 * INDENT, "",
                   buffer_str(&variable->name).data, buffer_str(&value).data);
    }
}

static void print_thread(struct printer *printer, const struct listing *listing,
                         struct dump_thread *thread)
{
    const char *state = thread->sample.flags & SAMPLE_HOLDS_GIL ? "active+gil" : "active";
    print_format(printer, STYLE_BOLD, "Thread %d (%s)", thread->tid,
                 is_active(thread) ? state : "idle");
    if (thread->name.size)
        print_format(printer, STYLE_BOLD, ": \"%s\"", buffer_str(&thread->name).data);
    print_newline(printer);
    auto_vector shown_frames frames = {0};
    show_frames(listing, thread, &frames);
    vector_for_each(frame, &frames) {
        const struct site_table *sites = &listing->view->sites;
        cleanup(buffer_deinit) struct buffer label = {0};
        site_put_label(sites, frame->site, &label);
        print_spaces(printer, INDENT);
        print_text_line(printer, STYLE_CATEGORY + (int)site_function(sites, frame->site)->category,
                        buffer_str(&label), 0);
        if (frame->variables) {
            print_variables(printer, frame->variables, true, "Arguments");
            print_variables(printer, frame->variables, false, "Locals");
        }
    }
}

static void print_command(struct printer *printer, const struct view *view, const char *title,
                          process_id id)
{
    cleanup(buffer_deinit) struct buffer words = {0};
    describe_words(view->capture, view->options, id, &words);
    print_line(printer, STYLE_PLAIN, "%s %u: %s", title, view->capture->processes.data[id].pid,
               buffer_str(&words).data);
}

static void print_process(struct printer *printer, const struct listing *listing, bool is_child)
{
    const struct dump_process *process = listing->process;
    if (is_child) {
        print_newline(printer);
        memset(buffer_extend(&printer->stream.buffer, RULE_WIDTH), '-', RULE_WIDTH);
        print_newline(printer);
    }
    print_command(printer, listing->view, "Process", process->id);
    auto_free char *link = xasprintf("/proc/%d/exe", process->threads.data[0].tid);
    char program[PATH_MAX] = "";
    print_format(printer, STYLE_PLAIN, "Python v%s", listing->version);
    if (process->is_live && readlink(link, program, sizeof program - 1) > 0)
        print_format(printer, STYLE_PLAIN, " (%s)", program);
    print_newline(printer);
    process_id parent = find_parent(listing->view->capture, process->id);
    if (parent)
        print_command(printer, listing->view, "Parent Process", parent);
    print_newline(printer);
    vector_for_each(thread, &listing->threads)
        print_thread(printer, listing, *thread);
}

struct error *print_dump_as_py_spy(struct printer *printer, const struct dump *dump,
                                   const struct view *view, bool as_json)
{
    struct json json = {.out = &printer->stream.buffer, .line_depth = JSON_DEPTH};
    size_t shown = 0;
    vector_for_each(process, &dump->processes) {
        cleanup(listing_deinit) struct listing listing = list_process(view, process);
        if (!*listing.version)
            continue;
        if (as_json && !shown)
            json_begin_array(&json, NULL);
        if (as_json)
            put_threads(&json, &listing);
        else
            print_process(printer, &listing, shown);
        shown++;
    }
    if (!shown) {
        return error_cure(error_new("process %d runs no CPython", dump->processes.data[0].pid),
                          "add -s if its children do, or see its native stacks with 'pyweft dump'");
    }
    if (as_json)
        json_end_array(&json);
    return NULL;
}
