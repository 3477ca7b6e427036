#include "capture/write/writer.h"

#include "base/cleanup.h"
#include "base/files/file.h"
#include "base/files/output_file.h"
#include "base/intern.h"
#include "capture/chunk.h"
#include "capture/read/reader.h"
#include "capture/write/writer_state.h"

enum {
    CHUNK_TARGET_SIZE = 256 << 10, /* records are packed at this size, if no flush comes first */
    SPILL_SIZE = 1 << 20,
};

struct capture_writer *capture_writer_create(int fd, const char *path)
{
    struct capture_writer *writer = xcalloc(1, sizeof *writer);
    writer->fd = fd;
    writer->path = xstrdup(path);
    writer->zstd = ZSTD_createCCtx();
    buffer_put(&writer->packed, CAPTURE_MAGIC, CAPTURE_MAGIC_SIZE);
    buffer_put_le(&writer->packed, CAPTURE_FORMAT_VERSION, 4);
    return writer;
}

void capture_writer_destroy(struct capture_writer *writer)
{
    if (!writer)
        return;
    if (writer->flush_tracks)
        writer->flush_tracks(writer, true);
    map_deinit(&writer->tracks);
    ZSTD_freeCCtx(writer->zstd);
    ZSTD_freeCCtx(writer->column_zstd);
    buffer_deinit(&writer->fields);
    buffer_deinit(&writer->definitions);
    buffer_deinit(&writer->events);
    buffer_deinit(&writer->packed);
    intern_deinit(&writer->strings);
    intern_deinit(&writer->modules);
    intern_deinit(&writer->frames);
    intern_deinit(&writer->measures);
    intern_deinit(&writer->label_sets);
    intern_deinit(&writer->unpatched);
    intern_deinit(&writer->users);
    intern_deinit(&writer->sources);
    map_deinit(&writer->seen_sources);
    map_deinit(&writer->stacks);
    map_deinit(&writer->notes);
    vector_deinit(&writer->last_stack);
    free(writer->path);
    free(writer);
}

static void pack(struct capture_writer *writer, enum chunk_kind kind, struct buffer *records)
{
    if (records->size && !writer->failure)
        chunk_pack(writer->zstd, kind, records, &writer->packed);
    records->size = 0;
}

void writer_pack_definitions(struct capture_writer *writer)
{
    pack(writer, CHUNK_DEFINITIONS, &writer->definitions);
}

/* Definitions go first, so that a file cut anywhere defines all that its events use. */
static void pack_pending(struct capture_writer *writer)
{
    writer_pack_definitions(writer);
    pack(writer, CHUNK_EVENTS, &writer->events);
    writer->last_sample = (struct capture_sample){0};
    writer->last_event_ns = writer->last_value_ns = 0;
}

static void put_record(struct capture_writer *writer, enum record_kind kind, struct str body)
{
    struct buffer *records = kind >= RECORD_SAMPLE ? &writer->events : &writer->definitions;
    buffer_put_varint(records, kind);
    buffer_put_varint(records, body.size);
    buffer_put(records, body.data, body.size);
    if (records->size >= CHUNK_TARGET_SIZE)
        pack_pending(writer);
}

static struct str encode(struct capture_writer *writer, const uint64_t *values, size_t count)
{
    writer->fields.size = 0;
    for (size_t i = 0; i < count; i++)
        buffer_put_varint(&writer->fields, values[i]);
    return buffer_str(&writer->fields);
}

/* The body of a record whose fields are these integers. */
#define FIELDS(writer, ...)                                                                        \
    encode(writer, (uint64_t[]){__VA_ARGS__}, ARRAY_SIZE(((uint64_t[]){__VA_ARGS__})))

static uint32_t put_interned(struct capture_writer *writer, struct intern_table *table,
                             enum record_kind kind, struct str body)
{
    bool added;
    uint32_t id = intern(table, body, &added);
    if (added)
        put_record(writer, kind, body);
    return id;
}

string_id capture_add_string(struct capture_writer *writer, struct str text)
{
    return text.size ? put_interned(writer, &writer->strings, RECORD_STRING, text) : 0;
}

