/* Which frames only start a program or pass a call along, and so do no work of their own. */
#pragma once

#include "capture/read/reader.h"

enum plumbing {
    PLUMBING_NONE,
    PLUMBING_ALWAYS,
    PLUMBING_AT_ROOT, /* only if nothing but plumbing comes before it: `clone` is also real work */
};

enum plumbing plumbing_classify(const struct capture *capture, const struct capture_frame *frame);

/* For a frame at the root: whether it is on the way to the function that the thread was given. */
bool plumbing_starts_thread(const struct capture *capture, const struct capture_frame *frame);

/* Whether it is in glibc's dynamic loader. musl's is its libc too. */
bool plumbing_is_loader(const struct capture *capture, const struct capture_frame *frame);

/* Whether it only hands out memory that its caller asked for. That takes time, but adds no bytes.
 */
bool plumbing_is_allocator(const struct capture *capture, const struct capture_frame *frame);

/* `globs` ends with NULL, and each starts with * or with a plain character. */
bool matches_any_glob(const char *const *globs, const char *text);

static inline bool frame_in_interpreter(const struct capture *capture,
                                        const struct capture_frame *frame)
{
    return frame->kind == FRAME_NATIVE &&
           (capture->modules.data[frame->module].flags & MODULE_INTERPRETER);
}
