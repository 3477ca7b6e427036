#include "sample/observation.h"

#include <linux/futex.h>
#include <sys/syscall.h>

#include "abi/descriptor.h"
#include "capture/gil_number.h"
#include "capture/write/labels.h"
#include "process/span_history.h"
#include "ptrace/arch.h"
#include "sample/python/collections.h"
#include "sample/python/gil_numbers.h"
#include "sample/python/older_spans.h"
#include "sample/waits/lock_waits.h"
#include "target/proc/blocked_call.h"

enum {
    PARKING_WORDS = 128, /* of the stack, from sem_wait up to the parking lot's entry */
    LOWEST_ADDRESS = 1 << 16,
};

struct observation observe(struct tracker *tracker, struct thread *thread,
                           const struct snapshot *snapshot, struct decoded decoded, uint64_t now_ns)
{
    struct observation observation = {
        .sample = {.time_ns = now_ns,
                   .thread = thread_identify(thread, NULL, now_ns),
                   .stack = decoded.stack,
                   .state = STATE_CPU,
                   .flags = decoded.flags},
        .python_entries = (uint32_t)snapshot->python_count,
        .loss = decoded.loss,
    };
    if (snapshot->registers.thread_pointer)
        thread->thread_pointer = snapshot->registers.thread_pointer;
    older_spans_sight(thread, &snapshot->notes, now_ns);
    observation.task = task_run_sight(tracker, thread, snapshot, now_ns);
    if (snapshot->notes.gil)
        thread->process->gil = snapshot->notes.gil;
    if (decoded.flags & SAMPLE_HOLDS_GIL)
        sample_set_gil_number(&observation.sample, gil_number_held(thread->process, snapshot));
    if (collection_is_by(thread, &snapshot->notes)) {
        observation.sample.flags |= SAMPLE_IN_GC;
        observation.gc_serial = snapshot->notes.gc_serial;
        observation.gc_generation = snapshot->notes.gc_generation;
    } else {
        observation.unclaimed_gc_serial = snapshot->notes.gc_serial;
    }
    return observation;
}

static bool is_in_gil(const struct thread *thread, const struct snapshot *snapshot,
                      uint64_t address)
{
    const struct interpreter *interpreter = &thread->process->interpreter;
    if (snapshot->notes.gil)
        return address - snapshot->notes.gil < interpreter->process.layout.gil_size;
    return interpreter_is_gil(interpreter, process_memory(thread->process), address);
}

/*
 * Stopping the world also marks the threads that are asleep anyway. One that it keeps waiting is
 * parked on the address of that mark, which is then near the top of its stack.
 */
static bool is_parked_on(const struct snapshot *snapshot, uint64_t address)
{
    uint64_t word, sp = snapshot->registers.value[REGISTER_SP];
    for (size_t i = 0; address && i < PARKING_WORDS; i++) {
        if (snapshot_read(snapshot, sp + i * sizeof word, &word) && word == address)
            return true;
    }
    return false;
}

/*
 * Only timed futex waits, polls and sleeps go on as restart_syscall. Their second argument tells
 * them apart: it is an operation, a number of descriptors, and 0 or an address.
 */
static const char *name_of_restarted(const struct registers *registers)
{
    uint64_t second = registers->value[arch_syscall_arguments[1]];
    switch (second) {
    case FUTEX_WAIT_PRIVATE:
    case FUTEX_WAIT_BITSET_PRIVATE:
    case FUTEX_WAIT_BITSET | FUTEX_CLOCK_REALTIME:
    case FUTEX_WAIT_BITSET_PRIVATE | FUTEX_CLOCK_REALTIME:
        return "futex";
    default:
        return second && second < LOWEST_ADDRESS ? "poll" : "restart_syscall";
    }
}

void observe_wait(struct tracker *tracker, struct thread *thread, const struct snapshot *snapshot,
                  long system_call, struct observation *observation)
{
    struct capture_sample *sample = &observation->sample;
    sample->state = STATE_BLOCKED;
    /* A timed wait that a stop has cut short goes on under that number, with the same registers. */
    bool may_be_futex = system_call == SYS_futex || system_call == SYS_restart_syscall;
    uint64_t futex = snapshot->registers.value[arch_syscall_arguments[0]];
    if (may_be_futex && is_in_gil(thread, snapshot, futex)) {
        sample_set_gil_number(sample, gil_number_awaited(thread->process, snapshot, futex));
        sample->state = STATE_GIL_WAIT;
        sample->flags &= ~(uint32_t)SAMPLE_HOLDS_GIL; /* it is changing hands */
        system_call = SYS_futex;
    } else if (may_be_futex && is_parked_on(snapshot, snapshot->notes.suspended_at)) {
        sample->flags |= SAMPLE_WORLD_STOPPED;
    } else if (may_be_futex) {
        sample->labels = lock_wait_labels(thread, snapshot, sample->stack);
    } else if (descriptor_use_of(system_call,
                                 snapshot->registers.value[arch_syscall_arguments[1]]) ==
               USES_LOCK) {
        lock_waiters_add(thread);
    } else if (arch_call_selects(system_call) &&
               (int)snapshot->registers.value[arch_syscall_arguments[0]] == 0) {
        sample->flags |= SAMPLE_SLEEPS;
    }
    task_run_add_awaiters(tracker, thread, &observation->task);
    if (system_call == SYS_restart_syscall) {
        sample->syscall =
            capture_add_string(tracker->writer, str_from(name_of_restarted(&snapshot->registers)));
    } else if (system_call >= 0) {
        sample->syscall =
            capture_add_string(tracker->writer, str_from(system_call_name(system_call).text));
    }
}

