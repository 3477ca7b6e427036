/*
 * One HTML file that needs nothing else. It carries every frame, so that the page can apply the
 * view flags itself. Its data is gzipped and in base64, which also keeps names from being read as
 * markup: a line of JSON, then columns of varints. data.ts is the other side.
 */
#include "analysis/describe.h"
#include "analysis/explain/explanation.h"
#include "analysis/frame_filter.h"
#include "analysis/topics/symbol_gaps.h"
#include "analysis/totals/diff.h"
#include "analysis/totals/match_functions.h"
#include "base/cleanup.h"
#include "base/embed.h"
#include "base/text/text.h"
#include "base/text/units.h"
#include "capture/waits_on.h"
#include "export/gzip.h"
#include "export/page/events.h"
#include "export/page/failures.h"
#include "export/page/holders.h"
#include "export/page/measures.h"
#include "export/page/processes.h"
#include "export/page/segments.h"
#include "export/page/sources.h"
#include "export/writers.h"

EMBED_TEXT(page_body, "export/page/browser/body.html");
EMBED_TEXT(page_style, "export/page/browser/style.css");
EMBED_TEXT(page_script, "export/page/browser/bundle.js");

enum {
    MAX_SYMBOL_CAVEATS = 5,
    PLACE_COUNT = 8,
    BASE64_PIECE = 3 << 12, /* a multiple of 3, so that only the last piece is padded */
};

struct page {
    const struct view_options *chosen; /* what the page starts with */
    const page_measure_list *measures;
    const struct diff *diff; /* or NULL */
    uint32_t *keys;          /* with that, by function: what it shares with its counterpart */
    struct view_options everything;
    struct timeline timeline;
    struct segments segments;
    struct gzip data;
    struct json json;
    struct buffer scratch;
    struct page_events events;
    struct source_counts sources;
    bool names_peers;
};

/* Writes the scratch text as a string, and empties it. */
static void put_scratch(struct page *page, const char *key)
{
    json_str(&page->json, key, buffer_str(&page->scratch));
    page->scratch.size = 0;
}

static void put_patterns(struct page *page, const char *key, const struct pattern_list *list)
{
    vector_for_each(pattern, &list->patterns) {
        auto_free char *text = xasprintf("%s%s%s", pattern->name, pattern->module ? "@" : "",
                                         pattern->module ? pattern->module : "");
        text_put(&page->scratch, page->scratch.size ? "," : "");
        for (const char *c = text; *c; c++)
            buffer_printf(&page->scratch, *c == ',' ? "\\%c" : "%c", *c);
    }
    put_scratch(page, key);
}

static void put_overview(struct page *page)
{
    const struct view *view = &page->timeline.view;
    const struct view_options *chosen = page->chosen;
    struct json *json = &page->json;
    describe_target(view->capture, view->options, &page->scratch);
    put_scratch(page, "title");
    describe_session(view->capture, &page->scratch);
    describe_start(view->capture, &page->scratch);
    put_scratch(page, "session");
    describe_part(view->capture, view->options, &page->scratch);
    put_scratch(page, "part");
    json_bool(json, "traced", view->shows_calls);
    json_string(json, "level",
                frame_level_names[view->shows_calls && !chosen->frames_given ? FRAMES_ALL
                                                                             : chosen->frames]);
    json_string(json, "mode", view_mode_names[view->shows_calls ? MODE_WALL : chosen->mode]);
    json_bool(json, "timed", view->measure.source != SOURCE_VALUES);
    json_uint(json, "resolution", page->segments.resolution_ns);
    json_string(json, "unit", view->measure.unit);
    json_begin_object(json, "titles");
    for (enum view_mode mode = 0; mode < MODE_COUNT; mode++) {
        json_string(json, view_mode_names[mode],
                    view->measure.source == SOURCE_SAMPLES ? mode_title(mode)
                                                           : view->measure.title);
    }
    json_end_object(json);
    put_patterns(page, "show", &chosen->show);
    put_patterns(page, "hide", &chosen->hide);
    put_patterns(page, "focus", &chosen->focus);
    json_begin_array(json, "measures");
    vector_for_each(measure, page->measures)
        json_string(json, NULL, measure->name);
    json_end_array(json);
    json_bool(json, "withSource", !chosen->no_source);
    json_uint(json, "segmentCount", page->segments.list.size);
    json_uint(json, "stackCount", page->segments.stacks.nodes.size);
}

