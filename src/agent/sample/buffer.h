/* A thread's end of the buffer that carries its samples to pyweft. */
#pragma once

#include "agent/sample/session.h"

/* Set `control` and `entry`, and clear the rest, to begin. */
struct sample_buffer {
    struct sampler_control *control;
    struct thread_entry *entry;
    uint8_t *mapping; /* made for the first sample, and grown when need be */
    size_t mapped;
    uint64_t head;     /* the agent's own, since the shared one could be overwritten */
    size_t start, end; /* of the sample being written, in the mapping */
    bool is_full;
    uint64_t lost_samples;
};

void buffer_begin_sample(struct sample_buffer *buffer);

/* Room for the contents of a record, which is valid until the next one. NULL if there is none. */
void *buffer_add(struct sample_buffer *buffer, enum buffer_record_kind kind, size_t size);

/* Publishes the sample, or counts it as lost and returns false. */
bool buffer_end_sample(struct sample_buffer *buffer);

void buffer_unmap(struct sample_buffer *buffer);
