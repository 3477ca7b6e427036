#include <fcntl.h>
#include <sys/mman.h>

#include "base/cleanup.h"
#include "base/files/file.h"
#include "base/log.h"
#include "capture/chunk.h"
#include "capture/read/reader.h"
#include "capture/write/writer.h"
#include "unit.h"

enum {
    FLUSHES = 3
};

/* Times and weights go both up and down, since they are stored as differences. */
static struct capture_sample nth_sample(uint32_t n)
{
    return (struct capture_sample){
        .time_ns = n % 2 ? 1000 + n : UINT64_MAX - n,
        .weight_ns = 1000 - n % 7,
        .thread = 1,
        .stack = n % 4,
        .state = n % STATE_COUNT,
        .flags = n % 4,
    };
}

static void write_definitions(struct capture_writer *writer)
{
    string_id name = capture_add_string(writer, (struct str){"a\0b", 3});
    capture_set_session(
        writer, &(struct capture_session){name, name, name, 1000, 50, -7, 3, CAPTURE_SAMPLED});
    module_id module = capture_add_module(writer, &(struct capture_module){3, name, 0, 99, 0});
    frame_id a =
        capture_add_frame(writer, &(struct capture_frame){FRAME_NATIVE, FRAME_EVAL, name, name, 5,
                                                          4, module, .address = UINT64_MAX});
    frame_id b = capture_add_frame(writer, &(struct capture_frame){.kind = FRAME_GAP});
    assert_int_equal(capture_add_stack(writer, (frame_id[]){a, b}, 2), 2);
    assert_int_equal(capture_add_stack(writer, (frame_id[]){a, a}, 2), 3);
    assert_int_equal(capture_add_stack(writer, (frame_id[]){a}, 1), 1);
    assert_int_equal(capture_add_stack(writer, (frame_id[]){a, b}, 2), 2);
    assert_int_equal(capture_add_stack(writer, NULL, 0), 0);
    process_id process = capture_put_process(writer, 0, &(struct capture_process){.pid = 7});
    capture_put_process(
        writer, process,
        &(struct capture_process){7, 1, name, name, name, 4, {{{1, 2}, {3, 4}, {5, 6}}, 7}, name});
    capture_put_thread(writer, 0, &(struct capture_thread){process, 8, name});
    assert_true(capture_add_note(writer, "note"));
    assert_false(capture_add_note(writer, "note"));
}

static struct buffer write_example(uint32_t samples_a_flush)
{
    auto_close int fd = memfd_create("capture", MFD_CLOEXEC);
    struct capture_writer *writer = capture_writer_create(fd, "example");
    write_definitions(writer);
    for (uint32_t n = 0; n < FLUSHES * samples_a_flush; n++) {
        struct capture_sample sample = nth_sample(n);
        capture_add_sample(writer, &sample);
        if ((n + 1) % samples_a_flush == 0) {
            capture_add_loss(writer, LOSS_RING_FULL, 2);
            assert_null(capture_writer_flush(writer, 100));
        }
    }
    assert_null(capture_writer_finish(writer, 200));
    capture_writer_destroy(writer);

    struct buffer bytes = {0};
    assert_int_equal(lseek(fd, 0, SEEK_SET), 0);
    assert_true(file_read_all(fd, SIZE_MAX, &bytes));
    return bytes;
}

static bool open_bytes(const uint8_t *bytes, size_t size, struct capture *capture)
{
    auto_close int fd = memfd_create("capture", MFD_CLOEXEC);
    assert_true(file_write_all(fd, bytes, size));
    auto_free char *path = xasprintf("/proc/self/fd/%d", fd);
    struct error *error = capture_open(path, capture);
    bool opened = !error;
    error_destroy(error);
    return opened;
}

/* Leaves out the padding at the end, which holds anything. */
static void assert_same_sample(const struct capture_sample *a, const struct capture_sample *b)
{
    assert_memory_equal(a, b, offsetof(struct capture_sample, syscall) + sizeof a->syscall);
}

/* Checks that the samples are the first ones that were written, and counts them. */
static uint32_t count_samples(const struct capture *capture)
{
    cleanup(capture_events_deinit) struct capture_events events = {.capture = capture};
    uint32_t count = 0;
    for (struct capture_sample sample; capture_next_sample(&events, &sample); count++) {
        struct capture_sample expected = nth_sample(count);
        assert_same_sample(&sample, &expected);
    }
    assert_false(events.damaged);
    return count;
}

#define assert_struct(actual, type, ...)                                                           \
    assert_memory_equal(&(actual), (&(type){__VA_ARGS__}), sizeof(type))

