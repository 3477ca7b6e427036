#include "export/pprof_encoder.h"

#include "base/cleanup.h"
#include "export/protobuf.h"

/* The field numbers of profile.proto. */
enum {
    PROFILE_SAMPLE_TYPE = 1,
    PROFILE_SAMPLE = 2,
    PROFILE_MAPPING = 3,
    PROFILE_LOCATION = 4,
    PROFILE_FUNCTION = 5,
    PROFILE_STRING = 6,
    PROFILE_TIME = 9,
    PROFILE_DURATION = 10,
    PROFILE_PERIOD_TYPE = 11,
    PROFILE_PERIOD = 12,
    PROFILE_COMMENT = 13,
    PROFILE_DEFAULT_TYPE = 14,
    SAMPLE_LOCATIONS = 1,
    SAMPLE_VALUES = 2,
    SAMPLE_LABEL = 3,
    MAPPING_ID = 1,
    MAPPING_FILE = 5,
    MAPPING_BUILD_ID = 6,
    MAPPING_HAS_FUNCTIONS = 7,
    MAPPING_HAS_INLINE_FRAMES = 10,
    LOCATION_ID = 1,
    LOCATION_MAPPING = 2,
    LOCATION_LINE = 4,
    LINE_FUNCTION = 1,
    LINE_NUMBER = 2,
    FUNCTION_ID = 1,
    FUNCTION_NAME = 2,
    FUNCTION_FILE = 4,
    FUNCTION_START_LINE = 5,
};

static uint32_t string_index(struct pprof *pprof, struct str text)
{
    bool added = false;
    uint32_t index = text.size ? intern(&pprof->strings, text, &added) : 0;
    if (added)
        proto_text(pprof->out, PROFILE_STRING, text);
    return index;
}

/* A ValueType or a Label: a message whose first two fields are strings. */
static void put_pair(struct pprof *pprof, struct buffer *out, unsigned field, struct str first,
                     struct str second)
{
    uint32_t indexes[] = {string_index(pprof, first), string_index(pprof, second)};
    size_t start = proto_begin(out, field);
    proto_uint(out, 1, indexes[0]);
    proto_uint(out, 2, indexes[1]);
    proto_end(out, start);
}

void pprof_begin(struct pprof *pprof, uint64_t start_ns, uint64_t duration_ns)
{
    proto_bytes(pprof->out, PROFILE_STRING, str_from(""));
    proto_uint(pprof->out, PROFILE_TIME, start_ns);
    proto_uint(pprof->out, PROFILE_DURATION, duration_ns);
}

void pprof_deinit(struct pprof *pprof)
{
    intern_deinit(&pprof->strings);
    intern_deinit(&pprof->functions);
    intern_deinit(&pprof->locations);
    map_deinit(&pprof->mappings);
    vector_deinit(&pprof->frames);
    buffer_deinit(&pprof->stack);
    buffer_deinit(&pprof->fields);
}

void pprof_add_type(struct pprof *pprof, const char *type, const char *unit)
{
    put_pair(pprof, pprof->out, PROFILE_SAMPLE_TYPE, str_from(type), str_from(unit));
}

void pprof_set_default_type(struct pprof *pprof, const char *type)
{
    proto_uint(pprof->out, PROFILE_DEFAULT_TYPE, string_index(pprof, str_from(type)));
}

void pprof_set_period(struct pprof *pprof, const char *type, const char *unit, uint64_t period)
{
    put_pair(pprof, pprof->out, PROFILE_PERIOD_TYPE, str_from(type), str_from(unit));
    proto_uint(pprof->out, PROFILE_PERIOD, period);
}

void pprof_add_comment(struct pprof *pprof, struct str text)
{
    if (text.size)
        proto_uint(pprof->out, PROFILE_COMMENT, string_index(pprof, text));
}

