#include "cpython/repr.h"

#include <inttypes.h>
#include <math.h>

#include "base/cleanup.h"
#include "base/text/text.h"
#include "cpython/dict.h"

enum {
    NESTING_LIMIT = 6
};

struct writer {
    const struct objects *objects;
    struct buffer *out;
    size_t end; /* the size of `out` at which there is no more room */
    uint64_t parents[NESTING_LIMIT];
    size_t depth;
};

static size_t room(const struct writer *writer)
{
    return writer->end - MIN(writer->end, writer->out->size);
}

static bool put_int(struct writer *writer, uint64_t object)
{
    enum {
        DECIMAL_BASE = 1000000000
    };
    unsigned bits = writer->objects->layout->int_digit_bits;
    struct object_int value;
    if (!object_read_int(writer->objects, object, &value))
        return false;
    if (value.count > INT_DIGIT_LIMIT) {
        buffer_printf(writer->out, "<int of over %" PRIu64 " bits>", (value.count - 1) * bits);
        return true;
    }
    uint32_t groups[2 * INT_DIGIT_LIMIT] = {0}; /* of nine decimal digits, the lowest first */
    size_t count = 1;
    while (value.count > 0) {
        uint64_t carry = value.digits[--value.count];
        for (size_t i = 0; i < count || carry; i++) {
            carry += (uint64_t)groups[i] << bits;
            groups[i] = (uint32_t)(carry % DECIMAL_BASE);
            carry /= DECIMAL_BASE;
            count = MAX(count, i + 1);
        }
    }
    buffer_printf(writer->out, "%s%" PRIu32, value.is_negative ? "-" : "", groups[--count]);
    while (count > 0)
        buffer_printf(writer->out, "%09" PRIu32, groups[--count]);
    return true;
}

static void put_quoted(struct buffer *out, struct str text, bool is_bytes, bool is_cut)
{
    bool has_single = memchr(text.data, '\'', text.size);
    char quote = has_single && !memchr(text.data, '"', text.size) ? '"' : '\'';
    buffer_printf(out, "%s%c", is_bytes ? "b" : "", quote);
    for (size_t i = 0; i < text.size; i++) {
        uint8_t byte = (uint8_t)text.data[i];
        if (byte == '\n' || byte == '\r' || byte == '\t')
            buffer_printf(out, "\\%c", byte == '\n' ? 'n' : byte == '\r' ? 'r' : 't');
        else if (byte == '\\' || byte == (uint8_t)quote)
            buffer_printf(out, "\\%c", byte);
        else if (byte < ' ' || byte == 0x7f || (is_bytes && byte > 0x7f))
            buffer_printf(out, "\\x%02x", byte);
        else
            buffer_put_u8(out, byte);
    }
    buffer_printf(out, "%c%s", quote, is_cut ? "..." : "");
}

static bool put_text(struct writer *writer, uint64_t object, bool is_bytes)
{
    const struct objects *objects = writer->objects;
    cleanup(buffer_deinit) struct buffer text = {0};
    uint64_t length = object_length(objects, object);
    size_t shown = MIN(length, room(writer));
    if (is_bytes ? !memory_read(objects->memory, object + objects->python->bytes_data,
                                buffer_extend(&text, shown), shown)
                 : !object_read_str(objects, object, shown, &text))
        return false;
    put_quoted(writer->out, buffer_str(&text), is_bytes, shown < length);
    return true;
}

static void put_object(struct writer *writer, uint64_t object);

static bool may_enter(const struct writer *writer, uint64_t object)
{
    for (size_t i = 0; i < writer->depth; i++) {
        if (writer->parents[i] == object)
            return false;
    }
    return writer->depth < NESTING_LIMIT;
}

