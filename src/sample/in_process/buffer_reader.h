/* pyweft's end of one thread's buffer (abi/sample_channel.h). It trusts nothing that it reads. */
#pragma once

#include "abi/sample_channel.h"
#include "sample/tracker.h"

/* A record that says what the stack before it is for, or that stands alone. */
struct agent_record {
    enum buffer_record_kind kind;
    const void *data; /* in the shared buffer, so the target can change it: copy it first */
    size_t size;
    const struct snapshot *snapshot; /* or NULL */
    uint64_t time_ns;                /* of the snapshot, as the target tells it */
};

/* A zeroed one is ready. One serves all threads, one after the other. */
struct buffer_reader {
    struct thread_entry *entry;
    const uint8_t *buffer;
    uint64_t position, head;

    struct snapshot snapshot;
    python_entries entries;
    struct buffer code_parts[CODE_PART_COUNT];
};

void buffer_reader_deinit(struct buffer_reader *reader);

/* Begins on all that the thread has written by now, from `tail` on. */
void buffer_reader_begin(struct buffer_reader *reader, struct thread_entry *entry,
                         const uint8_t *buffer, uint64_t tail);

/*
 * False at the end, which `position` then is. The record is valid until the next one. Code objects
 * are added to the table of `process` on the way.
 */
bool buffer_reader_next(struct buffer_reader *reader, struct process *process,
                        struct agent_record *record);
