#include "capture/merge.h"

#include <inttypes.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/log.h"
#include "capture/read/call_reader.h"
#include "capture/write/track.h"

enum {
    /* Above any real pid, and round, so that the real one can still be read. */
    RENUMBERING_OFFSET = 10000000,
    EVENTS_PER_FLUSH = 1 << 18,
};

struct input {
    struct merge *merge;
    const struct capture *capture;
    struct capture_copy copy;
    uint64_t shift_ns; /* modulo 2^64 */
    process_id *processes;
    thread_id *threads;
    struct map continued; /* identities that this capture has used */
    uint64_t events;
};

static void input_deinit(struct input *input)
{
    capture_copy_deinit(&input->copy);
    free(input->processes);
    free(input->threads);
    map_deinit(&input->continued);
}

void merge_deinit(struct merge *merge)
{
    intern_deinit(&merge->numbers);
    vector_deinit(&merge->new_numbers);
    map_deinit(&merge->taken);
    intern_deinit(&merge->lifetimes);
    intern_deinit(&merge->recorded);
    map_deinit(&merge->first_ns);
    map_deinit(&merge->last_ns);
    intern_deinit(&merge->identities);
    map_deinit(&merge->ids);
    map_deinit(&merge->qualities);
    map_deinit(&merge->named);
}

void merge_plan(struct merge *merge, const struct capture *capture)
{
    cleanup(capture_copy_deinit) struct capture_copy copy;
    capture_copy_init(&copy, capture, merge->writer);
    struct capture_session *all = &merge->session, own = copy_session(&copy);
    if (!all->backend) {
        *all = own;
        all->backend = own.backend ? own.backend : capture_add_string(copy.to, str_from("mixed"));
        return;
    }
    /* The clock that began first is the one on which no time of any capture is negative. */
    uint64_t start_ns = MIN(all->start_ns + (uint64_t)all->wall_offset_ns,
                            own.start_ns + (uint64_t)own.wall_offset_ns);
    all->wall_offset_ns = MIN(all->wall_offset_ns, own.wall_offset_ns);
    all->start_ns = start_ns - (uint64_t)all->wall_offset_ns;
    if (all->backend != own.backend)
        all->backend = capture_add_string(copy.to, str_from("mixed"));
    if (all->kind != own.kind)
        all->kind = CAPTURE_OTHER;
    if (all->host != own.host)
        all->host = 0;
    if (all->rank != own.rank)
        all->rank = 0;
    if (!all->period_ns || (own.period_ns && own.period_ns < all->period_ns))
        all->period_ns = own.period_ns;
}

#define KEY(...)                                                                                   \
    ((struct str){(char *)(uint64_t[]){__VA_ARGS__}, sizeof((uint64_t[]){__VA_ARGS__})})

/* Ranks in containers may share a host's name, and each have pid 1. */
static uint32_t renumber(struct merge *merge, const struct capture_process *owner, uint32_t number)
{
    bool added;
    uint32_t id = intern(&merge->numbers, KEY(owner->host, owner->rank, number), &added);
    if (added) {
        uint32_t chosen = number;
        while (map_get(&merge->taken, chosen) && chosen < INT32_MAX - RENUMBERING_OFFSET)
            chosen += RENUMBERING_OFFSET;
        for (uint32_t spare = INT32_MAX - id; map_get(&merge->taken, chosen); spare--)
            chosen = spare;
        map_put(&merge->taken, chosen, true);
        vector_push(&merge->new_numbers, chosen);
    }
    return merge->new_numbers.data[id - 1];
}

/* What goes on from an earlier capture, as in a watch, keeps its id. Two of one capture never do.
 */
static void find_earlier(struct input *input, struct str identity, uint32_t *key, uint32_t *id)
{
    *key = intern(&input->merge->identities, identity, NULL);
    *id = map_get(&input->continued, *key) ? 0 : (uint32_t)map_get(&input->merge->ids, *key);
    map_put(&input->continued, *key, true);
}

static struct capture_process placed_process(struct input *input, process_id id)
{
    struct capture_process process = input->capture->processes.data[id];
    process.host = capture_process_host(input->capture, id);
    process.rank = capture_process_rank(input->capture, id);
    return copy_process(&input->copy, process);
}