TEST(reads_back_what_was_written)
{
    cleanup(buffer_deinit) struct buffer bytes = write_example(30000);
    cleanup(capture_deinit) struct capture capture = {0};
    assert_true(open_bytes(bytes.data, bytes.size, &capture));
    assert_true(capture.complete);
    assert_int_equal(capture.file_size, bytes.size);
    assert_int_equal(capture.end_ns, 200);
    assert_int_equal(capture.session.period_ns, 1000);
    assert_int_equal(capture.session.start_ns, 50);
    assert_int_equal(capture.session.wall_offset_ns, -7);
    assert_true(str_equal(capture_string(&capture, 1), (struct str){"a\0b", 3}));
    assert_int_equal(capture.modules.data[1].flags, 3);
    assert_int_equal(capture.modules.data[1].file_size, 99);

    const struct capture_frame *frame = &capture.frames.data[1];
    assert_true(frame->kind == FRAME_NATIVE && frame->flags == FRAME_EVAL && frame->name == 1 &&
                frame->file == 1 && frame->line == 5 && frame->first_line == 4 &&
                frame->module == 1 && frame->address == UINT64_MAX);
    assert_int_equal(capture.stacks.size, 4);
    assert_struct(capture.stacks.data[2], struct capture_stack, 1, 2);
    assert_struct(capture.stacks.data[3], struct capture_stack, 1, 1);
    assert_int_equal(capture.processes.size, 2);
    assert_struct(capture.processes.data[1], struct capture_process, 7, 1, 1, 1, 1, 4,
                  {{{1, 2}, {3, 4}, {5, 6}}, 7}, 1);
    assert_struct(capture.threads.data[1], struct capture_thread, 1, 8, 1);
    assert_int_equal(capture.notes.size, 1);
    assert_int_equal(capture.losses.size, 1);
    assert_string_equal(capture_string(&capture, capture.losses.data[0].cause).data, "ring_full");
    assert_int_equal(capture.losses.data[0].count, 2 * FLUSHES);

    assert_true(capture.event_chunks.size > FLUSHES); /* some filled up between flushes */
    assert_int_equal(count_samples(&capture), FLUSHES * 30000);
}

TEST(a_file_cut_anywhere_reads_up_to_its_last_whole_chunk)
{
    cleanup(buffer_deinit) struct buffer bytes = write_example(4);
    uint32_t before = 0;
    for (size_t size = 0; size < bytes.size; size++) {
        cleanup(capture_deinit) struct capture capture = {0};
        assert_int_equal(open_bytes(bytes.data, size, &capture), size >= CAPTURE_HEADER_SIZE);
        assert_false(capture.complete);
        uint32_t count = count_samples(&capture);
        assert_true(count == before || count == before + 4);
        before = count;
    }
    assert_int_equal(before, FLUSHES * 4);
}

TEST(no_flipped_bit_goes_unnoticed)
{
    cleanup(buffer_deinit) struct buffer bytes = write_example(4);
    for (size_t bit = 0; bit < 8 * bytes.size; bit++) {
        bytes.data[bit / 8] ^= 1 << bit % 8;
        cleanup(capture_deinit) struct capture capture = {0};
        assert_int_equal(open_bytes(bytes.data, bytes.size, &capture),
                         bit / 8 >= CAPTURE_HEADER_SIZE);
        assert_false(capture.complete);
        assert_int_equal(count_samples(&capture) % 4, 0);
        bytes.data[bit / 8] ^= 1 << bit % 8;
    }
}

/* Opens the example with one more chunk, whose checksum is right whatever it holds. */
static void open_extended(uint32_t kind, struct str records, struct capture *capture)
{
    cleanup(buffer_deinit) struct buffer bytes = write_example(1);
    ZSTD_CCtx *zstd = ZSTD_createCCtx();
    chunk_pack(zstd, kind, &(struct buffer){(uint8_t *)records.data, records.size, 0}, &bytes);
    ZSTD_freeCCtx(zstd);
    assert_true(open_bytes(bytes.data, bytes.size, capture));
}

#define BYTES(...) ((struct str){(const char[]){__VA_ARGS__}, sizeof((const char[]){__VA_ARGS__})})

