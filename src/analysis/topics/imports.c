#include "analysis/topics/imports.h"

#include "analysis/explain/causes.h"
#include "analysis/frame_filter.h"
#include "analysis/plumbing.h"
#include "analysis/time/tracer_cost.h"
#include "base/cleanup.h"

struct open_import {
    node_id node;
    uint64_t end_ns;
};

/* Hands out a thread's time, less the tracer's, to the innermost import. */
struct import_clock {
    struct call_tree *tree;
    struct tracer_cost cost;
    VECTOR(struct open_import) open; /* the first stands for the thread */
    uint64_t given_ns;
};

static void give_time(struct import_clock *clock, uint64_t until_ns)
{
    uint64_t own_ns = until_ns - tracer_cost_until(&clock->cost, until_ns);
    node_id node = vector_last(&clock->open)->node;
    call_tree_node(clock->tree, node)->self += node ? own_ns - clock->given_ns : 0;
    clock->given_ns = own_ns;
}

static void end_imports(struct import_clock *clock, uint64_t until_ns)
{
    for (; clock->open.size > 1 && vector_last(&clock->open)->end_ns <= until_ns;
         clock->open.size--)
        give_time(clock, vector_last(&clock->open)->end_ns);
}

static void add_thread(struct call_tree *tree, const struct view *view,
                       const struct event_list *events, thread_id thread,
                       struct intern_table *names)
{
    const struct capture *capture = view->capture;
    struct import_clock clock = {.tree = tree};
    tracer_cost_init(&clock.cost, view, thread, events);
    vector_push(&clock.open, (struct open_import){0, UINT64_MAX});
    for (size_t i = events->starts[thread]; i < events->starts[thread + 1]; i++) {
        if (!event_is(capture, events->events.data[i].name, EVENT_IMPORT))
            continue;
        struct capture_event event;
        event_list_get(events, i, &event);
        string_id name = (string_id)event_value(capture, &event, FIELD_MODULE, 0);
        if (!name || !view_has_event(view, &event))
            continue;
        uint64_t start_ns = view_clamp(view, event.time_ns);
        end_imports(&clock, start_ns);
        give_time(&clock, start_ns);
        struct open_import outer = *vector_last(&clock.open);
        uint64_t end_ns = view_clamp(view, event.time_ns + event.duration_ns);
        end_ns = MIN(MAX(end_ns, start_ns), outer.end_ns);
        node_id node =
            call_tree_child(tree, outer.node, intern(names, capture_string(capture, name), NULL));
        call_tree_node(tree, node)->calls++;
        vector_push(&clock.open, (struct open_import){node, end_ns});
    }
    end_imports(&clock, UINT64_MAX);
    vector_deinit(&clock.open);
    tracer_cost_deinit(&clock.cost);
}

static void add_events(struct imports *imports, const struct view *view)
{
    cleanup(event_list_deinit) struct event_list events;
    event_list_init(&events, view->capture);
    for (thread_id id = 1; id < view->capture->threads.size; id++)
        add_thread(&imports->breakdown.tree, view, &events, id, &imports->names);
}

/* Of a stack. */
struct import_place {
    node_id node;
    bool is_loading; /* in importlib, and not yet in the body of the module */
};

static bool is_module_body(const struct capture *capture, const struct capture_frame *frame)
{
    const char *name = capture_string(capture, frame->name).data;
    if (frame->kind == FRAME_PYTHON)
        return strcmp(name, "<module>") == 0;
    return frame->kind == FRAME_NATIVE && !frame_in_interpreter(capture, frame) &&
           strstr(path_base(frame_origin(capture, frame)), ".cpython-");
}

/* The time of finding and loading a module counts for the one that imports it. */
static void add_samples(struct imports *imports, struct view *view)
{
    const struct capture *capture = view->capture;
    struct call_tree *tree = &imports->breakdown.tree;
    auto_free struct import_place *places = xcalloc(capture->stacks.size, sizeof *places);
    cleanup(buffer_deinit) struct buffer name = {0};
    for (stack_id id = 1; id < capture->stacks.size; id++) {
        const struct capture_frame *frame = &capture->frames.data[capture->stacks.data[id].frame];
        struct import_place *place = &places[id];
        *place = places[capture->stacks.data[id].parent];
        place->is_loading |= frame_starts_import(capture, frame);
        if (place->is_loading && is_module_body(capture, frame)) {
            name.size = 0;
            source_path_put_module(capture, str_from(frame_origin(capture, frame)), &name);
            uint32_t key = intern(&imports->names, buffer_str(&name), NULL);
            *place = (struct import_place){call_tree_child(tree, place->node, key), false};
        }
    }
    cleanup(value_pass_deinit) struct value_pass pass;
    value_pass_init(&pass, view, 0);
    for (struct view_value value; value_pass_next(&pass, &value);) {
        struct import_place place = places[value.stack];
        if (!place.node && place.is_loading)
            place.node = call_tree_child(
                tree, 0, intern(&imports->names, str_from("[finding and loading]"), NULL));
        call_tree_node(tree, place.node)->self += place.node ? value.amount : 0;
    }
}

void imports_init(struct imports *imports, struct view *view)
{
    *imports = (struct imports){0};
    struct breakdown *breakdown = &imports->breakdown;
    call_tree_init(&breakdown->tree);
    if (view->shows_calls)
        add_events(imports, view);
    else
        add_samples(imports, view);
    call_tree_finish(&breakdown->tree, ORDER_BY_TOTAL);

    imports->modules = xcalloc(imports->names.items.size + 1, sizeof *imports->modules);
    vector_push(&breakdown->entries, (struct entry){0});
    for (uint32_t key = 1; key <= imports->names.items.size; key++) {
        imports->modules[key] = (struct function){
            .category = CATEGORY_PYTHON, .name = intern_get(&imports->names, key), .origin = ""};
        vector_push(&breakdown->entries, (struct entry){.function = &imports->modules[key]});
    }
}

void imports_deinit(struct imports *imports)
{
    breakdown_deinit(&imports->breakdown);
    free(imports->modules);
    intern_deinit(&imports->names);
}
