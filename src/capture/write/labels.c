#include "capture/write/labels.h"

#include "base/cursor.h"
#include "capture/write/writer_state.h"

/* The writer keeps each set as its record has it. */
static size_t read_set(const struct capture_writer *writer, label_set_id id,
                       struct capture_label labels[CAPTURE_LABEL_LIMIT])
{
    struct str record = intern_get(&writer->label_sets, id);
    struct cursor body = cursor_make(record.data, record.size);
    size_t count = cursor_varint(&body);
    for (size_t i = 0; i < count; i++) {
        labels[i].key = (string_id)cursor_varint(&body);
        labels[i].value = (string_id)cursor_varint(&body);
    }
    return count;
}

label_set_id capture_join_labels(struct capture_writer *writer, label_set_id first,
                                 label_set_id second)
{
    if (!first || !second)
        return first ? first : second;
    struct capture_label labels[2 * CAPTURE_LABEL_LIMIT];
    size_t count = read_set(writer, first, labels);
    count += read_set(writer, second, labels + count);
    return capture_add_labels(writer, labels, count);
}
