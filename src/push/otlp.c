/* OTLP/HTTP profiles, as in opentelemetry-proto 1.11. */
#include "analysis/sites.h"
#include "base/cleanup.h"
#include "export/protobuf.h"
#include "push/protocol.h"
#include "push/series.h"

/* The field numbers of profiles/v1development and of what it uses. */
enum {
    REQUEST_RESOURCE_PROFILES = 1,
    REQUEST_DICTIONARY = 2,
    RESOURCE_PROFILES_RESOURCE = 1,
    RESOURCE_PROFILES_SCOPES = 2,
    RESOURCE_ATTRIBUTE = 1,
    ATTRIBUTE_KEY = 1,
    ATTRIBUTE_VALUE = 2,
    VALUE_STRING = 1,
    SCOPE_PROFILES_SCOPE = 1,
    SCOPE_PROFILES_PROFILE = 2,
    SCOPE_NAME = 1,
    SCOPE_VERSION = 2,
    PROFILE_SAMPLE_TYPE = 1,
    PROFILE_SAMPLE = 2,
    PROFILE_TIME = 3,
    PROFILE_DURATION = 4,
    PROFILE_PERIOD_TYPE = 5,
    PROFILE_PERIOD = 6,
    SAMPLE_STACK = 1,
    SAMPLE_ATTRIBUTES = 2,
    SAMPLE_LINK = 3,
    SAMPLE_VALUES = 4,
    LINK_TRACE = 1,
    LINK_SPAN = 2,
    STACK_LOCATIONS = 1,
    LOCATION_MAPPING = 1,
    LOCATION_LINE = 3,
    LOCATION_ATTRIBUTES = 4,
    LINE_FUNCTION = 1,
    LINE_NUMBER = 2,
    FUNCTION_NAME = 1,
    FUNCTION_FILE = 3,
    FUNCTION_START_LINE = 4,
    MAPPING_FILE = 4,
    RESPONSE_PARTIAL_SUCCESS = 1,
    MESSAGE = 2, /* of a partial success, and of a google.rpc.Status */
};

/* The dictionary's fields. */
enum table {
    TABLE_MAPPING = 1,
    TABLE_LOCATION,
    TABLE_FUNCTION,
    TABLE_LINK,
    TABLE_STRING,
    TABLE_ATTRIBUTE,
    TABLE_STACK,
    TABLE_END,
};

struct dictionary {
    struct buffer out;
    struct intern_table tables[TABLE_END];
    uint32_t *locations; /* by the batch's frame */
};

/* Each table starts with its empty element, and has no other twice. */
static uint32_t index_of(struct dictionary *dictionary, enum table table, struct str element)
{
    bool added = false;
    uint32_t index = element.size ? intern(&dictionary->tables[table], element, &added) : 0;
    if (added)
        (table == TABLE_STRING ? proto_text : proto_bytes)(&dictionary->out, table, element);
    return index;
}

static void put_string_index(struct dictionary *dictionary, struct buffer *out, unsigned field,
                             struct str text)
{
    if (text.size)
        proto_uint(out, field, index_of(dictionary, TABLE_STRING, text));
}

static void put_value(struct buffer *out, struct str text)
{
    size_t start = proto_begin(out, ATTRIBUTE_VALUE);
    proto_text(out, VALUE_STRING, text);
    proto_end(out, start);
}

static uint32_t attribute_index(struct dictionary *dictionary, struct label label)
{
    cleanup(buffer_deinit) struct buffer attribute = {0};
    put_string_index(dictionary, &attribute, ATTRIBUTE_KEY, label.key);
    put_value(&attribute, label.value);
    return index_of(dictionary, TABLE_ATTRIBUTE, buffer_str(&attribute));
}

/* The values of the semantic conventions. */
static const char *frame_type(enum category category)
{
    switch (category) {
    case CATEGORY_PYTHON:
        return "cpython";
    case CATEGORY_INTERPRETER:
    case CATEGORY_NATIVE:
    case CATEGORY_JIT:
        return "native";
    case CATEGORY_KERNEL:
        return "kernel";
    default:
        return NULL;
    }
}

