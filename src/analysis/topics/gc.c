#include "analysis/topics/gc.h"

#include "base/cleanup.h"
#include "capture/event_names.h"

static struct gc_pause pause_of(const struct capture *capture, const struct capture_event *event)
{
    uint64_t generation = (uint64_t)event_value(capture, event, FIELD_GENERATION, -1);
    return (struct gc_pause){
        .time_ns = event->time_ns,
        .duration_ns = event->duration_ns,
        .thread = event->thread,
        .stack = event->stack,
        .generation = (uint32_t)MIN(generation, GC_UNKNOWN_GENERATION),
        .collected = event_value(capture, event, FIELD_COLLECTED, -1),
        .is_estimated = event_value(capture, event, FIELD_ESTIMATED, false),
    };
}

static void add_to(struct rows *rows, struct row_key key, const struct gc_pause *pause,
                   stack_id stack)
{
    struct row *row = rows_add(rows, key, pause->thread, stack, pause->duration_ns);
    row->sums[GC_ESTIMATED_NS] += pause->is_estimated ? pause->duration_ns : 0;
    row->sums[GC_COLLECTED] += (uint64_t)MAX(pause->collected, 0);
}

DEFINE_ORDER(compare_pauses, struct gc_pause,
             COMPARE(b->duration_ns, a->duration_ns) ?: COMPARE(a->time_ns, b->time_ns))

static void keep_longest(struct gc_analysis *gc, size_t count)
{
    vector_sort(&gc->longest, compare_pauses);
    gc->longest.size = MIN(gc->longest.size, count);
}

void gc_analysis_init(struct gc_analysis *gc, const struct view *view, size_t longest_count)
{
    const struct capture *capture = view->capture;
    *gc = (struct gc_analysis){0};
    cleanup(map_deinit) struct map last_stacks = {0}; /* thread << 32 | generation -> stack */
    cleanup(capture_events_deinit) struct capture_events events = {.capture = capture};
    for (struct capture_event event; capture_next_event(&events, &event);) {
        if (!event_is(capture, event.name, EVENT_GC) || !view_has_event(view, &event))
            continue;
        struct gc_pause pause = pause_of(capture, &event);
        gc->count++;
        gc->total_ns += pause.duration_ns;
        gc->estimated_ns += pause.is_estimated ? pause.duration_ns : 0;

        /* Of thousands of short pauses a second, some have a stack, and stand for the others. */
        uint64_t kind = (uint64_t)pause.thread << 32 | pause.generation;
        if (pause.stack)
            map_put(&last_stacks, kind, pause.stack);
        stack_id stack = (stack_id)map_get(&last_stacks, kind);
        add_to(&gc->generations, (struct row_key){{pause.generation}}, &pause, 0);
        add_to(&gc->stacks, (struct row_key){{pause.generation, python_place(view, stack)}}, &pause,
               stack);
        vector_push(&gc->longest, pause);
        if (gc->longest.size / 4 > longest_count)
            keep_longest(gc, longest_count);
    }
    keep_longest(gc, longest_count);
    rows_sort_in_groups(&gc->generations);
    rows_sort(&gc->stacks);
}

void gc_analysis_deinit(struct gc_analysis *gc)
{
    rows_deinit(&gc->generations);
    rows_deinit(&gc->stacks);
    vector_deinit(&gc->longest);
}
