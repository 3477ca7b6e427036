#include "analysis/time/calls.h"

#include "analysis/frame_filter.h"
#include "base/cleanup.h"

/* Whether a call shows can depend on whether Python runs inside it, which takes a pass ahead. */
static void find_calls_above_python(struct call_pass *pass, thread_id thread)
{
    struct buffer *bits = &pass->above_python;
    auto_vector VECTOR(uint64_t) unmarked = {0}; /* the innermost open calls */
    cleanup(call_reader_deinit) struct call_reader reader;
    call_reader_init(&reader, pass->view->capture, thread);
    uint64_t count = 0;
    for (struct call_record record; call_reader_next(&reader, &record);) {
        if (record.kind == CALL_EXIT && unmarked.size)
            unmarked.size--;
        if (record.kind != CALL_ENTRY)
            continue;
        if (count % 8 == 0)
            buffer_put_u8(bits, 0);
        bool is_python = pass->view->callees[record.frame].traits & TRAIT_PYTHON;
        for (; is_python && unmarked.size; unmarked.size--)
            bits->data[*vector_last(&unmarked) / 8] |= (uint8_t)(1 << *vector_last(&unmarked) % 8);
        vector_push(&unmarked, count++);
    }
}

void call_pass_init(struct call_pass *pass, struct view *view, thread_id thread,
                    const struct event_list *events)
{
    const struct call_filter *filter = &view->call_filter;
    *pass = (struct call_pass){
        .view = view,
        .events = events,
        .next_event = events ? events->starts[thread] : 0,
        .end_event = events ? events->starts[thread + 1] : 0,
        .defers = call_filter_defers(filter) || view->from_ns,
        .announced = 1,
    };
    call_reader_init(&pass->reader, view->capture, thread);
    vector_push(&pass->open, (struct open_call){.scope = call_filter_root(filter)});
    if (view->call_level == FRAMES_MIXED || view->call_level == FRAMES_LEAF ||
        view->call_level == FRAMES_OWN || view->tells_above_python)
        find_calls_above_python(pass, thread);
}

void call_pass_deinit(struct call_pass *pass)
{
    call_reader_deinit(&pass->reader);
    vector_deinit(&pass->open);
    buffer_deinit(&pass->values);
    buffer_deinit(&pass->above_python);
}

static inline void describe(const struct call_pass *pass, const struct open_call *call,
                            struct call_item *item)
{
    item->depth = pass->depth;
    item->start_ns = call->start_ns;
    item->frame = call->frame;
    item->site = pass->view->callees[call->frame].site;
    item->inherited = call->inherited;
    item->above_python = call->above_python;
    item->arguments = (struct str){0};
    if (call->has_arguments)
        item->arguments =
            (struct str){(char *)pass->values.data + call->values_start, call->values_size};
}

/* Each of these returns whether it has filled in an item to give out. */

static inline bool announce(struct call_pass *pass, struct call_item *item)
{
    const struct open_call *call = &pass->open.data[pass->announced++];
    if (!(call->scope & CALL_SCOPE_SHOWN))
        return false;
    item->kind = ITEM_ENTRY;
    item->time_ns = call->start_ns;
    describe(pass, call, item);
    pass->depth++;
    return true;
}

static inline bool enter(struct call_pass *pass, const struct call_record *entry,
                         struct call_item *item)
{
    struct view *view = pass->view;
    const struct callee *callee = &view->callees[entry->frame];
    vector_reserve(&pass->open, pass->open.size + 1);
    struct open_call *call = &pass->open.data[pass->open.size++];
    uint32_t marks = callee->marks | (entry->time_ns >= view->to_ns ? CALL_MARK_NEVER : 0);
    unsigned place = call[-1].callee_place;
    uint64_t n = pass->entries++;
    bool above = n / 8 < pass->above_python.size && (pass->above_python.data[n / 8] >> n % 8 & 1);
    if (view->call_level != FRAMES_ALL) {
        if (!frame_is_visible(view->call_level, callee->traits,
                              place | (above ? PLACE_ABOVE_PYTHON : 0)))
            marks |= CALL_MARK_HIDE;
        else if (callee->traits & TRAIT_OWN)
            place |= PLACE_CALLED_BY_OWN;
        else
            place &= ~(unsigned)PLACE_CALLED_BY_OWN;
        place = frame_place_of_callee(callee->traits, place);
    }
    *call = (struct open_call){
        .start_ns = entry->time_ns,
        .frame = entry->frame,
        .scope = call_filter_enter(&view->call_filter, call[-1].scope, marks),
        .values_start = pass->values.size,
        .values_size = entry->values.size,
        .callee_place = (uint8_t)place,
        .inherited = entry->inherited,
        .above_python = above && view->tells_above_python,
        .has_arguments = entry->values.data,
    };
    if (call->has_arguments) {
        buffer_put(&pass->values, entry->values.data, entry->values.size);
        buffer_put_u8(&pass->values, 0); /* so that even no arguments have an address */
    }
    progress_count(&view->progress, "calls", view->capture->calls);
    return !pass->defers && announce(pass, item);
}

/* The item has its time, ending and result. */
static inline bool close_call(struct call_pass *pass, struct call_item *item)
{
    struct open_call *call = &pass->open.data[--pass->open.size];
    pass->values.size = call->values_start;
    bool was_announced = pass->announced > pass->open.size;
    pass->announced -= was_announced;
    if (!was_announced || !(call->scope & CALL_SCOPE_SHOWN))
        return false;
    pass->depth--;
    describe(pass, call, item);
    return true;
}

/* The entries that have waited come first. */
static bool hold(struct call_pass *pass, const struct call_item *item)
{
    pass->held = *item;
    pass->has_held = true;
    return false;
}

