#include "cpython/object.h"

#include "base/cleanup.h"
#include "base/text/text.h"

/* These bits of tp_flags are part of the stable ABI. */
enum {
    HEAP_TYPE_BIT = 9,
    INT_SUBCLASS_BIT = 24, /* list, tuple, bytes, str and dict follow, as in enum object_kind */
    TYPE_SUBCLASS_BIT = 31,
};

enum {
    SET_ENTRY_WORDS = 2, /* a key and its hash */
    SET_BATCH = 256,
    SET_TABLE_LIMIT = 1 << 24,
};

struct objects objects_of(const struct interpreter *interpreter, struct memory memory)
{
    return (struct objects){memory, &interpreter->binary->layout, &interpreter->binary->objects,
                            interpreter->process.runtime};
}

void object_list_deinit(object_list *list)
{
    vector_deinit(list);
}

uint64_t object_field(const struct objects *objects, uint64_t object, int64_t offset)
{
    return memory_follow(objects->memory, object, offset);
}

uint32_t object_int_field(const struct objects *objects, uint64_t object, uint32_t offset)
{
    return (uint32_t)memory_read_integer(objects->memory, object + offset, sizeof(uint32_t));
}

int64_t object_signed_field(const struct objects *objects, uint64_t object, uint32_t offset)
{
    uint64_t word = object_field(objects, object, offset);
    return memory_word_size(objects->memory) == sizeof(int32_t) ? (int32_t)word : (int64_t)word;
}

uint64_t object_of_reference(const struct objects *objects, uint64_t reference)
{
    enum {
        TAG_MASK = 3 /* both bits are set in a small integer that stands for itself */
    };
    if (objects->python->minor < 14)
        return reference;
    return (reference & TAG_MASK) == TAG_MASK ? 0 : reference & ~(uint64_t)TAG_MASK;
}

static enum object_kind kind_of(uint64_t flags)
{
    for (int kind = OBJECT_INT; kind <= OBJECT_DICT; kind++) {
        if (flags >> (INT_SUBCLASS_BIT + kind - OBJECT_INT) & 1)
            return kind;
    }
    return flags >> TYPE_SUBCLASS_BIT & 1 ? OBJECT_TYPE : OBJECT_OTHER;
}

bool object_read_type(const struct objects *objects, uint64_t address, struct object_type *type)
{
    const struct object_layout *layout = objects->layout;
    *type = (struct object_type){0};
    uint64_t metatype = object_field(objects, address, layout->type);
    if (kind_of(object_field(objects, metatype, layout->type_flags)) != OBJECT_TYPE ||
        !memory_read_sparse(objects->memory, object_field(objects, address, layout->type_name),
                            type->name, sizeof type->name - 1))
        return false;
    type->address = address;
    type->flags = object_field(objects, address, layout->type_flags);
    type->kind = kind_of(type->flags);
    type->is_static = !(type->flags >> HEAP_TYPE_BIT & 1);
    return true;
}

bool object_type_of(const struct objects *objects, uint64_t object, struct object_type *type)
{
    return object_read_type(objects, object_field(objects, object, objects->layout->type), type);
}

bool object_is(const struct objects *objects, uint64_t object, const char *type_name)
{
    struct object_type type;
    return object_type_of(objects, object, &type) && type.is_static &&
           strcmp(type.name, type_name) == 0;
}

enum object_kind object_kind(const struct objects *objects, uint64_t object)
{
    uint64_t type = object_field(objects, object, objects->layout->type);
    return kind_of(object_field(objects, type, objects->layout->type_flags));
}

uint64_t object_length(const struct objects *objects, uint64_t object)
{
    return object_field(objects, object, objects->layout->size);
}

