#include <sys/mman.h>

#include "base/cleanup.h"
#include "base/files/file.h"
#include "base/log.h"
#include "capture/chunk.h"
#include "capture/read/call_reader.h"
#include "capture/write/track.h"
#include "unit.h"

enum {
    FRAMES = 300,
    THREADS = 2,
};

struct example {
    int fd;
    struct capture_writer *writer;
    struct capture capture;
};

static void example_deinit(struct example *example)
{
    capture_deinit(&example->capture);
    close(example->fd);
}

static void begin(struct example *example)
{
    *example = (struct example){.fd = memfd_create("capture", MFD_CLOEXEC)};
    struct capture_writer *writer = example->writer = capture_writer_create(example->fd, "example");
    for (uint32_t line = 1; line <= FRAMES; line++)
        capture_add_frame(writer, &(struct capture_frame){.line = line});
    process_id process = capture_put_process(writer, 0, &(struct capture_process){.pid = 7});
    for (uint32_t tid = 1; tid <= THREADS; tid++)
        capture_put_thread(writer, 0, &(struct capture_thread){process, tid, 0});
}

static void finish(struct example *example)
{
    assert_null(capture_writer_finish(example->writer, 0));
    capture_writer_destroy(example->writer);
    assert_null(capture_open_recorded(example->fd, "example", &example->capture));
}

/* One word a record: ">FRAME(ARGUMENTS)@TIME", "<ENDING(RESULT)@TIME", "?LOST@TIME" or
 * ":LINE@TIME".
 */
static void assert_records(const struct capture *capture, thread_id thread, const char *expected)
{
    cleanup(buffer_deinit) struct buffer text = {0};
    cleanup(call_reader_deinit) struct call_reader reader;
    call_reader_init(&reader, capture, thread);
    for (struct call_record record; call_reader_next(&reader, &record);) {
        buffer_printf(&text, "%c%s%lu", "><?:"[record.kind], record.inherited ? "^" : "",
                      record.frame + record.ending + record.lost + record.line);
        if (record.values.data) {
            buffer_printf(&text, "(");
            for (struct str value; call_values_next(&record.values, &value);)
                buffer_printf(&text, "%.*s,", (int)value.size, value.data);
            buffer_printf(&text, ")");
        }
        buffer_printf(&text, "@%lu ", record.time_ns);
    }
    assert_string_equal(buffer_str(&text).data, expected);
    assert_false(reader.damaged);
}

TEST(every_kind_of_record_reads_back)
{
    cleanup(example_deinit) struct example example;
    begin(&example);
    struct capture_track *track = capture_track(example.writer, 1);
    capture_exit(track, 5); /* nothing is open */
    capture_enter_inherited(track, 10, 1);
    capture_enter_with(track, 137, 300, (struct str[]){str_from("a"), str_from("")}, 2);
    capture_exit_with(track, 265, str_from("r"));
    assert_null(capture_writer_flush(example.writer, 0));
    capture_enter_with(track, 100, 2, NULL, 0); /* backwards */
    capture_mark_line(track, 300, 1234);
    capture_mark_lost(track, 5000000000, 77);
    capture_exit_as(track, 5000000001, CALL_UNWOUND);
    capture_track_end(track, 5000000002);
    capture_enter(capture_track(example.writer, 1), 5000000003, 3);
    finish(&example);
    assert_records(
        &example.capture, 1,
        ">^1@10 >300(a,,)@137 <0(r,)@265 >2()@265 :1234@300 ?77@5000000000 <1@5000000001 "
        "<2@5000000002 >3@5000000003 <2@5000000003 ");
    assert_records(&example.capture, 2, "");
    assert_int_equal(example.capture.calls, 3);
    assert_int_equal(example.capture.end_ns, 5000000003);
}

static uint32_t next_random(uint64_t *seed)
{
    *seed = *seed * 6364136223846793005u + 1442695040888963407u;
    return (uint32_t)(*seed >> 33);
}

TEST(many_calls_read_back_and_take_under_four_bytes_each)
{
    enum {
        CALLS = 200000
    };
    cleanup(example_deinit) struct example example;
    begin(&example);
    uint64_t seeds[] = {0, 1, 2}, times[] = {0, 0, 0};
    for (uint32_t n = 0; n < CALLS * THREADS; n++) {
        thread_id id = 1 + n % THREADS;
        struct capture_track *track = capture_track(example.writer, id);
        capture_enter(track, times[id] += next_random(&seeds[id]) % 500, 1 + n % FRAMES);
        capture_exit(track, times[id] += next_random(&seeds[id]) % 500);
    }
    finish(&example);
    assert_int_equal(example.capture.calls, CALLS * THREADS);
    assert_in_range(example.capture.file_size, 0, 4 * CALLS * THREADS);

    for (thread_id id = 1; id <= THREADS; id++) {
        cleanup(call_reader_deinit) struct call_reader reader;
        call_reader_init(&reader, &example.capture, id);
        uint64_t seed = id, time_ns = 0, n = 0;
        for (struct call_record record; call_reader_next(&reader, &record); n++) {
            assert_int_equal(record.time_ns, time_ns += next_random(&seed) % 500);
            assert_int_equal(record.frame, n % 2 ? 0 : 1 + (n + id - 1) % FRAMES);
        }
        assert_int_equal(n, 2 * CALLS);
    }
}

