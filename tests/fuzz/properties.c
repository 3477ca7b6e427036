/* What holds for every capture, tried on random ones with fixed seeds. */
#include <sys/mman.h>

#include "../unit/unit.h"
#include "analysis/totals/profile.h"
#include "base/cleanup.h"
#include "capture/merge.h"
#include "export/writers.h"
#include "random_capture.h"

enum {
    SEEDS = 60,
    PREFIX_SEEDS = 3,
};

struct example {
    struct random_capture written;
    struct capture capture;
};

static void example_init(struct example *example, uint64_t seed, bool has_samples, bool has_calls)
{
    *example = (struct example){.written = {seed, 1 + seed % 4, has_samples, has_calls, .fd = -1}};
    random_capture_write(&example->written);
    assert_null(capture_open_recorded(example->written.fd, "memory", &example->capture));
}

static void example_deinit(struct example *example)
{
    capture_deinit(&example->capture);
    random_capture_deinit(&example->written);
}

#define assert_same(a, b, field) assert_int_equal((a)->field, (b)->field)

static void assert_same_frames(const struct capture *capture, const struct written_sample *written)
{
    stack_id stack = written->sample.stack;
    for (size_t i = written->depth; i-- > 0; stack = capture->stacks.data[stack].parent) {
        const struct capture_frame *frame =
            &capture->frames.data[capture->stacks.data[stack].frame];
        assert_memory_equal(frame, &written->frames[i],
                            offsetof(struct capture_frame, module) + sizeof frame->module);
        assert_same(frame, &written->frames[i], address);
    }
    assert_int_equal(stack, 0);
}

/* Each of these three checks that the capture holds a start of what was written, and counts it. */

static size_t read_samples(const struct capture *capture, const struct random_capture *written)
{
    cleanup(capture_events_deinit) struct capture_events events = {.capture = capture};
    size_t count = 0;
    for (struct capture_sample sample; capture_next_sample(&events, &sample); count++) {
        assert_true(count < written->samples.size);
        assert_memory_equal(&sample, &written->samples.data[count].sample,
                            offsetof(struct capture_sample, syscall) + sizeof sample.syscall);
        assert_same_frames(capture, &written->samples.data[count]);
    }
    assert_false(events.damaged);
    return count;
}

static size_t read_events(const struct capture *capture, const struct random_capture *written)
{
    cleanup(capture_events_deinit) struct capture_events events = {.capture = capture};
    size_t count = 0;
    for (struct capture_event event; capture_next_event(&events, &event); count++) {
        assert_true(count < written->events.size);
        assert_memory_equal(&event, &written->events.data[count],
                            offsetof(struct capture_event, fields) +
                                event.field_count * sizeof *event.fields);
    }
    assert_false(events.damaged);
    return count;
}

static size_t read_records(const struct capture *capture, const struct random_capture *written,
                           thread_id thread)
{
    cleanup(call_reader_deinit) struct call_reader records;
    call_reader_init(&records, capture, thread);
    size_t count = 0;
    struct call_record record;
    for (; (records.next_block || records.columns[COLUMN_CODES].left) &&
           call_reader_next(&records, &record);
         count++) {
        assert_true(count < written->records[thread].size);
        const struct call_record *expected = &written->records[thread].data[count];
        assert_same(&record, expected, time_ns);
        assert_same(&record, expected, kind);
        assert_same(&record, expected, frame);
        assert_same(&record, expected, inherited);
        assert_same(&record, expected, ending);
        assert_same(&record, expected, lost);
        assert_same(&record, expected, line);
    }
    while (call_reader_next(&records, &record)) /* the reader closes what a cut left open */
        assert_true(record.kind == CALL_EXIT && record.ending == CALL_UNFINISHED);
    assert_false(records.damaged);
    return count;
}

TEST(what_is_written_is_read)
{
    for (uint64_t seed = 0; seed < SEEDS; seed++) {
        cleanup(example_deinit) struct example example;
        example_init(&example, seed, true, true);
        const struct random_capture *written = &example.written;
        assert_true(example.capture.complete);
        assert_int_equal(read_samples(&example.capture, written), written->samples.size);
        assert_int_equal(read_events(&example.capture, written), written->events.size);
        for (thread_id id = 1; id <= RANDOM_THREADS; id++)
            assert_int_equal(read_records(&example.capture, written, id),
                             written->records[id].size);
    }
}

static void check_prefix(const struct random_capture *written, uint64_t size)
{
    cleanup(capture_deinit) struct capture capture = {0};
    assert_int_equal(ftruncate(written->fd, (off_t)size), 0);
    struct error *error = capture_open_recorded(written->fd, "memory", &capture);
    assert_int_equal(error != NULL, size < CAPTURE_HEADER_SIZE);
    error_destroy(error);
    if (size < CAPTURE_HEADER_SIZE)
        return;
    assert_false(capture.complete);
    size_t samples = read_samples(&capture, written), events = read_events(&capture, written);
    for (thread_id id = 1; id < capture.threads.size; id++)
        read_records(&capture, written, id);
    vector_for_each(flush, &written->flushes)
        assert_true(flush->file_size > size ||
                    (samples >= flush->samples && events >= flush->events));
}

