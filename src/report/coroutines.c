#include "report/coroutines.h"

#include "analysis/topics/coroutines.h"
#include "base/cleanup.h"
#include "base/text/units.h"

void print_coroutines(struct printer *printer, const struct profile *profile, size_t limit,
                      bool is_summary)
{
    const struct site_table *sites = &profile->view.sites;
    auto_vector coroutine_rows rows = {0};
    find_coroutines(profile, &rows);
    size_t count = 0;
    vector_for_each(row, &rows) {
        if ((is_summary && !site_get(sites, row->site)->is_own) || count++ >= limit)
            continue;
        if (count == 1 && !is_summary)
            print_newline(printer);
        if (count == 1)
            print_line(printer, STYLE_BOLD, "%8s  %9s  %8s  %8s  %s", "TOTAL", "FINISHED", "MEAN",
                       "MAX", "COROUTINE, FROM START TO FINISH");
        size_t used = print_format(
            printer, STYLE_PLAIN, "%8s  %9s  %8s  %8s  ", format_duration(row->stats.sum_ns).text,
            format_count(row->stats.calls).text, format_duration(call_stats_mean(&row->stats)).text,
            format_duration(row->stats.max_ns).text);
        cleanup(buffer_deinit) struct buffer label = {0};
        site_put_label(sites, row->site, &label);
        print_text_line(printer, STYLE_CATEGORY + CATEGORY_PYTHON, buffer_str(&label),
                        printer_room(printer, used));
    }
    if (count > limit)
        print_line(printer, STYLE_DIM, "%s more", format_count(count - limit).text);
    if (count && is_summary)
        print_newline(printer);
}

void json_coroutines(struct json *json, const struct profile *profile)
{
    auto_vector coroutine_rows rows = {0};
    find_coroutines(profile, &rows);
    if (!rows.size)
        return;
    json_begin_array(json, "coroutines");
    vector_for_each(row, &rows) {
        json_begin_object(json, NULL);
        site_put_json(&profile->view.sites, row->site, json);
        json_uint(json, "count", row->stats.calls);
        json_uint(json, "total_ns", row->stats.sum_ns);
        json_uint(json, "mean_ns", call_stats_mean(&row->stats));
        json_uint(json, "min_ns", row->stats.min_ns);
        json_uint(json, "max_ns", row->stats.max_ns);
        json_end_object(json);
    }
    json_end_array(json);
}
