/* Binary search, for pyweft and the agent. */
#pragma once

#include <stddef.h>

/*
 * Counts the leading indexes below `count` for which `condition`, an expression of `index`, holds.
 * It must not hold for any later one. To count the symbols that start at or before an address:
 *
 *     size_t after = partition_point(i, count, symbols[i].start <= address);
 */
#define partition_point(index, count, condition)                                                   \
    ({                                                                                             \
        size_t low_ = 0;                                                                           \
        for (size_t high_ = (count); low_ < high_;) {                                              \
            size_t index = low_ + (high_ - low_) / 2; /* NOLINT(bugprone-macro-parentheses) */     \
            if (condition)                                                                         \
                low_ = (index) + 1;                                                                \
            else                                                                                   \
                high_ = (index);                                                                   \
        }                                                                                          \
        low_;                                                                                      \
    })
