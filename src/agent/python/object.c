#include "agent/python/object.h"

#include "agent/values.h"

enum {
    ITEM_LIMIT = 6,     /* of a container */
    NESTING_LIMIT = 2,  /* containers in containers */
    OBJECT_BUDGET = 24, /* objects in one value */
    INNER_STRING_LIMIT = 24,
    TYPE_NAME_LIMIT = 64,
    ARGUMENT_LIMIT = 32,
    BLOCK_SIZE = 256,
    WORD = sizeof(uintptr_t),
};

/* What the kernel last gave. The fields of an object, or of a type, take one system call. */
struct block {
    uintptr_t address;
    size_t size;
    uint8_t bytes[BLOCK_SIZE];
};

struct reader {
    struct agent_values *values;
    bool is_trusted; /* otherwise each read goes through the kernel, which may refuse it */
    bool has_failed;
    unsigned budget;
    struct block *blocks; /* two: for objects, and for types */
};

static bool copy_from(const struct block *block, void *to, uintptr_t from, size_t size)
{
    uintptr_t offset = from - block->address;
    if (offset > block->size || size > block->size - offset)
        return false;
    agent_copy(to, block->bytes + offset, size);
    return true;
}

static void fetch(struct block *block, uintptr_t address)
{
    block->address = address;
    block->size = agent_read(block->bytes, address, sizeof block->bytes);
}

static bool read_bytes(struct reader *reader, void *to, uintptr_t from, size_t size)
{
    if (reader->is_trusted)
        agent_copy(to, (const void *)from, size);
    else if (size && !reader->has_failed && !copy_from(&reader->blocks[0], to, from, size) &&
             !copy_from(&reader->blocks[1], to, from, size))
        reader->has_failed = agent_read(to, from, size) != size;
    return !reader->has_failed;
}

static uintptr_t read_word(struct reader *reader, uintptr_t address)
{
    uintptr_t word = 0;
    if (reader->is_trusted)
        return *(const uintptr_t *)address;
    return read_bytes(reader, &word, address, sizeof word) ? word : 0;
}

struct characters {
    uintptr_t address;
    size_t count, width;
};

static struct characters find_characters(struct reader *reader, uintptr_t string)
{
    const struct python_layout *layout = &python.layout;
    uint32_t state = (uint32_t)read_word(reader, string + layout->string_state);
    uintptr_t address = !(state >> layout->string_compact_bit & 1)
                            ? read_word(reader, string + layout->string_pointer)
                        : state >> layout->string_ascii_bit & 1
                            ? string + layout->string_ascii_data
                            : string + layout->string_compact_data;
    size_t width = state >> layout->string_kind_bit & 7;
    if (!address || (width != 1 && width != 2 && width != 4))
        return (struct characters){0};
    return (struct characters){address, read_word(reader, string + layout->string_length), width};
}

static size_t encode(struct characters from, char *text, size_t capacity)
{
    size_t size = 0;
    for (size_t i = 0; i < from.count; i++) {
        uint32_t point = from.width == 1   ? ((const uint8_t *)from.address)[i]
                         : from.width == 2 ? ((const uint16_t *)from.address)[i]
                                           : ((const uint32_t *)from.address)[i];
        unsigned more = (point >= 0x80) + (point >= 0x800) + (point >= 0x10000);
        if (size + more >= capacity)
            break;
        text[size++] = (char)(more ? 0xff80u >> more | point >> 6 * more : point);
        while (more--)
            text[size++] = (char)(0x80 | (point >> 6 * more & 0x3f));
    }
    return size;
}

size_t python_copy_string(const void *string, char *text, size_t capacity)
{
    struct reader reader = {.is_trusted = true};
    return encode(find_characters(&reader, (uintptr_t)string), text, capacity);
}

