#include "report/tables.h"

#include "base/cleanup.h"
#include "base/text/text.h"
#include "base/text/units.h"

enum {
    WIDEST_NAME_COLUMN = 44, /* a longer name pushes its own location to the right */
    KIND_WIDTH = 11,
    CALLS_WIDTH = 11,
    MAX_INDENT = 40,   /* levels; a deeper row says its depth instead */
    CHAIN_CONTEXT = 25 /* rows kept at each end of a long run of calls that does not branch */
};

static size_t print_amount(struct printer *printer, uint64_t amount, const struct profile *profile)
{
    if (!amount)
        return print_format(printer, STYLE_DIM, "%6s %8s  ", "-", "-");
    return print_portion(printer, profile->view.measure.unit, amount, profile->total);
}

static size_t print_name(struct printer *printer, const struct entry *entry, size_t max_width)
{
    return print_text(printer, STYLE_CATEGORY + (int)entry->function->category,
                      entry->function->name, max_width);
}

/* `used` is the column where the output stands, and `gap` the space to leave. Ends the line. */
static void print_location(struct printer *printer, const struct entry *entry, size_t used,
                           size_t gap)
{
    cleanup(buffer_deinit) struct buffer text = {0};
    entry_put_location(entry, &text);
    if (entry->file.size && entry->function->module.size)
        buffer_printf(&text, " in %s", entry->function->module.data);
    if (text.size) {
        print_spaces(printer, gap);
        print_text(printer, STYLE_DIM, buffer_str(&text), printer_room(printer, used + gap));
    }
    print_newline(printer);
}

static size_t name_column_width(const struct entry *entries, size_t count, size_t max_name)
{
    size_t width = strlen("FUNCTION");
    for (size_t i = 0; i < count; i++) {
        size_t own = text_escaped_width(entries[i].function->name);
        width = MAX(width, own);
    }
    width = MIN(width, WIDEST_NAME_COLUMN);
    return max_name ? MIN(width, max_name) : width;
}

static size_t print_calls(struct printer *printer, uint64_t calls)
{
    return print_format(printer, STYLE_PLAIN, "%*s  ", CALLS_WIDTH,
                        calls ? format_count(calls).text : "-");
}

static void print_duration(struct printer *printer, const struct call_stats *stats, uint64_t ns)
{
    print_format(printer, STYLE_DIM, "%8s  ",
                 stats->calls > stats->unfinished ? format_duration(ns).text : "-");
}

static bool has_jit_shares(const struct entry *entries, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (entries[i].own_ns)
            return true;
    }
    return false;
}

static void print_jit_share(struct printer *printer, const struct entry *entry)
{
    if (entry->own_ns)
        print_format(printer, STYLE_PLAIN, "%5.1f%%  ", percent(entry->jit_ns, entry->own_ns));
    else
        print_format(printer, STYLE_DIM, "%6s  ", "-");
}

void print_flat_table(struct printer *printer, const struct profile *profile,
                      const struct entry *entries, size_t count, const char *counted)
{
    bool traced = profile->view.shows_calls;
    /* On a narrow terminal, colour has to do for the kind. */
    bool with_kind = !printer->width || printer->width >= (traced ? 140 : 100);
    bool with_extremes = traced && (!printer->width || printer->width >= 110);
    size_t used = print_format(printer, STYLE_BOLD, "%15s  %15s  ", "SELF", "TOTAL");
    bool with_jit = has_jit_shares(entries, count);
    if (with_jit)
        used += print_format(printer, STYLE_BOLD, "%6s  ", "IN JIT");
    if (traced)
        used += print_format(printer, STYLE_BOLD, "%*s  %8s  ", CALLS_WIDTH, counted, "MEAN");
    if (with_extremes)
        used += print_format(printer, STYLE_BOLD, "%8s  %8s  ", "MIN", "MAX");
    if (with_kind)
        used += print_format(printer, STYLE_BOLD, "%-*s  ", KIND_WIDTH, "KIND");
    size_t max_name = printer_room(printer, used + 20);
    size_t column = name_column_width(entries, count, max_name);
    print_line(printer, STYLE_BOLD, "%-*s  WHERE", (int)column, "FUNCTION");

    for (const struct entry *entry = entries; entry < entries + count; entry++) {
        print_amount(printer, entry->self, profile);
        print_amount(printer, entry->total, profile);
        if (with_jit)
            print_jit_share(printer, entry);
        if (traced) {
            print_calls(printer, entry->stats.calls);
            print_duration(printer, &entry->stats, call_stats_mean(&entry->stats));
        }
        if (with_extremes) {
            print_duration(printer, &entry->stats, entry->stats.min_ns);
            print_duration(printer, &entry->stats, entry->stats.max_ns);
        }
        if (with_kind) {
            print_format(printer, STYLE_PLAIN, "%-*s  ", KIND_WIDTH,
                         category_name(entry->function->category));
        }
        size_t width = print_name(printer, entry, max_name);
        print_location(printer, entry, used + width, MAX(column, width) - width + 2);
    }
}

