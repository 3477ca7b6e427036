#include "report/explain_json.h"

#include "base/cleanup.h"
#include "report/capture_json.h"
#include "report/explain_sources.h"

static void json_total(struct json *json, const struct view *view, uint64_t amount)
{
    json_uint(json, amount_key(view->measure.unit, "total").text, amount);
}

static void json_callee(struct json *json, const struct explained_lines *lines, node_id id)
{
    cleanup(buffer_deinit) struct buffer name = {0};
    explained_put_callee(lines, id, true, &name);
    json_str(json, "name", buffer_str(&name));
    json_total(json, lines->view, call_tree_node(&lines->callees, id)->total);
}

static void json_callees(struct json *json, const struct explained_lines *lines, node_id line)
{
    json_begin_array(json, "in");
    for (node_id id = call_tree_node(&lines->callees, line)->first_child; id;
         id = call_tree_node(&lines->callees, id)->next_sibling) {
        json_begin_object(json, NULL);
        json_callee(json, lines, id);
        node_id hot_spot = explained_hot_spot(lines, id);
        if (hot_spot) {
            json_begin_object(json, "hot_spot");
            json_callee(json, lines, hot_spot);
            json_end_object(json);
        }
        json_end_object(json);
    }
    json_end_array(json);
}

static void json_lines(struct json *json, const char *key, const struct explained_lines *lines,
                       const explained_line_list *list, size_t limit)
{
    const struct view *view = lines->view;
    cleanup(source_cache_deinit) struct source_cache sources = {0};
    json_begin_array(json, key);
    for (size_t i = 0; i < MIN(list->size, limit); i++) {
        const struct explained_line *line = &list->data[i];
        const struct function *function = site_function(&view->sites, line->site);
        json_begin_object(json, NULL);
        site_put_json_line(site_get(&view->sites, line->site), json);
        json_str(json, "function", function_whole_name(function));
        json_known_str(json, "module", function->module);
        json_str(json, "source", source_cache_line(&sources, view, line->site));
        json_total(json, view, line->amount);
        if (view->shows_calls)
            json_uint(json, "calls", line->calls);
        json_callees(json, lines, line->node);
        json_end_object(json);
    }
    json_end_array(json);
}

void json_explanation(struct json *json, const char *key, const struct explanation *explanation,
                      size_t limit)
{
    const struct explained_lines *lines = &explanation->lines;
    const struct view *view = lines->view;
    json_begin_object(json, key);
    json_string(json, "mode", view->measure.name);
    json_total(json, view, explanation->profile->total);
    json_bool(json, "complete", view->capture->complete);
    json_caveats(json, view->capture);
    json_lines(json, "lines", lines, &lines->own, limit);
    json_lines(json, "other_lines", lines, &lines->other, limit);
    json_begin_array(json, "findings");
    vector_for_each(finding, &explanation->findings) {
        json_begin_object(json, NULL);
        json_string(json, "kind", finding->kind);
        json_double(json, "share", finding->share);
        json_string(json, "text", finding->text);
        site_put_json_line(site_get(&view->sites, finding->site), json);
        json_known_str(json, "waits_on", capture_string(view->capture, finding->subject));
        json_string(json, "next", finding->next);
        json_end_object(json);
    }
    json_end_array(json);
    json_end_object(json);
}