struct observation observe_unknown_wait(struct tracker *tracker, struct thread *thread,
                                        uint64_t now_ns)
{
    capture_add_loss(tracker->writer, LOSS_WAIT_TOO_SHORT, 1);
    struct observation observation =
        observe(tracker, thread, &(struct snapshot){0},
                decoder_unknown_stack(tracker->decoder, LOSS_WAIT_TOO_SHORT), now_ns);
    observation.sample.state = STATE_BLOCKED;
    return observation;
}

/* A wait's ends are known less exactly than the moments at which spans begin and end around it. */
static uint64_t labelling_time(const struct capture_sample *sample)
{
    return sample->time_ns + (sample->state == STATE_CPU ? 0 : sample->weight_ns / 2);
}

static bool lacks_python_frames(const struct observation *observation)
{
    enum loss_cause loss = observation->loss;
    return loss == LOSS_PYTHON_CHANGING || loss == LOSS_PYTHON_NOT_FOUND ||
           loss == LOSS_CODE_UNREADABLE || (loss && !observation->python_entries);
}

void observation_write(struct tracker *tracker, struct thread *thread,
                       const struct observation *observation)
{
    struct capture_sample labelled = observation->sample;
    uint64_t span_ns = observation->seen_ns ? observation->seen_ns : labelling_time(&labelled);
    labelled.labels =
        capture_join_labels(tracker->writer, labelled.labels, span_labels_at(thread, span_ns));
    capture_add_sample(tracker->writer, &labelled);
    if (observation->sample.state == STATE_CPU)
        history_of(thread)->last_running = observation->sample;
    /* Only a sample that could see a collection or a task's step can tell that it is over. */
    bool is_blind = lacks_python_frames(observation);
    if (observation->gc_serial || !is_blind)
        collection_follow(thread, observation);
    if (observation->task.serial || !is_blind)
        task_run_follow(thread, &observation->task, &observation->sample, observation->ready_ns);
}

void write_estimate(struct tracker *tracker, struct capture_sample like, uint64_t end_ns,
                    uint64_t weight_ns)
{
    write_estimate_in_span(tracker, like, 0, end_ns, weight_ns);
}

void write_estimate_in_span(struct tracker *tracker, struct capture_sample like, uint64_t span_ns,
                            uint64_t end_ns, uint64_t weight_ns)
{
    like.time_ns = like.state == STATE_CPU ? end_ns : end_ns - weight_ns;
    like.weight_ns = weight_ns;
    like.flags |= SAMPLE_ESTIMATED;
    if (!weight_ns)
        return;
    label_set_id span =
        span_labels_of(tracker->registry, like.thread, span_ns ? span_ns : labelling_time(&like));
    like.labels = capture_join_labels(tracker->writer, like.labels, span);
    capture_add_sample(tracker->writer, &like);
}

void write_unsampled_run(struct tracker *tracker, struct thread *thread, uint64_t end_ns,
                         uint64_t weight_ns)
{
    struct capture_sample like = history_of(thread)->last_running;
    if (!like.thread) {
        like = (struct capture_sample){
            .thread = thread_identify(thread, NULL, end_ns),
            .stack = decoder_unknown_stack(tracker->decoder, LOSS_RUN_TOO_SHORT).stack};
        capture_add_loss(tracker->writer, LOSS_RUN_TOO_SHORT, 1);
    }
    write_estimate(tracker, like, end_ns, weight_ns);
}

void write_wait_so_far(struct tracker *tracker, struct thread *thread)
{
    struct capture_sample *wait = &history_of(thread)->wait.sample;
    if (!wait->thread || !wait->weight_ns)
        return;
    collection_claim_wait(thread);
    observation_write(tracker, thread, &history_of(thread)->wait);
    wait->time_ns += wait->weight_ns;
    wait->weight_ns = history_of(thread)->wait.ready_ns = 0;
}
