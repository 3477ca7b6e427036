#include "sample/outside.h"

#include <sys/syscall.h>
#include <unistd.h>

#include "abi/walk/budget.h"
#include "ptrace/arch.h"
#include "sample/poll/remap.h"

/* What the last walk of a thread has learnt. */
struct last_walk {
    struct python_hint hint;
    memory_footprint footprint;
};

static void deinit_last_walk(void *state)
{
    vector_deinit(&((struct last_walk *)state)->footprint);
}

static struct last_walk *last_walk(struct thread *thread)
{
    static const struct slot_type type = {sizeof(struct last_walk), .deinit = deinit_last_walk,
                                          .is_permanent = true};
    return thread_slot(thread, &type);
}

/* Of a process with many threads. */
struct state_index {
    struct map states;   /* pthread_t -> thread state */
    size_t thread_count; /* when it was made */
};

static void deinit_index(void *state)
{
    map_deinit(&((struct state_index *)state)->states);
}

void outside_deinit(struct outside *outside)
{
    memory_cache_deinit(&outside->memory);
    buffer_deinit(&outside->stacks[0]);
    buffer_deinit(&outside->stacks[1]);
    vector_deinit(&outside->entries);
}

void outside_prepare(struct outside *outside, struct thread *thread, uint64_t now_ns)
{
    if (!outside->has_mapping_events)
        remap_before_sample(outside->tracker, thread, now_ns);
    memory_cache_plan(&outside->memory, thread_memory(thread), &last_walk(thread)->footprint);
}

static void locate_stacks(const struct thread *thread, const struct registers *registers,
                          struct stack_range ranges[2])
{
    if (registers->known) {
        stack_ranges(registers->value[REGISTER_SP], registers->thread_pointer,
                     thread->process->space.main_stack_top, thread->tid == thread->process->pid,
                     ranges);
    }
}

/* Fetches what the walker is likely to need along with the first range. */
static void copy_stacks(struct outside *outside, const struct thread *thread)
{
    struct snapshot *snapshot = &outside->snapshot;
    struct stack_range ranges[2] = {0};
    locate_stacks(thread, &snapshot->registers, ranges);
    for (int i = 0; i < 2; i++) {
        outside->stacks[i].size = 0;
        struct memory_copy copy = {ranges[i].start, ranges[i].size,
                                   buffer_extend(&outside->stacks[i], ranges[i].size)};
        if (i == 0 ? memory_cache_fetch(&outside->memory, copy)
                   : memory_read_sparse(thread_memory(thread), copy.address, copy.data, copy.size))
            snapshot->stacks[i] = (struct stack_copy){copy.address, copy.size, copy.data};
    }
}

/* A thread would search a long list up to its own state, so one pass finds those of all. */
static void list_states(struct state_index *index, const struct process *process,
                        struct memory memory)
{
    map_deinit(&index->states);
    const struct python_process *python = &process->interpreter.process;
    uint64_t interpreter =
        memory_follow(memory, python->runtime, python->layout.runtime_interpreters);
    uint64_t state = memory_follow(memory, interpreter, python->layout.interpreter_threads);
    for (size_t left = 2 * process->threads.size; state && left > 0; left--) {
        map_put(&index->states, memory_follow(memory, state, python->layout.thread_pthread), state);
        state = memory_follow(memory, state, python->layout.thread_next);
    }
    index->thread_count = process->threads.size;
}

/* The walker checks the hint. Threads that are newer than the last pass are early in the list. */
static void suggest_state(struct thread *thread, uint64_t thread_pointer)
{
    struct process *process = thread->process;
    if (last_walk(thread)->hint.stamp || process->threads.size <= PYTHON_LONG_LIST)
        return;
    static const struct slot_type type = {sizeof(struct state_index), .deinit = deinit_index,
                                          .is_permanent = true};
    struct state_index *index = process_slot(process, &type);
    uint64_t state = map_get(&index->states, thread_pointer);
    if (!state && process->threads.size > index->thread_count + index->thread_count / 8) {
        list_states(index, process, thread_memory(thread));
        state = map_get(&index->states, thread_pointer);
    }
    if (state)
        last_walk(thread)->hint = (struct python_hint){.stamp = PYTHON_STAMP_ANY, .state = state};
}

