#include "analysis/topics/waits.h"
#include "analysis/topics/locks.h"
#include "base/cleanup.h"
#include "base/text/units.h"
#include "capture/waits_on.h"
#include "report/topics/lines.h"

enum {
    IDLE_ROWS = 3 /* in text */
};

struct waits_report {
    const struct topic_report *topic;
    struct wait_analysis waits;
    struct lock_analysis locks;
    struct source_cache sources;
};

static void waits_report_deinit(struct waits_report *report)
{
    wait_analysis_deinit(&report->waits);
    lock_analysis_deinit(&report->locks);
    source_cache_deinit(&report->sources);
}

static struct str name_of(const struct topic_report *topic, const struct row *row, int which)
{
    return capture_string(topic->view->capture, row->names[which]);
}

static bool is_lock(const struct topic_report *topic, const struct row *subject)
{
    return subject_is_lock(subject_kind_of(name_of(topic, subject, 0)));
}

static void json_subject(const struct topic_report *topic, const struct row *row)
{
    json_known_str(topic->json, WAITS_ON_KEY, name_of(topic, row, 0));
    json_known_str(topic->json, "syscall", name_of(topic, row, 1));
    json_uint(topic->json, "wait_ns", row->ns);
}

static void json_subjects(const struct topic_report *topic, const char *key, const struct row *rows,
                          size_t count)
{
    json_begin_array(topic->json, key);
    for (size_t i = 0; i < MIN(count, topic->limit); i++) {
        json_begin_object(topic->json, NULL);
        json_subject(topic, &rows[i]);
        json_end_object(topic->json);
    }
    json_end_array(topic->json);
}

/* With `subjects`, each line has those in its group. */
static void json_lines(const struct topic_report *topic, const char *key, const struct row *lines,
                       size_t count, const struct rows *subjects)
{
    json_begin_array(topic->json, key);
    for (size_t i = 0; i < MIN(count, topic->limit); i++) {
        json_begin_object(topic->json, NULL);
        json_uint(topic->json, "wait_ns", lines[i].ns);
        json_line_of(topic, lines[i].stack);
        if (subjects) {
            const struct row *rows;
            size_t size = rows_group(subjects, lines[i].key.parts[0], &rows);
            json_subjects(topic, "waits", rows, size);
        }
        json_end_object(topic->json);
    }
    json_end_array(topic->json);
}

static void show_json(const struct waits_report *report)
{
    const struct topic_report *topic = report->topic;
    const struct wait_analysis *waits = &report->waits;
    json_uint(topic->json, "wait_ns", waits->wait_ns);
    json_uint(topic->json, "suspended_ns", waits->suspended_ns);
    json_uint(topic->json, "idle_ns", waits->idle_ns);
    json_begin_array(topic->json, "waits");
    for (size_t i = 0; i < MIN(waits->subjects.rows.size, topic->limit); i++) {
        const struct row *subject = &waits->subjects.rows.data[i], *lines;
        json_begin_object(topic->json, NULL);
        json_subject(topic, subject);
        size_t count = rows_group(&waits->subject_lines, subject->key.parts[0], &lines);
        json_lines(topic, "lines", lines, count, NULL);
        if (is_lock(topic, subject))
            json_lock_holders(topic, &report->locks.lock_holders, subject->names[0], subject->ns);
        json_end_object(topic->json);
    }
    json_end_array(topic->json);
    json_lines(topic, "lines", waits->lines.rows.data, waits->lines.rows.size,
               &waits->line_subjects);
    json_subjects(topic, "idle", waits->idle.rows.data, waits->idle.rows.size);
    json_lines(topic, "awaits", waits->awaits.rows.data, waits->awaits.rows.size, NULL);
}

static void print_subject(const struct topic_report *topic, const struct row *row, size_t used)
{
    struct printer *printer = topic->printer;
    struct str call = name_of(topic, row, 1);
    if (row->names[0])
        print_text(printer, STYLE_PLAIN, name_of(topic, row, 0), printer_room(printer, used));
    else if (row->sums[0] == WAIT_SLEEP)
        print_format(printer, STYLE_DIM, "[sleep]");
    else if (row->sums[0] == WAIT_CHILD)
        print_format(printer, STYLE_DIM, "[a child process]");
    else if (row->sums[0] == WAIT_LOCK)
        print_format(printer, STYLE_DIM, "[%s: a queue, an event, a thread or the like]",
                     call.data);
    else
        print_format(printer, STYLE_DIM, "[%s]", call.size ? call.data : "no known system call");
    print_newline(printer);
}

