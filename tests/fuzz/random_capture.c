#include "random_capture.h"

#include <sys/mman.h>

#include "base/cleanup.h"
#include "capture/write/track.h"
#include "dice.h"

enum {
    FRAME_COUNT = 10,
    START_NS = 1000000,
};

struct author {
    struct random_capture *out;
    struct capture_writer *writer;
    struct dice dice;
    uint64_t now_ns;
    struct capture_frame frames[FRAME_COUNT];
    frame_id ids[FRAME_COUNT];
    uint32_t depths[RANDOM_THREADS + 1]; /* open calls */
};

static string_id text(struct author *author, const char *contents)
{
    return capture_add_string(author->writer, str_from(contents));
}

static void define_frames(struct author *author)
{
    static const char *const python[] = {"<module>", "main", "Handle._run", "caf\xc3\xa9;\"x\"\n"};
    static const char *const native[] = {"_PyEval_EvalFrameDefault", "PyObject_Call", "take_gil",
                                         "crc<int>"};
    static const char *const files[] = {"/none/app.py", "/none/asyncio/events.py", "<frozen os>"};
    struct capture_module module = {MODULE_INTERPRETER, .path = text(author, "/none/python3")};
    module_id interpreter = capture_add_module(author->writer, &module);
    module = (struct capture_module){.path = text(author, "/none/fast.so")};
    module_id extension = capture_add_module(author->writer, &module);

    for (int i = 0; i < FRAME_COUNT; i++) {
        struct capture_frame *frame = &author->frames[i];
        /* The first are of each kind in turn. */
        frame->kind = i < FRAME_KIND_COUNT ? (uint32_t)i : (uint32_t)roll(&author->dice, 2);
        if (frame->kind == FRAME_PYTHON) {
            frame->name = text(author, PICK(&author->dice, python));
            frame->file = text(author, PICK(&author->dice, files));
            frame->first_line = 1 + (uint32_t)roll(&author->dice, 3);
            frame->line = frame->first_line + (uint32_t)roll(&author->dice, 3);
        } else {
            const char *name = PICK(&author->dice, native);
            frame->name = text(author, name);
            frame->flags = frame->kind == FRAME_NATIVE && name == native[0] ? FRAME_EVAL : 0;
            frame->module = name == native[3] ? extension : interpreter;
            frame->address = roll(&author->dice, UINT64_MAX) >> roll(&author->dice, 64);
        }
        author->ids[i] = capture_add_frame(author->writer, frame);
    }
    struct capture_module_symbols symbols = {SYMBOLS_EXPORTS, .problem = text(author, "stripped")};
    capture_set_module_symbols(author->writer, extension, &symbols);
    capture_set_patches(author->writer, &(struct capture_patches){extension, 2, 1});
    capture_add_unpatched(author->writer, &(struct capture_unpatched){extension, 1, 2});
}

static void define_threads(struct author *author)
{
    struct capture_session session = {.start_ns = START_NS, .wall_offset_ns = 1 << 30};
    session.backend = text(author, author->out->has_calls ? "agent" : "bpf");
    session.kind = author->out->has_calls ? CAPTURE_TRACED : CAPTURE_SAMPLED;
    session.period_ns = author->out->has_samples ? 1000 : 0;
    capture_set_session(author->writer, &session);
    process_id process = 0;
    for (uint32_t i = 1; i <= RANDOM_THREADS; i++) {
        if (i % 2) {
            struct capture_process facts = {100 + i, 101, .command = text(author, "python")};
            facts.python_version = text(author, i == 1 ? "3.13.1" : "3.14.0t");
            facts.rank = i;
            process = capture_put_process(author->writer, 0, &facts);
        }
        capture_put_thread(author->writer, 0,
                           &(struct capture_thread){process, 100 + i, text(author, "worker")});
    }
    capture_add_note(author->writer, "a note");
    capture_add_loss(author->writer, LOSS_RING_FULL, 3);
}

static thread_id any_thread(struct author *author)
{
    return 1 + (thread_id)roll(&author->dice, RANDOM_THREADS);
}

/* Of any size from a nanosecond to a few seconds, so that varints of each length occur. */
static uint64_t any_duration(struct author *author)
{
    return 1 + roll(&author->dice, UINT64_C(1) << roll(&author->dice, 32));
}

static stack_id any_stack(struct author *author, struct written_sample *written)
{
    frame_id ids[RANDOM_DEPTH];
    written->depth = 1 + roll(&author->dice, RANDOM_DEPTH);
    for (size_t i = 0; i < written->depth; i++) {
        size_t index = roll(&author->dice, FRAME_COUNT);
        written->frames[i] = author->frames[index];
        ids[i] = author->ids[index];
    }
    return capture_add_stack(author->writer, ids, written->depth);
}

static void add_sample(struct author *author)
{
    struct written_sample written = {
        .sample = {.time_ns = author->now_ns, .weight_ns = any_duration(author)}};
    struct capture_sample *sample = &written.sample;
    sample->thread = any_thread(author);
    sample->stack = any_stack(author, &written);
    sample->state = (uint32_t)roll(&author->dice, STATE_COUNT);
    sample->flags = (uint32_t)roll(&author->dice, 2 * SAMPLE_IN_FAULT);
    sample->syscall = sample->state == STATE_CPU ? 0 : text(author, "futex");
    capture_add_sample(author->writer, sample);
    vector_push(&author->out->samples, written);
    author->now_ns += sample->weight_ns;
}