static void put_waits(struct page *page)
{
    const struct capture *capture = page->timeline.view.capture;
    struct json *json = &page->json;
    json_begin_array(json, "waits");
    vector_for_each(item, &page->segments.waits.items) {
        struct wait_names names;
        memcpy(&names, item->data, sizeof names);
        struct str subject = capture_string(capture, names.subject);
        json_begin_array(json, NULL);
        json_str(json, NULL, capture_string(capture, names.syscall));
        json_str(json, NULL, subject);
        json_end_array(json);
        page->names_peers |= subject.size && subject_kind_of(subject) != SUBJECT_LOCK;
    }
    json_end_array(json);
    page_put_holders(json, &page->timeline.view);
}

static void put_side(struct page *page)
{
    const struct view *view = &page->timeline.view;
    struct json *json = &page->json;
    json_begin_object(json, "sampling");
    json_uint(json, "period", view->measure.memory ? 0 : view->measure.period);
    json_uint(json, "variance", (uint64_t)MIN(page->segments.values.variance, 0x1p63));
    json_uint(json, "coarsest", view->measure.memory ? page->segments.values.coarsest : 0);
    json_end_object(json);
    if (!page->diff)
        return;
    json_begin_object(json, "side");
    json_string(json, "name", path_base(view->capture->path));
    json_bool(json, "isBefore", view->capture == page->diff->base.profile.view.capture);
    json_bool(json, "normalizes", page->diff->normalizes);
    json_end_object(json);
}

static void put_longest(struct page *page, const struct longest_call *call)
{
    struct json *json = &page->json;
    uint64_t origin_ns = page->timeline.view.capture->session.start_ns;
    json_begin_object(json, "longest");
    json_uint(json, "thread", call->thread);
    json_int(json, "from", (int64_t)(call->start_ns - origin_ns));
    json_int(json, "to", (int64_t)(call->end_ns - origin_ns));
    json_uint(json, "time", call->ns);
    json_end_object(json);
}

static void put_functions(struct page *page)
{
    struct json *json = &page->json;
    json_begin_array(json, "functions");
    vector_for_each(function, &page->timeline.view.sites.functions) {
        json_begin_object(json, NULL);
        json_str(json, "name", function_whole_name(function));
        if (!str_equal(function_whole_name(function), function->name))
            json_str(json, "short", function->name);
        json_string(json, "kind", category_name(function->category));
        json_string(json, "origin", function->origin ? function->origin : "");
        json_str(json, "file", function->file);
        json_str(json, "place", function->file.size ? function->shown_file : function->module);
        json_uint(json, "line", page->chosen->no_lines ? 0 : function->first_line);
        size_t id = (size_t)(function - page->timeline.view.sites.functions.data);
        if (page->keys)
            json_uint(json, "key", page->keys[id]);
        if (page->segments.longest && page->segments.longest[id].thread)
            put_longest(page, &page->segments.longest[id]);
        json_end_object(json);
    }
    json_end_array(json);
}

/* A bit for each level and place, so that the page needs none of the rules. */
static uint64_t visibility(unsigned traits)
{
    uint64_t bits = 0;
    for (unsigned level = 0; frame_level_names[level]; level++) {
        for (unsigned place = 0; place < PLACE_COUNT; place++)
            bits |= (uint64_t)frame_is_visible(level, traits, place | PLACE_CALLED_BY_OWN)
                    << (level * PLACE_COUNT + place);
    }
    return bits;
}