static bool put_str(struct reader *reader, uintptr_t object, size_t limit)
{
    uint32_t copy[VALUE_STRING_LIMIT];
    char text[sizeof copy];
    struct characters found = find_characters(reader, object);
    struct characters kept = {(uintptr_t)copy, found.count < limit ? found.count : limit,
                              found.width};
    if (!found.address || !read_bytes(reader, copy, found.address, kept.count * kept.width))
        return false;
    values_put(reader->values, VALUE_PYTHON_STRING, text, encode(kept, text, sizeof text),
               kept.count < found.count);
    return true;
}

static bool put_bytes(struct reader *reader, uintptr_t object, size_t limit)
{
    char copy[VALUE_STRING_LIMIT];
    size_t size = read_word(reader, object + python.objects.size);
    size_t kept = size < limit ? size : limit;
    if (!read_bytes(reader, copy, object + python.layout.bytes_data, kept))
        return false;
    values_put(reader->values, VALUE_PYTHON_BYTES, copy, kept, kept < size);
    return true;
}

/* False if it needs more than 64 bits. */
static bool put_int(struct reader *reader, uintptr_t object)
{
    enum { /* from 3.12 the size is a tag */
        SIGN_MASK = 3,
        SIGN_NEGATIVE = 2,
        COUNT_SHIFT = 3,
        DIGIT_LIMIT = 3,
    };
    uintptr_t size = read_word(reader, object + python.objects.size);
    bool is_tag = python.layout.minor >= 12;
    bool is_negative = is_tag ? (size & SIGN_MASK) == SIGN_NEGATIVE : (intptr_t)size < 0;
    size_t count = is_tag ? size >> COUNT_SHIFT : is_negative ? -size : size;
    uint32_t digits[DIGIT_LIMIT] = {0};
    if (count > DIGIT_LIMIT ||
        !read_bytes(reader, digits, object + python.objects.int_digits, count * sizeof *digits))
        return false;
    unsigned __int128 value = 0;
    while (count)
        value = value << python.objects.int_digit_bits | digits[--count];
    if (value > (is_negative ? (uint64_t)INT64_MAX + 1 : UINT64_MAX))
        return false;
    values_put_word(reader->values, is_negative ? VALUE_SIGNED : VALUE_UNSIGNED,
                    is_negative ? -(uint64_t)value : (uint64_t)value);
    return true;
}

static void put_object(struct reader *reader, uintptr_t object, unsigned depth);

static size_t item_limit(const struct reader *reader, unsigned depth, size_t objects_an_item)
{
    size_t affordable = reader->budget / objects_an_item;
    return depth >= NESTING_LIMIT ? 0 : affordable < ITEM_LIMIT ? affordable : ITEM_LIMIT;
}

static void put_items(struct reader reader, struct reader *outer, enum trace_value_kind kind,
                      const uintptr_t *items, size_t count, bool is_cut, unsigned depth)
{
    values_put(reader.values, kind, NULL, 0, is_cut);
    reader.budget -= count;
    for (size_t i = 0; i < count; i++)
        put_object(&reader, items[i], depth + 1);
    values_put(reader.values, VALUE_END, NULL, 0, false);
    outer->budget = reader.budget;
}

/* Without a GIL, another thread may change a list or a dict at any time. */
static struct reader reader_for_mutable(const struct reader *outer)
{
    struct reader reader = *outer;
    reader.is_trusted &= !python.layout.free_threaded;
    return reader;
}

static bool put_sequence(struct reader *outer, uintptr_t object, bool is_list, unsigned depth)
{
    struct reader reader = is_list ? reader_for_mutable(outer) : *outer;
    uintptr_t items[ITEM_LIMIT];
    size_t size = read_word(&reader, object + python.objects.size);
    size_t limit = item_limit(&reader, depth, 1), count = size < limit ? size : limit;
    uintptr_t first = is_list ? read_word(&reader, object + python.objects.list_items)
                              : object + python.objects.tuple_items;
    if (!read_bytes(&reader, items, first, count * WORD))
        return false;
    put_items(reader, outer, is_list ? VALUE_LIST : VALUE_TUPLE, items, count, count < size, depth);
    return true;
}

