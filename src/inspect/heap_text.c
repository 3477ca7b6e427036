#include <inttypes.h>
#include <stdio.h>

#include "base/text/units.h"
#include "inspect/heap_output.h"

enum {
    COLUMN = 11,
    PATH_INDENT = 2 * COLUMN + 3,
    TYPES_SHOWN = 3,
    ORIGINS_SHOWN = 3,
    TYPE_SHARE = 20, /* a holder's lesser types are not shown */
};

static const char *const root_names[ROOT_KIND_COUNT] = {
    [ROOT_MODULE] = "modules",
    [ROOT_THREAD] = "running threads",
    [ROOT_STATIC] = "the interpreter, and the variables of C libraries",
    [ROOT_C_CODE] = "only C code, as after a missing Py_DECREF",
    [ROOT_GARBAGE] = "nothing: garbage that awaits the collector",
};

static struct quantity format_growth(struct quantity (*format)(uint64_t), int64_t change)
{
    struct quantity result;
    uint64_t size = change < 0 ? -(uint64_t)change : (uint64_t)change;
    snprintf(result.text, sizeof result.text, "%c%.30s", change < 0 ? '-' : '+', format(size).text);
    return result;
}

static struct quantity bytes_of(const struct heap_summary *summary, const struct growth *growth)
{
    return summary->base ? format_growth(format_size, grown_bytes(growth))
                         : format_size(growth->now.bytes);
}

static struct quantity count_of(const struct heap_summary *summary, const struct growth *growth)
{
    return summary->base ? format_growth(format_count, grown_count(growth))
                         : format_count(growth->now.count);
}

/* Leaves the line open. */
static void print_row(struct printer *printer, int style, const char *first, const char *second,
                      const char *name)
{
    print_format(printer, style, "%*s %*s  %s", COLUMN, first, COLUMN, second, name);
}

static void print_heading(struct printer *printer, const char *first, const char *second,
                          const char *name)
{
    print_newline(printer);
    print_row(printer, STYLE_BOLD, first, second, name);
    print_newline(printer);
}

static void print_path(struct printer *printer, const char *first, const char *second,
                       const struct spelled_path *path)
{
    print_row(printer, STYLE_PLAIN, first, second, path->text);
    if (path->is_guess)
        print_format(printer, STYLE_WARNING, "  (a guess)");
    print_newline(printer);
}

static void print_overview(struct printer *printer, const struct heap_summary *summary)
{
    const struct heap_facts *facts = &summary->heap->graph.facts;
    print_line(printer, STYLE_BOLD, "Process %" PRIu64 ", Python %s: %s in %s objects", facts->pid,
               facts->version, format_size(summary->total.now.bytes).text,
               format_count(summary->total.now.count).text);
    if (facts->held_ns)
        print_line(printer, STYLE_PLAIN, "It was held for %s, while its %s of memory were copied.",
                   format_duration(facts->held_ns).text, format_size(facts->copied_bytes).text);
    if (facts->is_collecting)
        print_line(printer, STYLE_PLAIN, "A garbage collection was under way.");
    if (summary->base)
        print_line(printer, STYLE_PLAIN, "Since the base: %s, %s objects.",
                   bytes_of(summary, &summary->total).text,
                   count_of(summary, &summary->total).text);
}

static void print_origins(struct printer *printer, const struct capture *capture,
                          const origin_list *origins)
{
    if (!origins)
        return;
    uint64_t total = 0;
    vector_for_each(origin, origins)
        total += origin->bytes;
    print_spaces(printer, PATH_INDENT + 2);
    for (size_t i = 0; i < MIN(origins->size, ORIGINS_SHOWN); i++) {
        const struct origin *origin = &origins->data[i];
        print_format(printer, STYLE_DIM, "%s %s:%" PRIu32 " (%.0f%%)", i ? "," : "allocated at",
                     path_base(capture_string(capture, origin->frame->file).data),
                     origin->frame->line, percent(origin->bytes, total));
    }
    print_newline(printer);
}