void outside_copy(struct outside *outside, struct thread *thread, const struct registers *registers)
{
    struct process *process = thread->process;
    outside->snapshot = (struct snapshot){.registers = *registers};
    outside->walk_steps = 0;
    copy_stacks(outside, thread);
    if (!process->interpreter.process.runtime || !registers->thread_pointer)
        return;

    suggest_state(thread, registers->thread_pointer);
    outside->walk_steps =
        walker_walk(outside->tracker->walker, &process->interpreter.process, registers,
                    &last_walk(thread)->hint, &outside->memory, &process->codes, &outside->entries);
    outside->snapshot.python = outside->entries.data;
    outside->snapshot.python_count = outside->entries.size;
    outside->snapshot.notes = walker_notes(outside->tracker->walker);
}

void outside_keep_footprint(struct outside *outside, struct thread *thread)
{
    memory_cache_footprint(&outside->memory, &last_walk(thread)->footprint);
}

struct decoded outside_decode(struct outside *outside, struct thread *thread, uint64_t now_ns)
{
    struct process *process = thread->process;
    bool is_empty = !outside->snapshot.stacks[0].size && !outside->snapshot.notes.state;
    if (is_empty && tracker_check_refusal(outside->tracker, process)) {
        capture_add_loss(outside->tracker->writer, LOSS_READ_REFUSED, 1);
        return decoder_unknown_stack(outside->tracker->decoder, LOSS_READ_REFUSED);
    }
    outside_keep_footprint(outside, thread);
    const struct native_stack *stack =
        decoder_unwind(outside->tracker->decoder, &process->space, &outside->snapshot);
    if (!outside->has_mapping_events && remap_if_stale(outside->tracker, thread, stack, now_ns))
        decoder_unwind(outside->tracker->decoder, &process->space, &outside->snapshot);
    return tracker_decode(outside->tracker, process, &outside->snapshot);
}

struct observation outside_observe(struct outside *outside, struct thread *thread, uint64_t now_ns)
{
    struct decoded decoded = outside_decode(outside, thread, now_ns);
    return observe(outside->tracker, thread, &outside->snapshot, decoded, now_ns);
}

/* glibc keeps the list of robust mutexes in the thread's control block. */
static uint64_t find_control_block(pid_t tid)
{
    uint64_t list = 0;
    size_t size;
    if (syscall(SYS_get_robust_list, tid, &list, &size) < 0 || !list)
        return 0;
    return arch_control_block(tid, list);
}

uint64_t outside_thread_pointer(struct thread *thread)
{
    struct process_status status;
    if (!thread->thread_pointer)
        thread->thread_pointer = find_control_block(thread->tid);
    if (!thread->thread_pointer && thread->process->interpreter.process.runtime &&
        procfs_status(thread->tid, &status)) {
        thread->thread_pointer = interpreter_thread_pointer(&thread->process->interpreter,
                                                            thread_memory(thread), status.inner_id);
    }
    return thread->thread_pointer;
}

uint64_t outside_thread_state(struct thread *thread)
{
    return last_walk(thread)->hint.state;
}

struct forecast outside_foresee_stack(struct thread *thread, const struct registers *registers,
                                      uint64_t period_ns)
{
    struct stack_range ranges[2] = {0};
    locate_stacks(thread, registers, ranges);
    const struct python_layout *layout = &thread->process->interpreter.process.layout;
    uint64_t state = outside_thread_state(thread);
    int32_t counts[2];
    bool has_depth = state && memory_read(thread_memory(thread), state + layout->thread_recursion,
                                          counts, sizeof counts);
    return budget_forecast(ranges[0].size + ranges[1].size,
                           has_depth ? python_depth_of(layout, counts) : 0, period_ns);
}
