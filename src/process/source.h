/*
 * Something that the recording loop drives, and that writes to the capture: a sampler, the tracer
 * or the marks. It is the first member of that source's own struct. All calls come from one thread.
 *
 * A source keeps capture ids only in slots (slots.h), which the registry rotates for it.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct source {
    const struct source_methods *methods;
    int fd; /* readable when `advance` should be called early; or -1 */
};

/* All but `advance` may be NULL. */
struct source_methods {
    /* Does what is due, and returns when it wants to be called next. */
    uint64_t (*advance)(struct source *source, uint64_t now_ns, bool got_sigchld);

    /* Writes what it has held back, as the capture is about to be flushed or rotated. */
    void (*flush)(struct source *source, uint64_t now_ns);

    /*
     * While paused it records nothing, but still follows forks, execs and mappings. Nothing that it
     * writes later stands for any of that time. The registry's `is_paused` changes afterwards.
     */
    void (*pause)(struct source *source, bool is_paused);

    /* Leaves the target, and writes all that is left. `has_run` is false after an error. */
    void (*finish)(struct source *source, bool has_run);

    void (*destroy)(struct source *source);
};
