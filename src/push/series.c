#include "push/series.h"

#include <ctype.h>

#include "analysis/spans.h"
#include "base/cleanup.h"
#include "base/log.h"

#define OTHER "(other)"

enum {
    NAME_LIMIT = 200,
    VALUE_LIMIT = 50,      /* of each keyword */
    SET_LIMIT = 1000,      /* of those with keywords */
    TEXT_SIZE_LIMIT = 256, /* Pyroscope takes 2,048 bytes, and escapes make a text longer */
    SHARED_KEY_LIMIT = 22, /* with --label: Pyroscope allows a series 30, and adds some itself */
};

/* The number of a text that is in the table, or for which there is room. Otherwise 0. */
static uint32_t admit(struct series *series, struct intern_table *table, size_t limit,
                      struct str text)
{
    uint32_t id = table->items.size < limit ? intern(table, text, NULL) : intern_find(table, text);
    if (!id && !series->has_warned) {
        series->has_warned = true;
        log_warning("the spans have too many different names or keywords for a server, so later "
                    "ones are pushed as " OTHER " or left out; the captures have them all");
    }
    return id;
}

static void put_pair(struct buffer *out, struct str key, struct str value)
{
    buffer_put(out, key.data, key.size);
    buffer_put_u8(out, '\0');
    buffer_put(out, value.data, value.size);
    buffer_put_u8(out, '\0');
}

static struct str bounded(struct series *series, struct intern_table *table, size_t limit,
                          struct str value)
{
    value.size = MIN(value.size, TEXT_SIZE_LIMIT);
    return admit(series, table, limit, value) ? value : str_from(OTHER);
}

/* A server refuses the whole profile for a malformed key, and these keys say whose it is. */
static bool is_free_key(const struct identity *identity, struct str key)
{
    static const char *const taken[] = {"span",      LABEL_TRACE_ID, LABEL_SPAN_ID, "hostname",
                                        "host.name", "service_name", "service.name"};
    bool is_free = key.size && key.size <= TEXT_SIZE_LIMIT &&
                   strspn(key.data, LABEL_KEY_CHARACTERS) == key.size &&
                   !isdigit((unsigned char)*key.data) && !starts_with(key.data, "__");
    for (size_t i = 0; i < ARRAY_SIZE(taken); i++)
        is_free &= strcmp(key.data, taken[i]) != 0;
    vector_for_each(label, &identity->labels)
        is_free &= !str_equal(label->key, key);
    return is_free;
}

static struct str value_of(const struct capture *capture, label_set_id set, const char *key)
{
    size_t count;
    const struct capture_label *labels = capture_labels(capture, set, &count);
    for (size_t i = 0; i < count; i++) {
        if (str_equal(capture_string(capture, labels[i].key), str_from(key)))
            return capture_string(capture, labels[i].value);
    }
    return str_from("");
}

static void put_keywords(struct series *series, const struct identity *identity,
                         const struct capture *capture, label_set_id set, struct buffer *out)
{
    size_t count, limit = MIN(SERIES_KEYWORD_LIMIT, SHARED_KEY_LIMIT - identity->labels.size);
    const struct capture_label *labels = capture_labels(capture, set, &count);
    for (size_t i = 0; i < count; i++) {
        struct str key = capture_string(capture, labels[i].key);
        struct str value = capture_string(capture, labels[i].value);
        if (!value.size || label_is_internal(capture, labels[i]) || !is_free_key(identity, key))
            continue;
        uint32_t number = admit(series, &series->keys, limit, key);
        if (number)
            put_pair(out, key, bounded(series, &series->values[number - 1], VALUE_LIMIT, value));
    }
}

static bool is_id(struct str text, size_t digits)
{
    return text.size == digits && strspn(text.data, "0123456789abcdef") == digits;
}

void series_put_labels(struct series *series, const struct identity *identity,
                       const struct capture *capture, label_set_id set, struct buffer *out)
{
    struct str name = value_of(capture, set, "span");
    if (!name.size)
        return;
    size_t start = out->size;
    put_pair(out, str_from("span"), bounded(series, &series->names, NAME_LIMIT, name));
    size_t name_end = out->size;
    put_keywords(series, identity, capture, set, out);
    struct str whole = {(const char *)out->data + start, out->size - start};
    if (out->size > name_end && !admit(series, &series->sets, SET_LIMIT, whole))
        out->size = name_end;

    struct str trace = value_of(capture, set, LABEL_TRACE_ID);
    struct str span = value_of(capture, set, LABEL_SPAN_ID);
    if (is_id(trace, TRACE_ID_DIGITS) && is_id(span, SPAN_ID_DIGITS)) {
        put_pair(out, str_from(LABEL_TRACE_ID), trace);
        put_pair(out, str_from(LABEL_SPAN_ID), span);
    }
}
