/* report --by. */
#include "analysis/topics/groups.h"
#include "base/cleanup.h"
#include "base/text/units.h"
#include "report/topics/topic.h"

struct table {
    const struct topic_report *report;
    const struct capture *capture;
    enum group_kind kind;
    struct groups groups;
};

static const struct function *function_of(const struct table *table, function_id id)
{
    return &table->groups.timeline.view.sites.functions.data[id];
}

static bool has_rank(const struct table *table, const struct group *group)
{
    return (table->kind == GROUP_RANK || table->kind == GROUP_PROCESS) &&
           capture_process_rank(table->capture, group->process);
}

/* That of its first process, unless the group may be on several. */
static struct str host_of(const struct table *table, const struct group *group)
{
    bool is_mixed = (table->kind == GROUP_RANK && !group->key) || table->kind == GROUP_CGROUP;
    return capture_string(table->capture,
                          is_mixed ? table->capture->session.host
                                   : capture_process_host(table->capture, group->process));
}

static void json_identity(const struct table *table, const struct group *group)
{
    struct json *json = table->report->json;
    if (has_rank(table, group))
        json_uint(json, "rank", capture_process_rank(table->capture, group->process) - 1);
    json_known_str(json, "host", host_of(table, group));
    if (table->kind == GROUP_PROCESS)
        json_uint(json, "pid", table->capture->processes.data[group->process].pid);
    if (table->kind == GROUP_CGROUP)
        json_known_str(json, "cgroup", capture_string(table->capture, (string_id)group->key));
    json_uint(json, "work_ns", group->work_ns);
    json_uint(json, "communication_ns", group->communication_ns);
}

static void begin_function(const struct table *table, function_id id, uint64_t ns)
{
    struct json *json = table->report->json;
    json_begin_object(json, "function");
    json_str(json, "name", function_whole_name(function_of(table, id)));
    json_known_str(json, "file", function_of(table, id)->file);
    json_uint(json, "work_ns", ns);
}

static void show_json(const struct table *table, size_t count)
{
    const struct groups *groups = &table->groups;
    struct json *json = table->report->json;
    json_begin_array(json, "groups");
    for (const struct group *group = groups->list.data; count--; group++) {
        json_begin_object(json, NULL);
        json_identity(table, group);
        function_id busiest = (function_id)map_largest(&group->work).key;
        if (busiest) {
            begin_function(table, busiest, map_get(&group->work, busiest));
            json_end_object(json);
        }
        json_end_object(json);
    }
    json_end_array(json);
    if (!groups->straggler) {
        json_null(json, "straggler");
        return;
    }
    json_begin_object(json, "straggler");
    json_identity(table, groups->straggler);
    json_uint(json, "usual_ns", groups->usual_ns);
    begin_function(table, groups->culprit, groups->culprit_ns);
    json_uint(json, "usual_ns", groups->culprit_usual_ns);
    json_end_object(json);
    json_end_object(json);
}

static char *name_of(const struct table *table, const struct group *group)
{
    if (table->kind == GROUP_CGROUP)
        return xstrdup(group->key ? capture_string(table->capture, (string_id)group->key).data
                                  : "unknown cgroup");
    const char *host = host_of(table, group).data;
    if (table->kind == GROUP_HOST)
        return xstrdup(*host ? host : "unknown host");
    const char *on = *host ? " on " : "";
    if (table->kind == GROUP_PROCESS)
        return xasprintf("process %u%s%s", table->capture->processes.data[group->process].pid, on,
                         host);
    return group->key ? xasprintf("rank %u%s%s", (unsigned)group->key - 1, on, host)
                      : xstrdup("no rank");
}

static void print_verdict(const struct table *table)
{
    const struct groups *groups = &table->groups;
    struct printer *printer = table->report->printer;
    if (table->kind == GROUP_RANK && !vector_last(&groups->list)->key) {
        print_line(printer, STYLE_PLAIN, "No process has a rank; try --by process or --by host");
    } else if (!groups->straggler) {
        print_line(printer, STYLE_PLAIN, "No straggler: none works much longer than its peers");
    } else {
        auto_free char *name = name_of(table, groups->straggler);
        print_line(printer, STYLE_BOLD, "Straggler: %s, with %s of work against a usual %s", name,
                   format_duration(groups->straggler->work_ns).text,
                   format_duration(groups->usual_ns).text);
        print_line(printer, STYLE_PLAIN, "Its largest excess is in %s: %s against %s",
                   function_of(table, groups->culprit)->name.data,
                   format_duration(groups->culprit_ns).text,
                   format_duration(groups->culprit_usual_ns).text);
    }
}

static void print_group(const struct table *table, const struct group *group, int width)
{
    struct printer *printer = table->report->printer;
    auto_free char *name = name_of(table, group);
    bool straggles = table->groups.straggler && group == table->groups.straggler;
    size_t used =
        print_format(printer, straggles ? STYLE_WARNING : STYLE_PLAIN, "%-*s  %8s  %13s", width,
                     name, format_duration(group->work_ns).text,
                     group->communication_ns ? format_duration(group->communication_ns).text : "-");
    function_id busiest = (function_id)map_largest(&group->work).key;
    if (busiest) {
        used += print_format(printer, STYLE_DIM, "  %3.0f%% ",
                             percent(map_get(&group->work, busiest), group->work_ns));
        print_text(printer, STYLE_PLAIN, function_of(table, busiest)->name,
                   printer_room(printer, used));
    }
    print_newline(printer);
}

static void show_text(const struct table *table, size_t count)
{
    const struct groups *groups = &table->groups;
    struct printer *printer = table->report->printer;
    const char *empty = explain_empty_timeline(&groups->timeline);
    if (empty || !groups->list.size) {
        print_line(printer, STYLE_PLAIN, "Nothing to show: %s", empty ? empty : "no thread ran");
        return;
    }
    if (table->kind != GROUP_CGROUP) {
        print_verdict(table);
        print_newline(printer);
    }
    int width = 0;
    for (size_t i = 0; i < count; i++) {
        auto_free char *name = name_of(table, &groups->list.data[i]);
        width = MAX(width, (int)strlen(name));
    }
    print_line(printer, STYLE_BOLD, "%*s  %8s  COMMUNICATION  MOST WORK", width, "", "WORK");
    for (size_t i = 0; i < count; i++)
        print_group(table, &groups->list.data[i], width);
    print_left_out(table->report, groups->list.size);
}

static void show(const struct topic_report *report, enum group_kind kind)
{
    struct table table = {.report = report, .capture = report->view->capture, .kind = kind};
    groups_init(&table.groups, table.capture, report->view->options, kind);
    size_t count = MIN(table.groups.list.size, report->limit);
    (report->json ? show_json : show_text)(&table, count);
    groups_deinit(&table.groups);
}

void report_by_rank(const struct topic_report *report)
{
    show(report, GROUP_RANK);
}

void report_by_host(const struct topic_report *report)
{
    show(report, GROUP_HOST);
}

void report_by_process(const struct topic_report *report)
{
    show(report, GROUP_PROCESS);
}

void report_by_cgroup(const struct topic_report *report)
{
    show(report, GROUP_CGROUP);
}