module_id capture_add_module(struct capture_writer *writer, const struct capture_module *module)
{
    return put_interned(writer, &writer->modules, RECORD_MODULE,
                        FIELDS(writer, module->flags, module->path, module->build_id,
                               module->file_size, module->content_id));
}

static struct str encode_frame(struct capture_writer *writer, const struct capture_frame *frame)
{
    FIELDS(writer, frame->kind, frame->flags, frame->name, frame->file, frame->line,
           frame->first_line, frame->module, frame->address);
    const uint32_t instruction[] = {frame->column, frame->end_column, frame->extra_lines,
                                    frame->opcode, frame->base_opcode};
    for (size_t i = 0; (frame->column || frame->opcode) && i < ARRAY_SIZE(instruction); i++)
        buffer_put_varint(&writer->fields, instruction[i]);
    return buffer_str(&writer->fields);
}

frame_id capture_add_frame(struct capture_writer *writer, const struct capture_frame *frame)
{
    return put_interned(writer, &writer->frames, RECORD_FRAME, encode_frame(writer, frame));
}

measure_id capture_add_measure(struct capture_writer *writer, const struct capture_measure *measure)
{
    return put_interned(
        writer, &writer->measures, RECORD_MEASURE,
        FIELDS(writer, measure->name, measure->unit, measure->kind, measure->period));
}

label_set_id capture_add_labels(struct capture_writer *writer, const struct capture_label *labels,
                                size_t count)
{
    if (!count)
        return 0;
    count = MIN(count, CAPTURE_LABEL_LIMIT);
    FIELDS(writer, count);
    for (size_t i = 0; i < count; i++) {
        buffer_put_varint(&writer->fields, labels[i].key);
        buffer_put_varint(&writer->fields, labels[i].value);
    }
    return put_interned(writer, &writer->label_sets, RECORD_LABELS, buffer_str(&writer->fields));
}

struct capture_writer *capture_writer_resume(int fd, const struct capture *capture)
{
    struct capture_writer *writer = capture_writer_create(fd, capture->path);
    writer->packed.size = 0; /* the header is there */
    for (size_t id = 1; id < capture->strings.size; id++)
        intern_append(&writer->strings, capture->strings.data[id]);
    for (size_t id = 1; id < capture->frames.size; id++)
        intern_append(&writer->frames, encode_frame(writer, &capture->frames.data[id]));
    return writer;
}

void capture_replace_frame(struct capture_writer *writer, frame_id recorded, const frame_id *chain,
                           size_t count)
{
    count = MIN(count, CAPTURE_CHAIN_LIMIT);
    FIELDS(writer, recorded, count);
    for (size_t i = 0; i < count; i++)
        buffer_put_varint(&writer->fields, chain[i]);
    put_record(writer, RECORD_REPLACEMENT, buffer_str(&writer->fields));
}

void capture_set_module_symbols(struct capture_writer *writer, module_id module,
                                const struct capture_module_symbols *symbols)
{
    put_record(writer, RECORD_MODULE_SYMBOLS,
               FIELDS(writer, module, symbols->quality, symbols->problem, symbols->cure));
}

/* Once one level is new, all below it are: they make one record, in `fields`. */
static stack_id add_level(struct capture_writer *writer, stack_id parent, frame_id frame)
{
    uint64_t key = (uint64_t)parent << 32 | frame;
    stack_id child = (stack_id)map_get(&writer->stacks, key);
    if (child)
        return child;
    if (!writer->fields.size)
        buffer_put_varint(&writer->fields, parent);
    buffer_put_varint(&writer->fields, frame);
    child = (stack_id)writer->stacks.size + 1;
    map_put(&writer->stacks, key, child);
    return child;
}

void capture_extend_stack(struct capture_writer *writer, stack_id parent, uint32_t *levels,
                          size_t count)
{
    writer->fields.size = 0;
    for (size_t i = 0; i < count; i++)
        parent = levels[i] = add_level(writer, parent, levels[i]);
    if (writer->fields.size)
        put_record(writer, RECORD_STACKS, buffer_str(&writer->fields));
}

