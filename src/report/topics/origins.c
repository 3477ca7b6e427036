/* report --by module, package and thread. */
#include "analysis/topics/origins.h"
#include "base/cleanup.h"
#include "report/topics/topic.h"

static void show_json(const struct topic_report *report, const struct profile *profile,
                      const struct origin_totals *origins, const char *key)
{
    struct json *json = report->json;
    const char *unit = profile->view.measure.unit;
    json_uint(json, amount_key(unit, "total").text, profile->total);
    json_begin_array(json, "groups");
    for (size_t i = 0; i < MIN(origins->list.size, report->limit); i++) {
        const struct origin_total *origin = &origins->list.data[i];
        json_begin_object(json, NULL);
        json_str(json, key, origin->name);
        json_uint(json, amount_key(unit, "self").text, origin->self);
        json_uint(json, amount_key(unit, "total").text, origin->total);
        json_end_object(json);
    }
    json_end_array(json);
}

static void show(const struct topic_report *report, enum origin_kind kind, const char *key,
                 const char *title)
{
    struct view_options options = *report->view->options;
    options.threads = kind == ORIGIN_THREAD;
    cleanup(profile_deinit) struct profile profile = {0};
    profile_init(&profile, report->view->capture, &options, TREE_WHOLE);
    cleanup(origin_totals_deinit) struct origin_totals origins;
    origin_totals_init(&origins, &profile, kind);
    struct printer *printer = report->printer;
    if (report->json) {
        show_json(report, &profile, &origins, key);
        return;
    }
    if (explain_empty_profile(&profile)) {
        print_line(printer, STYLE_PLAIN, "Nothing to show: %s", explain_empty_profile(&profile));
        return;
    }
    print_line(printer, STYLE_PLAIN, "Showing %s of %s",
               profile_format(&profile, profile.total).text, profile.view.measure.title);
    print_newline(printer);
    print_line(printer, STYLE_BOLD, "%15s  %15s  %s", "SELF", "TOTAL", title);
    for (size_t i = 0; i < MIN(origins.list.size, report->limit); i++) {
        const struct origin_total *origin = &origins.list.data[i];
        print_portion(printer, profile.view.measure.unit, origin->self, profile.total);
        print_portion(printer, profile.view.measure.unit, origin->total, profile.total);
        print_text_line(printer, STYLE_PLAIN, origin->name, printer_room(printer, 34));
    }
    print_left_out(report, origins.list.size);
}

void report_by_module(const struct topic_report *report)
{
    show(report, ORIGIN_MODULE, "module", "MODULE");
}

void report_by_package(const struct topic_report *report)
{
    show(report, ORIGIN_PACKAGE, "package", "PACKAGE");
}

void report_by_thread(const struct topic_report *report)
{
    show(report, ORIGIN_THREAD, "thread", "THREAD");
}