static inline bool keeps(const struct view *view, call_scope scope, uint64_t start_ns,
                         uint64_t end_ns)
{
    return call_filter_keeps(&view->call_filter, scope, end_ns - start_ns) &&
           (end_ns > view->from_ns || start_ns >= view->from_ns);
}

static inline bool leave(struct call_pass *pass, const struct call_record *exit,
                         struct call_item *item)
{
    item->kind = ITEM_EXIT;
    item->time_ns = exit->time_ns;
    item->ending = exit->ending;
    item->result = (struct str){0};
    if (exit->values.data) {
        struct str values = exit->values;
        call_values_next(&values, &item->result);
    }
    const struct open_call *call = vector_last(&pass->open);
    if (pass->announced < pass->open.size &&
        keeps(pass->view, call->scope, call->start_ns, exit->time_ns))
        return hold(pass, item);
    return close_call(pass, item);
}

static void take_event(struct call_pass *pass)
{
    struct view *view = pass->view;
    const struct call_rules *rules = &view->options->rules;
    size_t index = pass->next_event++;
    const struct listed_event *event = &pass->events->events.data[index];
    /* Outside all calls, where the recorder's filters may have left it, it tells nothing. */
    if ((pass->open.size == 1 || view->options->no_schedule) &&
        event_is(view->capture, event->name, EVENT_SCHEDULE))
        return;
    uint32_t marks = call_rules_marks(rules, event_trace_name(view->capture, event->name).data, "");
    call_scope scope = call_filter_enter(&rules->filter, vector_last(&pass->open)->scope, marks);
    if (event->time_ns < view->to_ns &&
        keeps(view, scope, event->time_ns, event->time_ns + event->duration_ns))
        hold(pass,
             &(struct call_item){.kind = ITEM_EVENT, .time_ns = event->time_ns, .number = index});
}

/* What is lost might have passed any filter, so a loss always shows. */
static void take_loss(struct call_pass *pass, const struct call_record *loss)
{
    if (loss->time_ns >= pass->view->from_ns && loss->time_ns < pass->view->to_ns)
        hold(pass, &(struct call_item){
                       .kind = ITEM_LOST, .time_ns = loss->time_ns, .number = loss->lost});
}

static void take_line(struct call_pass *pass, const struct call_record *line)
{
    const struct view *view = pass->view;
    const struct open_call *call = vector_last(&pass->open);
    if (!pass->with_lines || call_filter_defers(&view->call_filter) ||
        !(call->scope & CALL_SCOPE_SHOWN) || !(view->callees[call->frame].traits & TRAIT_PYTHON) ||
        line->time_ns < view->from_ns || line->time_ns >= view->to_ns)
        return;
    struct call_item item = {.kind = ITEM_LINE, .time_ns = line->time_ns, .number = line->line};
    describe(pass, call, &item);
    hold(pass, &item);
}

static bool release(struct call_pass *pass, struct call_item *item)
{
    if (pass->announced < pass->open.size)
        return announce(pass, item);
    pass->has_held = false;
    *item = pass->held;
    item->depth = pass->depth;
    return item->kind != ITEM_EXIT || close_call(pass, item);
}

static bool event_is_next(const struct call_pass *pass)
{
    if (pass->next_event == pass->end_event)
        return false;
    return !pass->has_ahead ||
           pass->events->events.data[pass->next_event].time_ns < pass->ahead.time_ns;
}

bool call_pass_next(struct call_pass *pass, struct call_item *item)
{
    for (;;) {
        while (pass->has_held) {
            if (release(pass, item))
                return true;
        }
        if (!pass->has_ahead)
            pass->has_ahead = call_reader_next(&pass->reader, &pass->ahead);
        if (event_is_next(pass)) {
            take_event(pass);
            continue;
        }
        if (!pass->has_ahead)
            return false;
        pass->has_ahead = false;
        if (pass->ahead.kind == CALL_LOST)
            take_loss(pass, &pass->ahead);
        else if (pass->ahead.kind == CALL_LINE)
            take_line(pass, &pass->ahead);
        else if (pass->ahead.kind == CALL_ENTRY ? enter(pass, &pass->ahead, item)
                                                : leave(pass, &pass->ahead, item))
            return true;
    }
}

thread_id view_next_traced(struct view *view, thread_id id)
{
    while (++id < view->capture->threads.size) {
        if (view->capture->thread_calls.data[id].first_block && view_has_thread(view, id))
            return id;
    }
    progress_end(&view->progress);
    return 0;
}

const char *explain_no_calls(const struct view *view)
{
    const struct view_options *options = view->options;
    bool has_thread = false;
    for (thread_id id = 1; id < view->capture->threads.size; id++)
        has_thread |= view->capture->thread_calls.data[id].first_block && view_has_thread(view, id);
    if (!capture_has_calls(view->capture))
        return "no call was traced; trace with fewer filters, or add native functions with -P";
    if (!has_thread)
        return "no call has that --pid or --tid, or that --rank, --host or --cgroup; 'pyweft info' "
               "lists "
               "processes and threads";
    if (options->range.from_ns || options->range.to_ns)
        return "no shown call lies in that time range; it counts from the start of the recording";
    return "the filters leave no call; use fewer";
}

void json_call_outcome(struct json *json, const struct call_item *exit)
{
    if (exit->arguments.data) {
        json_begin_array(json, "args");
        for (struct str rest = exit->arguments, value; call_values_next(&rest, &value);)
            json_str(json, NULL, value);
        json_end_array(json);
    }
    if (exit->result.data)
        json_str(json, "result", exit->result);
    json_flag(json, "inherited", exit->inherited);
    json_flag(json, exit->ending == CALL_UNWOUND ? "unwound" : "unfinished",
              exit->ending != CALL_RETURNED);
}
