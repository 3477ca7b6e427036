/*
 * Subinterpreters may have GILs of their own. Twelve bits of a sample's flags say which of its
 * process's GILs it holds or waits for. They are numbered from 0, in the order in which they were
 * met.
 */
#pragma once

#include "capture/read/model.h"

enum {
    GIL_NUMBER_SHIFT = 16,
    GIL_NUMBER_COUNT = 1 << 12,
};

static inline uint32_t sample_gil_number(const struct capture_sample *sample)
{
    return sample->flags >> GIL_NUMBER_SHIFT & (GIL_NUMBER_COUNT - 1);
}

static inline void sample_set_gil_number(struct capture_sample *sample, uint32_t number)
{
    sample->flags &= ~((uint32_t)(GIL_NUMBER_COUNT - 1) << GIL_NUMBER_SHIFT);
    sample->flags |= number << GIL_NUMBER_SHIFT;
}
