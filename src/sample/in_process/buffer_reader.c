#include "sample/in_process/buffer_reader.h"

#include "base/cursor.h"

enum {
    /* More than any walk yields. */
    ENTRY_LIMIT = 4 * PYTHON_STATE_LIMIT * PYTHON_DEPTH_LIMIT,
};

void buffer_reader_deinit(struct buffer_reader *reader)
{
    vector_deinit(&reader->entries);
    for (int part = 0; part < CODE_PART_COUNT; part++)
        buffer_deinit(&reader->code_parts[part]);
}

void buffer_reader_begin(struct buffer_reader *reader, struct thread_entry *entry,
                         const uint8_t *buffer, uint64_t tail)
{
    reader->entry = entry;
    reader->buffer = buffer;
    reader->head = __atomic_load_n(&entry->head, __ATOMIC_ACQUIRE);
    uint64_t restart = __atomic_load_n(&entry->restart, __ATOMIC_ACQUIRE);
    reader->position = restart > tail && restart <= reader->head ? restart : tail;
    uint64_t room = SAMPLER_BUFFER_SIZE - reader->position % SAMPLER_BUFFER_SIZE;
    if (!buffer || reader->head - reader->position > room)
        reader->position = reader->head;
}

static bool take_copy(struct cursor *cursor, void *to, size_t size)
{
    const void *from = cursor_take(cursor, size);
    if (from)
        memcpy(to, from, size);
    return from;
}

static void read_code(struct buffer_reader *reader, struct cursor body, struct process *process)
{
    struct python_code code;
    if (!take_copy(&body, &code, sizeof code) || !code_table_wants(&process->codes, code.id))
        return;
    for (int part = 0; part < CODE_PART_COUNT; part++) {
        const struct python_span *span = &code.parts[part];
        const void *bytes = cursor_take(&body, span->size);
        if (!bytes || span->size > PYTHON_SPAN_LIMIT ||
            (span->width != 1 && span->width != 2 && span->width != 4))
            return;
        reader->code_parts[part].size = 0;
        buffer_put(&reader->code_parts[part], bytes, span->size);
    }
    code_table_add(&process->codes, &code, reader->code_parts);
}

static void read_entries(struct buffer_reader *reader, struct cursor body)
{
    for (struct python_entry entry;
         reader->entries.size < ENTRY_LIMIT && take_copy(&body, &entry, sizeof entry);) {
        if (entry.kind <= PYTHON_END)
            vector_push(&reader->entries, entry);
    }
}

static bool read_snapshot(struct buffer_reader *reader, struct cursor body, uint64_t *time_ns)
{
    struct snapshot_record record;
    if (!take_copy(&body, &record, sizeof record))
        return false;
    reader->snapshot = (struct snapshot){.registers = record.registers,
                                         .python = reader->entries.data,
                                         .python_count = reader->entries.size,
                                         .notes = record.notes};
    for (int i = 0; i < 2; i++) {
        struct stack_range range = record.stacks[i];
        const uint8_t *bytes = cursor_take(&body, range.size);
        if (bytes)
            reader->snapshot.stacks[i] = (struct stack_copy){range.start, range.size, bytes};
    }
    *time_ns = record.time_ns;
    return true;
}

bool buffer_reader_next(struct buffer_reader *reader, struct process *process,
                        struct agent_record *record)
{
    *record = (struct agent_record){0};
    reader->entries.size = 0;
    while (reader->position != reader->head) {
        struct cursor rest = cursor_make(reader->buffer + reader->position % SAMPLER_BUFFER_SIZE,
                                         reader->head - reader->position);
        struct buffer_record header;
        if (!take_copy(&rest, &header, sizeof header) ||
            buffer_record_span(header.size) > reader->head - reader->position)
            break;
        struct cursor body = cursor_make(rest.position, header.size);
        reader->position += buffer_record_span(header.size);
        if (header.kind == RECORD_CODE) {
            read_code(reader, body, process);
        } else if (header.kind == RECORD_ENTRIES) {
            record->snapshot = NULL; /* its entries may move */
            read_entries(reader, body);
        } else if (header.kind == RECORD_SNAPSHOT) {
            record->snapshot =
                read_snapshot(reader, body, &record->time_ns) ? &reader->snapshot : NULL;
        } else {
            record->kind = header.kind;
            record->data = body.position;
            record->size = header.size;
            return true;
        }
    }
    reader->position = reader->head;
    return false;
}
