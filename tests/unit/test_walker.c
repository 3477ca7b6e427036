/* Runs the Python walker on a made-up interpreter in this program's memory, whole and damaged. */
#include <unistd.h>

#include "base/cleanup.h"
#include "cpython/layout.h"
#include "recorder.h"
#include "unit.h"

enum {
    THREAD_POINTER = 0x7777000,
    OBJECT_SIZE = 512,
    BYTECODE_UNITS = 8,
};

#define MISSING "[Python frames missing]"

static struct recorder recorder;
static struct python_layout layout;
static uint8_t *arena, *interpreter, *thread_state;
static size_t arena_used;

static uint8_t *allocate(size_t size)
{
    arena_used += size;
    return arena + arena_used - size;
}

static void set(uint8_t *object, uint32_t offset, uint64_t value, size_t size)
{
    memcpy(object + offset, &value, size);
}

static void point(uint8_t *object, uint32_t offset, const void *target)
{
    set(object, offset, (uintptr_t)target, sizeof target);
}

static void write_string(uint8_t *string, const char *text)
{
    set(string, layout.string_length, strlen(text), 8);
    set(string, layout.string_hash, UINT64_MAX, 8);
    set(string, layout.string_state,
        1u << layout.string_kind_bit | 1u << layout.string_compact_bit |
            1u << layout.string_ascii_bit,
        4);
    memcpy(string + layout.string_ascii_data, text, strlen(text) + 1);
}

/* Its name is the object right after it. */
static uint8_t *make_code(const char *name)
{
    uint8_t *code = allocate(OBJECT_SIZE), *string = allocate(OBJECT_SIZE);
    write_string(string, name);
    point(code, layout.code_name, string);
    point(code, layout.code_file, string);
    point(code, layout.code_lines, allocate(OBJECT_SIZE));
    set(code, layout.code_units, BYTECODE_UNITS, 8);
    return code;
}

/* Without code, an entry frame. */
static uint8_t *push(const uint8_t *code)
{
    uint8_t *frame = allocate(PYTHON_FRAME_HEAD);
    memcpy(frame + layout.frame_previous, thread_state + layout.thread_frame, 8);
    point(thread_state, layout.thread_frame, frame);
    point(frame, layout.frame_code, code);
    point(frame, layout.frame_instruction, code ? code + layout.code_bytecode : NULL);
    set(frame, layout.frame_owner, code ? 0 : 3, 1);
    return frame;
}

static int set_up(void **state __attribute__((unused)))
{
    arena = xcalloc(1, 8 << 20);
    arena_used = 0;
    assert_null(python_layout_for(architecture_host(), 13, false, NULL, &layout,
                                  &(struct object_layout){0}));
    uint8_t *runtime = allocate(16384);
    interpreter = allocate(16384);
    thread_state = allocate(OBJECT_SIZE);
    point(runtime, layout.runtime_interpreters, interpreter);
    point(interpreter, layout.interpreter_threads, thread_state);
    point(thread_state, layout.thread_interpreter, interpreter);
    set(thread_state, layout.thread_pthread, THREAD_POINTER, 8);
    push(NULL);

    recorder_init(&recorder, getpid());
    struct interpreter *found = &recorder.thread->process->interpreter;
    *found = (struct interpreter){.process = {.runtime = (uintptr_t)runtime, .layout = layout},
                                  .is_live = true};
    assert_true(python_process_size_heads(&found->process));
    return 0;
}

static int tear_down(void **state __attribute__((unused)))
{
    recorder_deinit(&recorder);
    free(arena);
    return 0;
}

static struct decoded walk(void)
{
    recorder_copy(&recorder, &(struct registers){.thread_pointer = THREAD_POINTER});
    return recorder_decode(&recorder);
}

static void expect(struct decoded decoded, const char *expected, enum loss_cause loss)
{
    if (!recorder.capture.path)
        recorder_finish(&recorder);
    auto_free char *text = recorder_stack(&recorder, decoded.stack, ~0u);
    assert_string_equal(text, expected);
    assert_int_equal(decoded.loss, loss);
}