/* NOLINTNEXTLINE(misc-no-recursion): bounded by NESTING_LIMIT */
static bool put_container(struct writer *writer, uint64_t object, enum object_kind kind)
{
    const char *brackets = kind == OBJECT_LIST ? "[]" : kind == OBJECT_TUPLE ? "()" : "{}";
    if (!may_enter(writer, object)) {
        buffer_printf(writer->out, "%c...%c", brackets[0], brackets[1]);
        return true;
    }
    /* Each item takes three bytes at least, so the last one read is never shown. */
    size_t limit = room(writer) / 3 + 2;
    cleanup(object_list_deinit) object_list items = {0};
    if (kind == OBJECT_DICT ? !dict_read_items(writer->objects, object, limit, &items)
                            : !object_read_items(writer->objects, object, limit, &items))
        return false;
    if (kind == OBJECT_OTHER && !items.size) {
        text_put(writer->out, "set()");
        return true;
    }
    writer->parents[writer->depth++] = object;
    buffer_put_u8(writer->out, (uint8_t)brackets[0]);
    for (size_t i = 0; i < items.size; i++) {
        bool is_value = kind == OBJECT_DICT && i % 2;
        text_put(writer->out, is_value ? ": " : i ? ", " : "");
        if (!is_value && !room(writer)) {
            text_put(writer->out, "...");
            break;
        }
        put_object(writer, items.data[i]);
    }
    buffer_printf(writer->out, "%s%c", kind == OBJECT_TUPLE && items.size == 1 ? "," : "",
                  brackets[1]);
    writer->depth--;
    return true;
}

/* Of the types that have no flag of their own. */
/* NOLINTNEXTLINE(misc-no-recursion): bounded by NESTING_LIMIT */
static bool put_by_name(struct writer *writer, uint64_t object, const char *name)
{
    const struct objects *objects = writer->objects;
    uint64_t number;
    double value;
    if (strcmp(name, "NoneType") == 0) {
        text_put(writer->out, "None");
    } else if (strcmp(name, "bool") == 0 && object_read_unsigned(objects, object, &number)) {
        text_put(writer->out, number ? "True" : "False");
    } else if (strcmp(name, "float") == 0 &&
               memory_read(objects->memory, object + objects->layout->float_value, &number,
                           sizeof number)) {
        number = memory_integer(objects->memory, &number, sizeof number);
        memcpy(&value, &number, sizeof value);
        text_put_float(writer->out, value, sizeof(double));
    } else {
        return strcmp(name, "set") == 0 && put_container(writer, object, OBJECT_OTHER);
    }
    return true;
}

/* NOLINTNEXTLINE(misc-no-recursion): bounded by NESTING_LIMIT */
static bool put_value(struct writer *writer, uint64_t object, const struct object_type *type)
{
    static const char *const names[] = {
        [OBJECT_INT] = "int",     [OBJECT_LIST] = "list", [OBJECT_TUPLE] = "tuple",
        [OBJECT_BYTES] = "bytes", [OBJECT_STR] = "str",   [OBJECT_DICT] = "dict",
    };
    struct object_type itself;
    if (type->kind == OBJECT_TYPE) {
        bool is_read = object_read_type(writer->objects, object, &itself);
        buffer_printf(writer->out, "<class '%s'>", itself.name);
        return is_read;
    }
    if (type->is_static && put_by_name(writer, object, type->name))
        return true;
    if (type->kind == OBJECT_OTHER)
        return false;

    bool is_subclass = !type->is_static || strcmp(type->name, names[type->kind]) != 0;
    if (is_subclass)
        buffer_printf(writer->out, "%s(", type->name);
    bool is_read = type->kind == OBJECT_INT ? put_int(writer, object)
                   : type->kind == OBJECT_STR || type->kind == OBJECT_BYTES
                       ? put_text(writer, object, type->kind == OBJECT_BYTES)
                       : put_container(writer, object, type->kind);
    text_put(writer->out, is_subclass ? ")" : "");
    return is_read;
}

/* NOLINTNEXTLINE(misc-no-recursion): bounded by NESTING_LIMIT */
static void put_object(struct writer *writer, uint64_t object)
{
    size_t start = writer->out->size;
    struct object_type type;
    bool has_type = object_type_of(writer->objects, object, &type);
    if (has_type && put_value(writer, object, &type))
        return;
    writer->out->size = start;
    buffer_printf(writer->out, "<%s at 0x%" PRIx64 ">", has_type ? type.name : "unreadable",
                  object);
}

void object_put_repr(const struct objects *objects, uint64_t object, size_t width,
                     struct buffer *out)
{
    put_object(&(struct writer){objects, out, .end = out->size + width}, object);
}
