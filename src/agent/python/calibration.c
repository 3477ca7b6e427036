#include "agent/python/calibration.h"

#include "agent/python/calls.h"
#include "agent/python/speed.h"

enum {
    CALLS = 256, /* in a round, as the source has it */
    /* The median round counts, which leaves out the cold ones and those that were interrupted. */
    ROUNDS = 15,
    FILE_INPUT = 257, /* Py_file_input */
    METHOD_TAKES_ONE = 8,
    LOOP_ID = 1,
    CALLEE_ID,
};

/* Each kind of callee has a loop of its own, which the interpreter can specialise for it. */
static const char source[] = "def f(x): return x\n"
                             "def python_loop():\n"
                             "    for x in (0,) * 64:\n"
                             "        f(x); f(x); f(x); f(x)\n"
                             "def c_loop():\n"
                             "    for x in (0,) * 64:\n"
                             "        c(x); c(x); c(x); c(x)\n"
                             "def line_loop():\n"
                             "    for x in (0,) * 64:\n"
                             "        y = x\n"
                             "        x = y\n"
                             "        y = x\n";
static const char *const loops[LOOP_COUNT] = {
    [DEFINE_PYTHON] = "python_loop",
    [DEFINE_CALLABLE] = "c_loop",
    [LINE_LOOP] = "line_loop",
};

struct timing {
    uint64_t whole;  /* ticks for a round */
    uint64_t inside; /* of those, between the callee's entries and its exits */
    uint64_t lines, lines_inside;
};

static void *identity(void *self, void *argument)
{
    (void)self;
    python.api.retain(argument);
    return argument;
}

static struct method_definition identity_definition = {"pyweft", identity, METHOD_TAKES_ONE, NULL};

/* Releases the result. A Ctrl-C that landed here is passed on to the program. */
static bool succeeded(void *result)
{
    if (!result && python.api.error_matches(*python.api.keyboard_interrupt))
        python.api.interrupt();
    return python_succeeded(result);
}

static void read_records(const struct agent_ring *ring, struct timing *timing)
{
    uint64_t entered = 0;
    for (uint64_t at = 0; at < ring->head && ring->head < TRACE_RING_SIZE;) {
        const struct trace_record *record = (const void *)(ring->data + at);
        if (record->kind == TRACE_PADDING)
            break;
        if (record->kind == TRACE_EXIT && entered)
            timing->inside += record->ticks - entered;
        timing->lines += record->kind == TRACE_LINE;
        timing->lines_inside += record->kind == TRACE_LINE && entered;
        if (record->kind <= TRACE_EXIT)
            entered =
                record->kind == TRACE_ENTER && record->function == CALLEE_ID ? record->ticks : 0;
        at += trace_record_span(record->size);
    }
}

/*
 * Calls the loop of that name, or runs the source if that is NULL. The hooks take their usual
 * path, but write to `scratch`.
 */
static bool run(struct agent_thread *thread, uint8_t *scratch, void *globals, const char *name,
                struct timing *timing)
{
    const struct python_api *api = &python.api;
    void *loop = name ? api->dict_item(globals, name) : NULL;
    struct agent_ring real = thread->ring;
    struct trace_slot slot = {.tid = real.slot->tid};
    thread->ring = (struct agent_ring){
        .limit = TRACE_RING_SIZE / 2, .data = scratch, .slot = &slot, .is_scratch = true};
    ring_update_fast_limit(thread);
    thread->is_calling_out = false;
    agent_release(thread);

    uint64_t start = trace_ticks();
    void *result = name ? api->call_with(loop, NULL)
                        : api->run_string(source, FILE_INPUT, globals, globals, NULL);
    *timing = (struct timing){.whole = trace_ticks() - start};

    agent_hold();
    thread->is_calling_out = true;
    read_records(&thread->ring, timing);
    if (thread->ring.is_scratch) /* unless a finalizer has forked */
        thread->ring = real;
    return succeeded(result);
}

static uint64_t least_of_two_probes(void)
{
    uint64_t first = speed_probe(), second = speed_probe();
    return first < second ? first : second;
}

static bool time_rounds(struct agent_thread *thread, uint8_t *scratch,
                        const struct calibration *calibration, size_t kind, struct timing *median)
{
    struct timing sorted[ROUNDS], timing;
    for (size_t i = 0; i < ROUNDS; i++) {
        if (!run(thread, scratch, calibration->globals, loops[kind], &timing))
            return false;
        uint64_t probe_ticks = least_of_two_probes();
        timing.whole = timing.whole * calibration->probe_ticks / probe_ticks;
        timing.inside = timing.inside * calibration->probe_ticks / probe_ticks;
        size_t place = i;
        for (; place && sorted[place - 1].whole > timing.whole; place--)
            sorted[place] = sorted[place - 1];
        sorted[place] = timing;
    }
    *median = sorted[ROUNDS / 2];
    return true;
}