/* Returns an array to free. */
static unsigned *find_site_traits(struct view *view)
{
    const struct capture *capture = view->capture;
    unsigned *traits = xcalloc(view->sites.sites.size, sizeof *traits);
    for (site_id id = 1; id < view->sites.sites.size; id++)
        traits[id] = TRAIT_GAP | TRAIT_SHOW | TRAIT_PLUMBING; /* of those that views make up */
    for (frame_id id = 1; view->shows_calls && view->callees && id < capture->frames.size; id++)
        traits[view->callees[id].site] = view->callees[id].traits;
    auto_free bool *seen = xcalloc(capture->frames.size, sizeof *seen);
    for (stack_id id = 1; !view->shows_calls && id < capture->stacks.size; id++) {
        frame_id frame = capture->stacks.data[id].frame;
        if (!seen[frame] && view_has_stack(view, id))
            traits[call_tree_node(&view->stacks, view->visible[id])->key] =
                view_frame_traits(view, &capture->frames.data[frame]);
        seen[frame] |= view_has_stack(view, id);
    }
    return traits;
}

static void put_sites(struct page *page)
{
    struct view *view = &page->timeline.view;
    struct json *json = &page->json;
    cleanup(intern_deinit) struct intern_table files = {0};
    json_uint(json, "nothingVisible", call_tree_node(&view->stacks, view->nothing_visible)->key);
    json_uint(json, "collection", page->segments.collection);
    auto_free unsigned *traits = find_site_traits(view);
    json_begin_array(json, "siteRows");
    for (site_id id = 0; id < view->sites.sites.size; id++) {
        const struct site *site = site_get(&view->sites, id);
        json_begin_array(json, NULL);
        json_uint(json, NULL, site->function);
        json_uint(json, NULL, intern(&files, site->file, NULL) - 1);
        json_uint(json, NULL, site->line);
        json_uint(json, NULL, visibility(traits[id]));
        json_uint(json, NULL, frame_place_of_callee(traits[id], 0));
        json_uint(json, NULL, site->is_own);
        json_end_array(json);
    }
    json_end_array(json);
    json_begin_array(json, "files");
    vector_for_each(file, &files.items)
        json_str(json, NULL, *file);
    json_end_array(json);
}

static void put_threads(struct page *page)
{
    const struct capture *capture = page->timeline.view.capture;
    struct json *json = &page->json;
    page_events_init(&page->events, &page->timeline);
    json_begin_array(json, "threads");
    vector_for_each(part, &page->segments.threads) {
        if (!part->thread)
            continue;
        const struct capture_thread *thread = &capture->threads.data[part->thread];
        json_begin_object(json, NULL);
        json_str(json, "name", capture_string(capture, thread->name));
        json_uint(json, "id", part->thread);
        json_uint(json, "process", thread->process);
        json_uint(json, "tid", thread->tid);
        json_uint(json, "end", part->end);
        page_events_put(&page->events, json, part->thread);
        json_end_object(json);
    }
    json_end_array(json);
}

static void put_symbol_caveats(struct page *page)
{
    const struct capture *capture = page->timeline.view.capture;
    cleanup(symbol_gaps_deinit) struct symbol_gaps gaps;
    symbol_gaps_init(&gaps, &page->timeline.view);
    for (size_t i = 0; i < MIN(gaps.list.size, MAX_SYMBOL_CAVEATS); i++) {
        const struct symbol_gap *gap = &gaps.list.data[i];
        if (percent(gap->hidden_ns, gaps.total_ns) < 1)
            break;
        /* Few readers could rebuild another's library, or would know its lines. */
        if (!gap->lacks_names &&
            !own_code_has_module(&page->timeline.view.own, &capture->modules.data[gap->module]))
            continue;
        text_put(&page->scratch, "Symbols: ");
        describe_symbol_gap(capture, &gaps, gap, &page->scratch);
        put_scratch(page, NULL);
    }
}