bool object_read_str(const struct objects *objects, uint64_t object, size_t limit,
                     struct buffer *out)
{
    const struct python_layout *layout = objects->python;
    if (object_kind(objects, object) != OBJECT_STR)
        return false;
    uint32_t state = object_int_field(objects, object, layout->string_state);
    size_t width = state >> layout->string_kind_bit & 7;
    uint64_t data = !(state >> layout->string_compact_bit & 1)
                        ? object_field(objects, object, layout->string_pointer)
                    : state >> layout->string_ascii_bit & 1 ? object + layout->string_ascii_data
                                                            : object + layout->string_compact_data;
    uint64_t length = object_length(objects, object);
    size_t size = MIN(length, limit) * width;
    auto_free uint8_t *characters = xmalloc(size + 1);
    if ((width != 1 && width != 2 && width != 4) ||
        !memory_read(objects->memory, data, characters, size))
        return false;
    for (size_t at = 0; at < size; at += width)
        text_put_code_point(out, (uint32_t)memory_integer(objects->memory, characters + at, width));
    return true;
}

bool object_read_int(const struct objects *objects, uint64_t object, struct object_int *value)
{
    enum { /* from 3.12 the size is a tag */
        SIGN_MASK = 3,
        SIGN_NEGATIVE = 2,
        COUNT_SHIFT = 3,
    };
    if (object_kind(objects, object) != OBJECT_INT)
        return false;
    uint64_t size = (uint64_t)object_signed_field(objects, object, objects->layout->size);
    bool is_tag = objects->python->minor >= 12;
    value->is_negative = is_tag ? (size & SIGN_MASK) == SIGN_NEGATIVE : (int64_t)size < 0;
    value->count = is_tag ? size >> COUNT_SHIFT : value->is_negative ? -size : size;
    size_t count = MIN(value->count, INT_DIGIT_LIMIT), width = sizeof *value->digits;
    if (!memory_read(objects->memory, object + objects->layout->int_digits, value->digits,
                     count * width))
        return false;
    for (size_t i = 0; i < count; i++)
        value->digits[i] = (uint32_t)memory_integer(objects->memory, &value->digits[i], width);
    return true;
}

bool object_read_unsigned(const struct objects *objects, uint64_t object, uint64_t *value)
{
    unsigned bits = objects->layout->int_digit_bits;
    struct object_int number;
    if (!object_read_int(objects, object, &number) || number.is_negative ||
        number.count > INT_DIGIT_LIMIT)
        return false;
    for (*value = 0; number.count > 0; *value = *value << bits | number.digits[--number.count]) {
        if (*value >> (64 - bits))
            return false;
    }
    return true;
}

static bool read_set(const struct objects *objects, uint64_t set, size_t limit, object_list *items)
{
    uint64_t table = object_field(objects, set, objects->layout->set_table);
    uint64_t size = object_field(objects, set, objects->layout->set_mask) + 1;
    uint64_t entries[SET_BATCH * SET_ENTRY_WORDS], word_size = memory_word_size(objects->memory);
    uint64_t deleted = UINT64_MAX >> (64 - 8 * word_size); /* a hash of -1 */
    for (uint64_t done = 0; done < size && limit; done += SET_BATCH) {
        size_t count = MIN(size - done, SET_BATCH);
        if (size > SET_TABLE_LIMIT ||
            !memory_read_words(objects->memory, table + done * SET_ENTRY_WORDS * word_size, entries,
                               count * SET_ENTRY_WORDS))
            return false;
        for (size_t i = 0; i < count && limit; i++) {
            const uint64_t *entry = &entries[i * SET_ENTRY_WORDS];
            if (!entry[0] || entry[1] == deleted)
                continue;
            vector_push(items, entry[0]);
            limit--;
        }
    }
    return true;
}

bool object_read_items(const struct objects *objects, uint64_t object, size_t limit,
                       object_list *items)
{
    enum object_kind kind = object_kind(objects, object);
    if (kind != OBJECT_TUPLE && kind != OBJECT_LIST) {
        return (object_is(objects, object, "set") || object_is(objects, object, "frozenset")) &&
               read_set(objects, object, limit, items);
    }
    uint64_t first = kind == OBJECT_LIST
                         ? object_field(objects, object, objects->layout->list_items)
                         : object + objects->layout->tuple_items;
    uint64_t length = object_length(objects, object);
    size_t count = MIN(length, limit);
    vector_reserve(items, items->size + count);
    if (!memory_read_words(objects->memory, first, items->data + items->size, count))
        return false;
    items->size += count;
    return true;
}
