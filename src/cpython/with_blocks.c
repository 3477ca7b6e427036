/*
 * For the length of its body, a `with` keeps the object's __exit__ on the frame's stack. A running
 * frame does not say how high that stack is, and what lies above is stale. But an exception would
 * cut it to a known height, so all below that is in use.
 */
#include "cpython/with_blocks.h"

#include "base/cleanup.h"
#include "base/cursor.h"

enum {
    WORD = sizeof(uint64_t),
    SLOT_LIMIT = 64,
    NAME_LIMIT = 512,
    TABLE_LIMIT = 1 << 14,

    /* Before 3.11. From f_code to f_valuestack, and from f_lasti to f_iblock and f_blockstack. */
    VALUE_STACK_OFFSET = 4 * WORD,
    BLOCK_COUNT_OFFSET = 8,
    BLOCKS_OFFSET = 16,
    BLOCK_SIZE = 12, /* a PyTryBlock, which ends with its height */
    BLOCK_LIMIT = 20,
};

static uint64_t code_of(const struct objects *objects, uint64_t frame)
{
    return object_of_reference(objects, object_field(objects, frame, objects->python->frame_code));
}

/* Six bits a byte, the highest first. See InternalDocs/exception_handling.md in CPython. */
static uint64_t next_number(struct cursor *table)
{
    uint64_t number = 0;
    for (uint8_t byte = 64; byte & 64;) {
        byte = cursor_u8(table);
        number = number << 6 | (byte & 63);
    }
    return number;
}

/* From 3.11, co_flags comes after co_names and co_exceptiontable. */
static uint64_t height_by_table(const struct objects *objects, uint64_t code, int32_t position)
{
    uint64_t bytes = object_field(objects, code, objects->layout->code_flags - WORD);
    uint64_t size = object_length(objects, bytes), unit = (uint64_t)position / 2;
    uint8_t data[TABLE_LIMIT];
    if (position < 0 || !size || size > sizeof data ||
        !memory_read(objects->memory, bytes + objects->python->bytes_data, data, size))
        return 0;
    for (struct cursor table = cursor_make(data, size); table.left && !table.failed;) {
        uint64_t start = next_number(&table), length = next_number(&table);
        next_number(&table); /* the handler */
        uint64_t height = next_number(&table) >> 1;
        if (unit - start < length)
            return height;
    }
    return 0;
}

static uint64_t height_by_blocks(const struct objects *objects, uint64_t frame)
{
    uint32_t start = objects->python->frame_instruction;
    uint32_t count = object_int_field(objects, frame, start + BLOCK_COUNT_OFFSET);
    return count && count <= BLOCK_LIMIT
               ? object_int_field(objects, frame,
                                  start + BLOCKS_OFFSET + count * BLOCK_SIZE -
                                      (uint32_t)sizeof(int))
               : 0;
}

static bool is_text(const struct objects *objects, uint64_t object, const char *text)
{
    cleanup(buffer_deinit) struct buffer found = {0};
    return object_length(objects, object) == strlen(text) &&
           object_read_str(objects, object, strlen(text), &found) &&
           str_equal(buffer_str(&found), str_from(text));
}

/* A bound method has its PyMethodDef and its object. From 3.14 the object follows a descriptor. */
static bool is_exit_of(const struct objects *objects, uint64_t method, uint64_t next,
                       uint64_t object)
{
    static const char wanted[] = "__exit__";
    int64_t fields = objects->layout->type + WORD;
    uint64_t second = object_field(objects, method, fields + WORD);
    if (next == object && object_is(objects, method, "method_descriptor"))
        return is_text(objects, second, wanted);
    char name[sizeof wanted];
    return second == object && object_is(objects, method, "builtin_function_or_method") &&
           memory_read(objects->memory,
                       object_field(objects, object_field(objects, method, fields), 0), name,
                       sizeof name) &&
           memcmp(name, wanted, sizeof name) == 0;
}

bool frame_is_inside_with(const struct objects *objects, uint64_t frame, int32_t position,
                          uint64_t object)
{
    const struct object_layout *layout = objects->layout;
    bool has_table = objects->python->minor >= 11;
    uint64_t code = code_of(objects, frame);
    uint64_t height =
        has_table ? height_by_table(objects, code, position) : height_by_blocks(objects, frame);
    if (!height || height > SLOT_LIMIT)
        return false;
    uint64_t names = object_field(objects, code, layout->code_local_names);
    uint64_t bottom =
        has_table ? frame + layout->frame_locals + WORD * object_length(objects, names)
                  : object_field(objects, frame, objects->python->frame_code + VALUE_STACK_OFFSET);
    uint64_t slots[SLOT_LIMIT + 1] = {0};
    if (!memory_read_words(objects->memory, bottom, slots, height))
        return false;
    for (uint64_t i = 0; i < height; i++) {
        if (is_exit_of(objects, object_of_reference(objects, slots[i]),
                       object_of_reference(objects, slots[i + 1]), object))
            return true;
    }
    return false;
}

bool frame_uses_name(const struct objects *objects, uint64_t frame, const char *name)
{
    const struct object_layout *layout = objects->layout;
    int64_t field = objects->python->minor >= 11 ? layout->code_flags - 2 * WORD
                                                 : layout->code_local_names - WORD;
    cleanup(object_list_deinit) object_list names = {0};
    object_read_items(objects, object_field(objects, code_of(objects, frame), field), NAME_LIMIT,
                      &names);
    vector_for_each(each, &names) {
        if (is_text(objects, *each, name))
            return true;
    }
    return false;
}
