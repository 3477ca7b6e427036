/*
 * Which span each thread was in, and when, over the last few seconds. The target says so whenever
 * that changes (record/marks.h), and samples get their labels here as they are written.
 */
#pragma once

#include "process/registry.h"

/* Takes in the changes that a process, or with 0 any, has sent up to that time. */
typedef void span_reader(void *context, pid_t pid, uint64_t time_ns);

/* NULL ends the reading. */
void span_history_set_reader(struct registry *registry, span_reader *read, void *context);

/* From `time_ns` on the thread has these labels: keys and values in turn, each followed by a NUL.
 */
void span_history_add(struct registry *registry, pid_t pid, pid_t tid, uint64_t time_ns,
                      struct str labels);

/* Whether the program has said which span the thread was in at that time. */
bool span_history_was_told(const struct thread *thread, uint64_t time_ns);

/* As span_history_add, for labels that pyweft has read itself at a time of which it was not told.
 */
void span_history_add_found(const struct thread *thread, uint64_t time_ns, struct str labels);

/* Some changes in this process were lost, so none of its threads is known to be in a span. */
void span_history_doubt(struct registry *registry, pid_t pid);

/* Forgets the threads that have ended. */
void span_history_prune(struct registry *registry, uint64_t now_ns);

/* The set for labels in the form of span_history_add, or 0 if there are none. */
label_set_id span_labels_add(struct registry *registry, struct str labels);

/* When the thread's labels last changed, up to `time_ns`. 0 if it has never been in a span. */
uint64_t span_changed_ns(const struct thread *thread, uint64_t time_ns);

/* These give 0 outside spans. */
label_set_id span_labels_at(const struct thread *thread, uint64_t time_ns);
label_set_id span_labels_of(struct registry *registry, thread_id id, uint64_t time_ns);