/* Whether the middle of the capture lies among earlier ones of that process, as in a merged one. */
static bool was_recorded_then(struct input *input, const struct capture_process *process)
{
    struct merge *merge = input->merge;
    const struct capture_session *session = &input->capture->session;
    uint64_t start_ns = session->start_ns + (uint64_t)session->wall_offset_ns;
    uint64_t length_ns = input->capture->end_ns - session->start_ns;
    bool added;
    uint32_t id = intern(&merge->recorded, KEY(process->host, process->rank, process->pid), &added);
    uint64_t first_ns = added ? UINT64_MAX : map_get(&merge->first_ns, id);
    uint64_t last_ns = map_get(&merge->last_ns, id), middle_ns = start_ns + length_ns / 2;
    map_put(&merge->first_ns, id, MIN(first_ns, start_ns) | 1);
    map_put(&merge->last_ns, id, MAX(last_ns, start_ns + length_ns) | 1);
    return first_ns < middle_ns && middle_ns < last_ns;
}

static struct error *add_processes(struct input *input)
{
    struct merge *merge = input->merge;
    const struct capture *capture = input->capture;
    cleanup(map_deinit) struct map pids = {0};
    bool has_warned = false;
    uint64_t start_ns = capture->session.start_ns + (uint64_t)capture->session.wall_offset_ns;
    for (process_id id = 1; id < capture->processes.size; id++) {
        struct capture_process process = placed_process(input, id);
        bool added;
        intern(&merge->lifetimes, KEY(process.host, process.rank, process.pid, start_ns), &added);
        if (!added && !map_get(&pids, process.pid)) {
            return error_cure(error_new("%s repeats an earlier capture", capture->path),
                              "name each capture once");
        }
        if (!map_get(&pids, process.pid) && was_recorded_then(input, &process) && !has_warned) {
            log_warning(
                "%s and earlier captures both cover process %u at that time, which may count "
                "twice; leave it out if one of them was merged from it",
                capture->path, process.pid);
            has_warned = true;
        }
        uint32_t pid = renumber(merge, &process, process.pid), key, earlier;
        merge->renumbered += pid != process.pid;
        map_put(&pids, process.pid, (uint64_t)pid + 1);
        if (map_get(&pids, process.parent_pid))
            process.parent_pid = (uint32_t)map_get(&pids, process.parent_pid) - 1;
        process.pid = pid;
        find_earlier(input, KEY(pid, process.command), &key, &earlier);
        input->processes[id] = capture_put_process(merge->writer, earlier, &process);
        map_put(&merge->ids, key, input->processes[id]);
    }
    return NULL;
}

static void add_threads(struct input *input)
{
    struct merge *merge = input->merge;
    const struct capture *capture = input->capture;
    for (thread_id id = 1; id < capture->threads.size; id++) {
        struct capture_thread thread = capture->threads.data[id];
        struct capture_process owner = placed_process(input, thread.process);
        thread.tid = renumber(merge, &owner, thread.tid);
        thread.process = input->processes[thread.process];
        thread.name = copy_string(&input->copy, thread.name);
        uint32_t key = 0, earlier = 0;
        /* A thread's calls must be in time order, which the captures need not be. */
        if (!capture->thread_calls.data[id].first_block)
            find_earlier(input, KEY(thread.process, thread.tid, 0), &key, &earlier);
        input->threads[id] = capture_put_thread(merge->writer, earlier, &thread);
        if (key)
            map_put(&merge->ids, key, input->threads[id]);
    }
}

static struct error *count_event(struct input *input)
{
    struct merge *merge = input->merge;
    return ++input->events % EVENTS_PER_FLUSH ? NULL
                                              : capture_writer_flush(merge->writer, merge->end_ns);
}