static void print_subjects(struct waits_report *report)
{
    const struct topic_report *topic = report->topic;
    const struct wait_analysis *waits = &report->waits;
    print_share_heading(topic->printer, "WAITED", "ON WHAT, AND AT WHICH LINES");
    for (size_t i = 0; i < MIN(waits->subjects.rows.size, topic->limit); i++) {
        const struct row *subject = &waits->subjects.rows.data[i], *lines;
        print_subject(topic, subject, print_share(topic->printer, subject->ns, waits->wait_ns));
        size_t count = rows_group(&waits->subject_lines, subject->key.parts[0], &lines);
        for (size_t j = 0; j < count_parts(lines, count, subject->ns); j++)
            print_line_of(topic, &report->sources, lines[j].stack,
                          print_part(topic->printer, lines[j].ns, subject->ns, "at"));
        if (is_lock(topic, subject))
            print_holders_below(topic, &report->sources, &report->locks.lock_holders,
                                subject->names[0], subject->ns);
    }
    print_left_out(topic, waits->subjects.rows.size);
}

static void print_lines(struct waits_report *report)
{
    const struct topic_report *topic = report->topic;
    const struct wait_analysis *waits = &report->waits;
    print_share_heading(topic->printer, "WAITED", "LINE, AND WHAT IT WAITED ON");
    for (size_t i = 0; i < MIN(waits->lines.rows.size, topic->limit); i++) {
        const struct row *line = &waits->lines.rows.data[i], *subjects;
        print_line_of(topic, &report->sources, line->stack,
                      print_share(topic->printer, line->ns, waits->wait_ns));
        size_t count = rows_group(&waits->line_subjects, line->key.parts[0], &subjects);
        for (size_t j = 0; j < count_parts(subjects, count, line->ns); j++)
            print_subject(topic, &subjects[j],
                          print_part(topic->printer, subjects[j].ns, line->ns, "on"));
    }
    print_left_out(topic, waits->lines.rows.size);
}

static void print_awaits(struct waits_report *report)
{
    const struct topic_report *topic = report->topic;
    const struct rows *lines = &report->waits.awaits;
    print_share_heading(topic->printer, "SUSPENDED",
                        "LINE THAT AWAITED SOMETHING ELSE, SUCH AS A TIMER OR ANOTHER TASK");
    for (size_t i = 0; i < MIN(lines->rows.size, topic->limit); i++) {
        const struct row *line = &lines->rows.data[i];
        print_line_of(topic, &report->sources, line->stack,
                      print_share(topic->printer, line->ns, report->waits.await_ns));
    }
    print_left_out(topic, lines->rows.size);
}

static void show_text(struct waits_report *report)
{
    const struct topic_report *topic = report->topic;
    const struct wait_analysis *waits = &report->waits;
    print_line(topic->printer, STYLE_PLAIN, "Threads waited %s, and were idle for another %s",
               format_duration(waits->wait_ns - waits->suspended_ns).text,
               format_duration(waits->idle_ns).text);
    if (waits->suspended_ns)
        print_line(topic->printer, STYLE_PLAIN, "Tasks and greenlets waited %s for peers",
                   format_duration(waits->suspended_ns).text);
    if (waits->wait_ns) {
        print_subjects(report);
        print_lines(report);
    }
    if (waits->await_ns)
        print_awaits(report);
    if (waits->idle_ns)
        print_share_heading(topic->printer, "IDLE", "ON WHAT");
    for (size_t i = 0;
         i < MIN(waits->idle.rows.size, topic->is_limit_given ? topic->limit : IDLE_ROWS); i++) {
        const struct row *subject = &waits->idle.rows.data[i];
        print_subject(topic, subject, print_share(topic->printer, subject->ns, waits->idle_ns));
    }
}

void report_waits(const struct topic_report *topic)
{
    cleanup(waits_report_deinit) struct waits_report report = {.topic = topic};
    wait_analysis_init(&report.waits, topic->view);
    lock_analysis_init(&report.locks, topic->view);
    if (!report.waits.samples)
        tell_of_no_samples(topic);
    if (topic->json)
        show_json(&report);
    else if (report.waits.samples)
        show_text(&report);
}
