#include "recorder.h"

#include <sys/mman.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "unit.h"

void recorder_init(struct recorder *recorder, pid_t pid)
{
    *recorder = (struct recorder){.fd = memfd_create("capture", 0)};
    recorder->writer = capture_writer_create(recorder->fd, "memory");
    recorder->registry.writer = recorder->writer;
    recorder->outside.tracker = recorder->tracker = tracker_of(&recorder->registry);
    struct process *process = process_add(&recorder->registry, pid, 0, 1);
    recorder->thread = thread_add(process, pid, 0);
    process_read(process);
    tracker_update_python(recorder->tracker, process, 0);
}

void recorder_deinit(struct recorder *recorder)
{
    capture_deinit(&recorder->capture);
    outside_deinit(&recorder->outside);
    registry_deinit(&recorder->registry);
    capture_writer_destroy(recorder->writer);
    close(recorder->fd);
}

void recorder_copy(struct recorder *recorder, const struct registers *registers)
{
    outside_prepare(&recorder->outside, recorder->thread, clock_now());
    outside_copy(&recorder->outside, recorder->thread, registers);
}

struct decoded recorder_decode(struct recorder *recorder)
{
    return outside_decode(&recorder->outside, recorder->thread, clock_now());
}

void recorder_finish(struct recorder *recorder)
{
    auto_free char *path = xasprintf("/proc/self/fd/%d", recorder->fd);
    assert_null(capture_writer_finish(recorder->writer, 0));
    assert_null(capture_open(path, &recorder->capture));
}

char *recorder_stack(const struct recorder *recorder, stack_id stack, unsigned kinds)
{
    const struct capture *capture = &recorder->capture;
    VECTOR(string_id) names = {0};
    for (; stack; stack = capture->stacks.data[stack].parent) {
        const struct capture_frame *frame =
            &capture->frames.data[capture->stacks.data[stack].frame];
        if (kinds & 1u << frame->kind)
            vector_push(&names, frame->name);
    }
    struct buffer text = {0};
    for (size_t i = names.size; i-- > 0;)
        buffer_printf(&text, "%s%s", capture_string(capture, names.data[i]).data, i ? ";" : "");
    vector_deinit(&names);
    buffer_str(&text);
    return (char *)text.data;
}