static uintptr_t find_entries(struct reader *reader, uintptr_t keys, size_t *words)
{
    const struct object_layout *layout = &python.objects;
    uint8_t kind = 0, log2_size = 0;
    uintptr_t indices = keys + layout->keys_indices;
    *words = 3; /* a hash, a key and a value */
    if (!layout->keys_log2_index_bytes) {
        uint64_t size = read_word(reader, keys + layout->keys_size);
        return indices + size * (size <= UINT8_MAX    ? 1
                                 : size <= UINT16_MAX ? 2
                                 : size <= UINT32_MAX ? 4
                                                      : 8);
    }
    read_bytes(reader, &kind, keys + layout->keys_kind, 1);
    read_bytes(reader, &log2_size, keys + layout->keys_log2_index_bytes, 1);
    *words -= kind != 0; /* keys that are all str have their hashes in them */
    return indices + (UINT64_C(1) << (log2_size & 63));
}

static bool put_dict(struct reader *outer, uintptr_t object, unsigned depth)
{
    const struct object_layout *layout = &python.objects;
    struct reader reader = reader_for_mutable(outer);
    /* An instance's has its values and their order apart. Before 3.11, so has a new empty one. */
    if (read_word(&reader, object + layout->dict_values) &&
        read_word(&reader, object + layout->dict_used))
        return false;
    uintptr_t keys = read_word(&reader, object + layout->dict_keys), items[2 * ITEM_LIMIT];
    size_t words, count = 0, limit = item_limit(&reader, depth, 2);
    uintptr_t entries = find_entries(&reader, keys, &words);
    size_t used = read_word(&reader, object + layout->dict_used);
    size_t size = used ? read_word(&reader, keys + layout->keys_count) : 0;
    for (size_t i = 0; i < size && i < 4 * ITEM_LIMIT && count < limit; i++) {
        if (!read_bytes(&reader, &items[2 * count], entries + ((i + 1) * words - 2) * WORD,
                        2 * WORD))
            return false;
        count += items[2 * count] && items[2 * count + 1];
    }
    if (reader.has_failed)
        return false;
    put_items(reader, outer, VALUE_DICT, items, 2 * count, count < used, depth);
    return true;
}

static size_t append(char *text, size_t size, const char *more)
{
    while (*more)
        text[size++] = *more++;
    return size;
}

/* `text` has room for TYPE_NAME_LIMIT bytes. Gives the size, or 0. */
static size_t copy_type_name(struct reader *reader, uintptr_t type, char *text)
{
    uintptr_t name = read_word(reader, type + python.objects.type_name);
    size_t got = !name                ? 0
                 : reader->is_trusted ? agent_length((const char *)name, TYPE_NAME_LIMIT)
                                      : agent_read(text, name, TYPE_NAME_LIMIT);
    if (got && reader->is_trusted)
        agent_copy(text, (const void *)name, got);
    return agent_length(text, got);
}

static size_t append_number(char *text, size_t size, uint64_t number)
{
    size_t end = size + 1;
    for (uint64_t rest = number / 10; rest; rest /= 10)
        end++;
    for (size_t at = end; at > size; number /= 10)
        text[--at] = (char)('0' + number % 10);
    return end;
}