/* Changes each byte of a block in turn, under a right checksum. */
TEST(a_damaged_block_still_gives_nested_records_with_known_frames)
{
    cleanup(example_deinit) struct example example;
    begin(&example);
    struct capture_track *track = capture_track(example.writer, 1);
    for (uint64_t n = 1; n < 8; n++) {
        capture_enter_with(track, n * 300, (frame_id)n * 40, &(struct str){"a", 1}, n % 2);
        capture_enter(track, n * 300, 1);
        capture_exit(track, n * 310);
    }
    finish(&example);
    uint64_t offset = example.capture.blocks.data[1].offset;
    struct chunk_header header;
    cleanup(buffer_deinit) struct buffer chunk = {0};
    assert_true(chunk_read(example.fd, offset, &header, &chunk));

    log_set_level(LOG_ERROR);
    size_t damaged = 0;
    for (size_t bit = 8 * (size_t)CHUNK_HEADER_SIZE; bit < 8 * chunk.size; bit++) {
        chunk.data[bit / 8] ^= 1 << bit % 8;
        chunk_end(&chunk, 0, CHUNK_CALLS, header.size);
        assert_int_equal(pwrite(example.fd, chunk.data, chunk.size, (off_t)offset), chunk.size);
        chunk.data[bit / 8] ^= 1 << bit % 8;

        cleanup(capture_deinit) struct capture capture;
        assert_null(capture_open_recorded(example.fd, "example", &capture));
        cleanup(call_reader_deinit) struct call_reader reader;
        call_reader_init(&reader, &capture, 1);
        uint64_t depth = 0, time_ns = 0;
        for (struct call_record record; call_reader_next(&reader, &record);
             time_ns = record.time_ns) {
            assert_true(record.time_ns >= time_ns);
            if (record.kind == CALL_ENTRY)
                assert_in_range(record.frame, 1, FRAMES);
            depth += (uint64_t)((record.kind == CALL_ENTRY) - (record.kind == CALL_EXIT));
            assert_in_range(depth, 0, 100);
        }
        assert_int_equal(depth, 0);
        damaged += reader.damaged;
    }
    assert_true(damaged > 50);
}

TEST(events_waits_and_patches_read_back)
{
    cleanup(example_deinit) struct example example;
    begin(&example);
    struct capture_writer *writer = example.writer;
    string_id name = capture_add_string(writer, str_from("name"));
    stack_id stack = capture_add_stack(writer, (frame_id[]){1, 2}, 2);
    capture_add_event(writer, &(struct capture_event){.time_ns = 900, .thread = 1});
    capture_add_sample(writer, &(struct capture_sample){.thread = 1, .syscall = name});
    capture_add_event(writer,
                      &(struct capture_event){
                          50,
                          7,
                          name,
                          2,
                          stack,
                          3,
                          {{name, FIELD_INTEGER, -3}, {name, 99, 1}, {name, FIELD_STACK, stack}}});
    for (uint32_t patched = 1; patched <= 2; patched++) {
        capture_set_patches(writer, &(struct capture_patches){0, 3, patched});
        capture_add_unpatched(writer, &(struct capture_unpatched){0, name, name});
    }
    finish(&example);

    const struct capture *capture = &example.capture;
    cleanup(capture_events_deinit) struct capture_events events = {.capture = capture};
    struct capture_event event;
    assert_true(capture_next_event(&events, &event) && capture_next_event(&events, &event));
    assert_true(event.time_ns == 50 && event.duration_ns == 7 && event.thread == 2);
    assert_true(event.name == name && event.stack == stack && event.field_count == 2);
    assert_int_equal(capture_event_field(capture, &event, "name", FIELD_INTEGER)->value, -3);
    assert_int_equal(capture_event_field(capture, &event, "name", FIELD_STACK)->value, stack);
    assert_null(capture_event_field(capture, &event, "other", FIELD_INTEGER));
    assert_false(capture_next_event(&events, &event) || events.damaged);

    cleanup(capture_events_deinit) struct capture_events samples = {.capture = capture};
    struct capture_sample sample;
    assert_true(capture_next_sample(&samples, &sample) && sample.syscall == name);
    assert_true(capture->patches.size == 1 && capture->patches.data[0].patched == 2);
    assert_int_equal(capture->unpatched.size, 1);
}

TEST(calls_past_the_depth_limit_are_counted_and_later_ones_kept)
{
    cleanup(example_deinit) struct example example;
    begin(&example);
    struct capture_track *track = capture_track(example.writer, 1);
    for (int i = 0; i < CAPTURE_DEPTH_LIMIT + 5; i++)
        capture_enter(track, 10, 1);
    for (int i = 0; i < CAPTURE_DEPTH_LIMIT + 5; i++)
        capture_exit(track, 20);
    capture_enter(track, 30, 2);
    capture_exit(track, 40);
    finish(&example);

    cleanup(call_reader_deinit) struct call_reader reader;
    call_reader_init(&reader, &example.capture, 1);
    uint64_t returns = 0, marked = 0;
    for (struct call_record record; call_reader_next(&reader, &record);) {
        returns += record.kind == CALL_EXIT && record.ending == CALL_RETURNED;
        marked += record.lost;
    }
    assert_false(reader.damaged);
    assert_int_equal(returns, CAPTURE_DEPTH_LIMIT + 1);
    assert_int_equal(reader.time_ns, 40);
    assert_int_equal(marked, 10);
    assert_int_equal(example.capture.losses.data[0].count, 10);
    assert_int_equal(example.capture.notes.size, 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_kind_of_record_reads_back),
        cmocka_unit_test(many_calls_read_back_and_take_under_four_bytes_each),
        cmocka_unit_test(a_damaged_block_still_gives_nested_records_with_known_frames),
        cmocka_unit_test(events_waits_and_patches_read_back),
        cmocka_unit_test(calls_past_the_depth_limit_are_counted_and_later_ones_kept),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
