#include "ui/top_page.h"

#include "analysis/describe.h"
#include "analysis/topics/rows.h"
#include "analysis/totals/breakdown.h"
#include "base/cleanup.h"
#include "base/clock.h"
#include "base/text/text.h"
#include "base/text/units.h"

enum {
    FIGURE_COUNT = 4
};

/* A function, a line or a thread, with the amounts of its columns. */
struct top_row {
    size_t key;
    uint64_t amounts[FIGURE_COUNT];
};

typedef VECTOR(struct top_row) row_list;

void top_page_deinit(struct top_page *page)
{
    vector_for_each(line, &page->lines) {
        buffer_deinit(&line->figures);
        buffer_deinit(&line->name);
        buffer_deinit(&line->place);
    }
    vector_deinit(&page->lines);
}

static struct top_line *add_line(struct top_page *page)
{
    vector_push(&page->lines, (struct top_line){0});
    return vector_last(&page->lines);
}

static void add_text(struct top_page *page, struct buffer *text)
{
    text_put_escaped(&add_line(page)->figures, buffer_str(text), "");
    text->size = 0;
}

static bool is_seen(const struct live_thread *thread)
{
    return thread->times[PERIOD_RECENT].by_mode[MODE_WALL];
}

static void add_heading(struct top_page *page, const struct live *live,
                        const struct top_choices *choices)
{
    const struct capture *capture = &live->capture;
    cleanup(buffer_deinit) struct buffer text = {0};
    describe_target(capture, &choices->view, &text);
    add_text(page, &text);

    const struct live_times *times = &live->times[PERIOD_RECENT];
    uint64_t elapsed = live->elapsed_ns[PERIOD_RECENT], lost = 0;
    size_t threads = 0;
    vector_for_each(thread, &live->threads)
        threads += is_seen(thread);
    buffer_printf(&text, "%zu %s, CPU %.0f%%, GIL held %.0f%%, GIL awaited %.0f%%, GC %.0f%%",
                  threads, plural(threads, "thread", "threads"),
                  percent(times->by_mode[MODE_CPU], elapsed),
                  percent(times->by_mode[MODE_GIL], elapsed), percent(times->gil_wait_ns, elapsed),
                  percent(times->gc_ns, elapsed));
    uint64_t resident = live_memory_resident(&live->memory, capture->end_ns);
    if (resident)
        buffer_printf(&text, ", RSS %s", format_size(resident).text);
    add_text(page, &text);

    buffer_printf(
        &text, "%s mode, %s frames, %s at %.0f Hz with %s",
        choices->view.measure ? choices->view.measure : view_mode_names[choices->view.mode],
        frame_level_names[choices->view.frames], format_duration(live->elapsed_ns[PERIOD_ALL]).text,
        capture_rate(capture), capture_string(capture, capture->session.backend).data);
    vector_for_each(loss, &capture->losses)
        lost += loss->count;
    if (lost)
        buffer_printf(&text, "; %s lost or incomplete", format_count(lost).text);
    add_text(page, &text);
    vector_for_each(note, &capture->notes)
        text_put_escaped(&add_line(page)->figures, capture_string(capture, *note), "");
    add_line(page);
}

static void add_titles(struct top_page *page, const char *const titles[FIGURE_COUNT + 1],
                       enum top_sort sort)
{
    struct buffer *figures = &add_line(page)->figures;
    for (unsigned i = 0; i < FIGURE_COUNT; i++)
        buffer_printf(figures, "%9s%c", titles[i], i == sort ? '*' : ' ');
    buffer_printf(figures, " %s", titles[FIGURE_COUNT]);
    page->heading_count = page->lines.size;
}

static int compare_rows(const void *left, const void *right, void *column)
{
    const struct top_row *a = left, *b = right;
    for (unsigned i = 0; i < FIGURE_COUNT; i++) {
        unsigned which = (*(const enum top_sort *)column + i) % FIGURE_COUNT;
        if (a->amounts[which] != b->amounts[which])
            return COMPARE(b->amounts[which], a->amounts[which]);
    }
    return COMPARE(a->key, b->key);
}

static void rank(row_list *rows, enum top_sort sort, size_t limit)
{
    if (rows->size)
        qsort_r(rows->data, rows->size, sizeof *rows->data, compare_rows, &sort);
    rows->size = MIN(rows->size, limit);
}

/* The first `share_count` columns are shares of the recent period, and the rest are times. */
static struct top_line *add_row(struct top_page *page, const struct live *live,
                                const struct top_row *row, unsigned share_count)
{
    struct top_line *line = add_line(page);
    for (unsigned i = 0; i < FIGURE_COUNT; i++) {
        if (i < share_count)
            buffer_printf(&line->figures, "%8.1f%% ",
                          percent(row->amounts[i], live->elapsed_ns[PERIOD_RECENT]));
        else
            buffer_printf(&line->figures, "%9s ", format_duration(row->amounts[i]).text);
    }
    text_put(&line->figures, " ");
    return line;
}

static bool shows_rates(enum memory_mode mode)
{
    return mode == MEMORY_ALLOCATED || mode == MEMORY_TOUCHED;
}

/* The first two columns are recent bytes a second, or else shares of all that is or was live. */
static struct top_line *add_memory_row(struct top_page *page, const struct live *live,
                                       const struct top_row *row, enum memory_mode mode)
{
    struct top_line *line = add_line(page);
    uint64_t whole = mode == MEMORY_PEAK ? live->memory.peak : live->memory.live;
    double seconds = (double)MAX(live->elapsed_ns[PERIOD_RECENT], NS_PER_MS) / NS_PER_S;
    for (unsigned i = 0; i < FIGURE_COUNT; i++) {
        uint64_t bytes = i < 2 ? (uint64_t)((double)row->amounts[i] / seconds) : row->amounts[i];
        if (i < 2 && !shows_rates(mode))
            buffer_printf(&line->figures, "%8.1f%% ", percent(row->amounts[i], whole));
        else
            buffer_printf(&line->figures, "%9s ", format_size(bytes).text);
    }
    text_put(&line->figures, " ");
    return line;
}

