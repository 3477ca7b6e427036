#include "analysis/topics/deadlock.h"

#include "base/cleanup.h"
#include "base/clock.h"
#include "capture/event_names.h"

enum {
    SHORTEST_NS = 300 * NS_PER_MS,
    /* Two threads that take turns are behind each other too, but not both all the time. */
    LEAST_WAITING_PERCENT = 80,
    CYCLE_LIMIT = 64,
};

/* A thread's last sightings behind one holder. */
struct streak {
    uint64_t holder; /* see key_of */
    uint64_t from_ns, to_ns, waiting_ns;
};

static uint64_t key_of(uint64_t pid, uint64_t tid)
{
    return pid << 32 | (uint32_t)tid;
}

static void add_sighting(struct streak *streak, const struct capture *capture,
                         const struct capture_event *event)
{
    uint64_t holder = key_of((uint64_t)event_value(capture, event, FIELD_HOLDER_PID, 0),
                             (uint64_t)event_value(capture, event, FIELD_HOLDER_TID, 0));
    if (holder != streak->holder) {
        *streak = (struct streak){holder, event->time_ns, event->time_ns, 0};
        return;
    }
    streak->to_ns = event->time_ns;
    streak->waiting_ns += (uint32_t)event_value(capture, event, FIELD_WEIGHT_NS, 0);
}

static bool is_in_cycle(const struct streak *first, const struct map *by_thread)
{
    uint64_t from_ns = 0, to_ns = UINT64_MAX;
    const struct streak *streak = first;
    for (int length = 0; streak && streak->holder && length < CYCLE_LIMIT; length++) {
        from_ns = MAX(from_ns, streak->from_ns);
        to_ns = MIN(to_ns, streak->to_ns);
        if (to_ns < from_ns + SHORTEST_NS ||
            percent(streak->waiting_ns, streak->to_ns - streak->from_ns) < LEAST_WAITING_PERCENT)
            return false;
        if ((streak = map_get_pointer(by_thread, streak->holder)) == first)
            return true;
    }
    return false;
}

bool ends_in_deadlock(const struct view *view)
{
    const struct capture *capture = view->capture;
    auto_free struct streak *streaks = xcalloc(capture->threads.size, sizeof *streaks);
    cleanup(map_deinit) struct map by_thread = {0};
    cleanup(capture_events_deinit) struct capture_events events = {.capture = capture};
    for (struct capture_event event; capture_next_event(&events, &event);) {
        if (!event_is(capture, event.name, EVENT_LOCK_HOLDER) || !view_has_event(view, &event))
            continue;
        const struct capture_thread *thread = &capture->threads.data[event.thread];
        uint64_t key = key_of(capture->processes.data[thread->process].pid, thread->tid);
        if (key)
            map_put_pointer(&by_thread, key, &streaks[event.thread]);
        add_sighting(&streaks[event.thread], capture, &event);
    }
    map_for_each(entry, &by_thread) {
        if (is_in_cycle(entry->pointer, &by_thread))
            return true;
    }
    return false;
}
