/*
 * Writes the CPU samples of a thread that has an agent. Its waits are polled from outside, and the
 * ledger (poll/ledger.h) keeps the two from counting any time twice.
 */
#pragma once

#include "sample/in_process/link.h"

enum {
    CALM_POLLS = 16 /* that find a thread running, after which it is taken not to block */
};

/* For a RECORD_TICK. `is_first` is as in struct link_client. */
void cpu_samples_take(struct linked_thread *linked, const struct agent_record *record,
                      bool is_first);

/* A poll has found the thread running. False if its agent has long sent nothing. */
bool cpu_samples_note_running(struct linked_thread *linked);

/* Counts the time from before the agent started in a new program, such as the loader's. */
void cpu_samples_begin(struct thread *thread, const struct thread_entry *entry);

/* Counts the time since its last sample, as it ends or the recording does. Returns when it ended.
 */
uint64_t cpu_samples_end(struct linked_thread *linked);
