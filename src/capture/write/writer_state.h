/* What writer.c and track.c share. */
#pragma once

#include <zstd.h>

#include "base/buffer.h"
#include "base/intern.h"
#include "base/map.h"
#include "base/vector.h"
#include "capture/read/model.h"

struct capture_writer {
    int fd;
    char *path;
    int failure; /* errno of the first failed write */
    ZSTD_CCtx *zstd, *column_zstd;

    struct buffer fields;              /* of the record being built */
    struct buffer definitions, events; /* records not yet in a chunk */
    struct buffer packed;              /* chunks not yet in the file */

    /* Of the open event chunk: the bases of its deltas. */
    struct capture_sample last_sample;
    uint64_t last_event_ns, last_value_ns;

    struct intern_table strings, modules, frames, measures, label_sets, unpatched, users;
    struct map stacks; /* parent << 32 | frame -> id */
    struct map notes;
    struct intern_table sources;
    struct map seen_sources; /* what source.c has examined */
    struct map tracks;       /* by thread */
    /* Set with the first track. Packs what each holds, or else frees them all. */
    void (*flush_tracks)(struct capture_writer *writer, bool destroy);
    /* The stack added last, root first. The next one mostly shares its outer part. */
    VECTOR(struct capture_stack) last_stack; /* `parent` holds each level's own id */
    uint32_t process_count, thread_count;

    uint64_t unwritten_losses[LOSS_CAUSE_COUNT];
    struct capture_totals totals;
};

void writer_pack_definitions(struct capture_writer *writer);

/* Writes what is packed, if that is much: calls come too fast to wait for a flush. */
void writer_spill(struct capture_writer *writer);