struct tree_printer {
    struct printer *printer;
    const struct tree_part *part;
    const struct profile *profile;
    bool continues[MAX_INDENT + 1]; /* by depth: the open node there has a sibling to come */
};

/* `id` if it is to be shown, or else 0. Siblings only get smaller, so none after it is either. */
static node_id shown(const struct tree_part *part, node_id id)
{
    return id && tree_part_has(part, call_tree_node(part->tree, id)) ? id : 0;
}

static bool is_only_child(const struct tree_part *part, node_id id)
{
    const struct call_node *node = call_tree_node(part->tree, id);
    return call_tree_node(part->tree, node->parent)->first_child == id &&
           !shown(part, node->next_sibling);
}

/* Whether the node is a mere link: the only callee, with one callee and little time of its own. */
static bool is_link(const struct tree_part *part, node_id id)
{
    const struct call_node *node = call_tree_node(part->tree, id);
    node_id child = shown(part, node->first_child);
    return child && node->self < part->least && is_only_child(part, id) &&
           is_only_child(part, child);
}

static size_t print_branches(struct tree_printer *state, const struct call_node *node)
{
    bool continues = shown(state->part, node->next_sibling);
    if (node->depth <= MAX_INDENT)
        state->continues[node->depth] = continues;
    cleanup(buffer_deinit) struct buffer text = {0};
    for (uint32_t depth = 2; depth < node->depth && node->depth <= MAX_INDENT; depth++)
        text_put(&text, state->continues[depth] ? "\u2502 " : "  ");
    if (node->depth > MAX_INDENT)
        buffer_printf(&text, "[depth %u] ", node->depth);
    else if (node->depth > 1)
        text_put(&text, continues ? "\u251c " : "\u2514 ");
    return print_text(state->printer, STYLE_DIM, buffer_str(&text), 0);
}

static void print_tree_row(struct tree_printer *state, const struct call_node *node)
{
    struct printer *printer = state->printer;
    const struct entry *entry = &state->part->breakdown->entries.data[node->key];
    size_t used = print_amount(printer, node->total, state->profile);
    if (!state->part->inverted)
        used += print_amount(printer, node->self, state->profile);
    if (state->part->with_calls)
        used += print_calls(printer, node->calls);
    used += print_branches(state, node);
    used += print_name(printer, entry, printer_room(printer, used));
    print_location(printer, entry, used, 2);
}

/* Moves the walk, which is entering a link, to near the end of its run. Returns the nodes passed.
 */
static size_t skip_links(const struct tree_part *part, struct call_walk *walk)
{
    size_t length = 0;
    for (node_id id = walk->node; is_link(part, id);
         id = call_tree_node(part->tree, id)->first_child)
        length++;
    size_t skipped = length > CHAIN_CONTEXT + 1 ? length - CHAIN_CONTEXT : 0;
    for (size_t i = 0; i < skipped; i++)
        walk->node = call_tree_node(part->tree, walk->node)->first_child;
    return skipped;
}

size_t print_tree_table(struct printer *printer, const struct profile *profile,
                        const struct tree_part *part, size_t limit)
{
    size_t indent = print_format(printer, STYLE_BOLD, "%15s  ", "TOTAL");
    if (!part->inverted)
        indent += print_format(printer, STYLE_BOLD, "%15s  ", "SELF");
    if (part->with_calls)
        indent += print_format(printer, STYLE_BOLD, "%*s  ", CALLS_WIDTH,
                               part->of_imports ? "IMPORTS" : "CALLS");
    print_line(printer, STYLE_BOLD,
               part->inverted     ? "FUNCTION, THEN ITS CALLERS"
               : part->of_imports ? "MODULE"
                                  : "FUNCTION");

    size_t left = 0, run = 0;
    for (node_id id = 1; id < part->tree->nodes.size; id++)
        left += call_tree_node(part->tree, id)->total || call_tree_node(part->tree, id)->calls;

    struct tree_printer state = {.printer = printer, .part = part, .profile = profile};
    for (struct call_walk walk = {.tree = part->tree}; limit && call_walk_next(&walk);) {
        if (walk.leaving || !shown(part, walk.node)) {
            walk.leaving = true;
            continue;
        }
        run = is_link(part, walk.node) ? run + 1 : 0;
        uint32_t depth = call_tree_node(part->tree, walk.node)->depth;
        size_t skipped = run == CHAIN_CONTEXT + 1 ? skip_links(part, &walk) : 0;
        if (skipped) {
            for (size_t level = depth; level < depth + skipped && level <= MAX_INDENT; level++)
                state.continues[level] = false;
            print_line(printer, STYLE_DIM, "%*s... %s frames without a branch ...", (int)indent, "",
                       format_count(skipped).text);
        }
        print_tree_row(&state, call_tree_node(part->tree, walk.node));
        left -= MIN(left, skipped + 1);
        limit--;
    }
    return left;
}