stack_id capture_add_stack(struct capture_writer *writer, const frame_id *frames, size_t count)
{
    size_t depth = 0, shared_limit = MIN(count, writer->last_stack.size);
    while (depth < shared_limit && writer->last_stack.data[depth].frame == frames[depth])
        depth++;
    stack_id stack = depth ? writer->last_stack.data[depth - 1].parent : 0;
    writer->last_stack.size = depth;

    writer->fields.size = 0;
    for (; depth < count; depth++) {
        stack = add_level(writer, stack, frames[depth]);
        vector_push(&writer->last_stack, (struct capture_stack){stack, frames[depth]});
    }
    if (writer->fields.size)
        put_record(writer, RECORD_STACKS, buffer_str(&writer->fields));
    return stack;
}

process_id capture_put_process(struct capture_writer *writer, process_id id,
                               const struct capture_process *process)
{
    id = id ? id : ++writer->process_count;
    const struct capture_call_cost *costs = process->costs.calls;
    put_record(writer, RECORD_PROCESS,
               FIELDS(writer, id, process->pid, process->parent_pid, process->command,
                      process->python_version, process->host, process->rank, costs[0].inside_ns,
                      costs[0].outside_ns, costs[1].inside_ns, costs[1].outside_ns,
                      costs[2].inside_ns, costs[2].outside_ns, process->cgroup,
                      process->costs.line_ns));
    return id;
}

thread_id capture_put_thread(struct capture_writer *writer, thread_id id,
                             const struct capture_thread *thread)
{
    id = id ? id : ++writer->thread_count;
    put_record(writer, RECORD_THREAD,
               FIELDS(writer, id, thread->process, thread->tid, thread->name));
    return id;
}

void capture_add_source(struct capture_writer *writer, const struct capture_source *source)
{
    put_interned(writer, &writer->sources, RECORD_SOURCE,
                 FIELDS(writer, source->file, source->path, source->hash, source->package_depth,
                        source->is_installed, source->entry_module));
}

void capture_add_user(struct capture_writer *writer, struct capture_user user)
{
    put_interned(writer, &writer->users, RECORD_USER, FIELDS(writer, user.uid, user.gid));
}

void capture_set_session(struct capture_writer *writer, const struct capture_session *session)
{
    FIELDS(writer, session->recorder, session->backend, session->host, session->period_ns,
           session->start_ns);
    buffer_put_zigzag(&writer->fields, session->wall_offset_ns);
    buffer_put_varint(&writer->fields, session->rank);
    buffer_put_varint(&writer->fields, session->kind);
    put_record(writer, RECORD_SESSION, buffer_str(&writer->fields));
}

void capture_set_exit_status(struct capture_writer *writer, uint32_t status)
{
    put_record(writer, RECORD_EXIT_STATUS, FIELDS(writer, status));
}

bool capture_add_note(struct capture_writer *writer, const char *text)
{
    string_id note = capture_add_string(writer, str_from(text));
    if (map_get(&writer->notes, note))
        return false;
    map_put(&writer->notes, note, true);
    put_record(writer, RECORD_NOTE, FIELDS(writer, note));
    return true;
}

void capture_add_sample(struct capture_writer *writer, const struct capture_sample *sample)
{
    const struct capture_sample *last = &writer->last_sample;
    FIELDS(writer, sample->thread, sample->state, sample->flags, sample->stack);
    buffer_put_zigzag(&writer->fields, (int64_t)(sample->time_ns - last->time_ns));
    buffer_put_zigzag(&writer->fields, (int64_t)(sample->weight_ns - last->weight_ns));
    if (sample->syscall || sample->labels)
        buffer_put_varint(&writer->fields, sample->syscall);
    if (sample->labels)
        buffer_put_varint(&writer->fields, sample->labels);
    writer->last_sample = *sample;
    writer->totals.samples++;
    put_record(writer, RECORD_SAMPLE, buffer_str(&writer->fields));
}