static void break_down(struct breakdown *breakdown, struct profile *profile,
                       const struct live *live, enum period period, bool by_line)
{
    struct view *view = &profile->view;
    vector_for_each(node, &view->stacks.nodes)
        node->self = 0;
    for (stack_id id = 0; id < live->stacks.size; id++) {
        if (view_has_stack(view, id))
            call_tree_node(&view->stacks, view->visible[id] ?: view->nothing_visible)->self +=
                view->measure.memory ? live_memory_of(&live->memory, id, view->measure.memory,
                                                      period == PERIOD_RECENT)
                                     : live->stacks.data[id].by_mode[period][view->options->mode];
    }
    profile->tree = view->stacks; /* on loan */
    breakdown_init(breakdown, profile, by_line ? GROUP_LINES : GROUP_FUNCTIONS);
    profile->tree = (struct call_tree){0};
}

static void add_functions(struct top_page *page, const struct live *live, struct profile *profile,
                          const struct top_choices *choices, size_t limit)
{
    /* The two are of the same sites, so their entries correspond. */
    cleanup(breakdown_deinit) struct breakdown recent = {0};
    cleanup(breakdown_deinit) struct breakdown all = {0};
    break_down(&recent, profile, live, PERIOD_RECENT, choices->by_line);
    break_down(&all, profile, live, PERIOD_ALL, choices->by_line);
    auto_vector row_list rows = {0};
    for (size_t key = 1; key < all.entries.size; key++) {
        const struct entry *now = &recent.entries.data[key], *ever = &all.entries.data[key];
        if (now->total || ever->total) {
            vector_push(&rows,
                        (struct top_row){key, {now->self, now->total, ever->self, ever->total}});
        }
    }
    rank(&rows, choices->sort, limit);
    enum memory_mode memory = profile->view.measure.memory;
    add_titles(page,
               shows_rates(memory)
                   ? (const char *[]){"SELF/s", "TOTAL/s", "SELF", "TOTAL", "FUNCTION"}
                   : (const char *[]){"%SELF", "%TOTAL", "SELF", "TOTAL", "FUNCTION"},
               choices->sort);
    vector_for_each(row, &rows) {
        const struct entry *entry = &all.entries.data[row->key];
        struct top_line *line =
            memory ? add_memory_row(page, live, row, memory) : add_row(page, live, row, 2);
        line->category = entry->function->category;
        text_put_escaped(&line->name, entry->function->name, "");
        cleanup(buffer_deinit) struct buffer place = {0};
        entry_put_location(entry, &place);
        text_put_escaped(&line->place, buffer_str(&place), "");
    }
}

/* Names the innermost Python frame of its last sample, or else the innermost visible one. */
static void put_whereabouts(const struct view *view, stack_id stack, struct buffer *out)
{
    site_id site = call_tree_node(&view->stacks, python_place(view, stack))->key;
    cleanup(buffer_deinit) struct buffer label = {0};
    if (site)
        site_put_label(&view->sites, site, &label);
    text_put_escaped(out, buffer_str(&label), "");
}

static void add_threads(struct top_page *page, const struct live *live, const struct view *view,
                        enum top_sort sort, size_t limit)
{
    auto_vector row_list rows = {0};
    vector_for_each(thread, &live->threads) {
        const struct live_times *now = &thread->times[PERIOD_RECENT];
        if (is_seen(thread)) {
            vector_push(&rows, (struct top_row){(size_t)(thread - live->threads.data),
                                                {now->by_mode[MODE_CPU], now->by_mode[MODE_GIL],
                                                 now->gil_wait_ns,
                                                 thread->times[PERIOD_ALL].by_mode[MODE_CPU]}});
        }
    }
    rank(&rows, sort, limit);
    add_titles(page, (const char *[]){"%CPU", "%GIL", "%AWAITED", "CPU", "THREAD"}, sort);
    vector_for_each(row, &rows) {
        const struct capture_thread *thread = &live->capture.threads.data[row->key];
        struct top_line *line = add_row(page, live, row, 3);
        line->category = CATEGORY_THREAD;
        buffer_printf(&line->name, "%u ", thread->tid);
        text_put_escaped(&line->name, capture_string(&live->capture, thread->name), "");
        put_whereabouts(view, live->threads.data[row->key].last_stack, &line->place);
    }
}

void top_page_fill(struct top_page *page, const struct live *live,
                   const struct top_choices *choices, size_t row_limit)
{
    top_page_deinit(page);
    add_heading(page, live, choices);
    cleanup(profile_deinit) struct profile profile = {0};
    view_init(&profile.view, &live->capture, &choices->view);
    if (choices->view.threads)
        add_threads(page, live, &profile.view, choices->sort, row_limit);
    else
        add_functions(page, live, &profile, choices, row_limit);
}

void top_page_put_text(struct top_page *page, struct buffer *out)
{
    vector_for_each(line, &page->lines) {
        buffer_printf(out, "%s%s%s%s\n", buffer_str(&line->figures).data,
                      buffer_str(&line->name).data, line->place.size ? "  " : "",
                      buffer_str(&line->place).data);
    }
    text_put(out, "\n");
}