static void put_omissions(struct page *page)
{
    const struct segments *segments = &page->segments;
    struct buffer *text = &page->scratch;
    if (segments->resolution_ns) {
        buffer_printf(text,
                      "Left out for size: the order of what happens within %s on the timeline. "
                      "Totals are not affected; --time-range makes a finer page",
                      format_duration(2 * segments->resolution_ns).text);
        put_scratch(page, NULL);
    }
    if (segments->dropped_stacks) {
        buffer_printf(
            text, "Left out for size: %s stacks of %s or less, which count as [smaller calls]",
            format_count(segments->dropped_stacks).text,
            format_amount(page->timeline.view.measure.unit, segments->largest_dropped).text);
        put_scratch(page, NULL);
    }
    page_events_put_omissions(&page->events, &page->json);
    if (page->sources.too_large) {
        buffer_printf(text, "Left out for size: the text of %zu source %s", page->sources.too_large,
                      plural(page->sources.too_large, "file", "files"));
        put_scratch(page, NULL);
    }
    if (page->sources.forbidden) {
        buffer_printf(text, "Left out: the text of %zu source %s that the target may not read",
                      page->sources.forbidden, plural(page->sources.forbidden, "file", "files"));
        put_scratch(page, NULL);
    }
}

static void put_caveats(struct page *page)
{
    const struct capture *capture = page->timeline.view.capture;
    json_begin_array(&page->json, "caveats");
    for (size_t i = 0; describe_caveat(capture, i, &page->scratch); i++)
        put_scratch(page, NULL);
    if (page->timeline.view.measure.source != SOURCE_VALUES && capture_is_trace(capture) &&
        capture->session.period_ns)
        json_string(
            &page->json, NULL,
            "This capture has both traced calls and samples; Measure chooses which to show");
    if (page->timeline.view.measure.source != SOURCE_VALUES) /* they speak of time */
        put_symbol_caveats(page);
    put_omissions(page);
    json_end_array(&page->json);
}

/* Findings come from samples, and a trace's tree could take far more memory than its page. */
static void put_findings(struct page *page)
{
    struct json *json = &page->json;
    json_begin_array(json, "findings");
    if (!page->timeline.view.shows_calls) {
        cleanup(profile_deinit) struct profile profile;
        profile_init(&profile, page->timeline.view.capture, page->chosen, TREE_SHALLOW);
        cleanup(explanation_deinit) struct explanation explanation;
        explanation_init(&explanation, &profile);
        vector_for_each(finding, &explanation.findings) {
            const struct site *site = site_get(&profile.view.sites, finding->site);
            json_begin_object(json, NULL);
            json_string(json, "text", finding->text);
            json_string(json, "next", finding->next);
            json_str(json, "file", site->file);
            json_uint(json, "line", site->line);
            json_end_object(json);
        }
    }
    json_end_array(json);
}

static void put_columns(struct page *page, struct buffer *packed)
{
    const struct segments *segments = &page->segments;
    struct buffer *out = &page->data.input;
    for (node_id id = 1; id < segments->stacks.nodes.size; id++) {
        const struct call_node *node = call_tree_node(&segments->stacks, id);
        buffer_put_varint(out, id - node->parent);
        buffer_put_varint(out, (uint64_t)(node->key & ~KEY_ABOVE_PYTHON) << 1 |
                                   !!(node->key & KEY_ABOVE_PYTHON));
    }
    segment_list_put(&segments->list, &page->data, packed);
}

static void put_data(struct page *page, struct buffer *packed)
{
    const struct view *view = &page->timeline.view;
    gzip_init(&page->data);
    page->json = (struct json){.out = &page->data.input};
    json_begin_object(&page->json, NULL);
    put_overview(page);
    put_side(page);
    put_functions(page);
    put_sites(page);
    put_threads(page);
    put_waits(page);
    page_put_processes(&page->json, view);
    page_put_failures(&page->json, &page->timeline.view);
    put_findings(page);
    if (!page->chosen->no_source)
        page->sources =
            page_put_sources(&page->json, &view->sites, page->segments.site_ns, view->shows_calls);
    put_caveats(page);
    json_end_object(&page->json);
    put_columns(page, packed);
    gzip_finish(&page->data, packed);
    gzip_deinit(&page->data);
}

