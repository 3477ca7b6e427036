/* The samples of brief threads add up to their CPU clocks. */
#include <sys/mman.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "capture/read/reader.h"
#include "sample/cpu_account.h"
#include "unit.h"

enum {
    PERIOD_NS = 25 * NS_PER_MS,
    RUN_NS = 5 * NS_PER_MS,
    THREADS = 100,
};

/* Every fifth thread gets a tick, at which its clock is estimated `stolen_ns` too high. */
static uint64_t total_ns(int64_t stolen_ns)
{
    auto_close int fd = memfd_create("capture", 0);
    struct capture_writer *writer = capture_writer_create(fd, "capture");
    struct registry registry = {.writer = writer};
    struct tracker *tracker = tracker_of(&registry);
    tracker->period_ns = PERIOD_NS;
    struct process *process = process_add(&registry, getpid(), 0, 1);
    uint64_t now_ns = clock_now();
    for (int i = 0; i < THREADS; i++, now_ns += PERIOD_NS) {
        struct thread *thread = thread_add(process, getpid() + 1 + i, now_ns);
        cpu_account_add(thread, RUN_NS);
        if (i % 5 == 0) {
            struct observation tick = {
                .sample = {.time_ns = now_ns,
                           .thread = thread_identify(thread, "brief", now_ns),
                           .stack =
                               decoder_unknown_stack(tracker->decoder, LOSS_RUN_TOO_SHORT).stack}};
            int64_t excess_ns = i < THREADS / 2 ? stolen_ns : 0;
            cpu_account_add(thread, excess_ns);
            cpu_account_write(thread, &tick, PERIOD_NS, 0);
            cpu_account_add(thread, -excess_ns);
        }
        thread_remove(thread, now_ns + RUN_NS);
    }
    registry_finish_threads(&registry, now_ns);
    assert_null(capture_writer_finish(writer, now_ns));
    registry_deinit(&registry);
    capture_writer_destroy(writer);

    cleanup(capture_deinit) struct capture capture = {0};
    assert_null(capture_open_recorded(fd, "capture", &capture));
    cleanup(capture_events_deinit) struct capture_events events = {.capture = &capture};
    uint64_t sum_ns = 0;
    for (struct capture_sample sample; capture_next_sample(&events, &sample);)
        sum_ns += sample.weight_ns;
    return sum_ns;
}

TEST(test_the_sampled_stand_for_the_others)
{
    assert_int_equal(total_ns(0), THREADS * RUN_NS);
}

TEST(test_a_clock_that_was_estimated_too_high_is_made_up_for)
{
    assert_int_equal(total_ns(20 * NS_PER_MS), THREADS * RUN_NS);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_the_sampled_stand_for_the_others),
        cmocka_unit_test(test_a_clock_that_was_estimated_too_high_is_made_up_for),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
