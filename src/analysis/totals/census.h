/* Counts of everything in a capture, whatever the view. */
#pragma once

#include "capture/read/reader.h"

struct tally {
    uint64_t samples[STATE_COUNT], time_ns[STATE_COUNT];
};

struct measure_tally {
    uint64_t values;
    uint64_t amount; /* their sum; of a counter, the highest */
};

struct census {
    struct tally all;
    struct tally *threads;          /* by thread id */
    struct measure_tally *measures; /* by measure id */
    uint64_t inferred;              /* samples with SAMPLE_INFERRED */
    bool complete;                  /* the capture is, and its events could all be read */
};

void census_init(struct census *census, const struct capture *capture);
void census_deinit(struct census *census);

uint64_t tally_samples(const struct tally *tally);
