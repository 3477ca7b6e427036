#include "analysis/explain/memory_findings.h"

#include "analysis/memory/blocks.h"
#include "analysis/memory/footprint.h"
#include "analysis/memory/usage.h"
#include "base/cleanup.h"

static const struct rule {
    enum usage_kind usage;
    uint64_t least; /* of the total */
    const char *kind, *what, *next;
} rules[] = {
    {USAGE_GROWTH, 1, "memory_growth", "a second is allocated and not freed",
     "'pyweft heap -p PID', for what keeps it alive"},
    {USAGE_PEAK, 16 << 20, "memory_peak", "was live at the peak",
     "working on a part at a time, or dropping what is done with"},
    {USAGE_BRIEF, 1 << 30, "memory_churn", "was allocated and freed at once",
     "reusing the object, or computing in place"},
    {USAGE_TOUCHED, 64 << 20, "memory_touched",
     "was touched for the first time, or copied after a fork",
     "--mode resident for the whole stacks"},
};

/* Page faults are worth a finding only where allocations do not account for them. */
static bool is_news(const struct usage *usage, const struct rule *rule)
{
    const struct usage_table *tables = usage->tables;
    uint64_t amount = tables[rule->usage].total.amount;
    /* A leak ends at its peak, which says nothing more. */
    if (rule->usage == USAGE_PEAK && amount && tables[USAGE_GROWTH].lines.size &&
        tables[USAGE_GROWTH].lines.data->site == tables[USAGE_PEAK].lines.data->site)
        return false;
    uint64_t allocated = tables[USAGE_PEAK].total.amount + tables[USAGE_BRIEF].total.amount;
    return amount >= rule->least && (rule->usage != USAGE_TOUCHED || amount / 2 > allocated);
}

/* A block costs nothing until it is written to, so the largest may not be what made the peak. */
static void put_untouched(const struct view *view, uint64_t live, struct buffer *text)
{
    cleanup(footprint_deinit) struct footprint footprint;
    footprint_init(&footprint, view);
    uint64_t resident = 0;
    vector_for_each(process, &footprint.processes)
        resident += process->peak;
    if (resident && live > resident + resident / 2)
        buffer_printf(text, "; at most %s of it was seen to be resident",
                      format_size(resident).text);
}

void memory_findings_add(const struct view *view, finding_list *findings)
{
    cleanup(usage_deinit) struct usage usage;
    usage_init(&usage, view);
    for (const struct rule *rule = rules; rule < rules + ARRAY_SIZE(rules); rule++) {
        const struct usage_table *table = &usage.tables[rule->usage];
        if (!is_news(&usage, rule))
            continue;
        const struct line_usage *line = table->lines.data;
        double share = percent(line->bytes.amount, table->total.amount);
        struct buffer text = {0};
        buffer_printf(&text, "%s ", format_size(table->total.amount).text);
        if (table->total.variance > 0)
            buffer_printf(&text, "(±%.0f%%) ", estimate_error_percent(table->total));
        buffer_printf(&text, "%s, %.0f%% of it at ", rule->what, share);
        site_put_location(&view->sites, line->site, &text);
        if (rule->usage == USAGE_PEAK)
            put_untouched(view, table->total.amount, &text);
        site_id own = site_get(&view->sites, line->site)->is_own ? line->site : 0;
        vector_push(findings,
                    (struct finding){rule->kind, share / 100, own, (char *)buffer_str(&text).data,
                                     rule->next, "--memory", .subject = 0});
    }
}
