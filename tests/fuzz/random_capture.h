/* Writes a capture of random contents, with every kind of record, and remembers what it wrote. */
#pragma once

#include "base/vector.h"
#include "capture/read/call_reader.h"

enum {
    RANDOM_THREADS = 3, /* their ids count from 1 */
    RANDOM_DEPTH = 6,
};

struct written_sample {
    struct capture_sample sample;
    struct capture_frame frames[RANDOM_DEPTH]; /* root first */
    size_t depth;
};

/* How much the file held after a flush. */
struct written_flush {
    uint64_t file_size;
    size_t samples, events;
};

struct random_capture {
    /* For the caller to set. */
    uint64_t seed;
    unsigned rounds; /* each ends with a flush */
    bool has_samples, has_calls;

    int fd;
    VECTOR(struct written_sample) samples;
    VECTOR(struct capture_event) events;
    VECTOR(struct call_record) records[RANDOM_THREADS + 1]; /* without their values */
    VECTOR(struct written_flush) flushes;
};

void random_capture_write(struct random_capture *capture);
void random_capture_deinit(struct random_capture *capture);
