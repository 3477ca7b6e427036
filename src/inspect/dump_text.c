#include <inttypes.h>

#include "analysis/describe.h"
#include "base/cleanup.h"
#include "base/text/text.h"
#include "base/text/units.h"
#include "dump/locks.h"
#include "inspect/dump_stack.h"
#include "inspect/dump_tasks.h"
#include "target/proc/blocked_call.h"

enum {
    FRAME_INDENT = 4,
    DETAIL_INDENT = 8,
    SOURCE_WIDTH = 160,
    REPEATS_SHOWN = 3,
    TWINS_NAMED = 8, /* more are given by their ids alone */
};

struct page {
    struct printer *printer;
    const struct view *view;
    const struct dump_process *process;
    struct sources sources;
    bool has_variables;
    struct map shown; /* the ids of the threads that have been */
};

static void page_deinit(struct page *page)
{
    sources_deinit(&page->sources);
    map_deinit(&page->shown);
}

static bool is_due(const struct page *page, const struct dump_thread *thread)
{
    return !map_get(&page->shown, (uint64_t)thread->tid) && dump_shows_thread(page->view, thread);
}

static void print_process(struct page *page)
{
    const struct capture *capture = page->view->capture;
    cleanup(buffer_deinit) struct buffer text = {0};
    buffer_printf(&text, "Process %d: ", page->process->pid);
    describe_command(capture, page->view->options, page->process->id, &text);
    string_id version = capture->processes.data[page->process->id].python_version;
    if (version)
        buffer_printf(&text, " (Python %s)", capture_string(capture, version).data);
    print_text_line(page->printer, STYLE_BOLD, buffer_str(&text), printer_room(page->printer, 0));
    if (page->process->signal) {
        print_line(page->printer, STYLE_WARNING, "Thread %d got signal %d: %s",
                   page->process->threads.data[0].tid, page->process->signal,
                   strsignal(page->process->signal));
    }
}

static void describe_state(const struct page *page, const struct dump_thread *thread,
                           struct buffer *text)
{
    text_put(text, thread->is_stopped ? "stopped while " : "");
    if (thread->sample.state == STATE_GIL_WAIT)
        text_put(text, "waiting for the GIL");
    else if (thread->lock)
        buffer_printf(text, "waiting on lock 0x%" PRIx64, thread->lock);
    else if (thread->system_call >= 0)
        buffer_printf(text, "blocked in %s", system_call_name(thread->system_call).text);
    else
        text_put(text, thread->sample.state == STATE_CPU ? "running" : "blocked");
    if (thread->lock_owner)
        buffer_printf(text, ", which thread %d holds", thread->lock_owner);
    if (thread->sample.flags & SAMPLE_HOLDS_GIL) {
        bool is_free = dump_is_free_threaded(page->view, page->process);
        text_put(text, is_free ? ", attached to the interpreter" : ", holding the GIL");
    }
    if (thread->was_moving)
        text_put(text, thread->sample.state == STATE_CPU ? " (read as it moved)"
                                                         : " (Python frames only)");
    text_put(text, thread->is_inferred ? " (some callers are inferred, for want of tables)" : "");
}

static void put_thread(struct dump_thread *thread, struct buffer *text)
{
    struct str name = thread->name.size ? buffer_str(&thread->name) : str_from(thread->system_name);
    buffer_printf(text, "%d%s", thread->tid, name.size ? " \"" : "");
    buffer_put(text, name.data, name.size);
    text_put(text, name.size ? "\"" : "");
}

static void print_heading(struct page *page, struct dump_thread *thread)
{
    cleanup(buffer_deinit) struct buffer text = {0};
    text_put(&text, "Thread ");
    put_thread(thread, &text);
    text_put(&text, ": ");
    describe_state(page, thread, &text);
    if (thread->span.size)
        buffer_printf(&text, ", in span \"%s\"", buffer_str(&thread->span).data);
    print_newline(page->printer);
    print_text_line(page->printer, STYLE_BOLD, buffer_str(&text), 0);
}

