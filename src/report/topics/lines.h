/* How --gil, --waits and --locks show a line that waited, and the holders of a lock. */
#pragma once

#include "report/explain_sources.h"
#include "report/topics/topic.h"

/* Says so in the text, or else in a warning. */
void tell_of_no_samples(const struct topic_report *report);

/* "threads", from a table that is grouped by line and then by thread. */
void json_waiting_threads(const struct topic_report *report, const struct rows *threads,
                          uint32_t group);

/* Starts a line below a row, as "      97.3% at ". Returns the columns. */
size_t print_part(struct printer *printer, uint64_t ns, uint64_t all_ns, const char *word);

/* How many of a group's rows, which are parts of `all_ns`, are worth such a line. */
size_t count_parts(const struct row *rows, size_t count, uint64_t all_ns);

/* The stack's waiting_line and its text, and the end of the line. */
void print_line_of(const struct topic_report *report, struct source_cache *sources, stack_id stack,
                   size_t used);

/* "name", "file" and "line" of that line, and "frames". */
void json_line_of(const struct topic_report *report, stack_id stack);

/* A row of holders from analysis/topics/locks.h, and the end of the line. */
void print_holder(const struct topic_report *report, struct source_cache *sources,
                  const struct row *holder, size_t used);

/* The holders in one group, as parts of `all_ns`. */
void print_holders_below(const struct topic_report *report, struct source_cache *sources,
                         const struct rows *holders, uint32_t group, uint64_t all_ns);

/* The same as "holders", and the rest of `all_ns` as "unknown_ns". */
void json_lock_holders(const struct topic_report *report, const struct rows *holders,
                       uint32_t group, uint64_t all_ns);

/* What the holders in a group leave of `all_ns`. */
uint64_t time_without_holder(const struct rows *holders, uint32_t group, uint64_t all_ns);
