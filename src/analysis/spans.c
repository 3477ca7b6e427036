#include "analysis/spans.h"

#include <fnmatch.h>
#include <math.h>

#include "capture/event_names.h"
#include "capture/waits_on.h"

/*
 * A sample has this label once for each span that encloses it. The value is the `id` of that span's
 * event in decimal, a space, and its name.
 */
#define LABEL_INSIDE "pyweft.inside"

static bool has_key(const struct capture *capture, struct capture_label label, const char *key)
{
    return str_equal(capture_string(capture, label.key), str_from(key));
}

bool label_is_internal(const struct capture *capture, struct capture_label label)
{
    return has_key(capture, label, LABEL_INSIDE) || has_key(capture, label, WAITS_ON_LABEL);
}

/* Names such as test_sum[2-3] and routes' regular expressions also match themselves. */
static bool is_wanted(const struct view_options *options, const char *name)
{
    return !options->span || strcmp(options->span, name) == 0 ||
           fnmatch(options->span, name, 0) == 0;
}

/* NULL unless the label names an enclosing span of a name that is wanted. */
static const char *wanted_name(const struct capture *capture, const struct view_options *options,
                               struct capture_label label)
{
    const char *space = strchr(capture_string(capture, label.value).data, ' ');
    return space && has_key(capture, label, LABEL_INSIDE) && is_wanted(options, space + 1)
               ? space + 1
               : NULL;
}

DEFINE_ORDER(compare_spans, struct span,
             a->name != b->name ? COMPARE(a->name, b->name)
                                : COMPARE(b->duration_ns, a->duration_ns))

static void keep_slowest(struct spans *spans, double percent)
{
    struct span *list = spans->list.data;
    size_t kept = 0;
    for (size_t first = 0, end = 0; first < spans->list.size; first = end) {
        while (end < spans->list.size && list[end].name == list[first].name)
            end++;
        size_t count = (size_t)ceil((double)(end - first) * percent / 100);
        for (size_t i = first; i < first + count; i++) {
            map_put(&spans->ids, list[i].id, true);
            list[kept++] = list[i];
        }
    }
    spans->list.size = kept;
}

void spans_add(struct spans *spans, const struct capture_event *event)
{
    const struct capture *capture = spans->capture;
    if (!event_is(capture, event->name, EVENT_SPAN))
        return;
    struct span span = {(string_id)event_value(capture, event, FIELD_LABEL, 0),
                        (uint64_t)event_value(capture, event, FIELD_ID, 0), event->duration_ns};
    if (is_wanted(spans->options, capture_string(capture, span.name).data))
        vector_push(&spans->list, span);
}

void spans_finish(struct spans *spans)
{
    vector_sort(&spans->list, compare_spans);
    if (spans->options->slowest > 0)
        keep_slowest(spans, spans->options->slowest);
}

void spans_deinit(struct spans *spans)
{
    vector_deinit(&spans->list);
    map_deinit(&spans->ids);
}

uint64_t span_id_of(const struct capture *capture, struct capture_label label)
{
    return strtoull(capture_string(capture, label.value).data, NULL, 10);
}

bool spans_enclose(const struct spans *spans, struct capture_label label, struct str *name)
{
    const char *found = wanted_name(spans->capture, spans->options, label);
    if (!found)
        return false;
    *name = str_from(found);
    return !(spans->options->slowest > 0) ||
           map_get(&spans->ids, span_id_of(spans->capture, label));
}

bool *spans_choose_label_sets(const struct spans *spans)
{
    bool *is_chosen = xcalloc(spans->capture->label_sets.size, sizeof *is_chosen);
    for (label_set_id id = 1; id < spans->capture->label_sets.size; id++) {
        size_t count;
        const struct capture_label *labels = capture_labels(spans->capture, id, &count);
        for (size_t i = 0; i < count; i++)
            is_chosen[id] |= spans_enclose(spans, labels[i], &(struct str){0});
    }
    return is_chosen;
}

struct error *spans_check(const struct capture *capture, const struct view_options *options)
{
    if (!options_choose_spans(options))
        return NULL;
    if (capture_has_calls(capture) && !options->mode_given) {
        return error_cure(error_new("spans label samples, and not traced calls"),
                          "use 'pyweft record', or 'trace --sample' and then --mode");
    }
    vector_for_each(label, &capture->labels) {
        if (wanted_name(capture, options, *label))
            return NULL;
    }
    return error_cure(error_new("no sample of %s is inside such a span", capture->path),
                      "'pyweft report --by span' lists the spans");
}