void capture_add_value(struct capture_writer *writer, const struct capture_value *value)
{
    FIELDS(writer, value->thread, value->measure, value->stack, value->labels, value->amount,
           value->object);
    buffer_put_zigzag(&writer->fields, (int64_t)(value->time_ns - writer->last_value_ns));
    if (value->size)
        buffer_put_varint(&writer->fields, value->size);
    writer->last_value_ns = value->time_ns;
    put_record(writer, RECORD_VALUE, buffer_str(&writer->fields));
}

void capture_add_event(struct capture_writer *writer, const struct capture_event *event)
{
    uint32_t count = MIN(event->field_count, CAPTURE_FIELD_LIMIT);
    FIELDS(writer, event->thread, event->name, event->stack);
    buffer_put_zigzag(&writer->fields, (int64_t)(event->time_ns - writer->last_event_ns));
    buffer_put_varint(&writer->fields, event->duration_ns);
    buffer_put_varint(&writer->fields, count);
    for (const struct capture_field *field = event->fields; count; count--, field++) {
        buffer_put_varint(&writer->fields, field->name);
        buffer_put_varint(&writer->fields, field->type);
        buffer_put_zigzag(&writer->fields, field->value);
    }
    writer->last_event_ns = event->time_ns;
    put_record(writer, RECORD_EVENT, buffer_str(&writer->fields));
}

void capture_set_patches(struct capture_writer *writer, const struct capture_patches *patches)
{
    put_record(writer, RECORD_PATCHES,
               FIELDS(writer, patches->module, patches->patchable, patches->patched));
}

void capture_add_unpatched(struct capture_writer *writer, const struct capture_unpatched *function)
{
    put_interned(writer, &writer->unpatched, RECORD_UNPATCHED,
                 FIELDS(writer, function->module, function->name, function->reason));
}

void capture_add_loss(struct capture_writer *writer, enum loss_cause cause, uint64_t count)
{
    writer->unwritten_losses[cause] += count;
    writer->totals.losses += count;
}

void capture_add_named_loss(struct capture_writer *writer, string_id cause, uint64_t count)
{
    put_record(writer, RECORD_LOSS, FIELDS(writer, cause, count));
}

static void pack_everything(struct capture_writer *writer, uint64_t now_ns)
{
    if (writer->flush_tracks)
        writer->flush_tracks(writer, false);
    for (int cause = 0; cause < LOSS_CAUSE_COUNT; cause++) {
        if (!writer->unwritten_losses[cause])
            continue;
        string_id name = capture_add_string(writer, str_from(loss_name(cause)));
        put_record(writer, RECORD_LOSS, FIELDS(writer, name, writer->unwritten_losses[cause]));
        writer->unwritten_losses[cause] = 0;
    }
    put_record(writer, RECORD_PROGRESS, FIELDS(writer, now_ns));
    pack_pending(writer);
}

static void drain(struct capture_writer *writer)
{
    if (!writer->failure && !file_write_all(writer->fd, writer->packed.data, writer->packed.size))
        writer->failure = errno;
    writer->totals.bytes += writer->packed.size;
    writer->packed.size = 0;
}

void writer_spill(struct capture_writer *writer)
{
    if (writer->packed.size >= SPILL_SIZE)
        drain(writer);
}

void capture_write_definitions(struct capture_writer *writer)
{
    writer_pack_definitions(writer);
    drain(writer);
}

int capture_writer_fd(const struct capture_writer *writer)
{
    return writer->fd;
}

static struct error *write_packed(struct capture_writer *writer)
{
    drain(writer);
    return writer->failure ? output_error(writer->failure, writer->path) : NULL;
}

struct error *capture_writer_flush(struct capture_writer *writer, uint64_t now_ns)
{
    pack_everything(writer, now_ns);
    return write_packed(writer);
}

struct error *capture_writer_finish(struct capture_writer *writer, uint64_t end_ns)
{
    /* The end mark has a chunk of its own, after the last events. */
    pack_everything(writer, end_ns);
    put_record(writer, RECORD_END, (struct str){0});
    pack_pending(writer);
    TRY(write_packed(writer));
    return file_check_writes(writer->fd) ? NULL : output_error(errno, writer->path);
}

struct capture_totals capture_writer_totals(const struct capture_writer *writer)
{
    return writer->totals;
}
