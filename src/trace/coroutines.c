#include "trace/coroutines.h"

#include <xxhash.h>

#include "capture/suspended.h"
#include "trace/functions.h"

enum {
    OPEN_LIMIT = 1 << 20 /* some are dropped without ever finishing */
};

struct coroutines {
    struct map starts; /* a hash of its process, function and frame -> the time */
    measure_id measure;
};

static void deinit(void *state)
{
    map_deinit(&((struct coroutines *)state)->starts);
}

static void write_value(struct capture_writer *writer, struct coroutines *coroutines,
                        frame_id frame, struct capture_value value)
{
    if (!coroutines->measure) {
        struct capture_measure measure = {.kind = MEASURE_AMOUNT};
        measure.name = capture_add_string(writer, str_from(MEASURE_COROUTINE));
        measure.unit = capture_add_string(writer, str_from("nanoseconds"));
        coroutines->measure = capture_add_measure(writer, &measure);
    }
    value.measure = coroutines->measure;
    value.stack = capture_add_stack(writer, &frame, 1);
    capture_add_value(writer, &value);
}

void trace_take_coroutine(struct trace_session *session, const struct traced_thread *thread,
                          struct trace_record record, struct str payload)
{
    static const struct slot_type type = {sizeof(struct coroutines), .deinit = deinit};
    if (session->flight || session->is_paused) /* a flight recorder keeps only calls and events */
        return;
    struct coroutines *coroutines = registry_slot(session->registry, &type);
    uint64_t time_ns = timebase_ns(&session->timebase, record.ticks);
    uint64_t key = XXH3_64bits_withSeed(payload.data, payload.size,
                                        (uint64_t)thread->process->image << 32 | record.function);
    if (record.kind == TRACE_COROUTINE_START) {
        if (coroutines->starts.size == OPEN_LIMIT)
            map_deinit(&coroutines->starts);
        map_put(&coroutines->starts, key, MAX(time_ns, 1));
        return;
    }
    uint64_t start_ns = map_get(&coroutines->starts, key);
    frame_id frame = trace_function_frame(session, record.function);
    if (!start_ns)
        return;
    map_remove(&coroutines->starts, key);
    if (frame && time_ns >= start_ns &&
        time_ns - start_ns >= session->options->rules.filter.threshold)
        write_value(session->writer, coroutines, frame,
                    (struct capture_value){time_ns, time_ns - start_ns, .thread = thread->id});
}