static void print_types(struct printer *printer, const struct heap_summary *summary)
{
    print_heading(printer, "Size", "Objects", summary->base ? "Types that grew" : "Type");
    vector_for_each(row, &summary->types) {
        print_row(printer, STYLE_PLAIN, bytes_of(summary, &row->growth).text,
                  count_of(summary, &row->growth).text, row->name);
        print_newline(printer);
        print_origins(printer, summary->origins.capture,
                      map_get_pointer(&summary->origins.by_type, row->id));
    }
    if (summary->types_left_out) {
        print_spaces(printer, PATH_INDENT);
        print_line(printer, STYLE_DIM, "and %s more; -n 0 shows all",
                   format_count(summary->types_left_out).text);
    }
}

static void print_contents(struct printer *printer, const struct heap_summary *summary,
                           const struct holder_row *row)
{
    print_spaces(printer, PATH_INDENT + 2);
    for (size_t i = 0; i < MIN(row->types.size, TYPES_SHOWN); i++) {
        const struct type_row *type = &row->types.data[i];
        if (i && grown_bytes(&type->growth) < grown_bytes(&row->growth) / TYPE_SHARE)
            break;
        print_format(printer, STYLE_DIM, "%s%s in %s %s", i ? ", " : "",
                     bytes_of(summary, &type->growth).text, count_of(summary, &type->growth).text,
                     type->name);
    }
    print_newline(printer);
    if (row->sharer) {
        print_spaces(printer, PATH_INDENT + 2);
        print_line(printer, STYLE_DIM, "shared with %s", row->sharer);
    }
}

static void print_holders(struct printer *printer, const struct heap_summary *summary)
{
    print_heading(printer, "Size", "Retained", summary->base ? "Holders that grew" : "Holder");
    vector_for_each(row, &summary->holder_rows) {
        print_path(printer, bytes_of(summary, &row->growth).text,
                   format_size(row->holder->retained_bytes).text, &row->path);
        print_contents(printer, summary, row);
        print_origins(printer, summary->origins.capture, origins_of_holder(summary, row));
    }
}

static void print_roots(struct printer *printer, const struct heap_summary *summary)
{
    print_heading(printer, "Size", "Objects", "Kept alive by");
    for (int kind = 0; kind < ROOT_KIND_COUNT; kind++) {
        print_row(printer, STYLE_PLAIN, format_size(summary->by_root[kind].bytes).text,
                  format_count(summary->by_root[kind].count).text, root_names[kind]);
        print_newline(printer);
    }
}

static void print_allocators(struct printer *printer, const struct heap_facts *facts)
{
    print_heading(printer, "In use", "Free",
                  "Allocator; what is free here is not returned to the system");
    for (int kind = 0; kind < ALLOCATOR_COUNT; kind++) {
        const struct allocator_usage *usage = &facts->allocators[kind];
        if (!usage->used_bytes)
            continue;
        print_row(printer, STYLE_PLAIN, format_size(usage->used_bytes).text,
                  format_size(usage->free_bytes).text, allocator_name(kind));
        print_line(printer, STYLE_PLAIN, ", in %s %s", format_count(usage->arenas).text,
                   plural(usage->arenas, "arena", "arenas"));
    }
}

static void print_why(struct printer *printer, const struct heap_summary *summary)
{
    print_newline(printer);
    print_line(printer, STYLE_PLAIN, "%s: %s in %s %s", summary->why,
               format_size(summary->why_total.bytes).text,
               format_count(summary->why_total.count).text,
               plural(summary->why_total.count, "object", "objects"));
    print_heading(printer, "Size", "Objects", "Path");
    vector_for_each(each, &summary->why_paths) {
        print_path(printer, format_size(each->tally.bytes).text,
                   format_count(each->tally.count).text, &each->path);
    }
}

void print_heap(struct printer *printer, const struct heap_summary *summary)
{
    print_overview(printer, summary);
    if (summary->why) {
        print_why(printer, summary);
        return;
    }
    print_types(printer, summary);
    print_holders(printer, summary);
    if (summary->base)
        return;
    print_roots(printer, summary);
    print_allocators(printer, &summary->heap->graph.facts);
}
