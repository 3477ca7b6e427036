/*
 * What cProfile writes: a marshalled dictionary of
 *
 *     (file, line, name): (outer calls, calls, self, total, {caller: (calls, outer calls, self,
 * total)})
 */
#include "analysis/totals/call_graph.h"
#include "base/cleanup.h"
#include "base/clock.h"
#include "base/text/text.h"
#include "export/writers.h"

/* The type codes of the marshal module. */
enum {
    TYPE_DICTIONARY = '{',
    TYPE_END = '0',
    TYPE_TUPLE = '(',
    TYPE_LONG = 'l',
    TYPE_FLOAT = 'g',
    TYPE_TEXT = 'u',
    LONG_DIGIT_BITS = 15,
};

static void put_sized(struct buffer *out, uint8_t type, size_t size)
{
    buffer_put_u8(out, type);
    buffer_put_le(out, size, 4);
}

static void put_integer(struct buffer *out, uint64_t value)
{
    size_t digits = 0;
    for (uint64_t rest = value; rest; rest >>= LONG_DIGIT_BITS)
        digits++;
    put_sized(out, TYPE_LONG, digits);
    for (; value; value >>= LONG_DIGIT_BITS)
        buffer_put_le(out, value & ((1 << LONG_DIGIT_BITS) - 1), 2);
}

static void put_seconds(struct buffer *out, uint64_t ns)
{
    double seconds = (double)ns / NS_PER_S;
    uint64_t bits;
    memcpy(&bits, &seconds, sizeof bits);
    buffer_put_u8(out, TYPE_FLOAT);
    buffer_put_le(out, bits, sizeof bits);
}

/* Escaped, because pstats prints names as they are. */
static void put_text(struct buffer *out, struct str text)
{
    cleanup(buffer_deinit) struct buffer escaped = {0};
    text_put_escaped(&escaped, text, "");
    put_sized(out, TYPE_TEXT, escaped.size);
    buffer_put(out, escaped.data, escaped.size);
}

static void put_key(struct buffer *out, const struct function *function)
{
    struct str place = function->file.size ? function->file : str_from(function->origin);
    put_sized(out, TYPE_TUPLE, 3);
    put_text(out, place.size ? place : str_from("~")); /* as cProfile has it for built-ins */
    put_integer(out, function->first_line);
    put_text(out, function->name);
}

/*
 * Interns one for each entry, in order. A repeated key would replace the earlier one, so a header's
 * function that is compiled into a second module gets that module's name.
 */
static void make_keys(const struct breakdown *breakdown, struct intern_table *keys)
{
    cleanup(buffer_deinit) struct buffer key = {0};
    for (size_t i = 1; i < breakdown->entries.size; i++) {
        struct function function = *breakdown->entries.data[i].function;
        cleanup(buffer_deinit) struct buffer name = {0};
        buffer_put(&name, function.name.data, function.name.size);
        for (bool added = false; !added; buffer_printf(&name, " [%s]", function.module.data)) {
            function.name = buffer_str(&name);
            key.size = 0;
            put_key(&key, &function);
            intern(keys, buffer_str(&key), &added);
        }
    }
}

static void put_known_key(struct buffer *out, const struct intern_table *keys, uint32_t key)
{
    buffer_put(out, intern_get(keys, key).data, intern_get(keys, key).size);
}

static void put_figures(struct buffer *out, const struct profile *profile,
                        struct graph_figures figures, bool of_edge)
{
    if (!profile->view.shows_calls) {
        uint64_t period_ns = profile->view.measure.quantum;
        figures.calls = figures.outer_calls = MAX((figures.total + period_ns / 2) / period_ns, 1);
    }
    put_sized(out, TYPE_TUPLE, of_edge ? 4 : 5);
    put_integer(out, of_edge ? figures.calls : figures.outer_calls);
    put_integer(out, of_edge ? figures.outer_calls : figures.calls);
    put_seconds(out, figures.self);
    put_seconds(out, figures.total);
}

const char *export_pstats(const struct capture *capture, const struct view_options *options,
                          struct stream *stream)
{
    cleanup(call_graph_deinit) struct call_graph graph;
    call_graph_init(&graph, capture, options);

    cleanup(intern_deinit) struct intern_table keys = {0};
    make_keys(&graph.breakdown, &keys);

    struct buffer *out = &stream->buffer;
    buffer_put_u8(out, TYPE_DICTIONARY);
    size_t next = 0;
    for (uint32_t key = 1; key < graph.breakdown.entries.size && stream_poll(stream); key++) {
        bool has_callers = next < graph.edges.size && graph.edges.data[next].callee == key;
        if (!graph.entries[key].total && !graph.entries[key].calls && !has_callers)
            continue;
        put_known_key(out, &keys, key);
        put_figures(out, &graph.profile, graph.entries[key], false);
        buffer_put_u8(out, TYPE_DICTIONARY);
        for (; next < graph.edges.size && graph.edges.data[next].callee == key; next++) {
            put_known_key(out, &keys, graph.edges.data[next].caller);
            put_figures(out, &graph.profile, graph.edges.data[next].figures, true);
        }
        buffer_put_u8(out, TYPE_END);
    }
    buffer_put_u8(out, TYPE_END);
    return explain_empty_profile(&graph.profile);
}
