/*
 * What is pushed of one capture: one measure by stack and span, after the view flags, with the
 * labels that applied then. It is what the spool holds, and can be halved for a server that finds
 * it too large.
 */
#pragma once

#include "base/intern.h"
#include "capture/read/reader.h"
#include "export/heap_types.h"

#define LABEL_KEY_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_."

struct label {
    struct str key, value;
};

typedef VECTOR(struct label) label_list;

/* Who the profile is of. */
struct identity {
    struct str service;
    label_list labels;
};

struct batch_frame {
    struct str name, file, module;
    uint32_t category; /* enum category */
    uint32_t line, first_line;
};

struct batch_row {
    uint64_t amount;
    size_t first, depth; /* in `stacks` */
    struct str labels;   /* keys and values in turn, each followed by a NUL */
};

/* Takes the next of a row's labels off the front of `rest`. False at the end. */
bool batch_next_label(struct str *rest, struct label *label);

enum {
    BATCH_DEPTH_LIMIT = 1000 /* Pyroscope's. A deeper stack keeps both of its ends. */
};

/* A zeroed one is empty. */
struct batch {
    struct identity identity;
    struct str host;
    struct str measure;             /* "cpu", "wall", "resident", or one of `heap_types` */
    uint64_t start_ns, duration_ns; /* the start is since 1970 */
    uint64_t period;                /* in the unit of batch_period_type */
    uint32_t halvings;
    VECTOR(struct batch_frame) frames;
    VECTOR(struct batch_row) rows;
    VECTOR(uint32_t) stacks; /* indexes of `frames`, leaf first */
    struct intern_table texts;
};

void batch_deinit(struct batch *batch);

/* The batch's own copy. */
struct str batch_keep(struct batch *batch, struct str text);

struct batch_type {
    const char *name, *unit;
};

struct batch_type batch_sample_type(const struct batch *batch);
struct batch_type batch_period_type(const struct batch *batch);

/* Appends the contents of its file. */
void batch_pack(const struct batch *batch, struct buffer *out);

/* Fails with ENOENT if the file has gone. `batch` needs batch_deinit either way. */
struct error *batch_load(const char *path, struct batch *batch) must_check;

/*
 * One of two halves, which borrows from `batch`. The second starts a little later, since a server
 * may take profiles of one instant for copies.
 */
struct batch batch_half(const struct batch *batch, bool second);