TEST(any_prefix_opens_with_all_that_was_flushed)
{
    for (uint64_t seed = 0; seed < PREFIX_SEEDS; seed++) {
        cleanup(example_deinit) struct example example;
        example_init(&example, seed, true, true);
        for (uint64_t size = example.capture.file_size; size-- > 0;)
            check_prefix(&example.written, size);
    }
}

static uint64_t sampled_ns(const struct random_capture *written, enum view_mode mode)
{
    uint64_t total = 0;
    vector_for_each(each, &written->samples) {
        const struct capture_sample *sample = &each->sample;
        bool counts = mode == MODE_WALL || (mode == MODE_CPU ? sample->state == STATE_CPU
                                                             : sample->flags & SAMPLE_HOLDS_GIL);
        total += counts ? sample->weight_ns : 0;
    }
    return total;
}

static uint64_t traced_ns(const struct random_capture *written)
{
    uint64_t total = 0;
    for (thread_id thread = 1; thread <= RANDOM_THREADS; thread++) {
        int depth = 0;
        vector_for_each(record, &written->records[thread]) {
            total += depth ? record->time_ns - record[-1].time_ns : 0;
            depth += (record->kind == CALL_ENTRY) - (record->kind == CALL_EXIT);
        }
    }
    return total;
}

/* The total that a view claims, which must also be the sum of its tree. */
static uint64_t shown_ns(const struct capture *capture, const struct view_options *options)
{
    cleanup(profile_deinit) struct profile profile;
    profile_init(&profile, capture, options, TREE_WHOLE);
    uint64_t sum = 0;
    vector_for_each(node, &profile.tree.nodes)
        sum += node->self;
    assert_int_equal(sum, profile.total);
    return sum;
}

TEST(every_view_of_samples_conserves_time)
{
    for (uint64_t seed = 0; seed < SEEDS; seed++) {
        cleanup(example_deinit) struct example example;
        example_init(&example, seed, true, false);
        for (unsigned i = 0; i < 3 * (FRAMES_PYTHON + 1); i++) {
            cleanup(view_options_deinit) struct view_options options = {
                .mode = i % 3,
                .frames = i / 3,
                .threads = seed & 1,
                .first_lines = seed & 2,
                .no_lines = seed & 4,
            };
            assert_true(pattern_list_add(&options.hide, seed & 8 ? "main,take_*" : "none"));
            assert_true(pattern_list_add(&options.show, seed & 16 ? "@fast.so" : "none"));
            assert_int_equal(shown_ns(&example.capture, &options),
                             sampled_ns(&example.written, options.mode));
        }
    }
}

static void check_parts(const struct capture *capture, struct view_options whole, uint64_t total)
{
    assert_int_equal(shown_ns(capture, &whole), total);
    uint64_t by_thread = 0, by_time = 0;
    for (uint32_t i = 1; i <= RANDOM_THREADS; i++) {
        struct view_options part = whole;
        part.tids = (tid_list){.data = &capture->threads.data[i].tid, .size = 1};
        by_thread += shown_ns(capture, &part);

        uint64_t slice = (capture->end_ns - capture->session.start_ns) / RANDOM_THREADS + 1;
        part = whole;
        part.range = (struct time_range){(i - 1) * slice, i * slice};
        by_time += shown_ns(capture, &part);
    }
    assert_int_equal(by_thread, total);
    assert_int_equal(by_time, total);
}

TEST(threads_and_time_ranges_add_up_to_the_whole)
{
    for (uint64_t seed = 0; seed < SEEDS; seed++) {
        cleanup(example_deinit) struct example samples;
        cleanup(example_deinit) struct example calls;
        example_init(&samples, seed, true, false);
        example_init(&calls, seed, false, true);
        check_parts(&samples.capture, (struct view_options){.mode = MODE_WALL},
                    sampled_ns(&samples.written, MODE_WALL));
        check_parts(&calls.capture, (struct view_options){.threads = seed & 1},
                    traced_ns(&calls.written));
    }
}

TEST(merging_changes_no_record)
{
    for (uint64_t seed = 0; seed < SEEDS; seed++) {
        cleanup(example_deinit) struct example example;
        example_init(&example, seed, seed % 3 != 0, seed % 3 != 1);
        auto_close int fd = memfd_create("merged", MFD_CLOEXEC);
        cleanup(merge_deinit) struct merge merge = {.writer = capture_writer_create(fd, "merged")};
        merge_plan(&merge, &example.capture);
        assert_null(merge_add(&merge, &example.capture));
        assert_null(merge_finish(&merge));
        capture_writer_destroy(merge.writer);
        cleanup(capture_deinit) struct capture merged = {0};
        assert_null(capture_open_recorded(fd, "merged", &merged));

        struct view_options options = {.mode = MODE_WALL};
        struct stream before = {.fd = -1}, after = {.fd = -1};
        export_jsonl(&example.capture, &options, &before);
        export_jsonl(&merged, &options, &after);
        assert_true(before.buffer.size > 0);
        assert_string_equal(buffer_str(&before.buffer).data, buffer_str(&after.buffer).data);
        buffer_deinit(&before.buffer);
        buffer_deinit(&after.buffer);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(what_is_written_is_read),
        cmocka_unit_test(any_prefix_opens_with_all_that_was_flushed),
        cmocka_unit_test(every_view_of_samples_conserves_time),
        cmocka_unit_test(threads_and_time_ranges_add_up_to_the_whole),
        cmocka_unit_test(merging_changes_no_record),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