/* The mark lets these calls pass -F. The keys are forgotten when the code is freed. */
static void give_id(void *globals, const char *name, uint32_t id)
{
    uint16_t flags =
        agent.settings.options & TRACE_AUTO_ARGUMENTS ? FUNCTION_ARGUMENTS | FUNCTION_RESULT : 0;
    table_put(code_key(python.api.function_code(python.api.dict_item(globals, name))),
              (struct trace_function){id, CALL_MARK_ONLY, flags});
}

static size_t loop_count(void)
{
    return agent.settings.options & TRACE_LINES ? LOOP_COUNT : LINE_LOOP;
}

static void give_ids(const struct calibration *calibration)
{
    for (size_t kind = 0; kind < loop_count(); kind++)
        give_id(calibration->globals, loops[kind], LOOP_ID);
    give_id(calibration->globals, "f", CALLEE_ID);
    table_put(mix_key(&identity_definition, identity_definition.name),
              (struct trace_function){CALLEE_ID, CALL_MARK_ONLY, 0});
}

static void drop(struct calibration *calibration)
{
    python.api.clear_dict(calibration->globals); /* its functions refer to it */
    python.api.release(calibration->globals);
    calibration->globals = NULL;
}

void calibration_begin(struct agent_thread *thread, struct calibration *calibration)
{
    const struct python_api *api = &python.api;
    *calibration = (struct calibration){0};
    speed_set_reference(0);
    /* Under -t and -C most calls leave no record, so their number is unknown. */
    if (call_filter_defers(&agent.settings.filter) || thread->pending || !thread->ring.slot ||
        skip_entry_frames(python_current_frame(api->thread_state())))
        return;
    void *globals = calibration->globals =
        api->build("{sN}", "c", api->new_builtin(&identity_definition, NULL, NULL));
    if (!globals) {
        api->clear_error();
        return;
    }
    uint8_t *scratch = agent_map(TRACE_RING_SIZE);
    struct timing timing;
    bool is_valid = scratch && run(thread, scratch, globals, NULL, &timing);
    calibration->probe_ticks = least_of_two_probes();
    for (size_t kind = 0; is_valid && kind < loop_count(); kind++) {
        is_valid = time_rounds(thread, scratch, calibration, kind, &timing);
        calibration->plain_ticks[kind] = timing.whole;
    }
    api->clear_error();
    if (!is_valid)
        drop(calibration);
    agent_unmap(scratch, TRACE_RING_SIZE);
}

static uint64_t excess(uint64_t ticks, uint64_t base)
{
    return ticks > base ? ticks - base : 0;
}

void calibration_end(struct agent_thread *thread, struct calibration *calibration)
{
    if (!calibration->globals)
        return;
    struct trace_costs costs = {0};
    uint8_t *scratch = function_table ? agent_map(TRACE_RING_SIZE) : NULL;
    if (scratch)
        give_ids(calibration);
    struct timing traced;
    if (scratch && loop_count() > LINE_LOOP &&
        time_rounds(thread, scratch, calibration, LINE_LOOP, &traced) && traced.lines)
        costs.line = excess(traced.whole, calibration->plain_ticks[LINE_LOOP]) / traced.lines;
    for (size_t kind = 0; scratch && kind < DEFINE_KIND_COUNT; kind++) {
        if (!time_rounds(thread, scratch, calibration, kind, &traced) || !traced.inside)
            continue;
        /* A call of so small a function is taken to spend half of its own time in the callee. */
        uint64_t plain = calibration->plain_ticks[kind];
        uint64_t added = excess(traced.whole, plain + traced.lines * costs.line);
        uint64_t outside =
            excess(added, excess(traced.inside, plain / 2 + traced.lines_inside * costs.line));
        costs.calls[kind] = (struct trace_call_cost){(added - outside) / CALLS, outside / CALLS};
    }
    agent_unmap(scratch, TRACE_RING_SIZE);
    drop(calibration);
    speed_set_reference(calibration->probe_ticks);
    ring_put(thread, (struct trace_record){.kind = TRACE_CALL_COSTS, .size = sizeof costs}, &costs);
}
