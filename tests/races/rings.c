/*
 * Both ends of the trace rings under ThreadSanitizer: the agent's ring.c against pyweft's session.
 * It sees races only within one mapping, so the writers here use pyweft's own instead of a copy.
 */
#include <sys/mman.h>

#include "../unit/unit.h"
#include "abi/trace/trace_clock.h"
#include "agent/ring.h"
#include "base/cleanup.h"
#include "base/clock.h"
#include "capture/read/call_reader.h"
#include "trace/session.h"

enum {
    WRITERS = 3,
    CALLS = 12000, /* of each: enough to go round its ring twice */
    CALLS_AN_ASK = 8000,
    FILLER_LIMIT = 1500,
};

struct agent agent;
bool sandbox_is_active;

bool sandbox_allows(long number, const long arguments[6])
{
    (void)number, (void)arguments;
    abort(); /* only a seccomp filter leads here */
}

bool agent_thread_reopen(struct agent_thread *thread)
{
    (void)thread;
    abort(); /* only a fork leads here */
}

struct writer {
    struct agent_thread thread;
    pthread_t handle;
    uint64_t lost;
};

static void doze(void)
{
    nanosleep(&(struct timespec){.tv_nsec = 100 * NS_PER_US}, NULL);
}

static uint16_t argument_of(int call, char text[FILLER_LIMIT + 16])
{
    return (uint16_t)sprintf(text, "%0*d", call * 7 % FILLER_LIMIT, call);
}

static uint32_t ask_function(struct agent_thread *thread)
{
    struct {
        struct trace_definition definition;
        char name[4];
    } question = {{DEFINE_PYTHON, .name_size = 4}, {'w', 'o', 'r', 'k'}};
    struct agent_reply reply;
    while (!(reply = agent_ask(thread, ASK_FUNCTION, &question, sizeof question)).data)
        doze();
    return ((const struct trace_function *)reply.data)->id;
}

/* A record that finds no room is counted as a lost call, and then tried again. */
static void put(struct writer *writer, struct trace_record record, const void *payload)
{
    while (!ring_put(&writer->thread, record, payload)) {
        ring_count_loss(&writer->thread, record.ticks, false);
        writer->lost += 2;
        doze();
    }
    ring_update_fast_limit(&writer->thread);
}

static void *write_calls(void *argument)
{
    struct writer *writer = argument;
    struct agent_ring *ring = &writer->thread.ring;
    uint32_t function = 0;
    for (int call = 0; call < CALLS; call++) {
        if (call % CALLS_AN_ASK == 0)
            function = ask_function(&writer->thread);
        struct {
            struct trace_value head;
            char text[FILLER_LIMIT + 16];
        } value = {.head.kind = VALUE_TEXT};
        value.head.size = argument_of(call, value.text);
        uint16_t size = sizeof value.head + value.head.size;
        put(writer, (struct trace_record){trace_ticks(), function, TRACE_ENTER, 0, size}, &value);
        if (ring->head < ring->fast_limit)
            ring_put_bare(ring, TRACE_EXIT, 0, trace_ticks());
        else
            put(writer, (struct trace_record){trace_ticks(), .kind = TRACE_EXIT}, NULL);
    }
    __atomic_store_n(&ring->slot->life.word, 0, __ATOMIC_RELEASE); /* as the kernel would */
    return NULL;
}

static void start(struct trace_session *session, uint32_t index, struct writer *writer)
{
    struct trace_slot *slot = &agent.control->slots[index];
    *slot = (struct trace_slot){.life.word = 1, .state = SLOT_LIVE, .image = 1};
    slot->pid = (uint32_t)getpid();
    slot->tid = (1 << 30) + index;
    agent.control->slots_used = index + 1;
    *writer = (struct writer){
        .thread.ring = {.data = shared_file_part(&session->channel.file, index), .slot = slot}};
    assert_int_equal(pthread_create(&writer->handle, NULL, write_calls, writer), 0);
}

/* Lags until the first writer can go no further, so that every run meets a full ring. */
static void await_full_ring(struct trace_session *session)
{
    struct trace_slot *slot = &agent.control->slots[0];
    while (life_is_held(&slot->life) && !__atomic_load_n(&slot->wants_room, __ATOMIC_RELAXED) &&
           __atomic_load_n(&slot->request, __ATOMIC_RELAXED) % 4 != REQUEST_ASKED &&
           __atomic_load_n(&slot->lost, __ATOMIC_RELAXED) == session->threads[0]->lost) {
        trace_channel_beat(&session->channel);
        doze();
    }
    doze();
}

static void assert_all_calls(const struct capture *capture, thread_id thread)
{
    cleanup(call_reader_deinit) struct call_reader steps;
    call_reader_init(&steps, capture, thread);
    int calls = 0, returns = 0;
    for (struct call_record step; call_reader_next(&steps, &step);) {
        returns += step.kind == CALL_EXIT && step.ending == CALL_RETURNED;
        if (step.kind != CALL_ENTRY)
            continue;
        char expected[FILLER_LIMIT + 16];
        struct str value;
        assert_true(call_values_next(&step.values, &value));
        assert_true(str_equal(value, (struct str){expected, argument_of(calls++, expected)}));
    }
    assert_int_equal(calls, CALLS);
    assert_int_equal(returns, CALLS);
}

static void run(enum full_ring_policy policy)
{
    struct trace_options options = {
        .debug_directories = &(directory_list){0}, .no_schedule = true, .full_ring = policy};
    cleanup(trace_session_destroy) struct trace_session *session = NULL;
    auto_close int fd = memfd_create("capture", MFD_CLOEXEC);
    struct capture_writer *output = capture_writer_create(fd, "memory");
    cleanup(registry_deinit) struct registry registry = {.writer = output};
    assert_null(trace_session_create(&options, &session));
    assert_null(trace_session_start(session, &registry, getpid()));
    struct trace_control *control = session->channel.control;
    struct agent_process process = {0};
    agent = (struct agent){.control = control, .settings = control->settings, .process = &process};

    static struct writer writers[WRITERS];
    for (uint32_t i = 0; i < WRITERS; i++)
        start(session, i, &writers[i]);
    do {
        trace_session_advance(session, clock_now());
        await_full_ring(session);
    } while (session->thread_ids.size);

    uint64_t lost = 0;
    for (int i = 0; i < WRITERS; i++) {
        pthread_join(writers[i].handle, NULL);
        lost += writers[i].lost;
    }
    session->source.methods->finish(&session->source, false);
    assert_null(capture_writer_finish(output, clock_now()));
    assert_int_equal(capture_writer_totals(output).losses, lost);
    capture_writer_destroy(output);

    cleanup(capture_deinit) struct capture capture = {0};
    assert_null(capture_open_recorded(fd, "memory", &capture));
    assert_int_equal(capture.threads.size, 1 + WRITERS);
    for (thread_id thread = 1; thread <= WRITERS; thread++)
        assert_all_calls(&capture, thread);
}

TEST(writers_that_wait_for_room)
{
    run(FULL_RING_WAIT);
}

TEST(writers_that_drop_calls)
{
    run(FULL_RING_DROP);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(writers_that_wait_for_room),
        cmocka_unit_test(writers_that_drop_calls),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