uint32_t pprof_add_mapping(struct pprof *pprof, struct str path, struct str build_id)
{
    struct buffer *out = pprof->out;
    uint32_t file = string_index(pprof, path), build = string_index(pprof, build_id);
    uint32_t id = ++pprof->mapping_count;
    map_put(&pprof->mappings, file, id);
    size_t start = proto_begin(out, PROFILE_MAPPING);
    proto_uint(out, MAPPING_ID, id);
    proto_uint(out, MAPPING_FILE, file);
    proto_uint(out, MAPPING_BUILD_ID, build);
    /* With all four flags set, pprof does not look for the binary. */
    for (unsigned has = MAPPING_HAS_FUNCTIONS; has <= MAPPING_HAS_INLINE_FRAMES; has++)
        proto_uint(out, has, true);
    proto_end(out, start);
    return id;
}

static uint32_t mapping_id(struct pprof *pprof, struct str path)
{
    uint32_t id = (uint32_t)map_get(&pprof->mappings, string_index(pprof, path));
    return id || !path.size ? id : pprof_add_mapping(pprof, path, (struct str){0});
}

/* It has no system name: given one, pprof would cut "<module>" as if it were a C++ template. */
static uint32_t function_id(struct pprof *pprof, const struct pprof_frame *frame)
{
    uint32_t name = string_index(pprof, frame->name), file = string_index(pprof, frame->file);
    uint32_t key[] = {name, file, frame->first_line};
    bool added;
    uint32_t id = intern(&pprof->functions, str_of(key), &added);
    if (added) {
        size_t start = proto_begin(pprof->out, PROFILE_FUNCTION);
        proto_uint(pprof->out, FUNCTION_ID, id);
        proto_uint(pprof->out, FUNCTION_NAME, name);
        proto_uint(pprof->out, FUNCTION_FILE, file);
        proto_uint(pprof->out, FUNCTION_START_LINE, frame->first_line);
        proto_end(pprof->out, start);
    }
    return id;
}

static void put_location(struct pprof *pprof, uint32_t id)
{
    cleanup(buffer_deinit) struct buffer location = {0};
    proto_uint(&location, LOCATION_ID, id);
    vector_for_each(member, &pprof->frames) {
        struct pprof_frame frame = pprof->describe(pprof->context, *member);
        size_t start = proto_begin(&location, LOCATION_LINE);
        proto_uint(&location, LINE_FUNCTION, function_id(pprof, &frame));
        proto_uint(&location, LINE_NUMBER, frame.line);
        proto_end(&location, start);
        if (member == vector_last(&pprof->frames))
            proto_uint(&location, LOCATION_MAPPING, mapping_id(pprof, frame.module));
    }
    proto_bytes(pprof->out, PROFILE_LOCATION, buffer_str(&location));
}

void pprof_add_frame(struct pprof *pprof, uint32_t frame, bool is_inlined)
{
    vector_push(&pprof->frames, frame);
    if (is_inlined)
        return;
    struct str key = {(char *)pprof->frames.data, pprof->frames.size * sizeof frame};
    bool added;
    uint32_t id = intern(&pprof->locations, key, &added);
    if (added)
        put_location(pprof, id);
    buffer_put_varint(&pprof->stack, id);
    pprof->frames.size = 0;
}

void pprof_add_value(struct pprof *pprof, uint64_t value)
{
    proto_uint(&pprof->fields, SAMPLE_VALUES, value);
}

void pprof_add_label(struct pprof *pprof, struct str key, struct str value)
{
    put_pair(pprof, &pprof->fields, SAMPLE_LABEL, key, value);
}

void pprof_end_sample(struct pprof *pprof)
{
    proto_bytes(&pprof->fields, SAMPLE_LOCATIONS, buffer_str(&pprof->stack));
    proto_bytes(pprof->out, PROFILE_SAMPLE, buffer_str(&pprof->fields));
    pprof->stack.size = pprof->fields.size = 0;
}
