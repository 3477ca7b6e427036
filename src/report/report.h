/* What `pyweft report` prints: a flat table, a tree, a comparison or a report on one topic. */
#pragma once

#include "analysis/totals/breakdown.h"
#include "analysis/totals/diff.h"
#include "report/topics/topic.h"

#define NOT_GIVEN UINT32_MAX

struct report_options {
    bool tree, lines, imports, json;
    bool waits, locks, gil, gc, tasks, memory, opcodes;
    topic_printer *by; /* or NULL */
    uint64_t stall_ns;
    const char *callers;         /* as it was typed, or NULL */
    struct pattern_list callees; /* the same, parsed */
    struct sort_order sort;
    uint32_t limit, depth; /* or NOT_GIVEN */
    double min_percent;    /* negative if not given */
    struct view_options view;
};

/* Both write to standard output. */
struct error *report_print(const struct capture *capture, const struct report_options *options)
    must_check;
struct error *report_print_diff(const struct diff *diff, const struct report_options *options)
    must_check;
