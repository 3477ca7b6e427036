/* Samples add up to the CPU clocks, and time that only some samples can find goes to those. */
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
    TICK_NS = 4 * NS_PER_MS,
};

struct recording {
    int fd;
    struct registry registry;
    struct tracker *tracker;
    struct process *process;
    uint64_t now_ns;
    pid_t last_tid;
};

/* The samples in the kernel are and those in user mode are told from gaps by a flag each. */
struct totals {
    uint64_t all_ns, kernel_ns, user_ns, heaviest_ns;
};

static void begin(struct recording *recording, uint64_t period_ns, uint64_t mixed_tick_ns)
{
    *recording =
        (struct recording){memfd_create("capture", 0), .now_ns = clock_now(), .last_tid = getpid()};
    recording->registry.writer = capture_writer_create(recording->fd, "capture");
    recording->tracker = tracker_of(&recording->registry);
    recording->tracker->period_ns = period_ns;
    recording->tracker->mixed_tick_ns = mixed_tick_ns;
    recording->process = process_add(&recording->registry, getpid(), 0, 1);
}

static struct thread *next_thread(struct recording *recording)
{
    recording->now_ns += PERIOD_NS;
    return thread_add(recording->process, ++recording->last_tid, recording->now_ns);
}

static struct observation tick_of(struct recording *recording, struct thread *thread)
{
    return (struct observation){
        .sample = {
            .time_ns = recording->now_ns,
            .thread = thread_identify(thread, "brief", recording->now_ns),
            .stack = decoder_unknown_stack(recording->tracker->decoder, LOSS_RUN_TOO_SHORT).stack}};
}

static struct totals finish(struct recording *recording)
{
    auto_close int fd = recording->fd;
    struct capture_writer *writer = recording->registry.writer;
    registry_finish_threads(&recording->registry, recording->now_ns + PERIOD_NS);
    assert_null(capture_writer_finish(writer, recording->now_ns + PERIOD_NS));
    registry_deinit(&recording->registry);
    capture_writer_destroy(writer);

    cleanup(capture_deinit) struct capture capture = {0};
    assert_null(capture_open_recorded(fd, "capture", &capture));
    cleanup(capture_events_deinit) struct capture_events events = {.capture = &capture};
    struct totals totals = {0};
    for (struct capture_sample sample; capture_next_sample(&events, &sample);) {
        totals.all_ns += sample.weight_ns;
        totals.kernel_ns += sample.flags & SAMPLE_IN_FAULT ? sample.weight_ns : 0;
        totals.user_ns += sample.flags & SAMPLE_IN_GC ? sample.weight_ns : 0;
        totals.heaviest_ns = MAX(totals.heaviest_ns, sample.weight_ns);
    }
    return totals;
}

/* Every fifth thread gets a tick, at which its clock is estimated `stolen_ns` too high. */
static uint64_t total_ns(int64_t stolen_ns)
{
    struct recording recording;
    begin(&recording, PERIOD_NS, 0);
    for (int i = 0; i < THREADS; i++) {
        struct thread *thread = next_thread(&recording);
        cpu_account_add(thread, RUN_NS);
        if (i % 5 == 0) {
            struct observation tick = tick_of(&recording, thread);
            int64_t excess_ns = i < THREADS / 2 ? stolen_ns : 0;
            cpu_account_add(thread, excess_ns);
            cpu_account_write(thread, &tick, PERIOD_NS, 0);
            cpu_account_add(thread, -excess_ns);
        }
        thread_remove(thread, recording.now_ns + RUN_NS);
    }
    return finish(&recording).all_ns;
}

/*
 * A letter is a millisecond of a thread: `u` in user mode, where the perf clock samples it, `k` in
 * the kernel, and `K` in the kernel with a tick. `s` is a long sleep, and a space ends the thread.
 */
static struct totals mixed_totals(const char *script, int rounds)
{
    struct recording recording;
    begin(&recording, NS_PER_MS, TICK_NS);
    struct thread *thread = NULL;
    uint64_t missed_ns = 0;
    for (size_t i = 0; i < rounds * strlen(script); i++) {
        char step = script[i % strlen(script)];
        if (step == ' ') {
            thread_remove(thread, recording.now_ns);
            thread = NULL;
            continue;
        }
        thread = thread ?: next_thread(&recording);
        recording.now_ns += step == 's' ? NS_PER_S : NS_PER_MS;
        if (step == 's')
            continue;
        cpu_account_add(thread, NS_PER_MS);
        missed_ns += step == 'u' ? 0 : NS_PER_MS;
        if (step == 'k')
            continue;
        bool is_tick = step == 'K';
        struct observation tick = tick_of(&recording, thread);
        tick.sample.flags = is_tick ? SAMPLE_IN_FAULT : SAMPLE_IN_GC;
        cpu_account_write_mixed(
            thread, &tick,
            (struct mixed_sample){is_tick ? TICK_NS : NS_PER_MS, 0, missed_ns, is_tick});
        missed_ns = 0;
    }
    return finish(&recording);
}