static struct error *add_samples(struct input *input)
{
    cleanup(capture_events_deinit) struct capture_events events = {.capture = input->capture};
    for (struct capture_sample sample; capture_next_sample(&events, &sample);) {
        sample.time_ns += input->shift_ns;
        sample.thread = input->threads[sample.thread];
        sample.stack = copy_stack(&input->copy, sample.stack);
        sample.syscall = copy_string(&input->copy, sample.syscall);
        sample.labels = copy_labels(&input->copy, sample.labels);
        capture_add_sample(input->merge->writer, &sample);
        TRY(count_event(input));
    }
    input->merge->is_cut |= events.damaged;
    return NULL;
}

static struct error *add_values(struct input *input)
{
    cleanup(capture_events_deinit) struct capture_events events = {.capture = input->capture};
    for (struct capture_value value;
         input->capture->measures.size > 1 && capture_next_value(&events, &value);) {
        value.time_ns += input->shift_ns;
        value.measure = copy_measure(&input->copy, value.measure);
        value.thread = input->threads[value.thread];
        value.stack = copy_stack(&input->copy, value.stack);
        value.labels = copy_labels(&input->copy, value.labels);
        capture_add_value(input->merge->writer, &value);
        TRY(count_event(input));
    }
    input->merge->is_cut |= events.damaged;
    return NULL;
}

static struct error *add_events(struct input *input)
{
    struct capture_copy *copy = &input->copy;
    cleanup(capture_events_deinit) struct capture_events events = {.capture = input->capture};
    for (struct capture_event event; capture_next_event(&events, &event);) {
        event.time_ns += input->shift_ns;
        event.name = copy_string(copy, event.name);
        event.thread = input->threads[event.thread];
        event.stack = copy_stack(copy, event.stack);
        for (uint32_t i = 0; i < event.field_count; i++) {
            struct capture_field *field = &event.fields[i];
            field->name = copy_string(copy, field->name);
            if (field->type == FIELD_STRING)
                field->value = copy_string(copy, (string_id)field->value);
            else if (field->type == FIELD_STACK)
                field->value = copy_stack(copy, (stack_id)field->value);
            else if (field->type == FIELD_THREAD)
                field->value = input->threads[field->value];
        }
        capture_add_event(copy->to, &event);
        TRY(count_event(input));
    }
    input->merge->is_cut |= events.damaged;
    return NULL;
}

static void add_call_record(struct input *input, struct capture_track *track,
                            struct call_record record)
{
    uint64_t time_ns = record.time_ns + input->shift_ns;
    struct str values[CAPTURE_ARGUMENT_LIMIT];
    size_t count = 0;
    bool has_values = record.values.data;
    while (has_values && count < ARRAY_SIZE(values) &&
           call_values_next(&record.values, &values[count]))
        count++;
    switch (record.kind) { /* with no default, so that the compiler notices a new kind */
    case CALL_ENTRY: {
        frame_id frame = copy_frame(&input->copy, record.frame);
        if (record.inherited)
            capture_enter_inherited(track, time_ns, frame);
        else if (has_values)
            capture_enter_with(track, time_ns, frame, values, count);
        else
            capture_enter(track, time_ns, frame);
        break;
    }
    case CALL_EXIT:
        if (count)
            capture_exit_with(track, time_ns, values[0]);
        else
            capture_exit_as(track, time_ns, record.ending);
        break;
    case CALL_LOST:
        capture_mark_lost(track, time_ns, record.lost);
        break;
    case CALL_LINE:
        capture_mark_line(track, time_ns, record.line);
        break;
    }
}

static void add_calls(struct input *input, thread_id thread)
{
    cleanup(call_reader_deinit) struct call_reader reader;
    call_reader_init(&reader, input->capture, thread);
    struct capture_track *track = capture_track(input->merge->writer, input->threads[thread]);
    for (struct call_record record; call_reader_next(&reader, &record);)
        add_call_record(input, track, record);
    capture_track_end(track, reader.time_ns + input->shift_ns);
    input->merge->is_cut |= reader.damaged;
}

