/* The function of each export format. format.c has their names and extensions. */
#pragma once

#include "analysis/view_options.h"
#include "base/files/stream.h"
#include "capture/read/reader.h"

/* What a writer notes in its stream's `contents`, because it makes the output private. */
enum private_contents {
    CONTENTS_SOURCE = 1 << 0,
    CONTENTS_VALUES = 1 << 1, /* of the arguments and results of calls */
    CONTENTS_COMMAND_LINE = 1 << 2,
    CONTENTS_PEERS = 1 << 3, /* the addresses and paths that threads waited on */
};

/*
 * Appends to `out` and polls it; the caller flushes. Returns explain_empty's answer: the
 * output is valid either way.
 */
typedef const char *export_writer(const struct capture *capture, const struct view_options *options,
                                  struct stream *out);

export_writer export_chrome, export_firefox, export_flamegraph, export_folded, export_graphviz,
    export_jsonl, export_page, export_perfetto, export_pprof, export_pstats, export_speedscope;

/* `*empty` is as an export_writer's answer. */
struct error *export_ctf(const struct capture *capture, const struct view_options *options,
                         const char *directory, const char **empty) must_check;

struct diff;

/* The current side's flame graph, coloured by what has changed. */
void export_flamegraph_diff(const struct diff *diff, struct stream *out);

/* A page of both sides, which starts as `options` say. */
void export_page_diff(const struct diff *diff, const struct view_options *options,
                      struct stream *out);