TEST(code_is_not_known_by_its_addresses_alone)
{
    uint8_t *code = make_code("first");
    push(code);
    struct decoded first = walk();
    write_string(code + OBJECT_SIZE, "other");
    struct decoded other = walk();
    write_string(code + OBJECT_SIZE, "third");
    set(code, layout.code_version, 1, 4);
    struct decoded third = walk();
    write_string(code + OBJECT_SIZE, "later");
    set(code, layout.code_version, 2, 4);
    expect(walk(), "later", LOSS_NONE);
    expect(first, "first", LOSS_NONE);
    expect(other, "other", LOSS_NONE);
    expect(third, "third", LOSS_NONE);
}

static void put_many(struct buffer *text, const char *part, int count)
{
    while (count-- > 0)
        buffer_printf(text, "%s", part);
}

TEST(the_depth_limit_is_exact)
{
    uint8_t *code = make_code("f");
    push(make_code("root"));
    for (int i = 1; i < PYTHON_DEPTH_LIMIT; i++)
        push(code);
    struct decoded at_limit = walk();
    push(make_code("leaf"));
    struct decoded past_limit = walk();

    cleanup(buffer_deinit) struct buffer text = {0};
    put_many(&text, "root", 1);
    put_many(&text, ";f", PYTHON_DEPTH_LIMIT - 1);
    expect(at_limit, buffer_str(&text).data, LOSS_NONE);
    text.size = strlen("root");
    put_many(&text, ";f", 256);
    put_many(&text, ";[depth limit]", 1);
    put_many(&text, ";f", PYTHON_DEPTH_LIMIT - 513);
    put_many(&text, ";leaf", 1);
    expect(past_limit, buffer_str(&text).data, LOSS_DEPTH_LIMIT);
}

TEST(a_cycle_of_frames_ends_in_a_gap)
{
    uint8_t *frame = push(make_code("f"));
    point(frame, layout.frame_previous, frame);
    cleanup(buffer_deinit) struct buffer text = {0};
    put_many(&text, "[depth limit]", 1);
    put_many(&text, ";f", PYTHON_DEPTH_LIMIT - 512);
    expect(walk(), buffer_str(&text).data, LOSS_DEPTH_LIMIT);
}

TEST(a_cycle_of_threads_ends)
{
    uint8_t *other = allocate(OBJECT_SIZE);
    point(thread_state, layout.thread_next, other);
    point(other, layout.thread_next, other);
    push(make_code("f"));
    expect(walk(), "f", LOSS_NONE);
}

static void add_state(uint64_t thread_pointer)
{
    uint8_t *added = allocate(OBJECT_SIZE);
    memcpy(added + layout.thread_next, interpreter + layout.interpreter_threads, 8);
    point(interpreter, layout.interpreter_threads, added);
    point(added, layout.thread_interpreter, interpreter);
    set(added, layout.thread_pthread, thread_pointer, 8);
}

/* The newest state is either this thread's, before its first frame, or one that it has made. */
TEST(only_a_second_search_goes_far_past_a_state_without_frames)
{
    push(make_code("creator"));
    for (uint64_t other = 1; other <= 1000; other++)
        add_state(other);
    add_state(THREAD_POINTER);
    walk();
    assert_in_range(recorder.outside.walk_steps, 1, 200);
    expect(walk(), "creator", LOSS_NONE);
}

TEST(frames_that_lead_nowhere_are_not_believed)
{
    set(push(make_code("lost")), layout.frame_previous, 0x10, 8);
    push(NULL);
    push(make_code("kept"));
    expect(walk(), MISSING ";kept", LOSS_PYTHON_CHANGING);
}

TEST(an_absurd_length_loses_one_name)
{
    push(make_code("outer"));
    uint8_t *code = make_code("f");
    set(code + OBJECT_SIZE, layout.string_length, UINT64_C(1) << 62, 8);
    push(code);
    push(make_code("inner"));
    expect(walk(), "outer;" MISSING ";inner", LOSS_CODE_UNREADABLE);
}

#define WITH_INTERPRETER(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        WITH_INTERPRETER(code_is_not_known_by_its_addresses_alone),
        WITH_INTERPRETER(the_depth_limit_is_exact),
        WITH_INTERPRETER(a_cycle_of_frames_ends_in_a_gap),
        WITH_INTERPRETER(a_cycle_of_threads_ends),
        WITH_INTERPRETER(only_a_second_search_goes_far_past_a_state_without_frames),
        WITH_INTERPRETER(frames_that_lead_nowhere_are_not_believed),
        WITH_INTERPRETER(an_absurd_length_loses_one_name),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
