#include <sys/mman.h>

#include "base/cleanup.h"
#include "capture/read/reader.h"
#include "capture/write/writer.h"
#include "unit.h"

static frame_id add(struct capture_writer *writer, uint32_t kind, uint32_t flags, const char *name)
{
    string_id id = capture_add_string(writer, str_from(name));
    return capture_add_frame(writer,
                             &(struct capture_frame){.kind = kind, .flags = flags, .name = id});
}

enum {
    EVAL = 1,
    MAIN,
    CALLEE,
    GAP,
    WRAPPER,
    BODY,
};

/* Writes one sample, of the stack `frames`, which ends with 0. */
static int record(const frame_id *frames)
{
    int fd = memfd_create("capture", MFD_CLOEXEC);
    struct capture_writer *writer = capture_writer_create(fd, "capture");
    add(writer, FRAME_NATIVE, FRAME_EVAL, "eval");
    add(writer, FRAME_PYTHON, 0, "main");
    add(writer, FRAME_NATIVE, 0, "callee");
    add(writer, FRAME_GAP, 0, "gap");
    add(writer, FRAME_NATIVE, 0, "wrapper");
    add(writer, FRAME_NATIVE, 0, "body");
    size_t count = 0;
    while (frames[count])
        count++;
    process_id process = capture_put_process(writer, 0, &(struct capture_process){0});
    struct capture_sample sample = {.stack = capture_add_stack(writer, frames, count)};
    sample.thread = capture_put_thread(writer, 0, &(struct capture_thread){.process = process});
    capture_add_sample(writer, &sample);
    assert_null(capture_writer_finish(writer, 1));
    capture_writer_destroy(writer);
    return fd;
}

static void run_pass(int fd, const char *inlined_name)
{
    cleanup(capture_deinit) struct capture capture = {0};
    assert_null(capture_open_recorded(fd, "capture", &capture));
    struct capture_writer *writer = capture_writer_resume(fd, &capture);
    assert_int_equal(add(writer, FRAME_NATIVE, 0, "callee"), CALLEE);
    frame_id inlined = add(writer, FRAME_NATIVE, FRAME_INLINED, inlined_name);
    capture_replace_frame(writer, EVAL, (frame_id[]){EVAL, inlined}, 2);
    capture_replace_frame(writer, CALLEE, (frame_id[]){CALLEE, inlined}, 2);
    frame_id wrapper = add(writer, FRAME_NATIVE, 2 * FRAME_WRAPPING_UNIT, "m.f");
    frame_id body = add(writer, FRAME_NATIVE, FRAME_WRAPPING_UNIT, "m.f");
    capture_replace_frame(writer, WRAPPER, &wrapper, 1);
    capture_replace_frame(writer, BODY, &body, 1);
    assert_null(capture_writer_flush(writer, 1));
    capture_writer_destroy(writer);
}

static void assert_shown(const char *leaf_first, const frame_id *frames)
{
    auto_close int fd = record(frames);
    run_pass(fd, "superseded");
    run_pass(fd, "inlined");

    auto_free char *path = xasprintf("/proc/self/fd/%d", fd);
    cleanup(capture_deinit) struct capture capture = {0};
    assert_null(capture_open(path, &capture));
    assert_true(capture.complete);
    cleanup(capture_events_deinit) struct capture_events events = {.capture = &capture};
    struct capture_sample sample;
    assert_true(capture_next_sample(&events, &sample));
    cleanup(buffer_deinit) struct buffer names = {0};
    for (stack_id id = sample.stack; id; id = capture.stacks.data[id].parent) {
        assert_true(capture.stacks.data[id].parent < id);
        string_id name = capture.frames.data[capture.stacks.data[id].frame].name;
        buffer_printf(&names, "%s%s", names.size ? "<" : "", capture_string(&capture, name).data);
    }
    assert_string_equal(buffer_str(&names).data, leaf_first);
}

#define ASSERT_SHOWN(leaf_first, ...) assert_shown(leaf_first, (frame_id[]){__VA_ARGS__, 0})

TEST(python_frames_come_before_what_is_inlined_into_their_eval_frame)
{
    ASSERT_SHOWN("inlined<eval", EVAL);
    ASSERT_SHOWN("inlined<main<main<eval", EVAL, MAIN, MAIN);
    ASSERT_SHOWN("inlined<callee<inlined<main<eval", EVAL, MAIN, CALLEE);
    ASSERT_SHOWN("inlined<main<eval<inlined<main<eval", EVAL, MAIN, EVAL, MAIN);
    ASSERT_SHOWN("main<inlined<callee", CALLEE, MAIN);
}

TEST(nothing_is_carried_across_a_gap)
{
    ASSERT_SHOWN("main<gap<main<eval", EVAL, MAIN, GAP, MAIN);
}

TEST(a_wrapper_gives_way_to_its_body_but_recursion_stays)
{
    ASSERT_SHOWN("m.f", WRAPPER, BODY);
    ASSERT_SHOWN("inlined<callee<m.f", WRAPPER, CALLEE);
    ASSERT_SHOWN("m.f<m.f", WRAPPER, WRAPPER);
    ASSERT_SHOWN("m.f<m.f", WRAPPER, BODY, WRAPPER, BODY);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(python_frames_come_before_what_is_inlined_into_their_eval_frame),
        cmocka_unit_test(nothing_is_carried_across_a_gap),
        cmocka_unit_test(a_wrapper_gives_way_to_its_body_but_recursion_stays),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
