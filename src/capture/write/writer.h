/*
 * Writes a capture. Strings, modules, frames, stacks, measures and label sets are interned: equal
 * ones get the same id.
 *
 * Only flushing, and traced calls (track.h) in bulk, touch the file. After a failed write the
 * writer drops everything, so that hot paths need no checks, and every later flush returns the
 * failure.
 */
#pragma once

#include "base/error.h"
#include "base/str.h"
#include "capture/loss.h"
#include "capture/read/model.h"

struct capture;
struct capture_writer;

/* `fd` stays the caller's. `path` is for messages. */
struct capture_writer *capture_writer_create(int fd, const char *path);

/*
 * Continues a capture from capture_open_recorded, to add strings, frames and the results of naming.
 * `fd` must be positioned at its end.
 */
struct capture_writer *capture_writer_resume(int fd, const struct capture *capture);

void capture_writer_destroy(struct capture_writer *writer);

/* Writes what is pending, so that the file reads up to `now_ns` whatever happens next. */
struct error *capture_writer_flush(struct capture_writer *writer, uint64_t now_ns) must_check;

/* Writes the definitions alone, for a forked copy of the writer that adds calls to the same file.
 */
void capture_write_definitions(struct capture_writer *writer);
int capture_writer_fd(const struct capture_writer *writer);

/* The last flush, which marks the capture complete. */
struct error *capture_writer_finish(struct capture_writer *writer, uint64_t end_ns) must_check;

string_id capture_add_string(struct capture_writer *writer, struct str text);
module_id capture_add_module(struct capture_writer *writer, const struct capture_module *module);
frame_id capture_add_frame(struct capture_writer *writer, const struct capture_frame *frame);

measure_id capture_add_measure(struct capture_writer *writer,
                               const struct capture_measure *measure);

/* Order counts. Labels past CAPTURE_LABEL_LIMIT are dropped, and the empty set is 0. */
label_set_id capture_add_labels(struct capture_writer *writer, const struct capture_label *labels,
                                size_t count);

/* Readers show `chain`, which is outermost first, wherever a stack has `recorded`. */
void capture_replace_frame(struct capture_writer *writer, frame_id recorded, const frame_id *chain,
                           size_t count);

void capture_set_module_symbols(struct capture_writer *writer, module_id module,
                                const struct capture_module_symbols *symbols);

/* `frames` is root first. */
stack_id capture_add_stack(struct capture_writer *writer, const frame_id *frames, size_t count);

/* The same below `parent`. It replaces each frame in `levels` with the stack that ends there. */
void capture_extend_stack(struct capture_writer *writer, stack_id parent, uint32_t *levels,
                          size_t count);

/* With `id` 0 these add one and return its id. Otherwise they replace what `id` said before. */
process_id capture_put_process(struct capture_writer *writer, process_id id,
                               const struct capture_process *process);
thread_id capture_put_thread(struct capture_writer *writer, thread_id id,
                             const struct capture_thread *thread);

/* Each is written once. */
void capture_add_user(struct capture_writer *writer, struct capture_user user);
void capture_add_source(struct capture_writer *writer, const struct capture_source *source);

void capture_set_session(struct capture_writer *writer, const struct capture_session *session);

/* Of the command that pyweft launched, as a shell would report it. */
void capture_set_exit_status(struct capture_writer *writer, uint32_t status);

/* A sentence that whoever reads the capture should see. A repeated one is dropped: false. */
bool capture_add_note(struct capture_writer *writer, const char *text);

void capture_add_sample(struct capture_writer *writer, const struct capture_sample *sample);
void capture_add_value(struct capture_writer *writer, const struct capture_value *value);
void capture_add_event(struct capture_writer *writer, const struct capture_event *event);
void capture_add_loss(struct capture_writer *writer, enum loss_cause cause, uint64_t count);
void capture_add_named_loss(struct capture_writer *writer, string_id cause, uint64_t count);

/* The last counts for a module stand, and a repeated function is dropped. */
void capture_set_patches(struct capture_writer *writer, const struct capture_patches *patches);
void capture_add_unpatched(struct capture_writer *writer, const struct capture_unpatched *function);

/* `calls` is as of the last flush, or a little later. */
struct capture_totals capture_writer_totals(const struct capture_writer *writer);