static void add_event(struct author *author)
{
    static const struct {
        const char *name;
        struct {
            const char *name;
            enum field_type type;
        } fields[4];
    } kinds[] = {
        {"gc", {{"generation", FIELD_INTEGER}, {"collected", FIELD_INTEGER}}},
        {"import", {{"module", FIELD_STRING}, {"found", FIELD_BOOLEAN}}},
        {"schedule", {{"preempted", FIELD_BOOLEAN}}},
        {"span", {{"label", FIELD_STRING}, {"other", FIELD_THREAD}}},
        {"task_step",
         {{"task", FIELD_STRING},
          {"function", FIELD_STRING},
          {"cpu_ns", FIELD_INTEGER},
          {"ready_ns", FIELD_INTEGER}}},
        {"task_wait",
         {{"task", FIELD_STRING}, {"awaited_by", FIELD_STRING}, {"await_stack", FIELD_STACK}}},
    };
    __auto_type kind = &PICK(&author->dice, kinds);
    struct capture_event event = {author->now_ns, any_duration(author), .field_count = 0};
    event.name = text(author, kind->name);
    event.thread = any_thread(author);
    event.stack = any_stack(author, &(struct written_sample){0});
    for (size_t i = 0; i < ARRAY_SIZE(kind->fields) && kind->fields[i].name; i++) {
        enum field_type type = kind->fields[i].type;
        int64_t value = type == FIELD_INTEGER ? (int64_t)roll(&author->dice, 4) - 1 : 1;
        event.fields[event.field_count++] =
            (struct capture_field){text(author, kind->fields[i].name), type, value};
    }
    capture_add_event(author->writer, &event);
    vector_push(&author->out->events, event);
    author->now_ns += event.duration_ns;
}

static void add_call_record(struct author *author, thread_id thread, bool must_exit)
{
    struct capture_track *track = capture_track(author->writer, thread);
    struct call_record record = {.time_ns = author->now_ns += any_duration(author)};
    struct str value = str_from("'a value'");
    uint64_t variant = roll(&author->dice, 4), choice = roll(&author->dice, 8);
    if (!must_exit && (!author->depths[thread] || choice < 3)) {
        record.kind = CALL_ENTRY;
        author->depths[thread]++;
        record.frame = PICK(&author->dice, author->ids);
        record.inherited = variant == 0;
        if (record.inherited)
            capture_enter_inherited(track, record.time_ns, record.frame);
        else if (variant == 1)
            capture_enter_with(track, record.time_ns, record.frame, &value, 1);
        else
            capture_enter(track, record.time_ns, record.frame);
    } else if (must_exit || choice < 6) {
        record.kind = CALL_EXIT;
        author->depths[thread]--;
        record.ending = variant == 3 ? CALL_RETURNED : (enum call_ending)variant;
        if (variant == 3)
            capture_exit_with(track, record.time_ns, value);
        else if (record.ending == CALL_RETURNED)
            capture_exit(track, record.time_ns);
        else
            capture_exit_as(track, record.time_ns, record.ending);
    } else if (choice == 6) {
        record.kind = CALL_LINE;
        capture_mark_line(track, record.time_ns, record.line = 1 + (uint32_t)variant);
    } else {
        record.kind = CALL_LOST;
        capture_mark_lost(track, record.time_ns, record.lost = 1 + variant);
    }
    vector_push(&author->out->records[thread], record);
}

static void flush(struct author *author, bool is_last)
{
    struct random_capture *out = author->out;
    if ((is_last ? capture_writer_finish : capture_writer_flush)(author->writer, author->now_ns))
        abort();
    vector_push(&out->flushes, (struct written_flush){(uint64_t)lseek(out->fd, 0, SEEK_CUR),
                                                      out->samples.size, out->events.size});
}

void random_capture_write(struct random_capture *capture)
{
    capture->fd = memfd_create("capture", MFD_CLOEXEC);
    struct author author = {capture, capture_writer_create(capture->fd, "memory"),
                            .dice = {.seed = capture->seed}, .now_ns = START_NS};
    define_threads(&author);
    define_frames(&author);
    for (unsigned round = 0; round < capture->rounds; round++) {
        for (int i = 0; i < 12 && capture->has_samples; i++)
            add_sample(&author);
        for (int i = 0; i < 24 && capture->has_calls; i++)
            add_call_record(&author, any_thread(&author), false);
        for (int i = 0; i < 6; i++)
            add_event(&author);
        flush(&author, false);
    }
    for (thread_id thread = 1; thread <= RANDOM_THREADS && capture->has_calls; thread++) {
        while (author.depths[thread])
            add_call_record(&author, thread, true);
    }
    flush(&author, true);
    capture_writer_destroy(author.writer);
}

void random_capture_deinit(struct random_capture *capture)
{
    cleanup_close(&capture->fd);
    vector_deinit(&capture->samples);
    vector_deinit(&capture->events);
    vector_deinit(&capture->flushes);
    for (thread_id thread = 1; thread <= RANDOM_THREADS; thread++)
        vector_deinit(&capture->records[thread]);
}
