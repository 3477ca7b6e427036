#include "dump/copy.h"

#include <sys/syscall.h>

#include "base/cleanup.h"
#include "base/log.h"
#include "dump/locks.h"
#include "ptrace/restart.h"
#include "sample/waits/locks.h"
#include "target/core.h"
#include "unwind/portable/walk.h"

enum {
    VARIABLE_READS = 1 << 20, /* of one thread, during which the running ones wait */
    FUTEX_TIMEOUT_ARGUMENT = 3,
};

struct system_call interrupted_call(const struct stopped_thread *stopped)
{
    return is_interruption(stopped->call.result) ? stopped->call
                                                 : (struct system_call){.number = -1};
}

/* Whatever reads a snapshot's stack takes its words in the host's byte order. */
static void swap_words(struct buffer *stack)
{
    uint64_t word;
    for (size_t at = 0; at + sizeof word <= stack->size; at += sizeof word) {
        memcpy(&word, stack->data + at, sizeof word);
        word = __builtin_bswap64(word);
        memcpy(stack->data + at, &word, sizeof word);
    }
}

static void keep_snapshot(const struct dump *dump, struct dump_thread *copy)
{
    const struct outside *outside = &dump->outside;
    copy->snapshot = outside->snapshot;
    for (size_t i = 0; i < ARRAY_SIZE(copy->stacks); i++) {
        struct stack_copy *stack = &copy->snapshot.stacks[i];
        buffer_put(&copy->stacks[i], stack->data, stack->size);
        stack->data = copy->stacks[i].data;
        if (dump->core && dump->core->arch->is_big_endian)
            swap_words(&copy->stacks[i]);
    }
    for (size_t i = 0; i < outside->snapshot.python_count; i++)
        vector_push(&copy->entries, outside->snapshot.python[i]);
    copy->snapshot.python = copy->entries.data;
}

static void read_variables(struct dump *dump, struct thread *thread, struct dump_thread *copy)
{
    struct process *process = thread->process;
    uint64_t reads = VARIABLE_READS;
    const uint64_t *address = walker_frame_addresses(dump->tracker->walker);
    vector_for_each(entry, &copy->entries) {
        if (entry->kind != PYTHON_FRAME)
            continue;
        struct objects objects = objects_of(&process->interpreter, thread_memory(thread));
        objects.memory.allowance = &reads;
        struct dump_frame frame = {
            .id = code_table_frame(&process->codes, dump->registry.writer, entry)};
        frame_read_variables(&objects, *address++, dump->options->value_width, &frame.variables);
        if (!reads) /* the last value may lack a part */
            python_variables_deinit(&frame.variables);
        vector_push(&copy->frames, frame);
    }
    copy->lacks_variables = !reads;
}

void dump_copy_thread(struct dump *dump, struct thread *thread, const struct registers *registers,
                      const struct system_call *call, struct dump_thread *copy)
{
    outside_prepare(&dump->outside, thread, 0);
    outside_copy(&dump->outside, thread, registers);
    keep_snapshot(dump, copy);
    copy->tid = copy->inner_id = thread->tid;
    copy->was_moving = !registers->known;
    if (dump->options->value_width && !copy->was_moving)
        read_variables(dump, thread, copy);

    copy->system_call = MAX(call->number, -1);
    copy->sample.state = call->number < 0 ? STATE_CPU : STATE_BLOCKED;
    struct memory memory = thread_memory(thread);
    if (call->number == SYS_futex &&
        interpreter_is_gil(&thread->process->interpreter, memory, call->arguments[0]))
        copy->sample.state = STATE_GIL_WAIT;
    else if (call->number == SYS_futex)
        copy->lock = lock_awaited(memory, &copy->snapshot, call->arguments[0], call->arguments[1]);
    copy->has_timeout = copy->lock && call->arguments[FUTEX_TIMEOUT_ARGUMENT];
}

DEFINE_ORDER(compare_threads, struct dump_thread, COMPARE(a->tid, b->tid))

void dump_relate_threads(struct dump *dump, struct process *process, struct dump_process *copy)
{
    struct memory memory = process_memory(process);
    find_lock_owners(&dump->outside, process, copy);
    if (copy->is_live) /* a core has the one that crashed first */
        vector_sort(&copy->threads, compare_threads);
    if (!process->interpreter.process.runtime)
        return;

    struct objects objects = objects_of(&process->interpreter, memory);
    cleanup(map_deinit) struct map named = {0};
    cleanup(object_list_deinit) object_list tables = {0};
    find_thread_tables(&objects, &tables);
    read_thread_tables(&objects, &tables, &named);
    vector_for_each(thread, &copy->threads) {
        uint64_t object = map_get(&named, thread->snapshot.registers.thread_pointer);
        thread_object_read_name(&objects, object, &thread->name);
    }
}

const struct native_stack *dump_unwind(struct dump *dump, const struct process *process,
                                       const struct dump_thread *thread)
{
    if (!dump->core || dump->core->is_native)
        return decoder_unwind(dump->tracker->decoder, &process->space, &thread->snapshot);
    struct native_stack *stack = decoder_native_stack(dump->tracker->decoder);
    struct portable_walk walk = {dump->core->arch, .space = &process->space};
    portable_start(&walk, &thread->state);
    portable_unwind(&walk, stack);
    return stack;
}

void dump_decode_threads(struct dump *dump, struct process *process, struct dump_process *copy)
{
    struct tracker *tracker = dump->tracker;
    vector_for_each(thread, &copy->threads) {
        if (thread->lacks_variables) {
            log_warning("the variables of thread %d take too long to read; those of its outer "
                        "frames are left out",
                        thread->tid);
            dump->is_incomplete = true;
        }
        dump_unwind(dump, process, thread);
        struct decoded decoded = tracker_decode(tracker, process, &thread->snapshot);
        thread->sample.stack = decoded.stack;
        thread->sample.flags = decoded.flags;
        thread->is_inferred =
            dump->core && !dump->core->is_native && (decoded.flags & SAMPLE_INFERRED);
        thread->sample.thread = thread_identify(registry_thread(tracker->registry, thread->tid),
                                                thread->system_name, 0);
    }
    find_deadlocks(copy);
    copy->id = process->id;
}