static void print_frame(struct page *page, const struct shown_frame *frame)
{
    struct printer *printer = page->printer;
    const struct site_table *sites = &page->view->sites;
    const struct function *function = site_function(sites, frame->site);
    cleanup(buffer_deinit) struct buffer location = {0};
    site_put_location(sites, frame->site, &location);
    print_spaces(printer, FRAME_INDENT);
    print_text(printer, STYLE_CATEGORY + (int)function->category, function->name, 0);
    print_spaces(printer, location.size ? 2 : 0);
    print_text_line(printer, STYLE_DIM, buffer_str(&location), 0);
    if (frame->source.size) {
        print_spaces(printer, DETAIL_INDENT);
        print_format(printer, STYLE_DIM, "> ");
        print_text_line(printer, STYLE_PLAIN, frame->source, SOURCE_WIDTH);
    }
    for (size_t i = 0; frame->variables && i < frame->variables->size; i++) {
        struct python_variable *variable = &frame->variables->data[i];
        print_spaces(printer, DETAIL_INDENT + 2);
        print_text(printer, STYLE_DIM, buffer_str(&variable->name), 0);
        print_format(printer, STYLE_DIM, " = ");
        print_text_line(printer, STYLE_PLAIN, buffer_str(&variable->value), 0);
    }
}

static void print_remark(struct page *page, const char *text)
{
    print_spaces(page->printer, FRAME_INDENT);
    print_line(page->printer, STYLE_DIM, "[%s]", text);
}

static void print_frames(struct page *page, const shown_frames *frames)
{
    for (size_t i = 0, repeats = 0; i < frames->size; i++) {
        const struct shown_frame *frame = &frames->data[i];
        if (++repeats <= REPEATS_SHOWN)
            print_frame(page, frame);
        if (!page->has_variables && i + 1 < frames->size && frame[1].site == frame->site)
            continue;
        if (repeats > REPEATS_SHOWN) {
            auto_free char *text = xasprintf("and %zu more of the same", repeats - REPEATS_SHOWN);
            print_remark(page, text);
        }
        repeats = 0;
    }
}

/* What goes before the item at `index` in a list such as "1, 2 and 3". */
static const char *separator(size_t index, size_t count)
{
    return !index ? "" : index + 1 == count ? " and " : ", ";
}

/* Whether the headings of two threads would differ only in who they are, and in a lock's address.
 */
static bool is_in_same_state(struct dump_thread *a, struct dump_thread *b)
{
    return a->sample.state == b->sample.state && a->sample.flags == b->sample.flags &&
           a->system_call == b->system_call && a->lock_owner == b->lock_owner &&
           a->is_stopped == b->is_stopped && a->was_moving == b->was_moving &&
           str_equal(buffer_str(&a->span), buffer_str(&b->span));
}

/* Names the threads that are not shown yet and stand just as `first` does, which shows them. */
static void print_twins(struct page *page, struct dump_thread *first)
{
    node_id stack = dump_visible_stack(page->view, first);
    auto_vector VECTOR(struct dump_thread *) twins = {0};
    vector_for_each(thread, &page->process->threads) {
        if (stack && is_due(page, thread) && is_in_same_state(first, thread) &&
            dump_visible_stack(page->view, thread) == stack) {
            map_put(&page->shown, (uint64_t)thread->tid, true);
            vector_push(&twins, thread);
        }
    }
    if (!twins.size)
        return;
    cleanup(buffer_deinit) struct buffer text = {0};
    buffer_printf(&text, "%zu more %s this stack: ", twins.size,
                  plural(twins.size, "thread has", "threads have"));
    for (size_t i = 0; i < twins.size; i++) {
        text_put(&text, separator(i, twins.size));
        if (twins.size <= TWINS_NAMED)
            put_thread(twins.data[i], &text);
        else
            buffer_printf(&text, "%d", twins.data[i]->tid);
    }
    print_remark(page, buffer_str(&text).data);
}

static void print_thread(struct page *page, struct dump_thread *thread)
{
    if (!is_due(page, thread))
        return;
    map_put(&page->shown, (uint64_t)thread->tid, true);
    print_heading(page, thread);
    auto_vector shown_frames frames = {0};
    dump_show_frames(page->view, thread, &page->sources, &frames);
    print_frames(page, &frames);
    if (!frames.size)
        print_remark(page, "no visible frames");
    if (!page->has_variables && !thread->deadlock)
        print_twins(page, thread);
}

