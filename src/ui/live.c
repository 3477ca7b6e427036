#include "ui/live.h"

#include <fcntl.h>

#include "analysis/wait_kinds.h"
#include "base/cleanup.h"
#include "capture/event_names.h"

struct error *live_open(struct live *live, int fd)
{
    *live = (struct live){0};
    return capture_open_growing(fd, "the samples", &live->capture);
}

void live_deinit(struct live *live)
{
    live_names_deinit(&live->names);
    grafter_deinit(&live->grafter);
    vector_deinit(&live->grafts);
    map_deinit(&live->graft_numbers);
    live_memory_deinit(&live->memory);
    vector_deinit(&live->threads);
    vector_deinit(&live->stacks);
    capture_deinit(&live->capture);
}

static void clear(struct live *live, enum period period)
{
    vector_for_each(stack, &live->stacks)
        memset(stack->by_mode[period], 0, sizeof stack->by_mode[period]);
    vector_for_each(graft, &live->grafts)
        memset(graft->times.by_mode[period], 0, sizeof graft->times.by_mode[period]);
    vector_for_each(thread, &live->threads)
        thread->times[period] = (struct live_times){0};
    live->times[period] = (struct live_times){0};
    live->elapsed_ns[period] = 0;
}

void live_reset(struct live *live)
{
    clear(live, PERIOD_ALL);
    live_memory_reset(&live->memory);
}

static void add_by_mode(uint64_t by_mode[], const struct capture_sample *sample, bool is_idle)
{
    for (enum view_mode mode = 0; mode < MODE_COUNT; mode++)
        by_mode[mode] +=
            mode_counts(mode, sample) && !(is_idle && mode == MODE_ACTIVE) ? sample->weight_ns : 0;
}

static void add_sample(struct live_times *times, const struct capture_sample *sample, bool is_idle)
{
    add_by_mode(times->by_mode, sample, is_idle);
    times->gil_wait_ns += sample->state == STATE_GIL_WAIT ? sample->weight_ns : 0;
}

static struct live_stack *times_of_graft(struct live *live, const struct pool_link *link)
{
    uint64_t key = (uint64_t)link->line << 32 | link->work;
    if (!map_get(&live->graft_numbers, key)) {
        vector_push(&live->grafts, (struct live_graft){.line = link->line, .work = link->work});
        map_put(&live->graft_numbers, key, live->grafts.size);
    }
    return &live->grafts.data[map_get(&live->graft_numbers, key) - 1].times;
}

static void add_grafts(struct live *live)
{
    grafter_init(&live->grafter, &live->capture);
    vector_for_each(graft, &live->grafts) {
        stack_id id = grafter_graft(&live->grafter, graft->line, graft->work);
        while (live->stacks.size <= id)
            vector_push(&live->stacks, (struct live_stack){0});
        for (int period = 0; period < PERIOD_COUNT; period++) {
            for (int mode = 0; mode < MODE_COUNT; mode++)
                live->stacks.data[id].by_mode[period][mode] += graft->times.by_mode[period][mode];
        }
    }
}

static void add_samples(struct live *live)
{
    cleanup(wait_kinds_deinit) struct wait_kinds waits;
    wait_kinds_init(&waits, &live->capture);
    auto_vector pool_links links = {0};
    find_pool_links(&live->capture, &links);
    size_t next = 0;
    cleanup(capture_events_deinit) struct capture_events events = {.capture = &live->capture};
    for (struct capture_sample sample; capture_next_sample(&events, &sample);) {
        struct live_thread *thread = &live->threads.data[sample.thread];
        thread->last_stack = sample.stack;
        bool is_idle = wait_is_idle(&waits, &sample);
        bool is_linked = next < links.size && links.data[next].sample == events.sample_count - 1;
        struct live_stack *stack = is_linked ? times_of_graft(live, &links.data[next++])
                                             : &live->stacks.data[sample.stack];
        for (int period = 0; period < PERIOD_COUNT; period++) {
            add_by_mode(stack->by_mode[period], &sample, is_idle);
            add_sample(&thread->times[period], &sample, is_idle);
            add_sample(&live->times[period], &sample, is_idle);
        }
    }
}

static void add_collections(struct live *live)
{
    cleanup(capture_events_deinit) struct capture_events events = {.capture = &live->capture};
    for (struct capture_event event; capture_next_event(&events, &event);) {
        bool is_gc = event_is(&live->capture, event.name, EVENT_GC);
        for (int period = 0; is_gc && period < PERIOD_COUNT; period++) {
            live->threads.data[event.thread].times[period].gc_ns += event.duration_ns;
            live->times[period].gc_ns += event.duration_ns;
        }
    }
}

void live_advance(struct live *live, uint64_t size)
{
    struct capture *capture = &live->capture;
    uint64_t since_ns = capture->end_ns;
    capture->event_chunks.size = 0;
    if (live->grafter.capture) {
        grafter_undo(&live->grafter);
        live->stacks.size = capture->stacks.size;
    }
    capture_read_more(capture, size);
    live_names_update(&live->names, capture);
    while (live->stacks.size < capture->stacks.size)
        vector_push(&live->stacks, (struct live_stack){0});
    while (live->threads.size < capture->threads.size)
        vector_push(&live->threads, (struct live_thread){0});

    clear(live, PERIOD_RECENT);
    for (int period = 0; period < PERIOD_COUNT; period++)
        live->elapsed_ns[period] += capture->end_ns - MAX(since_ns, capture->session.start_ns);
    add_samples(live);
    add_collections(live);
    live_memory_advance(&live->memory, capture);
    add_grafts(live);
    fallocate(capture->fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 0,
              (off_t)capture->file_size);
}
