#include "dump/dump.h"

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/files/file.h"
#include "record/symbols.h"
#include "target/core.h"

#define CAPTURE_NAME "the dump"

struct error *dump_init(struct dump *dump, const struct dump_options *options)
{
    *dump = (struct dump){.options = options};
    TRY(file_create_in_memory("dump", &dump->fd));
    dump->registry.writer = capture_writer_create(dump->fd, CAPTURE_NAME);
    dump->tracker = tracker_of(&dump->registry);
    dump->outside = (struct outside){dump->tracker, .has_mapping_events = true};
    capture_set_session(dump->registry.writer, &(struct capture_session){.start_ns = clock_now()});
    return NULL;
}

void dump_thread_deinit(struct dump_thread *thread)
{
    vector_for_each(frame, &thread->frames)
        python_variables_deinit(&frame->variables);
    vector_deinit(&thread->frames);
    vector_deinit(&thread->entries);
    buffer_deinit(&thread->stacks[0]);
    buffer_deinit(&thread->stacks[1]);
    buffer_deinit(&thread->name);
    buffer_deinit(&thread->span);
    *thread = (struct dump_thread){0};
}

void dump_deinit(struct dump *dump)
{
    vector_for_each(process, &dump->processes) {
        vector_for_each(thread, &process->threads)
            dump_thread_deinit(thread);
        vector_deinit(&process->threads);
        vector_for_each(task, &process->tasks) {
            dump_thread_deinit(&task->place);
            buffer_deinit(&task->peer);
        }
        vector_deinit(&process->tasks);
        vector_deinit(&process->children);
    }
    vector_deinit(&dump->processes);
    outside_deinit(&dump->outside);
    struct capture_writer *writer = dump->registry.writer;
    if (writer) {
        registry_deinit(&dump->registry);
        capture_writer_destroy(writer);
    }
    if (dump->core)
        core_deinit(dump->core);
    free(dump->core);
    cleanup_close(&dump->fd);
}

struct error *dump_finish(struct dump *dump)
{
    TRY(capture_writer_finish(dump->registry.writer, clock_now()));
    return name_held_modules(&dump->registry.modules, dump->fd, CAPTURE_NAME,
                             &dump->options->naming);
}
