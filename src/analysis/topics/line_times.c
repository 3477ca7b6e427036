#include "analysis/topics/line_times.h"

#include "analysis/time/calls.h"
#include "analysis/time/tracer_cost.h"
#include "base/cleanup.h"

struct level {
    uint32_t hit;   /* the entry of the call's current line, or 0 */
    uint32_t owner; /* that, or else the nearest caller's */
    uint64_t start_ns;
};

struct counter {
    struct breakdown *breakdown;
    struct view *view;
    struct map keys;       /* function << 32 | line -> entry */
    VECTOR(uint32_t) open; /* by entry: hits that have not ended */
    VECTOR(struct level) levels;
};

static uint32_t entry_of(struct counter *counter, site_id site, uint32_t line)
{
    uint64_t identity = (uint64_t)site_get(&counter->view->sites, site)->function << 32 | line;
    uint32_t key = (uint32_t)map_get(&counter->keys, identity);
    if (!key) {
        const struct function *function = site_function(&counter->view->sites, site);
        key = (uint32_t)counter->breakdown->entries.size;
        vector_push(&counter->breakdown->entries, (struct entry){.function = function,
                                                                 .file = function->file,
                                                                 .shown_file = function->shown_file,
                                                                 .line = line});
        vector_push(&counter->open, 0);
        map_put(&counter->keys, identity, key);
    }
    return key;
}

static void end_hit(struct counter *counter, uint64_t now_ns, bool finished)
{
    const struct level *level = vector_last(&counter->levels);
    if (!level->hit)
        return;
    struct entry *entry = &counter->breakdown->entries.data[level->hit];
    entry->total += --counter->open.data[level->hit] ? 0 : now_ns - level->start_ns;
    call_stats_add(&entry->stats, now_ns - level->start_ns, finished);
}

static void count_thread(struct counter *counter, thread_id thread, const struct event_list *events)
{
    cleanup(tracer_cost_deinit) struct tracer_cost cost;
    tracer_cost_init(&cost, counter->view, thread, events);
    cleanup(call_pass_deinit) struct call_pass pass;
    call_pass_init(&pass, counter->view, thread, NULL);
    pass.with_lines = true;
    uint64_t last_ns = 0;
    for (struct call_item item; call_pass_next(&pass, &item);) {
        uint64_t now_ns = view_clamp(counter->view, item.time_ns);
        now_ns -= tracer_cost_until(&cost, now_ns);
        uint32_t owner = vector_last(&counter->levels)->owner;
        counter->breakdown->entries.data[owner].self += owner ? now_ns - last_ns : 0;
        last_ns = now_ns;
        if (item.kind == ITEM_ENTRY) {
            vector_push(&counter->levels, (struct level){.owner = owner});
        } else if (item.kind == ITEM_EXIT) {
            end_hit(counter, now_ns, item.ending != CALL_UNFINISHED);
            counter->levels.size--;
        } else if (item.kind == ITEM_LINE) {
            end_hit(counter, now_ns, true);
            uint32_t key = entry_of(counter, item.site, (uint32_t)item.number);
            counter->open.data[key]++;
            *vector_last(&counter->levels) = (struct level){key, key, now_ns};
        }
    }
}

void breakdown_init_traced_lines(struct breakdown *breakdown, struct view *view)
{
    *breakdown = (struct breakdown){0};
    struct counter counter = {.breakdown = breakdown, .view = view};
    vector_push(&breakdown->entries, (struct entry){0});
    vector_push(&counter.open, 0);
    vector_push(&counter.levels, (struct level){0});
    cleanup(event_list_deinit) struct event_list events;
    event_list_init(&events, view->capture);
    for (thread_id id = 0; (id = view_next_traced(view, id));)
        count_thread(&counter, id, &events);
    map_deinit(&counter.keys);
    vector_deinit(&counter.open);
    vector_deinit(&counter.levels);
}
