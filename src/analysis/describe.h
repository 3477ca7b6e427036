/* Facts about a capture in words, the same in every view. Nothing here is escaped. */
#pragma once

#include "analysis/view_options.h"
#include "capture/read/reader.h"

/*
 * Appends a process's arguments, each followed by a NUL. Without --command-line they are only the
 * program and its script or module, so no view reads a process's `command` by itself.
 */
void describe_arguments(const struct capture *capture, const struct view_options *options,
                        process_id id, struct buffer *out);

/* Appends the same as a shell would need it quoted. */
void describe_command(const struct capture *capture, const struct view_options *options,
                      process_id id, struct buffer *out);

/* The same with only spaces between the arguments. */
void describe_words(const struct capture *capture, const struct view_options *options,
                    process_id id, struct buffer *out);

/* The process that started it, or 0 if that was not recorded. Its id is lower. */
process_id find_parent(const struct capture *capture, process_id id);

/* Appends the command and Python version of the first Python process, or else of the first one. */
void describe_target(const struct capture *capture, const struct view_options *options,
                     struct buffer *out);

/* Appends "3.00 s at 997 Hz with bpf". */
void describe_session(const struct capture *capture, struct buffer *out);

/* Appends ", from 2026-03-14 12:03:00", unless the capture has no wall-clock time. */
void describe_start(const struct capture *capture, struct buffer *out);

/* Appends the part that the options choose, such as ", process 12, from 2 s". */
void describe_part(const struct capture *capture, const struct view_options *options,
                   struct buffer *out);

/* Appends "12 stacks too deep to keep whole; ... (depth_limit)". */
void describe_loss(const struct capture *capture, const struct capture_loss *loss,
                   struct buffer *out);

/* For an output that has no place for them. */
void warn_of_capture_losses(const struct capture *capture);

/* Appends "MainThread (pid 7, tid 7)". */
void describe_thread(const struct capture *capture, thread_id id, struct buffer *out);

/* Appends one caveat: that the capture is cut, a loss or a note. False past the last. */
bool describe_caveat(const struct capture *capture, size_t index, struct buffer *out);

/* Appends them all, with semicolons between them. */
void describe_caveats(const struct capture *capture, struct buffer *out);

static inline uint64_t capture_duration(const struct capture *capture)
{
    return capture->end_ns - capture->session.start_ns;
}

/* Samples a second, or 0 if the capture has no rate. */
double capture_rate(const struct capture *capture);
