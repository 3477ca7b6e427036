#include "analysis/time/call_merge.h"

static bool is_earlier(const struct merged_thread *a, const struct merged_thread *b)
{
    return a->item.time_ns < b->item.time_ns;
}

DEFINE_ORDER(compare_threads, struct merged_thread *,
             COMPARE((*a)->item.time_ns, (*b)->item.time_ns) ?: COMPARE((*a)->id, (*b)->id))

void call_merge_init(struct call_merge *merge, struct view *view, const struct event_list *events)
{
    *merge = (struct call_merge){.view = view, .events = events, .with_lines = true};
    for (thread_id id = 0; (id = view_next_traced(view, id));) {
        uint64_t first_ns = view->capture->thread_calls.data[id].first_ns;
        if (events && events->starts[id] < events->starts[id + 1])
            first_ns = MIN(first_ns, events->events.data[events->starts[id]].time_ns);
        struct merged_thread *thread = xmalloc(sizeof *thread);
        *thread = (struct merged_thread){.id = id, .item.time_ns = first_ns};
        vector_push(&merge->heap, thread);
    }
    vector_sort(&merge->heap, compare_threads);
}

static void destroy(struct merged_thread *thread)
{
    call_pass_deinit(&thread->pass);
    free(thread);
}

void call_merge_deinit(struct call_merge *merge)
{
    vector_for_each(thread, &merge->heap)
        destroy(*thread);
    vector_deinit(&merge->heap);
}

static void sink_first(struct call_merge *merge)
{
    struct merged_thread **heap = merge->heap.data;
    for (size_t at = 0, child; (child = 2 * at + 1) < merge->heap.size; at = child) {
        child += child + 1 < merge->heap.size && is_earlier(heap[child + 1], heap[child]);
        if (!is_earlier(heap[child], heap[at]))
            break;
        struct merged_thread *sunk = heap[at];
        heap[at] = heap[child];
        heap[child] = sunk;
    }
}

const struct merged_thread *call_merge_next(struct call_merge *merge)
{
    while (merge->heap.size) {
        struct merged_thread *first = merge->heap.data[0];
        if (first->started && !merge->taken) {
            merge->taken = true;
            return first;
        }
        if (!first->started)
            call_pass_init(&first->pass, merge->view, first->id, merge->events);
        first->pass.with_lines = merge->with_lines;
        first->started = true;
        merge->taken = false;
        if (!call_pass_next(&first->pass, &first->item)) {
            merge->heap.data[0] = merge->heap.data[--merge->heap.size];
            destroy(first);
        }
        sink_first(merge);
    }
    return NULL;
}
