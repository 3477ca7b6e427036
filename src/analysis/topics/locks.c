#include "analysis/topics/locks.h"

#include "abi/search.h"
#include "analysis/topics/waits.h"
#include "base/cleanup.h"
#include "capture/event_names.h"
#include "capture/waits_on.h"

/* At this instant a thread was waiting for a lock. The holder's pid is 0 if none was found. */
struct sighting {
    uint64_t time_ns, weight_ns;
    thread_id waiter;
    site_id line; /* the waiter's python_line */
    string_id lock, holder;
    uint32_t pid, tid;
    stack_id stack;
    uint32_t row; /* the number of the line whose wait it falls in, or 0 */
};

typedef VECTOR(struct sighting) sighting_list;

DEFINE_ORDER(compare_sightings, struct sighting,
             COMPARE(a->waiter, b->waiter) ?: COMPARE(a->time_ns, b->time_ns))

DEFINE_ORDER(compare_times, struct sighting, COMPARE(a->time_ns, b->time_ns))

static void read_sightings(const struct view *view, sighting_list *sightings)
{
    const struct capture *capture = view->capture;
    cleanup(capture_events_deinit) struct capture_events events = {.capture = capture};
    for (struct capture_event event; capture_next_event(&events, &event);) {
        if (!event_is(capture, event.name, EVENT_LOCK_HOLDER))
            continue;
        vector_push(sightings,
                    (struct sighting){
                        event.time_ns,
                        (uint32_t)event_value(capture, &event, FIELD_WEIGHT_NS, 0),
                        event.thread,
                        python_line(view, event.stack),
                        (string_id)event_value(capture, &event, FIELD_LOCK, 0),
                        (string_id)event_value(capture, &event, FIELD_HOLDER, 0),
                        (uint32_t)event_value(capture, &event, FIELD_HOLDER_PID, 0),
                        (uint32_t)event_value(capture, &event, FIELD_HOLDER_TID, 0),
                        .stack = (stack_id)event_value(capture, &event, FIELD_HOLDER_STACK, 0),
                    });
    }
    vector_sort(sightings, compare_sightings);
}

static void add_wait(struct lock_analysis *locks, const struct view *view, sighting_list *sightings,
                     size_t *spare_visits, const struct capture_sample *wait)
{
    string_id lock = waits_on(view->capture, wait->labels);
    struct row_key key = {{waiting_line(view, wait->stack), lock}};
    struct row *row = rows_add(&locks->lines, key, wait->thread, wait->stack, wait->weight_ns);
    uint32_t number = (uint32_t)(row - locks->lines.rows.data) + 1;
    row->names[0] = lock;
    row->sums[0] = number;
    rows_add(&locks->line_threads, (struct row_key){{number, wait->thread}}, wait->thread, 0,
             wait->weight_ns);
    locks->wait_ns += wait->weight_ns;

    site_id line = python_line(view, wait->stack);
    struct sighting start = {wait->time_ns, .waiter = wait->thread};
    size_t next =
        partition_point(i, sightings->size, compare_sightings(&sightings->data[i], &start) < 0);
    for (; next < sightings->size && *spare_visits; next++, --*spare_visits) {
        struct sighting *sighting = &sightings->data[next];
        if (sighting->waiter != wait->thread || sighting->time_ns - wait->time_ns > wait->weight_ns)
            break;
        if (sighting->line == line && sighting->lock == lock)
            sighting->row = number;
    }
}

static void add_holder(struct rows *rows, struct row_key key, const struct sighting *sighting,
                       uint64_t ns)
{
    struct row *row = rows_add(rows, key, 0, sighting->stack, ns);
    bool is_first = row->count == 1;
    row->sums[0] = is_first || row->sums[0] == sighting->pid ? sighting->pid : 0;
    row->sums[1] = is_first || row->sums[1] == sighting->tid ? sighting->tid : 0;
    /* A thread has the process's name until its name in Python is learnt. */
    bool keeps_name = is_first || row->sums[1] || row->names[0] == sighting->holder;
    row->names[0] = keeps_name ? sighting->holder : 0;
}

static void blame(struct lock_analysis *locks, const struct view *view,
                  const sighting_list *sightings)
{
    auto_free uint64_t *weights = xcalloc(locks->lines.rows.size + 1, sizeof *weights);
    vector_for_each(sighting, sightings)
        weights[sighting->row] += sighting->weight_ns;
    vector_for_each(sighting, sightings) {
        if (!sighting->row || !sighting->pid || !sighting->weight_ns)
            continue;
        uint64_t ns = (uint64_t)((unsigned __int128)locks->lines.rows.data[sighting->row - 1].ns *
                                 sighting->weight_ns / weights[sighting->row]);
        /* Threads at one line are taken together. Without a line, each is a holder of its own. */
        site_id line = waiting_line(view, sighting->stack);
        struct row_key key = {{0, line, line ? 0 : sighting->pid, line ? 0 : sighting->tid ?: sighting->pid}};
        add_holder(&locks->holders, key, sighting, ns);
        key.parts[0] = sighting->row;
        add_holder(&locks->blames, key, sighting, ns);
        key.parts[0] = sighting->lock;
        add_holder(&locks->lock_holders, key, sighting, ns);
    }
}

void lock_analysis_init(struct lock_analysis *locks, const struct view *view)
{
    *locks = (struct lock_analysis){0};
    auto_vector sighting_list sightings = {0};
    read_sightings(view, &sightings);
    /* A thread's waits hardly overlap, unless they are forged. */
    size_t spare_visits = 16 * sightings.size;
    cleanup(capture_events_deinit) struct capture_events events = {.capture = view->capture};
    for (struct capture_sample sample; capture_next_sample(&events, &sample);) {
        if (!is_shown_in_some_mode(view_judge(view, &sample)))
            continue;
        locks->samples++;
        if (!sample_is_wait(&sample) || !sample.weight_ns)
            continue;
        if (subject_is_lock(subject_kind_in(view->capture, sample.labels)))
            add_wait(locks, view, &sightings, &spare_visits, &sample);
        else if (wait_kind_of(&view->waits, &sample) == WAIT_LOCK &&
                 !wait_is_idle(&view->waits, &sample))
            locks->other_ns += sample.weight_ns;
    }
    vector_sort(&sightings, compare_times);
    blame(locks, view, &sightings);
    rows_sort(&locks->lines);
    rows_sort_in_groups(&locks->line_threads);
    rows_sort_in_groups(&locks->blames);
    rows_sort_in_groups(&locks->lock_holders);
    rows_sort(&locks->holders);
}

void lock_analysis_deinit(struct lock_analysis *locks)
{
    rows_deinit(&locks->lines);
    rows_deinit(&locks->line_threads);
    rows_deinit(&locks->blames);
    rows_deinit(&locks->lock_holders);
    rows_deinit(&locks->holders);
}
