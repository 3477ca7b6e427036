#include "cpython/suspended/span.h"

#include "cpython/dict.h"

enum {
    NODE_LIMIT = 64, /* enough for some hundred variables */
    NODE_WIDTH = 32, /* words */
    PARENT_LIMIT = 64,
    READ_ATTEMPTS = 3,
    LABELS_LIMIT = 16 << 10,
};

uint64_t span_in_context(struct suspended_reader *reader, uint64_t context)
{
    if (role_of_object(reader, context) != ROLE_CONTEXT)
        return 0;
    /* A context has its predecessor and then its tree, which is never changed, only replaced. */
    uint64_t tree = read_checked(reader, field_after_head(reader, context, 1), WORD_SIZE);
    uint64_t nodes[NODE_LIMIT] = {read_word(reader, field_after_head(reader, tree, 0))};
    for (size_t next = 0, count = 1; next < count; next++) {
        uint64_t node = nodes[next], words[NODE_WIDTH];
        enum object_role role = role_of_object(reader, node);
        bool has_pairs = role == ROLE_NODE_OF_PAIRS; /* after its size and a bitmap */
        uint64_t size = has_pairs ? object_length(&reader->objects, node) : NODE_WIDTH;
        if ((!has_pairs && role != ROLE_NODE_OF_NODES) || size > NODE_WIDTH ||
            !memory_read_words(reader->objects.memory,
                               field_after_head(reader, node, has_pairs ? 2 : 0), words, size))
            continue;
        for (size_t i = has_pairs; i < size; i += 1 + has_pairs) {
            bool is_value = has_pairs && words[i - 1];
            if (is_value && role_of_object(reader, words[i]) == ROLE_SPAN)
                return words[i];
            if (!is_value && words[i] && count < NODE_LIMIT)
                nodes[count++] = words[i];
        }
    }
    return 0;
}

static uint64_t read_slot(struct suspended_reader *reader, uint64_t object, const char *name)
{
    uint64_t slot = object_slot(&reader->objects, object, name);
    return slot ? read_checked(reader, slot, WORD_SIZE) : 0;
}

bool span_read_labels(struct suspended_reader *reader, uint64_t span, struct span_bounds bounds,
                      struct buffer *labels)
{
    const struct objects *objects = &reader->objects;
    for (int i = 0; i < PARENT_LIMIT && role_of_object(reader, span) == ROLE_SPAN; i++) {
        uint64_t end_ns, start_ns = 0;
        if (!object_read_unsigned(objects, read_slot(reader, span, "end_ns"), &end_ns) ||
            (bounds.begun_ns != UINT64_MAX &&
             !object_read_unsigned(objects, read_slot(reader, span, "start_ns"), &start_ns)))
            return false;
        if ((end_ns && end_ns <= bounds.open_ns) || start_ns > bounds.begun_ns) {
            span = read_slot(reader, span, "parent");
            continue;
        }
        uint64_t message = read_slot(reader, span, "message");
        uint64_t size = object_length(objects, message);
        if (object_kind(objects, message) != OBJECT_BYTES || size > LABELS_LIMIT)
            return false;
        bool is_read = memory_read(objects->memory, message + objects->python->bytes_data,
                                   buffer_extend(labels, size), size);
        labels->size -= is_read ? 0 : size;
        return is_read;
    }
    return true;
}

bool context_read_labels(struct suspended_reader *reader, uint64_t context,
                         struct span_bounds bounds, uint64_t *span, struct buffer *labels)
{
    /* A span that ends while it is read was still open at the sample. */
    struct memory memory = reader->objects.memory;
    for (int attempt = 0; attempt < READ_ATTEMPTS; attempt++) {
        if (attempt && memory.cache)
            memory_cache_plan(memory.cache, memory.cache->source, &(memory_footprint){0});
        suspended_reader_begin(reader);
        *span = span_in_context(reader, context);
        if (span_read_labels(reader, *span, bounds, labels) &&
            recheck_holds(&reader->recheck, memory))
            return true;
        labels->size = 0;
    }
    return false;
}
