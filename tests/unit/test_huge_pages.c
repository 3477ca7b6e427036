/* Huge pages go to the line that touches them, though later samples are what finds them. */
#include <ctype.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "recorder.h"
#include "sample/faults.h"
#include "unit.h"

enum {
    LINES = 3,
    HUGE_PAGES = 10 * 512,
};

/*
 * Each character of `samples` is one, a millisecond after the last. The letters a and b are lines
 * of one function, and c is in another. A capital has caught the kernel in a fault. Each of them
 * finds the same amount, and a dot finds nothing. `expected` says how many such amounts each line
 * must get.
 */
static void check(const char *samples, bool is_in_interpreter, const uint64_t expected[LINES])
{
    cleanup(recorder_deinit) struct recorder recorder;
    recorder_init(&recorder, getpid());
    uint64_t now_ns = clock_now();
    thread_identify(recorder.thread, "toucher", now_ns);
    struct process *process = recorder.thread->process;
    struct interpreter own_code = {
        .module = address_space_find(&process->space, (uintptr_t)check)->module};
    interpreter_assign(&process->interpreter, &own_code);
    stack_id stacks[LINES];
    for (uint32_t line = 0; line < LINES; line++) {
        struct capture_frame frame = {.kind = FRAME_PYTHON, .line = line + 1};
        frame_id id = capture_add_frame(recorder.writer, &frame);
        stacks[line] = capture_add_stack(recorder.writer, &id, 1);
    }
    for (const char *letter = samples; *letter; letter++) {
        int line = *letter == '.' ? 0 : tolower(*letter) - 'a';
        struct python_entry frame = {.value = line == 2 ? 2 : 1, .kind = PYTHON_FRAME};
        struct snapshot snapshot = {.python = &frame, .python_count = 1};
        snapshot.registers.value[REGISTER_PC] = is_in_interpreter ? (uintptr_t)check : 0;
        struct touching_sample sample = {
            .time_ns = now_ns += NS_PER_MS,
            .touched.in_huge = *letter == '.' ? 0 : HUGE_PAGES,
            .stack = stacks[line],
            .snapshot = &snapshot,
            .is_in_fault = isupper(*letter),
        };
        faults_write_touched(recorder.thread, &sample);
    }
    registry_finish_threads(&recorder.registry, now_ns);
    recorder_finish(&recorder);

    for (size_t line = 0; line < LINES; line++) {
        cleanup(capture_events_deinit) struct capture_events events = {.capture =
                                                                           &recorder.capture};
        uint64_t bytes = 0;
        for (struct capture_value value; capture_next_value(&events, &value);)
            bytes += value.stack == stacks[line] ? value.amount : 0;
        assert_int_equal(bytes, expected[line] * HUGE_PAGES * (uint64_t)getpagesize());
    }
}

TEST(a_loop_gives_its_first_pages_to_the_line_that_is_caught_later)
{
    check("aaaBba", true, (uint64_t[]){0, 6, 0});
    check("aB", true, (uint64_t[]){0, 2, 0});
}

TEST(other_work_before_the_line_that_is_caught_keeps_its_pages)
{
    check("aaaBbb", false, (uint64_t[]){3, 3, 0});
    check("ccaB", true, (uint64_t[]){0, 1, 3});
    check("aa.Ba", true, (uint64_t[]){2, 2, 0});
}

TEST(no_page_is_lost_if_no_fault_is_caught)
{
    check("aab", true, (uint64_t[]){3, 0, 0});
    check("aaaaaaaaaaaaaaaaaaaab.c", true, (uint64_t[]){21, 0, 1});
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_loop_gives_its_first_pages_to_the_line_that_is_caught_later),
        cmocka_unit_test(other_work_before_the_line_that_is_caught_keeps_its_pages),
        cmocka_unit_test(no_page_is_lost_if_no_fault_is_caught),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
