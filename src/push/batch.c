#include "push/batch.h"

#include "analysis/measure.h"
#include "analysis/sites.h"
#include "base/cleanup.h"
#include "base/clock.h"
#include "base/files/file.h"
#include "base/files/path.h"
#include "base/text/command_line.h"
#include "capture/chunk.h"
#include "capture/fields.h"
#include "capture/memory.h"

enum {
    BATCH_VERSION = 2, /* in version 1, which an upgrade may find waiting, rows have no labels */
    HALVING_LIMIT = 32,
};

void batch_deinit(struct batch *batch)
{
    vector_deinit(&batch->identity.labels);
    vector_deinit(&batch->frames);
    vector_deinit(&batch->rows);
    vector_deinit(&batch->stacks);
    intern_deinit(&batch->texts);
}

struct str batch_keep(struct batch *batch, struct str text)
{
    return text.size ? intern_get(&batch->texts, intern(&batch->texts, text, NULL)) : str_from("");
}

bool batch_next_label(struct str *rest, struct label *label)
{
    return command_line_next(rest, &label->key) && command_line_next(rest, &label->value);
}

struct batch_type batch_sample_type(const struct batch *batch)
{
    const char *name = batch->measure.data;
    for (size_t i = 0; i < HEAP_TYPE_COUNT; i++) {
        if (strcmp(name, heap_types[i].name) == 0)
            return (struct batch_type){name, heap_types[i].unit};
    }
    return (struct batch_type){name, memory_mode_named(name) ? MEMORY_UNIT : UNIT_NANOSECONDS};
}

struct batch_type batch_period_type(const struct batch *batch)
{
    struct batch_type type = batch_sample_type(batch);
    bool is_time = strcmp(type.unit, UNIT_NANOSECONDS) == 0;
    return is_time ? type : (struct batch_type){HEAP_PERIOD_TYPE, MEMORY_UNIT};
}

static void put_batch(const struct batch *batch, struct buffer *out)
{
    const uint64_t numbers[] = {BATCH_VERSION,     batch->start_ns, batch->duration_ns,
                                batch->period,     batch->halvings, batch->identity.labels.size,
                                batch->frames.size};
    for (size_t i = 0; i < ARRAY_SIZE(numbers); i++)
        buffer_put_varint(out, numbers[i]);
    buffer_put_sized(out, batch->identity.service);
    buffer_put_sized(out, batch->host);
    buffer_put_sized(out, batch->measure);
    vector_for_each(label, &batch->identity.labels) {
        buffer_put_sized(out, label->key);
        buffer_put_sized(out, label->value);
    }
    vector_for_each(frame, &batch->frames) {
        buffer_put_sized(out, frame->name);
        buffer_put_sized(out, frame->file);
        buffer_put_sized(out, frame->module);
        buffer_put_varint(out, frame->category);
        buffer_put_varint(out, frame->line);
        buffer_put_varint(out, frame->first_line);
    }
    vector_for_each(row, &batch->rows) {
        buffer_put_varint(out, row->amount);
        buffer_put_varint(out, row->depth);
        for (size_t i = 0; i < row->depth; i++)
            buffer_put_varint(out, batch->stacks.data[row->first + i]);
        buffer_put_sized(out, row->labels);
    }
}

/* The file is one chunk as in a capture, which gives it compression and a checksum. */
void batch_pack(const struct batch *batch, struct buffer *out)
{
    cleanup(buffer_deinit) struct buffer plain = {0};
    put_batch(batch, &plain);
    ZSTD_CCtx *zstd = ZSTD_createCCtx();
    chunk_pack(zstd, CHUNK_DEFINITIONS, &plain, out);
    ZSTD_freeCCtx(zstd);
}

static struct str take_text(struct batch *batch, struct cursor *in)
{
    return batch_keep(batch, cursor_sized(in));
}

static bool take_batch(struct cursor *in, struct batch *batch)
{
    uint64_t version = cursor_varint(in);
    if (version < 1 || version > BATCH_VERSION)
        return false;
    batch->start_ns = cursor_varint(in);
    batch->duration_ns = cursor_varint(in);
    batch->period = cursor_varint(in);
    batch->halvings = read_below(in, HALVING_LIMIT);
    uint64_t labels = cursor_varint(in), frames = cursor_varint(in);
    batch->identity.service = take_text(batch, in);
    batch->host = take_text(batch, in);
    batch->measure = take_text(batch, in);
    for (; labels && !in->failed; labels--) {
        struct label label = {.key = take_text(batch, in)};
        label.value = take_text(batch, in);
        vector_push(&batch->identity.labels, label);
    }
    for (; frames && !in->failed; frames--) {
        struct batch_frame frame = {.name = take_text(batch, in)};
        frame.file = take_text(batch, in);
        frame.module = take_text(batch, in);
        frame.category = read_below(in, CATEGORY_COUNT);
        frame.line = read_u32(in);
        frame.first_line = read_u32(in);
        vector_push(&batch->frames, frame);
    }
    while (in->left && !in->failed) {
        struct batch_row row = {.amount = cursor_varint(in), .first = batch->stacks.size};
        row.depth = read_below(in, BATCH_DEPTH_LIMIT + 1);
        for (size_t i = 0; i < row.depth; i++)
            vector_push(&batch->stacks, read_below(in, batch->frames.size));
        row.labels = version > 1 ? take_text(batch, in) : str_from("");
        vector_push(&batch->rows, row);
    }
    return !in->failed;
}

struct error *batch_load(const char *path, struct batch *batch)
{
    *batch = (struct batch){0};
    auto_close int fd = file_open_handle(path_open(path));
    if (fd < 0)
        return error_errno(errno, "cannot read %s", path);
    cleanup(buffer_deinit) struct buffer stored = {0};
    cleanup(buffer_deinit) struct buffer plain = {0};
    struct chunk_header header;
    if (chunk_read(fd, 0, &header, &stored) && chunk_unpack(&header, &stored, &plain)) {
        struct cursor in = cursor_make(plain.data, plain.size);
        if (take_batch(&in, batch))
            return NULL;
    }
    return error_new("%s is damaged, or from another release", path);
}

struct batch batch_half(const struct batch *batch, bool second)
{
    struct batch half = *batch;
    half.halvings++;
    half.rows.size /= 2;
    if (second) {
        half.rows.data += half.rows.size;
        half.rows.size = batch->rows.size - half.rows.size;
        half.start_ns += NS_PER_MS << batch->halvings;
    }
    return half;
}
