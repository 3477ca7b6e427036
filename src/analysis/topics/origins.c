#include "analysis/topics/origins.h"

#include "base/cleanup.h"
#include "base/text/text.h"

/* Appends nothing if the function counts for its caller. */
static void put_name(const struct capture *capture, const struct function *function,
                     enum origin_kind kind, struct buffer *out)
{
    if ((kind == ORIGIN_THREAD) != (function->category == CATEGORY_THREAD))
        return;
    struct str origin = str_from(function->origin);
    if (kind == ORIGIN_THREAD) {
        text_put(out, function->name.data);
    } else if (function->category != CATEGORY_PYTHON && kind == ORIGIN_MODULE) {
        text_put(out, function->module.size ? function->module.data : function->origin);
    } else if (function->category == CATEGORY_PYTHON ||
               (source_path_is_in_library(origin) && !strstr(origin.data, "/lib-dynload/"))) {
        /* Two files of the user's with one name are shown with the directories that differ. */
        if (function->category == CATEGORY_PYTHON && !source_path_is_in_library(origin) &&
            origin.data[0] == '/' && function->shown_file.size < origin.size)
            source_path_put_dotted(function->shown_file, out);
        else
            source_path_put_module(capture, origin, out);
        if (kind == ORIGIN_PACKAGE)
            out->size = strcspn(buffer_str(out).data, ".");
    }
}

DEFINE_ORDER(compare_origins, struct origin_total,
             COMPARE(b->self, a->self) ?: COMPARE(b->total, a->total) ?: strcmp(a->name.data, b->name.data))

void origin_totals_init(struct origin_totals *origins, const struct profile *profile,
                        enum origin_kind kind)
{
    *origins = (struct origin_totals){0};
    const struct site_table *sites = &profile->view.sites;
    auto_free uint32_t *keys = xcalloc(sites->sites.size, sizeof *keys);
    cleanup(buffer_deinit) struct buffer name = {0};
    for (site_id id = 1; id < sites->sites.size; id++) {
        name.size = 0;
        put_name(sites->capture, site_function(sites, id), kind, &name);
        keys[id] = name.size ? intern(&origins->names, buffer_str(&name), NULL) : 0;
    }
    cleanup(call_tree_deinit) struct call_tree tree = {0};
    call_tree_regroup(&profile->tree, keys, &tree);
    call_tree_finish(&tree, ORDER_BY_KEY);
    auto_free struct key_amounts *amounts = call_tree_amounts(&tree, origins->names.items.size + 1);
    for (uint32_t key = 1; key <= origins->names.items.size; key++) {
        if (amounts[key].total)
            vector_push(&origins->list,
                        (struct origin_total){intern_get(&origins->names, key), amounts[key].self,
                                              amounts[key].total});
    }
    uint64_t rest = call_tree_node(&tree, 0)->self;
    if (rest)
        vector_push(&origins->list, (struct origin_total){str_from("[none]"), rest, rest});
    vector_sort(&origins->list, compare_origins);
}

void origin_totals_deinit(struct origin_totals *origins)
{
    vector_deinit(&origins->list);
    intern_deinit(&origins->names);
}
