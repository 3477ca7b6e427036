#include "analysis/topics/waits.h"

#include "analysis/explain/lines.h"
#include "analysis/suspended.h"
#include "base/cleanup.h"
#include "capture/waits_on.h"

site_id python_line(const struct view *view, stack_id stack)
{
    node_id id = python_place(view, stack);
    site_id site = id ? call_tree_node(&view->stacks, id)->key : 0;
    return site && site_function(&view->sites, site)->category == CATEGORY_PYTHON ? site : 0;
}

site_id waiting_line(const struct view *view, stack_id stack)
{
    return own_site_of(view, view->visible[stack]) ?: python_line(view, stack);
}

static void add_wait(struct wait_analysis *waits, const struct view *view,
                     const struct capture_sample *sample, enum wait_kind kind, bool is_idle)
{
    string_id name = waits_on(view->capture, sample->labels);
    /* All sleeps are one subject, whose number no string has. */
    uint32_t subject = name ? name : kind == WAIT_SLEEP ? UINT32_MAX : sample->syscall;
    site_id line = waiting_line(view, sample->stack);
    const struct {
        struct rows *rows;
        struct row_key key;
    } tables[] = {
        {&waits->idle, {{subject}}},
        {&waits->subjects, {{subject}}},
        {&waits->subject_lines, {{subject, line}}},
        {&waits->lines, {{line}}},
        {&waits->line_subjects, {{line, subject}}},
    };
    *(is_idle ? &waits->idle_ns : &waits->wait_ns) += sample->weight_ns;
    for (size_t i = !is_idle; i < (is_idle ? 1 : ARRAY_SIZE(tables)); i++) {
        struct row *row = rows_add(tables[i].rows, tables[i].key, sample->thread, sample->stack,
                                   sample->weight_ns);
        if (row->stack == sample->stack) {
            row->names[0] = name;
            row->names[1] = sample->syscall;
            row->sums[0] = kind;
        }
    }
}

static void add_suspended(struct wait_analysis *waits, struct view *view)
{
    cleanup(suspended_pass_deinit) struct suspended_pass pass = {.view = view, .any_mode = true};
    node_id node;
    for (struct capture_value value; suspended_pass_next(&pass, &value, &node);) {
        struct capture_sample wait = {.weight_ns = value.amount,
                                      .thread = value.thread,
                                      .stack = value.stack,
                                      .labels = value.labels};
        waits->samples++;
        if (pass.is_idle)
            continue;
        if (waits_on(view->capture, value.labels)) {
            waits->suspended_ns += value.amount;
            add_wait(waits, view, &wait, WAIT_SOCKET, false);
        } else {
            waits->await_ns += value.amount;
            rows_add(&waits->awaits, (struct row_key){{waiting_line(view, value.stack)}},
                     value.thread, value.stack, value.amount);
        }
    }
    rows_sort(&waits->awaits);
}

void wait_analysis_init(struct wait_analysis *waits, struct view *view)
{
    *waits = (struct wait_analysis){0};
    cleanup(capture_events_deinit) struct capture_events events = {.capture = view->capture};
    for (struct capture_sample sample; capture_next_sample(&events, &sample);) {
        if (!is_shown_in_some_mode(view_judge(view, &sample)))
            continue;
        waits->samples++;
        if (sample_is_wait(&sample) && sample.weight_ns)
            add_wait(waits, view, &sample, wait_kind_of(&view->waits, &sample),
                     wait_is_idle(&view->waits, &sample));
    }
    add_suspended(waits, view);
    rows_sort(&waits->subjects);
    rows_sort_in_groups(&waits->subject_lines);
    rows_sort(&waits->lines);
    rows_sort_in_groups(&waits->line_subjects);
    rows_sort(&waits->idle);
}

void wait_analysis_deinit(struct wait_analysis *waits)
{
    rows_deinit(&waits->subjects);
    rows_deinit(&waits->subject_lines);
    rows_deinit(&waits->lines);
    rows_deinit(&waits->line_subjects);
    rows_deinit(&waits->idle);
    rows_deinit(&waits->awaits);
}
