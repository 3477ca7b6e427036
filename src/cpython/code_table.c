#include "cpython/code_table.h"

#include <stdlib.h>

#include "base/alloc.h"
#include "base/text/text.h"
#include "cpython/line_table.h"
#include "cpython/opcodes.h"
#include "target/proc/users.h"

enum {
    TABLE_BYTES_LIMIT = 16 << 20,
    NAME_LENGTH_LIMIT = 1 << 16, /* characters */
    CODE_OVERHEAD = 512,         /* roughly, for its maps and allocations */
};

struct code {
    unsigned minor;
    int64_t first_line;
    struct str parts[CODE_PART_COUNT]; /* they follow this structure */
    struct map frames;                 /* opcode << 32 | position -> frame id */
};

static void forget_frames(struct map *codes)
{
    map_for_each(entry, codes)
        map_deinit(&((struct code *)entry->pointer)->frames);
}

void code_table_forget_frames(struct code_table *table)
{
    forget_frames(&table->current);
    forget_frames(&table->retired);
}

static void clear(struct map *codes)
{
    forget_frames(codes);
    map_deinit_and_free(codes);
}

void code_table_deinit(struct code_table *table)
{
    clear(&table->current);
    clear(&table->retired);
    table->bytes = 0;
}

static void put_text(struct buffer *out, const struct buffer *characters, uint32_t width,
                     size_t limit)
{
    struct cursor text = cursor_make(characters->data, characters->size);
    for (size_t i = 0; text.left && i < limit; i++)
        text_put_code_point(out, (uint32_t)cursor_le(&text, width));
    if (text.left)
        text_put(out, "...");
}

void code_table_add(struct code_table *table, const struct python_code *code,
                    const struct buffer contents[CODE_PART_COUNT])
{
    if (!code_table_wants(table, code->id))
        return;
    struct buffer block = {0};
    size_t ends[CODE_PART_COUNT];
    buffer_extend(&block, sizeof(struct code));
    for (int part = 0; part < CODE_PART_COUNT; part++) {
        if (part == CODE_LINES)
            buffer_put(&block, contents[part].data, contents[part].size);
        else
            put_text(&block, &contents[part], code->parts[part].width, NAME_LENGTH_LIMIT);
        ends[part] = block.size;
    }

    struct code *added = xreallocarray(block.data, block.size, 1);
    *added = (struct code){.minor = code->minor, .first_line = code->first_line};
    for (size_t part = 0, start = sizeof *added; part < CODE_PART_COUNT; start = ends[part++])
        added->parts[part] = (struct str){(const char *)added + start, ends[part] - start};
    map_put_pointer(&table->current, code->id, added);
    table->bytes += block.size + CODE_OVERHEAD;
}

static struct code *find(const struct code_table *table, uint64_t id)
{
    struct code *code = map_get_pointer(&table->current, id);
    return code ? code : map_get_pointer(&table->retired, id);
}

bool code_table_has(const struct code_table *table, uint64_t id)
{
    return find(table, id);
}

bool code_table_wants(const struct code_table *table, uint64_t id)
{
    return table->bytes < 2 * TABLE_BYTES_LIMIT && !find(table, id);
}

struct str code_table_part(const struct code_table *table, uint64_t id, enum python_code_part part)
{
    const struct code *code = find(table, id);
    return code ? code->parts[part] : (struct str){"", 0};
}

static struct line_table_place place_in(const struct code *code, const struct python_entry *entry)
{
    if (!code || entry->position == PYTHON_POSITION_UNKNOWN)
        return (struct line_table_place){.start = -1};
    struct cursor lines = cursor_make(code->parts[CODE_LINES].data, code->parts[CODE_LINES].size);
    return line_table_find(code->minor, lines, code->first_line, entry->position);
}

uint32_t code_table_line(const struct code_table *table, const struct python_entry *entry)
{
    return place_in(find(table, entry->value), entry).line;
}

struct capture_frame code_table_describe(const struct code_table *table,
                                         struct capture_writer *writer,
                                         const struct python_entry *entry)
{
    const struct code *code = find(table, entry->value);
    struct capture_frame frame = {
        .kind = FRAME_PYTHON,
        .name = capture_add_string(writer, code->parts[CODE_NAME]),
        .file = capture_add_string(writer, code->parts[CODE_FILE]),
        .line = place_in(code, entry).line,
        .first_line = (uint32_t)MAX(code->first_line, 0),
    };
    users_note_source(writer, table->pid, frame.file);
    return frame;
}

static void add_instruction(const struct code *code, struct capture_writer *writer,
                            const struct python_entry *entry, struct capture_frame *frame)
{
    struct line_table_place place = place_in(code, entry);
    frame->address = (uint64_t)MAX(place.start + 1, 0);
    frame->column = place.column;
    frame->end_column = place.end_column;
    frame->extra_lines = place.extra_lines;
    if (place.start == entry->position) {
        struct opcode_names names = opcode_names(code->minor, entry->flags >> PYTHON_OPCODE_SHIFT);
        frame->opcode = capture_add_string(writer, names.name);
        frame->base_opcode = capture_add_string(writer, names.base);
    }
}

frame_id code_table_frame(struct code_table *table, struct capture_writer *writer,
                          const struct python_entry *entry)
{
    struct code *code = find(table, entry->value);
    if (!code)
        return 0;
    uint64_t key =
        (uint64_t)(entry->flags >> PYTHON_OPCODE_SHIFT) << 32 | (uint32_t)entry->position;
    frame_id id = (frame_id)map_get(&code->frames, key);
    if (id)
        return id;

    struct capture_frame frame = code_table_describe(table, writer, entry);
    add_instruction(code, writer, entry, &frame);
    id = capture_add_frame(writer, &frame);
    map_put(&code->frames, key, id);
    return id;
}

bool code_table_retire_if_large(struct code_table *table)
{
    if (table->bytes < TABLE_BYTES_LIMIT)
        return false;
    clear(&table->retired);
    *table = (struct code_table){.retired = table->current, .pid = table->pid};
    return true;
}
