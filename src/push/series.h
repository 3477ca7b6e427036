/*
 * The labels that pushed samples get from their spans. A server keeps a series for each set of
 * labels, so a watch sends only so many in its whole life, whatever the program calls its spans.
 * Samples beyond a limit keep their time, and lose detail: a name or a value becomes "(other)", or
 * the keywords are left out.
 */
#pragma once

#include "base/buffer.h"
#include "push/batch.h"

/* Keywords that name one request. They make no series: each protocol has a place for them. */
#define LABEL_TRACE_ID "trace_id"
#define LABEL_SPAN_ID "span_id"

enum {
    TRACE_ID_DIGITS = 32,
    SPAN_ID_DIGITS = 16,
    SERIES_KEYWORD_LIMIT = 8,
};

/* What has been sent so far. A zeroed one is empty, and it lasts as long as its process. */
struct series {
    struct intern_table names, keys, sets;
    struct intern_table values[SERIES_KEYWORD_LIMIT]; /* by key */
    bool has_warned;
};

/* Appends the `labels` of a batch's row, which are none outside spans. */
void series_put_labels(struct series *series, const struct identity *identity,
                       const struct capture *capture, label_set_id set, struct buffer *out);
