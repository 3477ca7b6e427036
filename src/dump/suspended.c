#include "dump/suspended.h"

#include "base/cleanup.h"
#include "base/log.h"
#include "base/text/command_line.h"
#include "base/text/text.h"
#include "cpython/suspended/greenlet.h"
#include "cpython/suspended/span.h"
#include "sample/python/suspended.h"
#include "target/core.h"

enum {
    SWEEP_BATCH = 1 << 14, /* objects */
    SWEEP_BATCH_LIMIT = 1 << 9,
    VARIABLE_READS = 1 << 20, /* of them all */
};

struct reading {
    struct dump *dump;
    struct process *process;
    struct dump_process *copy;
    struct suspended_reader *reader;
    struct suspension found;
    struct map loops; /* -> its loop_thread_pointer, plus 1 */
    uint64_t variable_reads;
};

static void reading_deinit(struct reading *reading)
{
    suspension_deinit(&reading->found);
    map_deinit(&reading->loops);
}

static void read_variables(struct reading *reading, struct dump_thread *place)
{
    const struct suspended_reader *reader = reading->reader;
    struct process *process = reading->process;
    struct objects objects = objects_allowing(&reader->objects, &reading->variable_reads);
    for (size_t i = reader->frames.size; reading->variable_reads && i-- > 0;) {
        struct dump_frame frame = {.id = reading->found.frames.data[i]};
        frame_read_variables(&objects, reader->frames.data[i], reading->dump->options->value_width,
                             &frame.variables);
        vector_push(&place->frames, frame);
    }
    if (reading->variable_reads && recheck_holds(&reader->recheck, process_memory(process)))
        return;
    vector_for_each(frame, &place->frames)
        python_variables_deinit(&frame->variables);
    place->frames.size = 0;
}

static void name_span(struct dump_thread *place, struct buffer *labels)
{
    struct str rest = buffer_str(labels), key, value;
    if (command_line_next(&rest, &key) && command_line_next(&rest, &value))
        buffer_put(&place->span, value.data, value.size);
}

/* The thread has run on since it was copied, and may be in another task or a newer span by now. */
static void read_thread_span(struct reading *reading, struct dump_thread *thread)
{
    const struct python_notes *notes = &thread->snapshot.notes;
    struct suspended_reader *reader = reading->reader;
    cleanup(buffer_deinit) struct buffer labels = {0};
    uint64_t time_ns = reading->copy->is_live ? reading->copy->copied_ns : UINT64_MAX;
    if (notes->context &&
        context_read_labels(reader, notes->context, (struct span_bounds){time_ns, time_ns},
                            &(uint64_t){0}, &labels) &&
        labels.size &&
        memory_follow(process_memory(reading->process), notes->state,
                      reader->objects.python->thread_context_version) == notes->context_version)
        name_span(thread, &labels);
}

static struct dump_task *add_found(struct reading *reading, const struct dump_thread *thread)
{
    struct dump_task task = {.place.tid = thread ? thread->tid : 0};
    task.place.sample = (struct capture_sample){
        .thread = (thread ? thread : reading->copy->threads.data)->sample.thread,
        .stack = reading->found.stack,
        .state = STATE_BLOCKED};
    name_span(&task.place, &reading->found.labels);
    text_put(&task.peer, buffer_str(&reading->found.peer).data);
    if (reading->dump->options->value_width)
        read_variables(reading, &task.place);
    vector_push(&reading->copy->tasks, task);
    return vector_last(&reading->copy->tasks);
}

static const struct dump_thread *thread_of_loop(struct reading *reading, uint64_t loop)
{
    uint64_t known = map_get(&reading->loops, loop);
    if (!known) {
        known = MAX(loop_thread_pointer(&reading->reader->objects, loop) + 1, 1);
        map_put(&reading->loops, loop, known);
    }
    vector_for_each(thread, &reading->copy->threads) {
        if (known > 1 && thread->snapshot.registers.thread_pointer == known - 1)
            return thread;
    }
    return NULL;
}

static void leave_out(struct reading *reading, const char *what)
{
    log_warning("process %d has %s; some are left out", reading->process->pid, what);
    reading->dump->is_incomplete = true;
}

static void read_tasks(struct reading *reading)
{
    cleanup(object_list_deinit) object_list handles = {0};
    if (!suspended_list_tasks(reading->process, &handles))
        leave_out(reading, "too many tasks, or they come and go too quickly");
    cleanup(map_deinit) struct map seen = {0};
    vector_for_each(handle, &handles) {
        if (map_get(&seen, *handle))
            continue;
        map_put(&seen, *handle, true);
        suspended_read_task(reading->process, *handle, &reading->found);
        if (!reading->found.stack)
            continue;
        struct dump_task *task =
            add_found(reading, thread_of_loop(reading, reading->found.task.loop));
        asyncio_task_name(&reading->reader->objects, &reading->found.task.task, &task->place.name,
                          &(bool){false});
    }
}

static void read_greenlets(struct reading *reading)
{
    cleanup(object_list_deinit) object_list greenlets = {0};
    struct greenlet_search search = {0};
    size_t batches = 0;
    while (batches < SWEEP_BATCH_LIMIT &&
           !greenlet_sweep(suspended_reader_of(reading->process), &search, SWEEP_BATCH, &greenlets))
        batches++;
    if (batches == SWEEP_BATCH_LIMIT)
        leave_out(reading, "more objects than can be searched for greenlets");
    greenlet_find_new(suspended_reader_of(reading->process), &search, &greenlets);
    cleanup(map_deinit) struct map seen = {0};
    vector_for_each(greenlet, &greenlets) {
        if (map_get(&seen, *greenlet))
            continue;
        map_put(&seen, *greenlet, true);
        suspended_read_greenlet(reading->process, *greenlet, &reading->found);
        if (reading->found.stack)
            add_found(reading, NULL)->is_greenlet = true;
    }
}

void dump_read_suspended(struct dump *dump, struct process *process, struct dump_process *copy)
{
    if (!process->interpreter.is_live || !copy->threads.size ||
        (dump->core && !dump->core->is_native))
        return;
    cleanup(reading_deinit) struct reading reading = {
        dump, process, copy, suspended_reader_of(process), .variable_reads = VARIABLE_READS};
    vector_for_each(thread, &copy->threads)
        read_thread_span(&reading, thread);
    read_tasks(&reading);
    if (greenlet_is_loaded(&process->space))
        read_greenlets(&reading);
    if (!reading.variable_reads)
        leave_out(&reading, "more variables in its suspended frames than can be read in time");
}
