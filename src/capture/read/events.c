/* The reader's passes over samples, values and events. */
#include "abi/search.h"
#include "base/log.h"
#include "capture/chunk.h"
#include "capture/fields.h"
#include "capture/value_graft.h"

void capture_events_deinit(struct capture_events *events)
{
    buffer_deinit(&events->stored);
    buffer_deinit(&events->records);
}

static bool load_event_chunk(struct capture_events *events)
{
    const struct capture *capture = events->capture;
    struct chunk_header header;
    if (!chunk_read(capture->fd, capture->event_chunks.data[events->next_chunk++], &header,
                    &events->stored) ||
        !chunk_unpack(&header, &events->stored, &events->records))
        return false;
    events->cursor = cursor_make(events->records.data, events->records.size);
    events->last_sample = (struct capture_sample){0};
    events->last_event_ns = events->last_value_ns = 0;
    return true;
}

static bool give_up(struct capture_events *events)
{
    events->damaged = true;
    if (!events->is_quiet)
        log_warning("%s is damaged; only the samples before the damage are shown",
                    events->capture->path);
    return false;
}

static bool next_of_kind(struct capture_events *events, enum record_kind wanted,
                         struct cursor *body)
{
    while (!events->damaged) {
        uint64_t kind;
        if (next_record(&events->cursor, &kind, body)) {
            if (kind == wanted)
                return true;
        } else if (!events->cursor.failed &&
                   events->next_chunk == events->capture->event_chunks.size) {
            return false;
        } else if (events->cursor.failed || !load_event_chunk(events)) {
            give_up(events);
        }
    }
    return false;
}

/* Takes a stack's id from the file's numbering to the capture's. */
static stack_id known_stack(const struct capture *capture, uint64_t id, struct cursor *body)
{
    if (id < (capture->stack_ids.size ? capture->stack_ids.size : capture->stacks.size))
        return capture->stack_ids.size ? capture->stack_ids.data[id] : (stack_id)id;
    body->failed = true;
    return 0;
}

static bool add_to_total(struct capture_events *events, uint64_t amount)
{
    return !__builtin_add_overflow(events->total, amount, &events->total);
}

bool capture_next_sample(struct capture_events *events, struct capture_sample *sample)
{
    const struct capture *capture = events->capture;
    struct cursor body;
    if (!next_of_kind(events, RECORD_SAMPLE, &body))
        return false;
    struct capture_sample *next = &events->last_sample;
    next->thread = read_id(&body, capture->threads.size);
    next->state = read_below(&body, STATE_COUNT);
    next->flags = read_u32(&body);
    next->stack = known_stack(capture, cursor_varint(&body), &body);
    next->time_ns += (uint64_t)cursor_zigzag(&body);
    next->weight_ns += (uint64_t)cursor_zigzag(&body);
    next->syscall = body.left ? read_string_id(capture, &body) : 0;
    next->labels = body.left ? read_below(&body, capture->label_sets.size) : 0;
    if (body.failed || !add_to_total(events, next->weight_ns))
        return give_up(events);
    *sample = *next;
    if (events->next_graft < capture->grafts.size &&
        capture->grafts.data[events->next_graft].sample == events->sample_count) {
        sample->stack = capture->grafts.data[events->next_graft++].stack;
        sample->flags |= SAMPLE_GRAFTED;
    }
    events->sample_count++;
    return true;
}

static void graft_value(struct capture_events *events, struct capture_value *value)
{
    const struct capture_graft *grafts = events->capture->grafts.data;
    size_t count = events->capture->grafts.size;
    uint64_t place = GRAFT_OF_VALUE + events->sample_count++;
    if (place == GRAFT_OF_VALUE)
        events->next_graft = partition_point(i, count, grafts[i].sample < GRAFT_OF_VALUE);
    if (events->next_graft < count && grafts[events->next_graft].sample == place)
        value->stack = grafts[events->next_graft++].stack;
}

bool capture_next_value(struct capture_events *events, struct capture_value *value)
{
    const struct capture *capture = events->capture;
    struct cursor body;
    if (!next_of_kind(events, RECORD_VALUE, &body))
        return false;
    value->thread = read_id(&body, capture->threads.size);
    value->measure = read_id(&body, capture->measures.size);
    value->stack = known_stack(capture, cursor_varint(&body), &body);
    value->labels = read_below(&body, capture->label_sets.size);
    value->amount = cursor_varint(&body);
    value->object = cursor_varint(&body);
    value->time_ns = events->last_value_ns += (uint64_t)cursor_zigzag(&body);
    value->size = body.left ? cursor_varint(&body) : 0;
    graft_value(events, value);
    bool adds_up = capture->measures.data[value->measure].kind == MEASURE_AMOUNT;
    return (!body.failed && add_to_total(events, adds_up ? value->amount : 0)) || give_up(events);
}

static void read_field(const struct capture *capture, struct cursor *body,
                       struct capture_event *event)
{
    struct capture_field field = {.name = read_string_id(capture, body)};
    field.type = read_u32(body);
    field.value = cursor_zigzag(body);
    uint64_t id = (uint64_t)field.value;
    if (field.type == FIELD_STACK)
        field.value = known_stack(capture, id, body);
    body->failed |= (field.type == FIELD_STRING && id >= capture->strings.size) ||
                    (field.type == FIELD_THREAD && id >= capture->threads.size);
    if (field.type < FIELD_TYPE_COUNT && event->field_count < CAPTURE_FIELD_LIMIT)
        event->fields[event->field_count++] = field;
}

bool capture_next_event(struct capture_events *events, struct capture_event *event)
{
    const struct capture *capture = events->capture;
    struct cursor body;
    if (!next_of_kind(events, RECORD_EVENT, &body))
        return false;
    event->thread = read_id(&body, capture->threads.size);
    event->name = read_string_id(capture, &body);
    event->stack = known_stack(capture, cursor_varint(&body), &body);
    event->time_ns = events->last_event_ns += (uint64_t)cursor_zigzag(&body);
    event->duration_ns = cursor_varint(&body);
    event->field_count = 0;
    for (uint64_t count = cursor_varint(&body); count && !body.failed; count--)
        read_field(capture, &body, event);
    return (!body.failed && add_to_total(events, event->duration_ns)) || give_up(events);
}

const struct capture_field *capture_event_field(const struct capture *capture,
                                                const struct capture_event *event, const char *name,
                                                enum field_type type)
{
    for (uint32_t i = 0; i < event->field_count; i++) {
        const struct capture_field *field = &event->fields[i];
        if (field->type == type && str_equal(capture_string(capture, field->name), str_from(name)))
            return field;
    }
    return NULL;
}
