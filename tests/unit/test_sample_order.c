#include <sys/mman.h>

#include "analysis/time/sample_order.h"
#include "base/cleanup.h"
#include "capture/write/writer.h"
#include "unit.h"

/* The second thread is too large for a batch, and the last two do not fit in one together. */
static const uint64_t counts[] = {0, 10, 1200000, 300000, 300000};

/* Each ten samples are in falling order. */
static void write_example(int fd)
{
    struct capture_writer *writer = capture_writer_create(fd, "example");
    process_id process = capture_put_process(writer, 0, &(struct capture_process){.pid = 7});
    for (thread_id id = 1; id < ARRAY_SIZE(counts); id++)
        capture_put_thread(writer, 0, &(struct capture_thread){process, id, 0});
    for (uint64_t n = 0; n < counts[2]; n++) {
        for (thread_id id = 1; id < ARRAY_SIZE(counts); id++) {
            struct capture_sample sample = {.time_ns = n / 10 * 10 + 9 - n % 10, .thread = id};
            if (n < counts[id])
                capture_add_sample(writer, &sample);
        }
    }
    assert_null(capture_writer_finish(writer, 0));
    capture_writer_destroy(writer);
}

TEST(every_sample_comes_once_and_in_order_however_many_there_are)
{
    auto_close int fd = memfd_create("capture", MFD_CLOEXEC);
    write_example(fd);
    cleanup(capture_deinit) struct capture capture;
    assert_null(capture_open_recorded(fd, "example", &capture));
    struct view_options options = {0};
    cleanup(view_deinit) struct view view;
    view_init(&view, &capture, &options);
    cleanup(sample_order_deinit) struct sample_order order;
    sample_order_init(&order, &view);

    const thread_id passes[] = {1, 2, 2, 3, 4, 4};
    for (size_t i = 0; i < ARRAY_SIZE(passes); i++) {
        sample_order_start(&order, passes[i]);
        uint64_t n = 0;
        for (const struct capture_sample *sample; (sample = sample_order_next(&order)); n++)
            assert_true(sample->thread == passes[i] && sample->time_ns == n);
        assert_int_equal(n, counts[passes[i]]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_sample_comes_once_and_in_order_however_many_there_are),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
