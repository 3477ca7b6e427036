#include "analysis/explain/lines.h"

#include "base/cleanup.h"
#include "base/text/text.h"

enum {
    HOT_SPOT_DIVISOR = 4, /* a hot spot has at least this part of its first call */
    HOT_SPOT_SAMPLES = 3, /* and fewer samples would name one by chance */
};

/* Of a node of the profile's tree. */
struct position {
    node_id line;   /* in `callees`, or 0 while nothing better than a function is known */
    node_id callee; /* below that line, or the line itself */
    bool is_own, is_in_import;
};

struct builder {
    struct explained_lines *lines;
    const struct site_table *sites;
    struct intern_table keys;
    explained_line_list found; /* by key, less 1 */
    node_id *nodes;            /* by site */
};

static node_id line_node(struct builder *builder, site_id id)
{
    if (builder->nodes[id])
        return builder->nodes[id];
    const struct site *site = site_get(builder->sites, id);
    /* A capture holds each string once, so its address identifies it. */
    bool is_line = site->line && site->is_own && !builder->lines->view->shows_calls;
    bool has_line = site->is_own || site_function(builder->sites, id)->category == CATEGORY_PYTHON;
    uint64_t identity[] = {has_line ? (uintptr_t)site->file.data : 0, has_line ? site->line : 0,
                           is_line ? 0 : site->function};
    bool added;
    uint32_t key = intern(&builder->keys, str_of(identity), &added);
    builder->nodes[id] = call_tree_child(&builder->lines->callees, 0, key);
    if (added)
        vector_push(&builder->found,
                    (struct explained_line){.site = id, .node = builder->nodes[id]});
    return builder->nodes[id];
}

static bool is_module_body(const struct function *function)
{
    return function->category == CATEGORY_PYTHON && strcmp(function->name.data, "<module>") == 0 &&
           function->file.data[0] != '<';
}

/* A decorator's wrapper says nothing of what the line called. */
static bool is_wrapper(const struct function *function)
{
    const char *name = function->name.data;
    return function->category == CATEGORY_PYTHON &&
           (strstr(name, ".<locals>.") || strcmp(name, "wrapper") == 0 ||
            starts_with(name, "_wrapped_call_impl") || ends_with(name, "._wrapped_call_impl") ||
            ends_with(name, "._call_impl"));
}

static struct position descend(struct builder *builder, struct position at, site_id id)
{
    const struct site *site = site_get(builder->sites, id);
    const struct function *function = site_function(builder->sites, id);
    /* The interpreter's start and exit each get one row, rather than a row for every leaf. */
    if (site->is_own || (!at.is_own && function->category == CATEGORY_PYTHON) ||
        (!at.line && function->category == CATEGORY_INTERPRETER)) {
        node_id line = line_node(builder, id);
        return (struct position){line, line, site->is_own, false};
    }
    if (!at.line || (at.callee == at.line && is_wrapper(function)))
        return at;
    /* The module that a line imports stands for all the machinery above it. */
    if (!at.is_in_import && is_module_body(function)) {
        at.callee = at.line;
        at.is_in_import = true;
    }
    at.callee = call_tree_child(&builder->lines->callees, at.callee, site->function);
    return at;
}

/* The innermost function of a stack without Python, unless that is the kernel's. */
static site_id innermost_user_site(const struct profile *profile, node_id id)
{
    const struct call_node *node = call_tree_node(&profile->tree, id);
    while (node->parent &&
           site_function(&profile->view.sites, node->key)->category == CATEGORY_KERNEL)
        node = call_tree_node(&profile->tree, node->parent);
    return node->key;
}

DEFINE_ORDER(compare_lines, struct explained_line,
             COMPARE(b->amount, a->amount) ?: COMPARE(a->site, b->site))