TEST(skips_what_a_later_release_adds)
{
    cleanup(capture_deinit) struct capture capture = {0};
    open_extended(99, BYTES(1, 2, 3), &capture);
    assert_true(capture.complete);
    assert_int_equal(count_samples(&capture), FLUSHES);
    capture_deinit(&capture);

    /* An unknown record, then a thread with two more fields. */
    open_extended(CHUNK_DEFINITIONS, BYTES(31, 1, 0, RECORD_THREAD, 6, 2, 1, 9, 0, 5, 5), &capture);
    assert_true(capture.complete);
    assert_struct(capture.threads.data[2], struct capture_thread, 1, 9, 0);
    capture_deinit(&capture);

    open_extended(CHUNK_EVENTS, BYTES(99, 1, 0, RECORD_SAMPLE, 9, 1, 0, 0, 3, 10, 4, 1, 0, 5),
                  &capture);
    cleanup(capture_events_deinit) struct capture_events events = {.capture = &capture};
    struct capture_sample sample;
    for (int i = 0; i <= FLUSHES; i++)
        assert_true(capture_next_sample(&events, &sample));
    assert_same_sample(&sample, &(struct capture_sample){5, 2, 1, 3, STATE_CPU, 0, 1, 0});
}

TEST(stops_at_a_bad_definition)
{
    const struct str cases[] = {
        BYTES(RECORD_MODULE, 4, 0, 99, 0, 0),
        BYTES(RECORD_FRAME, 8, FRAME_KIND_COUNT, 0, 0, 0, 0, 0, 0, 0),
        BYTES(RECORD_FRAME, 8, 0, 0, 99, 0, 0, 0, 0, 0),
        BYTES(RECORD_FRAME, 8, 0, 0, 0, 0, 0, 0, 2, 0),
        BYTES(RECORD_FRAME, 2, 0, 0),
        BYTES(RECORD_STACKS, 2, 4, 1), /* its own parent */
        BYTES(RECORD_STACKS, 2, 0, 0),
        BYTES(RECORD_STACKS, 2, 0, 3),
        BYTES(RECORD_PROCESS, 5, 3, 1, 1, 0, 0), /* skips an id */
        BYTES(RECORD_THREAD, 4, 2, 2, 1, 0),
        BYTES(RECORD_THREAD, 4, 0, 1, 1, 0),
        BYTES(RECORD_NOTE, 1, 99),
        BYTES(RECORD_STRING, 9, 'a'),
    };
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        cleanup(capture_deinit) struct capture capture = {0};
        open_extended(CHUNK_DEFINITIONS, cases[i], &capture);
        assert_false(capture.complete);
        assert_int_equal(capture.stacks.size, 4);
        assert_int_equal(capture.threads.size, 2);
        assert_int_equal(count_samples(&capture), FLUSHES);
    }
}

TEST(stops_at_a_bad_sample)
{
    const struct str cases[] = {
        BYTES(RECORD_SAMPLE, 6, 0, 0, 0, 0, 0, 0),
        BYTES(RECORD_SAMPLE, 6, 2, 0, 0, 0, 0, 0),
        BYTES(RECORD_SAMPLE, 6, 1, STATE_COUNT, 0, 0, 0, 0),
        BYTES(RECORD_SAMPLE, 6, 1, 0, 0, 4, 0, 0),
        BYTES(RECORD_SAMPLE, 1, 1),
        BYTES(RECORD_SAMPLE, 6, 1),
    };
    log_set_level(LOG_ERROR);
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        cleanup(capture_deinit) struct capture capture = {0};
        open_extended(CHUNK_EVENTS, cases[i], &capture);
        cleanup(capture_events_deinit) struct capture_events events = {.capture = &capture};
        size_t count = 0;
        for (struct capture_sample sample; capture_next_sample(&events, &sample);)
            count++;
        assert_int_equal(count, FLUSHES);
        assert_true(events.damaged);
    }
}

TEST(a_failed_write_fails_every_later_flush)
{
    auto_close int fd = open("/dev/full", O_WRONLY | O_CLOEXEC);
    struct capture_writer *writer = capture_writer_create(fd, "full");
    for (int i = 0; i < 2; i++) {
        struct error *error = capture_writer_flush(writer, 1);
        assert_true(error && error->errnum == ENOSPC);
        error_destroy(error);
    }
    capture_writer_destroy(writer);
}

TEST(every_loss_has_an_explanation)
{
    for (int cause = LOSS_NONE + 1; cause < LOSS_CAUSE_COUNT; cause++)
        assert_non_null(loss_explanation(loss_name(cause)));
    assert_null(loss_explanation("from_a_later_release"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(reads_back_what_was_written),
        cmocka_unit_test(a_file_cut_anywhere_reads_up_to_its_last_whole_chunk),
        cmocka_unit_test(no_flipped_bit_goes_unnoticed),
        cmocka_unit_test(skips_what_a_later_release_adds),
        cmocka_unit_test(stops_at_a_bad_definition),
        cmocka_unit_test(stops_at_a_bad_sample),
        cmocka_unit_test(a_failed_write_fails_every_later_flush),
        cmocka_unit_test(every_loss_has_an_explanation),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