static void print_tasks(struct page *page)
{
    cleanup(task_groups_deinit) task_groups groups = {0};
    group_tasks(page->view, page->process, page->has_variables, &groups);
    vector_for_each(group, &groups) {
        print_newline(page->printer);
        print_text_line(page->printer, STYLE_BOLD, buffer_str(&group->heading), 0);
        auto_vector shown_frames frames = {0};
        dump_show_frames(page->view, &group->first->place, &page->sources, &frames);
        print_frames(page, &frames);
    }
}

/* The cycle that `first` is in, and then the stacks of its threads. */
static void print_deadlock(struct page *page, struct dump_thread *first)
{
    auto_vector VECTOR(struct dump_thread *) cycle = {0};
    for (struct dump_thread *thread = first; !cycle.size || thread != first;
         thread = dump_find_thread(page->process, thread->lock_owner))
        vector_push(&cycle, thread);
    print_newline(page->printer);
    print_line(page->printer, STYLE_WARNING, "Found a deadlock of %zu %s:", cycle.size,
               plural(cycle.size, "thread", "threads"));
    for (size_t i = 0; i < cycle.size; i++) {
        cleanup(buffer_deinit) struct buffer text = {0};
        put_thread(cycle.data[i], &text);
        buffer_printf(&text, " waits on lock 0x%" PRIx64 ", held by ", cycle.data[i]->lock);
        put_thread(cycle.data[(i + 1) % cycle.size], &text);
        print_spaces(page->printer, FRAME_INDENT);
        print_text_line(page->printer, STYLE_WARNING, buffer_str(&text), 0);
    }
    vector_for_each(thread, &cycle)
        print_thread(page, *thread);
}

static void print_deadlocks(struct page *page)
{
    for (size_t number = 1; number <= page->process->deadlocks; number++) {
        struct dump_thread *first = page->process->threads.data;
        while (first->deadlock != number)
            first++;
        print_deadlock(page, first);
    }
}

/* The master of a prefork server does little, and its user probably meant the workers. */
static void print_children(struct page *page)
{
    const pid_list *children = &page->process->children;
    if (!children->size)
        return;
    print_newline(page->printer);
    print_format(page->printer, STYLE_PLAIN, "Process %d has %zu %s: ", page->process->pid,
                 children->size, plural(children->size, "child", "children"));
    for (size_t i = 0; i < children->size; i++) {
        print_format(page->printer, STYLE_PLAIN, "%s%d", separator(i, children->size),
                     children->data[i]);
    }
    print_line(page->printer, STYLE_PLAIN, ". Add -s to dump children, such as a server's workers");
}

DEFINE_ORDER(compare_waiters, const struct dump_thread *,
             COMPARE((*a)->lock, (*b)->lock) ?: COMPARE((*a)->tid, (*b)->tid))

static void print_shared_locks(struct page *page)
{
    auto_vector VECTOR(const struct dump_thread *) waiters = {0};
    vector_for_each(thread, &page->process->threads) {
        /* Beside a deadlock, an idle pool that waits on its queue is beside the point. */
        if (page->process->deadlocks ? thread->lock_owner : thread->lock != 0)
            vector_push(&waiters, thread);
    }
    vector_sort(&waiters, compare_waiters);
    for (size_t first = 0, end = 0; first < waiters.size; first = end) {
        uint64_t lock = waiters.data[first]->lock;
        while (end < waiters.size && waiters.data[end]->lock == lock)
            end++;
        if (end - first < 2)
            continue;
        print_newline(page->printer);
        for (size_t i = first; i < end; i++) {
            const char *before = i == first ? "Threads " : separator(i - first, end - first);
            print_format(page->printer, STYLE_WARNING, "%s%d", before, waiters.data[i]->tid);
        }
        print_line(page->printer, STYLE_WARNING, " wait on the same lock, 0x%" PRIx64, lock);
    }
}

void print_dump(struct printer *printer, const struct dump *dump, const struct view *view)
{
    vector_for_each(process, &dump->processes) {
        cleanup(page_deinit) struct page page = {printer,
                                                 view,
                                                 process,
                                                 {.process = process},
                                                 .has_variables = dump->options->value_width};
        if (process != dump->processes.data)
            print_newline(printer);
        print_process(&page);
        print_deadlocks(&page);
        vector_for_each(thread, &process->threads)
            print_thread(&page, thread);
        print_tasks(&page);
        print_shared_locks(&page);
        print_children(&page);
    }
}
