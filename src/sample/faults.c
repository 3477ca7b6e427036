#include "sample/faults.h"

#include <unistd.h>
#include <xxhash.h>

#include "abi/faults.h"
#include "base/clock.h"
#include "capture/memory.h"
#include "process/span_history.h"

enum {
    /* Two timers can fire together, so a sample that soon after the last ends no run. */
    HUGE_PAUSE_NS = 500 * NS_PER_US,
    /* A loop that does more than touch memory finds a few huge pages every few samples. */
    TRICKLE_PAGES = 3 * 512,
    TRICKLE_PAUSE_NS = 20 * NS_PER_MS,
    HELD_LIMIT = 16,
};

static struct capture_value make_value(struct thread *thread, const struct fault_sample *fault)
{
    struct capture_writer *writer = thread->process->registry->writer;
    uint64_t page_size = (uint64_t)getpagesize(), bytes = fault->pages * page_size;
    struct capture_measure measure = {.kind = MEASURE_AMOUNT, .period = FAULT_PERIOD * page_size};
    measure.name = capture_add_string(writer, str_from(MEASURE_RESIDENT));
    measure.unit = capture_add_string(writer, str_from(MEMORY_UNIT));
    return (struct capture_value){
        .time_ns = fault->time_ns,
        .amount = bytes,
        .object = fault->address & ~(page_size - 1),
        .size = fault->is_exact ? bytes : page_size,
        .measure = capture_add_measure(writer, &measure),
        .thread = thread->id,
        .stack = fault->stack,
        .labels = span_labels_at(thread, fault->time_ns),
    };
}

void fault_write(struct thread *thread, const struct fault_sample *fault)
{
    struct capture_value value = make_value(thread, fault);
    capture_add_value(thread->process->registry->writer, &value);
}

/* Where a sample has found its thread. */
struct place {
    stack_id stack;
    uint64_t calls; /* a hash of the Python stack without its lines, or 0 if there is none */
    bool is_in_interpreter;
};

static struct place locate(const struct process *process, const struct touching_sample *sample)
{
    const struct snapshot *snapshot = sample->snapshot;
    const struct mapping *code =
        address_space_find(&process->space, snapshot->registers.value[REGISTER_PC]);
    struct place place = {sample->stack, 0, code && code->module == process->interpreter.module};
    for (size_t i = 0; i < snapshot->python_count; i++) {
        const struct python_entry *entry = &snapshot->python[i];
        if (entry->kind == PYTHON_FRAME)
            place.calls = XXH3_64bits_withSeed(&entry->value, sizeof entry->value, place.calls);
    }
    return place;
}

/* The samples in a row that have found huge pages. */
struct huge_run {
    struct place place; /* the likeliest to be touching them; zeroed if there is no run */
    bool is_in_fault;
    bool has_paused;
    uint64_t last_ns;
    /* These wait for a sample that catches the kernel in a fault. */
    struct held_pages {
        struct capture_value value;
        uint64_t calls;
    } held[HELD_LIMIT];
    size_t held_count;
};

static void write_held(void *state, struct thread *thread, uint64_t now_ns)
{
    (void)now_ns;
    struct huge_run *run = state;
    for (struct held_pages *held = run->held; held < run->held + run->held_count; held++) {
        if (run->is_in_fault && held->calls == run->place.calls)
            held->value.stack = run->place.stack;
        capture_add_value(thread->process->registry->writer, &held->value);
    }
    run->held_count = 0;
}

/* Whether the sample is in a slow loop that was caught in such a fault a moment ago. */
static bool is_trickle(const struct huge_run *run, const struct touching_sample *sample,
                       uint64_t calls)
{
    return run->is_in_fault && !sample->is_in_fault && calls && calls == run->place.calls &&
           sample->touched.in_huge <= TRICKLE_PAGES &&
           sample->time_ns < run->last_ns + TRICKLE_PAUSE_NS;
}

static struct fault_sample found_at(const struct touching_sample *sample, uint64_t pages,
                                    stack_id stack)
{
    return (struct fault_sample){sample->time_ns, 0, MIN(pages, UINT32_MAX), .stack = stack};
}

/*
 * Huge pages are found only by the sample after them. Were they always that sample's, the end of
 * each large array would go to whatever line runs next. A sample that caught the kernel in such a
 * fault has the very line, whereas any other may have a neighbour.
 */
static void write_huge(struct huge_run *run, struct thread *thread,
                       const struct touching_sample *sample)
{
    struct place now = locate(thread->process, sample);
    if (run->has_paused && !is_trickle(run, sample, now.calls)) {
        write_held(run, thread, sample->time_ns);
        *run = (struct huge_run){0};
    }
    bool is_better = sample->is_in_fault && !run->is_in_fault;
    struct place charged = run->place.stack && !is_better ? run->place : now;
    if (sample->is_in_fault || !run->is_in_fault)
        run->place = now;
    run->is_in_fault |= sample->is_in_fault;
    run->has_paused = false;
    run->last_ns = sample->time_ns;

    struct fault_sample fault = found_at(sample, sample->touched.in_huge, charged.stack);
    /* A library that is filling an array is on the right line. Bytecode is on any of its loop's. */
    if (!run->is_in_fault && charged.is_in_interpreter && fault.pages > TRICKLE_PAGES &&
        run->held_count < HELD_LIMIT)
        run->held[run->held_count++] =
            (struct held_pages){make_value(thread, &fault), charged.calls};
    else
        fault_write(thread, &fault);
    if (run->is_in_fault)
        write_held(run, thread, sample->time_ns);
}

void faults_write_touched(struct thread *thread, const struct touching_sample *sample)
{
    static const struct slot_type type = {sizeof(struct huge_run), .finish = write_held};
    struct fault_sample fault = found_at(sample, sample->touched.by_faults, sample->stack);
    if (fault.pages)
        fault_write(thread, &fault);
    struct huge_run *run =
        sample->touched.in_huge ? thread_slot(thread, &type) : slots_find(&thread->slots, &type);
    if (sample->touched.in_huge) {
        write_huge(run, thread, sample);
    } else if (run) {
        run->has_paused |= sample->time_ns > run->last_ns + HUGE_PAUSE_NS;
        if (sample->time_ns > run->last_ns + TRICKLE_PAUSE_NS)
            write_held(run, thread, sample->time_ns);
    }
}