static void rank(struct builder *builder)
{
    struct explained_lines *lines = builder->lines;
    call_tree_finish(&lines->callees, ORDER_BY_TOTAL);
    vector_for_each(line, &builder->found) {
        line->amount = call_tree_node(&lines->callees, line->node)->total;
        line->calls = call_tree_node(&lines->callees, line->node)->calls;
        bool is_own = site_get(builder->sites, line->site)->is_own;
        explained_line_list *list = is_own ? &lines->own : &lines->other;
        *(is_own ? &lines->own_amount : &lines->other_amount) += line->amount;
        if (line->amount)
            vector_push(list, *line);
    }
    vector_sort(&lines->own, compare_lines);
    vector_sort(&lines->other, compare_lines);
}

void explained_lines_init(struct explained_lines *lines, const struct profile *profile)
{
    *lines = (struct explained_lines){.view = &profile->view};
    struct call_tree *callees = &lines->callees;
    call_tree_init(callees);
    const struct site_table *sites = &profile->view.sites;
    auto_free node_id *nodes = xcalloc(sites->sites.size, sizeof *nodes);
    struct builder builder = {.lines = lines, .sites = sites, .nodes = nodes};
    auto_free struct position *positions = xcalloc(profile->tree.nodes.size, sizeof *positions);
    for (node_id id = 1; id < profile->tree.nodes.size; id++) {
        const struct call_node *node = call_tree_node(&profile->tree, id);
        struct position at = positions[id] = descend(&builder, positions[node->parent], node->key);
        if (at.line && nodes[node->key] == at.line)
            call_tree_node(callees, at.line)->calls += node->calls;
        if (!node->self)
            continue;
        if (!at.line) {
            at.callee = line_node(&builder, innermost_user_site(profile, id));
            call_tree_node(callees, at.callee)->calls += node->calls;
        } else if (at.callee == at.line && nodes[node->key] != at.line) { /* in a wrapper itself */
            at.callee = call_tree_child(callees, at.line, site_get(sites, node->key)->function);
        }
        call_tree_node(callees, at.callee)->self += node->self;
    }
    rank(&builder);
    intern_deinit(&builder.keys);
    vector_deinit(&builder.found);
}

void explained_lines_deinit(struct explained_lines *lines)
{
    vector_deinit(&lines->own);
    vector_deinit(&lines->other);
    call_tree_deinit(&lines->callees);
}

static const struct function *callee_function(const struct explained_lines *lines, node_id id)
{
    return &lines->view->sites.functions.data[call_tree_node(&lines->callees, id)->key];
}

node_id explained_hot_spot(const struct explained_lines *lines, node_id call)
{
    const struct call_tree *tree = &lines->callees;
    uint64_t least = call_tree_node(tree, call)->total / HOT_SPOT_DIVISOR;
    least = MAX(least, HOT_SPOT_SAMPLES * lines->view->measure.period);
    bool is_import = is_module_body(callee_function(lines, call));
    node_id found = 0;
    for (node_id id = call; (id = call_tree_node(tree, id)->first_child) &&
                            call_tree_node(tree, id)->total >= least;) {
        const struct function *function = callee_function(lines, id);
        if (function->category == CATEGORY_KERNEL)
            break;
        if (function->category != CATEGORY_GAP && !strstr(function->name.data, "+0x") &&
            (!is_import || is_module_body(function)))
            found = id;
    }
    return found;
}

void explained_put_callee(const struct explained_lines *lines, node_id node, bool is_whole,
                          struct buffer *out)
{
    const struct function *function = callee_function(lines, node);
    if (!is_module_body(function)) {
        struct str name = is_whole ? function_whole_name(function) : function->name;
        buffer_put(out, name.data, name.size);
        return;
    }
    text_put(out, "import ");
    source_path_put_module(lines->view->capture, function->file, out);
}

site_id own_site_of(const struct view *view, node_id id)
{
    for (; id; id = call_tree_node(&view->stacks, id)->parent) {
        site_id site = call_tree_node(&view->stacks, id)->key;
        if (site_get(&view->sites, site)->is_own)
            return site;
    }
    return 0;
}