/* Appends " float64 (3, 4)". The head of an array is the same in NumPy 1 and 2. */
static size_t append_array(struct reader *outer, uintptr_t object, char *text, size_t size)
{
    struct {
        uintptr_t data;
        int dimension_count;
        uintptr_t dimensions, strides, base, dtype;
    } array;
    uint64_t dimensions[ITEM_LIMIT];
    char dtype[TYPE_NAME_LIMIT + 1];
    struct reader reader = reader_for_mutable(outer);
    if (!read_bytes(&reader, &array, object + python.objects.size, sizeof array) || !array.dtype)
        return size;
    size_t count = (size_t)array.dimension_count, shown = count < ITEM_LIMIT ? count : ITEM_LIMIT;
    /* A dtype starts with the type of its scalars, such as numpy.float64. */
    uintptr_t scalar = read_word(&reader, array.dtype + python.objects.size);
    if (!scalar || (shown && !read_bytes(&reader, dimensions, array.dimensions, shown * WORD)))
        return size;
    dtype[copy_type_name(&reader, scalar, dtype)] = '\0';
    size = append(text, size, " ");
    size = append(text, size, dtype + (agent_text_starts(dtype, "numpy.") ? sizeof "numpy" : 0));
    size = append(text, size, " (");
    for (size_t i = 0; i < shown; i++)
        size = append_number(text, append(text, size, i ? ", " : ""), dimensions[i]);
    return append(text, size, count == 1 ? ",)" : shown < count ? ", ...)" : ")");
}

/* <int>, <numpy.ndarray float64 (3, 4)>, or for a class itself <class 'int'>. */
static bool put_type_name(struct reader *reader, uintptr_t object, uintptr_t type)
{
    char text[2 * TYPE_NAME_LIMIT + ITEM_LIMIT * sizeof "18446744073709551615, " +
              sizeof "  (, ...)"];
    bool is_class = object == type;
    size_t start = append(text, 0, is_class ? "class '" : "");
    size_t size = start + copy_type_name(reader, type, text + start);
    if (size == start)
        return false;
    text[size] = '\0';
    if (is_class)
        size = append(text, size, "'");
    else if (size == sizeof "numpy.ndarray" - 1 && agent_text_starts(text, "numpy.ndarray"))
        size = append_array(reader, object, text, size);
    values_put(reader->values, VALUE_OBJECT, text, size, false);
    return true;
}

static bool put_by_value(struct reader *reader, uintptr_t object, const void *type, unsigned depth)
{
    const struct python_api *api = &python.api;
    size_t limit = depth ? INNER_STRING_LIMIT : VALUE_STRING_LIMIT;
    if (type == api->float_type) {
        uint64_t bits = read_word(reader, object + python.objects.float_value);
        if (!reader->has_failed)
            values_put_word(reader->values, VALUE_DOUBLE, bits);
        return !reader->has_failed;
    }
    if (type == api->tuple_type || type == api->list_type)
        return put_sequence(reader, object, type == api->list_type, depth);
    return type == api->int_type     ? put_int(reader, object)
           : type == api->str_type   ? put_str(reader, object, limit)
           : type == api->bytes_type ? put_bytes(reader, object, limit)
                                     : type == api->dict_type && put_dict(reader, object, depth);
}

static bool is_type(struct reader *reader, uintptr_t object)
{
    uintptr_t type = read_word(reader, object + python.objects.type);
    return type == (uintptr_t)python.api.type_type ||
           read_word(reader, type + python.objects.type_flags) & TYPE_OF_TYPE;
}

static bool is_valid_type(struct reader *reader, const void *type)
{
    const struct python_api *api = &python.api;
    if (type == api->int_type || type == api->float_type || type == api->str_type ||
        type == api->bytes_type || type == api->tuple_type || type == api->list_type ||
        type == api->dict_type)
        return true;
    if (!reader->has_failed && reader->blocks[1].address != (uintptr_t)type)
        fetch(&reader->blocks[1], (uintptr_t)type);
    return is_type(reader, (uintptr_t)type);
}

/*
 * A freed object keeps its type, and its count becomes 0 or the allocator's link to the next free
 * block. Without a GIL the count is in two parts, and one of them is negative at times.
 */
static bool seems_alive(struct reader *reader, uintptr_t object)
{
    if (python.layout.free_threaded)
        return read_word(reader, object + WORD) >> 32 || read_word(reader, object + 2 * WORD) >> 2;
    uint64_t count = read_word(reader, object);
    return python.layout.minor >= 14 ? (uint32_t)count && !(count >> 32 & 0xffff)
                                     : count && count <= UINT32_MAX;
}