static void page_init(struct page *page, const struct capture *capture,
                      const page_measure_list *measures, const struct view_options *options)
{
    *page = (struct page){.chosen = options, .measures = measures, .everything = *options};
    page->everything.frames = FRAMES_ALL;
    page->everything.show = page->everything.hide = page->everything.focus =
        (struct pattern_list){0};
    timeline_init(&page->timeline, capture, &page->everything);
    page->timeline.keeps_times = true;
    page->timeline.view.tells_above_python = true;
    segments_init(&page->segments, &page->timeline);
}

static void page_deinit(struct page *page)
{
    free(page->keys);
    buffer_deinit(&page->scratch);
    segments_deinit(&page->segments);
    timeline_deinit(&page->timeline);
}

/* The element with the data of one capture and one measure. */
static void put_element(struct page *page, const char *class, struct stream *out)
{
    cleanup(buffer_deinit) struct buffer packed = {0};
    put_data(page, &packed);
    if (page->sources.shown)
        out->contents |= CONTENTS_SOURCE;
    if (page->names_peers)
        out->contents |= CONTENTS_PEERS;
    buffer_printf(&out->buffer, "<script class=\"%s\" type=\"text/plain\">", class);
    for (size_t at = 0; at < packed.size && stream_poll(out); at += BASE64_PIECE)
        text_put_base64(&out->buffer, (struct str){(char *)packed.data + at,
                                                   MIN(packed.size - at, BASE64_PIECE)});
    text_put(&out->buffer, "</script>\n");
}

static void put_head(struct stream *out)
{
    buffer_printf(&out->buffer,
                  "<!DOCTYPE html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n"
                  "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; "
                  "script-src 'unsafe-inline'; style-src 'unsafe-inline'; img-src data:\">\n"
                  "<meta name=\"viewport\" content=\"width=device-width\">\n"
                  "<link rel=\"icon\" href=\"data:,\">\n<title>pyweft</title>\n"
                  "<style>\n%s</style>\n%s",
                  page_style, page_body);
}

static void put_tail(struct stream *out)
{
    buffer_printf(&out->buffer, "<script>\n%s</script>\n</html>\n", page_script);
}

const char *export_page(const struct capture *capture, const struct view_options *options,
                        struct stream *out)
{
    auto_vector page_measure_list measures = {0};
    page_find_measures(&measures, capture, options);
    const char *empty = NULL;
    put_head(out);
    vector_for_each(measure, &measures) {
        cleanup(page_deinit) struct page page;
        page_init(&page, capture, &measures, &measure->options);
        put_element(&page, "data", out);
        if (measure == measures.data && !page.segments.list.size) /* it can show any mode */
            empty = explain_empty(&page.timeline.view, page.segments.values.verdicts);
    }
    put_tail(out);
    return empty;
}

void export_page_diff(const struct diff *diff, const struct view_options *options,
                      struct stream *out)
{
    const struct capture *base = diff->base.profile.view.capture;
    auto_vector page_measure_list measures = {0};
    page_find_measures(&measures, diff->current.profile.view.capture, options);
    page_share_measures(&measures, base);
    put_head(out);
    vector_for_each(measure, &measures) {
        cleanup(page_deinit) struct page before, after;
        page_init(&before, base, &measures, &measure->options);
        page_init(&after, diff->current.profile.view.capture, &measures, &measure->options);
        uint32_t *keys[2];
        match_functions(&before.timeline.view.sites, &after.timeline.view.sites, keys);
        before.diff = after.diff = diff;
        before.keys = keys[0];
        after.keys = keys[1];
        put_element(&after, "data", out);
        put_element(&before, "before", out);
    }
    put_tail(out);
}