/* Where captures differ in what they know of a module, the one that knows most wins. */
static void add_names(struct input *input)
{
    struct merge *merge = input->merge;
    struct capture_copy *copy = &input->copy;
    const struct capture *capture = input->capture;
    map_for_each(entry, &capture->replacements) {
        frame_id recorded = copy->frames[entry->key], chain[CAPTURE_CHAIN_LIMIT];
        module_id module = capture->frames.data[entry->key].module;
        uint64_t quality = capture->module_symbols.data[module].quality + 1;
        if (!recorded || map_get(&merge->named, recorded) >= quality)
            continue;
        map_put(&merge->named, recorded, quality);
        size_t count = 0;
        for (const frame_id *link = &capture->chains.data[entry->value]; *link; link++)
            chain[count++] = copy_frame(copy, *link);
        capture_replace_frame(copy->to, recorded, chain, count);
    }
    for (module_id id = 1; id < capture->modules.size; id++) {
        struct capture_module_symbols symbols = capture->module_symbols.data[id];
        module_id module = copy_module(copy, id);
        if (symbols.quality <= map_get(&merge->qualities, module))
            continue;
        map_put(&merge->qualities, module, symbols.quality);
        symbols.problem = copy_string(copy, symbols.problem);
        symbols.cure = copy_string(copy, symbols.cure);
        capture_set_module_symbols(copy->to, module, &symbols);
    }
}

static void add_remarks(struct input *input)
{
    struct capture_copy *copy = &input->copy;
    const struct capture *capture = input->capture;
    vector_for_each(note, &capture->notes)
        capture_add_note(copy->to, capture_string(capture, *note).data);
    vector_for_each(user, &capture->users)
        capture_add_user(copy->to, *user);
    vector_for_each(source, &capture->sources) {
        struct capture_source copied = *source;
        copied.file = copy_string(copy, copied.file);
        copied.path = copy_string(copy, copied.path);
        copied.entry_module = copy_string(copy, copied.entry_module);
        capture_add_source(copy->to, &copied);
    }
    vector_for_each(loss, &capture->losses)
        capture_add_named_loss(copy->to, copy_string(copy, loss->cause), loss->count);
    vector_for_each(patches, &capture->patches) {
        struct capture_patches copied = *patches;
        copied.module = copy_module(copy, copied.module);
        capture_set_patches(copy->to, &copied);
    }
    vector_for_each(function, &capture->unpatched) {
        struct capture_unpatched copied = {.module = copy_module(copy, function->module)};
        copied.name = copy_string(copy, function->name);
        copied.reason = copy_string(copy, function->reason);
        capture_add_unpatched(copy->to, &copied);
    }
}

struct error *merge_add(struct merge *merge, const struct capture *capture)
{
    const struct capture_session *session = &capture->session;
    cleanup(input_deinit) struct input input = {
        .merge = merge,
        .capture = capture,
        .shift_ns = (uint64_t)session->wall_offset_ns - (uint64_t)merge->session.wall_offset_ns,
        .processes = xcalloc(capture->processes.size, sizeof(process_id)),
        .threads = xcalloc(capture->threads.size, sizeof(thread_id)),
    };
    capture_copy_init(&input.copy, capture, merge->writer);
    auto_free char *identity =
        xasprintf("%s-%" PRIu64, capture_string(capture, session->host).data, session->start_ns);
    input.copy.jit_identity = capture_add_string(merge->writer, str_from(identity));
    capture_set_session(merge->writer, &merge->session);
    merge->end_ns = MAX(merge->end_ns, capture->end_ns + input.shift_ns);
    merge->is_cut |= !capture->complete;

    TRY(add_processes(&input));
    add_threads(&input);
    TRY(add_samples(&input));
    TRY(add_values(&input));
    TRY(add_events(&input));
    for (thread_id id = 1; id < capture->threads.size; id++) {
        if (capture->thread_calls.data[id].first_block)
            add_calls(&input, id);
    }
    add_names(&input);
    add_remarks(&input);
    return capture_writer_flush(merge->writer, merge->end_ns);
}

struct error *merge_finish(struct merge *merge)
{
    if (merge->renumbered) {
        capture_add_note(merge->writer, "where hosts or ranks had the same pid or tid, a multiple "
                                        "of 10000000 was added to keep them apart");
    }
    if (merge->is_cut)
        return capture_writer_flush(merge->writer, merge->end_ns);
    return capture_writer_finish(merge->writer, merge->end_ns);
}