static uint32_t location_index(struct dictionary *dictionary, const struct batch_frame *frame)
{
    cleanup(buffer_deinit) struct buffer location = {0};
    cleanup(buffer_deinit) struct buffer part = {0};
    put_string_index(dictionary, &part, MAPPING_FILE, frame->module);
    proto_uint(&location, LOCATION_MAPPING, index_of(dictionary, TABLE_MAPPING, buffer_str(&part)));

    part.size = 0;
    put_string_index(dictionary, &part, FUNCTION_NAME, frame->name);
    put_string_index(dictionary, &part, FUNCTION_FILE, frame->file);
    proto_uint(&part, FUNCTION_START_LINE, frame->first_line);
    size_t line = proto_begin(&location, LOCATION_LINE);
    proto_uint(&location, LINE_FUNCTION, index_of(dictionary, TABLE_FUNCTION, buffer_str(&part)));
    proto_uint(&location, LINE_NUMBER, frame->line);
    proto_end(&location, line);

    const char *type = frame_type(frame->category);
    if (type) {
        struct label label = {str_from("profile.frame.type"), str_from(type)};
        proto_uint(&location, LOCATION_ATTRIBUTES, attribute_index(dictionary, label));
    }
    return index_of(dictionary, TABLE_LOCATION, buffer_str(&location));
}

static void put_id(struct buffer *link, unsigned field, struct str digits)
{
    size_t start = proto_begin(link, field);
    for (size_t i = 0; i + 1 < digits.size; i += 2) {
        const char pair[] = {digits.data[i], digits.data[i + 1], '\0'};
        buffer_put_u8(link, (uint8_t)strtoul(pair, NULL, 16));
    }
    proto_end(link, start);
}

static void put_labels(struct dictionary *dictionary, struct str rest, struct buffer *out)
{
    cleanup(buffer_deinit) struct buffer link = {0};
    for (struct label label; batch_next_label(&rest, &label);) {
        if (str_equal(label.key, str_from(LABEL_TRACE_ID)))
            put_id(&link, LINK_TRACE, label.value);
        else if (str_equal(label.key, str_from(LABEL_SPAN_ID)))
            put_id(&link, LINK_SPAN, label.value);
        else
            proto_uint(out, SAMPLE_ATTRIBUTES, attribute_index(dictionary, label));
    }
    if (link.size)
        proto_uint(out, SAMPLE_LINK, index_of(dictionary, TABLE_LINK, buffer_str(&link)));
}

static void put_sample(struct dictionary *dictionary, const struct batch *batch,
                       const struct batch_row *row, struct buffer *out)
{
    cleanup(buffer_deinit) struct buffer stack = {0};
    size_t list = proto_begin(&stack, STACK_LOCATIONS);
    for (size_t i = 0; i < row->depth; i++) {
        uint32_t frame = batch->stacks.data[row->first + i];
        if (!dictionary->locations[frame])
            dictionary->locations[frame] = location_index(dictionary, &batch->frames.data[frame]);
        buffer_put_varint(&stack, dictionary->locations[frame]);
    }
    proto_end(&stack, list);
    size_t start = proto_begin(out, PROFILE_SAMPLE);
    proto_uint(out, SAMPLE_STACK, index_of(dictionary, TABLE_STACK, buffer_str(&stack)));
    put_labels(dictionary, row->labels, out);
    proto_uint(out, SAMPLE_VALUES, row->amount);
    proto_end(out, start);
}

static void put_type(struct dictionary *dictionary, struct buffer *out, unsigned field,
                     struct batch_type type)
{
    size_t start = proto_begin(out, field);
    put_string_index(dictionary, out, 1, str_from(type.name));
    put_string_index(dictionary, out, 2, str_from(type.unit));
    proto_end(out, start);
}

static void put_profile(struct dictionary *dictionary, const struct batch *batch,
                        struct buffer *out)
{
    /*
     * Receivers know CPU time only as a count of samples, which they multiply by the period.
     * pyweft's samples differ in weight, so it counts periods of one nanosecond.
     */
    bool is_cpu = str_equal(batch->measure, str_from("cpu"));
    size_t start = proto_begin(out, SCOPE_PROFILES_PROFILE);
    put_type(dictionary, out, PROFILE_SAMPLE_TYPE,
             is_cpu ? (struct batch_type){"samples", "count"} : batch_sample_type(batch));
    vector_for_each(row, &batch->rows)
        put_sample(dictionary, batch, row, out);
    buffer_put_varint(out, PROFILE_TIME << 3 | WIRE_FIXED64);
    buffer_put_le(out, batch->start_ns, sizeof batch->start_ns);
    proto_uint(out, PROFILE_DURATION, batch->duration_ns);
    put_type(dictionary, out, PROFILE_PERIOD_TYPE, batch_period_type(batch));
    proto_uint(out, PROFILE_PERIOD, is_cpu ? 1 : batch->period);
    proto_end(out, start);
}

static void put_attribute(struct buffer *out, struct str key, struct str value)
{
    size_t start = proto_begin(out, RESOURCE_ATTRIBUTE);
    proto_text(out, ATTRIBUTE_KEY, key);
    put_value(out, value);
    proto_end(out, start);
}