TEST(test_the_sampled_stand_for_the_others)
{
    assert_int_equal(total_ns(0), THREADS * RUN_NS);
}

TEST(test_a_clock_that_was_estimated_too_high_is_made_up_for)
{
    assert_int_equal(total_ns(20 * NS_PER_MS), THREADS * RUN_NS);
}

/* Each thread borrows for its samples, and by the fourth it no longer counts as brief. */
TEST(test_a_loan_that_is_called_in_is_not_paid_twice)
{
    struct recording recording;
    begin(&recording, NS_PER_MS, 0);
    for (int i = 0; i < THREADS; i++) {
        struct thread *thread = next_thread(&recording);
        for (int sample = 0; i % 4 == 2 && sample < 5; sample++) {
            cpu_account_add(thread, 3 * NS_PER_MS / 5);
            struct observation tick = tick_of(&recording, thread);
            cpu_account_write(thread, &tick, NS_PER_MS, 0);
        }
        cpu_account_add(thread, i % 4 == 2 ? 0 : 3 * NS_PER_MS);
        thread_remove(thread, recording.now_ns + RUN_NS);
    }
    assert_int_equal(finish(&recording).all_ns, THREADS * 3 * NS_PER_MS);
}

TEST(test_short_threads_that_meet_a_tick_stand_for_those_that_do_not)
{
    struct totals totals = mixed_totals("Kuuuuu kuuuuu kuuuuu kuuuuu ", 25);
    assert_int_equal(totals.all_ns, 600 * NS_PER_MS);
    assert_int_equal(totals.kernel_ns, 100 * NS_PER_MS);
}

TEST(test_so_they_do_if_the_ticks_are_too_rare)
{
    struct totals totals = mixed_totals("kKuuuu kkuuuu kkuuuu kkuuuu ", 25);
    assert_int_equal(totals.all_ns, 600 * NS_PER_MS);
    assert_int_equal(totals.kernel_ns, 200 * NS_PER_MS);
}

TEST(test_time_that_the_ticks_keep_missing_is_a_gap)
{
    struct totals totals = mixed_totals("kuu ", 200);
    assert_int_equal(totals.all_ns, 600 * NS_PER_MS);
    assert_int_equal(totals.user_ns, 400 * NS_PER_MS + 8 * TICK_NS);
}

TEST(test_a_thread_that_lives_long_pays_for_no_other)
{
    struct totals totals = mixed_totals("Kuuuuu kkkuuus ", 1);
    assert_int_equal(totals.all_ns, 12 * NS_PER_MS);
    assert_int_equal(totals.kernel_ns, NS_PER_MS);
}

TEST(test_a_long_thread_has_its_time_in_the_kernel_in_its_ticks)
{
    struct totals totals = mixed_totals("Kuuukuuukuuukuuukuuukuuu", 50);
    assert_int_equal(totals.all_ns, 1200 * NS_PER_MS);
    assert_int_equal(totals.kernel_ns, 300 * NS_PER_MS);
}

TEST(test_no_sample_gets_all_the_time_that_was_missed)
{
    struct totals one_tick = mixed_totals("kuuukuuukuuukuuukuuukuuukuuukuuukuuukuuuKuuu", 1);
    assert_int_equal(one_tick.all_ns, 44 * NS_PER_MS);
    assert_int_equal(one_tick.heaviest_ns, TICK_NS);
    struct totals no_tick = mixed_totals("kuuu", 11);
    assert_int_equal(no_tick.all_ns, 44 * NS_PER_MS);
    assert_int_equal(no_tick.heaviest_ns, NS_PER_MS);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_the_sampled_stand_for_the_others),
        cmocka_unit_test(test_a_clock_that_was_estimated_too_high_is_made_up_for),
        cmocka_unit_test(test_a_loan_that_is_called_in_is_not_paid_twice),
        cmocka_unit_test(test_short_threads_that_meet_a_tick_stand_for_those_that_do_not),
        cmocka_unit_test(test_so_they_do_if_the_ticks_are_too_rare),
        cmocka_unit_test(test_time_that_the_ticks_keep_missing_is_a_gap),
        cmocka_unit_test(test_a_thread_that_lives_long_pays_for_no_other),
        cmocka_unit_test(test_a_long_thread_has_its_time_in_the_kernel_in_its_ticks),
        cmocka_unit_test(test_no_sample_gets_all_the_time_that_was_missed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