static void put_object(struct reader *reader, uintptr_t object, unsigned depth)
{
    const struct python_api *api = &python.api;
    const void *address = (const void *)object;
    const char *constant = !object                        ? "NULL"
                           : address == api->none         ? "None"
                           : address == api->true_object  ? "True"
                           : address == api->false_object ? "False"
                           : address == api->ellipsis     ? "Ellipsis"
                                                          : NULL;
    if (constant) {
        values_put_text(reader->values, constant);
        return;
    }
    reader->has_failed = object % WORD;
    if (!reader->is_trusted)
        fetch(&reader->blocks[0], object);
    uintptr_t type = read_word(reader, object + python.objects.type);
    if (reader->is_trusted ||
        (is_valid_type(reader, (const void *)type) && seems_alive(reader, object))) {
        if (put_by_value(reader, object, (const void *)type, depth))
            return;
        if (put_type_name(reader, object, is_type(reader, object) ? object : type))
            return;
    }
    values_put_word(reader->values, VALUE_HEX, object);
}

static void put_root(struct agent_values *values, uintptr_t object, bool is_trusted)
{
    struct block blocks[2];
    blocks[0].address = blocks[0].size = blocks[1].address = blocks[1].size = 0;
    put_object(&(struct reader){values, is_trusted, false, OBJECT_BUDGET, blocks}, object, 0);
}

void values_put_python_object(struct agent_values *values, uintptr_t address)
{
    if (__atomic_load_n(&python.is_found, __ATOMIC_ACQUIRE))
        put_root(values, address, false);
    else
        values_put_word(values, VALUE_HEX, address);
}

void python_put_live_object(struct agent_values *values, const void *object)
{
    put_root(values, (uintptr_t)object, true);
}

static intptr_t tuple_size(const void *tuple)
{
    return FIELD(intptr_t, tuple, python.objects.size);
}

static void *tuple_item(const void *tuple, intptr_t index)
{
    return (&FIELD(void *, tuple, python.objects.tuple_items))[index];
}

/* Before 3.11 a parameter that an inner function uses is moved to a cell, after the locals. */
static void *find_cell(const void *code, const uintptr_t *locals, intptr_t index)
{
    const void *names = FIELD(void *, code, python.objects.code_local_names);
    const void *cells = FIELD(void *, code, python.objects.code_cell_names);
    for (intptr_t i = 0; i < tuple_size(cells); i++) {
        if (tuple_item(cells, i) == tuple_item(names, index))
            return (void *)locals[tuple_size(names) + i];
    }
    return NULL;
}

void python_put_arguments(struct agent_values *values, const void *frame)
{
    const struct object_layout *layout = &python.objects;
    const void *code = frame_code(frame);
    const uintptr_t *locals = &FIELD(uintptr_t, frame, layout->frame_locals);
    int flags = FIELD(int, code, layout->code_flags);
    int positional = FIELD(int, code, layout->code_argument_count);
    int named = positional + FIELD(int, code, layout->code_keyword_count);
    int has_star = !!(flags & CODE_HAS_STAR);
    int count = named + has_star + !!(flags & CODE_HAS_TWO_STARS);
    for (int i = 0; i < count && i < ARGUMENT_LIMIT; i++) {
        /* In the frame, *args comes after the parameters that follow it in the source. */
        int index = i < positional || i > named   ? i
                    : i == positional && has_star ? named
                                                  : i - has_star;
        void *object = object_of_reference(locals[index]);
        if (!object && layout->code_cell_names)
            object = find_cell(code, locals, index);
        bool is_cell = object && type_of(object) == python.api.cell_type;
        if (is_cell)
            object = FIELD(void *, object, layout->cell_value);
        if (!object)
            values_put_text(values, "<unbound>");
        else if (is_cell && python.layout.free_threaded)
            values_put_python_object(values, (uintptr_t)object);
        else
            python_put_live_object(values, object);
    }
    if (count > ARGUMENT_LIMIT)
        values_put_text(values, "...");
}