static void put_resource(const struct batch *batch, struct buffer *out)
{
    size_t start = proto_begin(out, RESOURCE_PROFILES_RESOURCE);
    put_attribute(out, str_from("service.name"), batch->identity.service);
    bool has_host = false;
    vector_for_each(label, &batch->identity.labels) {
        put_attribute(out, label->key, label->value);
        has_host |= str_equal(label->key, str_from("host.name"));
    }
    if (!has_host && batch->host.size)
        put_attribute(out, str_from("host.name"), batch->host);
    proto_end(out, start);
}

/* An empty link has ids of the usual sizes, which are all zeros. */
static void put_empty_elements(struct buffer *out)
{
    static const char zeros[TRACE_ID_DIGITS / 2];
    for (unsigned table = TABLE_MAPPING; table < TABLE_END; table++) {
        size_t start = proto_begin(out, table);
        if (table == TABLE_LINK) {
            proto_bytes(out, LINK_TRACE, (struct str){zeros, TRACE_ID_DIGITS / 2});
            proto_bytes(out, LINK_SPAN, (struct str){zeros, SPAN_ID_DIGITS / 2});
        }
        proto_end(out, start);
    }
}

static void encode(const struct batch *batch, struct buffer *body, struct buffer *query)
{
    (void)query;
    struct dictionary dictionary = {.locations = xcalloc(batch->frames.size + 1, sizeof(uint32_t))};
    put_empty_elements(&dictionary.out);

    size_t resource = proto_begin(body, REQUEST_RESOURCE_PROFILES);
    put_resource(batch, body);
    size_t scopes = proto_begin(body, RESOURCE_PROFILES_SCOPES);
    size_t scope = proto_begin(body, SCOPE_PROFILES_SCOPE);
    proto_bytes(body, SCOPE_NAME, str_from("pyweft"));
    proto_bytes(body, SCOPE_VERSION, str_from(PYWEFT_VERSION));
    proto_end(body, scope);
    put_profile(&dictionary, batch, body);
    proto_end(body, scopes);
    proto_end(body, resource);
    proto_bytes(body, REQUEST_DICTIONARY, buffer_str(&dictionary.out));

    for (unsigned table = TABLE_MAPPING; table < TABLE_END; table++)
        intern_deinit(&dictionary.tables[table]);
    buffer_deinit(&dictionary.out);
    free(dictionary.locations);
}

static bool mentions(struct str complaint, const char *words)
{
    return complaint.size && memmem(complaint.data, complaint.size, words, strlen(words));
}

/*
 * The specification allows no other 4xx or 5xx to be sent again, not even 500. But the Collector
 * answers 400 to a body that is too large, and Pyroscope 500 when its rate limit is reached.
 */
static enum outcome judge(long status, struct str complaint)
{
    if (status / 100 == 2)
        return OUTCOME_ACCEPTED;
    if (status == 413 || (status == 400 && mentions(complaint, "request body too large")))
        return OUTCOME_TOO_LARGE;
    bool is_passing = status == 429 || (status >= 502 && status <= 504) ||
                      (status == 500 && mentions(complaint, "rate limit"));
    return is_passing || status < 400 ? OUTCOME_RETRY : OUTCOME_REFUSED;
}

/* A field with a size, in a message whose other fields are such or varints. */
static struct str find_field(struct str message, unsigned field)
{
    struct cursor in = cursor_make(message.data, message.size);
    while (in.left && !in.failed) {
        uint64_t key = cursor_varint(&in), value = cursor_varint(&in);
        if ((key & 7) == WIRE_VARINT)
            continue;
        if ((key & 7) != WIRE_SIZED)
            break;
        struct cursor body = cursor_slice(&in, value);
        if (key >> 3 == field && !in.failed)
            return (struct str){(const char *)body.position, body.left};
    }
    return (struct str){0};
}

static struct str complaint(long status, struct str body)
{
    /* A Status starts with the key of its code or its message. Pyroscope answers in plain text. */
    if (status / 100 != 2)
        return body.size && (uint8_t)body.data[0] >= ' ' ? body : find_field(body, MESSAGE);
    struct str partial = find_field(body, RESPONSE_PARTIAL_SUCCESS);
    struct str message = find_field(partial, MESSAGE);
    bool has_rejected = partial.size > 1 && partial.data[0] == 1 << 3 && partial.data[1];
    return has_rejected && !message.size ? str_from("the profile was rejected") : message;
}

const struct protocol otlp_protocol = {
    .name = "otlp",
    .title = "the OTLP endpoint",
    .environment = "PYWEFT_OTLP",
    .path = "/v1development/profiles",
    .example_url = "http://localhost:4318",
    .headers = {"Content-Type: application/x-protobuf", "Content-Encoding: gzip"},
    .encode = encode,
    .judge = judge,
    .complaint = complaint,
};
