/*
 * Writes one thread's traced calls: entries and exits, properly nested, in time order. A time that
 * runs backwards is taken as the one before it, and an exit with no call open is dropped.
 */
#pragma once

#include "capture/write/writer.h"

struct capture_track;

/* The thread's track, which is made if it has none. It lives until capture_track_end. */
struct capture_track *capture_track(struct capture_writer *writer, thread_id thread);

/* The thread has ended, or run exec: its open calls are unfinished. Frees the track. */
void capture_track_end(struct capture_track *track, uint64_t time_ns);

/* A function's frame has its first line as its line, or its entry as its address. */
void capture_enter(struct capture_track *track, uint64_t time_ns, frame_id frame);
void capture_exit(struct capture_track *track, uint64_t time_ns);

/* The same with values as they are to be shown, each cut at CAPTURE_VALUE_LIMIT bytes. */
void capture_enter_with(struct capture_track *track, uint64_t time_ns, frame_id frame,
                        const struct str *arguments, size_t count);
void capture_exit_with(struct capture_track *track, uint64_t time_ns, struct str result);

/* Opens a call that began unseen: before a fork, an attach or a loss. It is not counted. */
void capture_enter_inherited(struct capture_track *track, uint64_t time_ns, frame_id frame);

/* Closes the innermost call in another way than by a return. */
void capture_exit_as(struct capture_track *track, uint64_t time_ns, enum call_ending ending);

/*
 * Marks the place of `count` missing entries and exits; also count them with capture_add_loss. If
 * the open calls have changed meanwhile, close them as CALL_UNFINISHED and open inherited ones.
 */
void capture_mark_lost(struct capture_track *track, uint64_t time_ns, uint64_t count);

/* The innermost open call starts a line. Dropped if no call is open. */
void capture_mark_line(struct capture_track *track, uint64_t time_ns, uint32_t line);
