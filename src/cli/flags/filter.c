#include "cli/flags/filter.h"

#include "analysis/frame_filter.h"
#include "analysis/time/event_list.h"
#include "base/cleanup.h"
#include "base/log.h"
#include "base/str.h"
#include "base/text/units.h"

static struct error *option_rule(const struct cli_option *option, const char *text, void *field)
{
    call_rules_add(field, (enum call_mark)option->max, text);
    return NULL;
}

/* As in uftrace, a bare number is nanoseconds, and "usec" is as good as "us". */
static struct error *option_threshold(const struct cli_option *option, const char *text,
                                      void *field)
{
    (void)option;
    double number;
    const char *unit = parse_decimal(text, &number);
    int size = (int)strlen(text) - (ends_with(text, "sec") || ends_with(text, "min") ? 2 : 0);
    auto_free char *time = xasprintf("%.*s%s", size, text, unit && !*unit ? "ns" : "");
    if (!parse_duration(time, field))
        return error_new("expected a time, such as 500ns, 10us or 2ms");
    return NULL;
}

#define RULES_OPTION(parser, field) OPTION(parser, struct call_rules, field)

#define RULE(mark) .parse = option_rule, .max = (mark)

const struct cli_option filter_flags[] = {
    {"depth", 'D', "DEPTH", "Keep this many levels of calls, counted anew from each -F function",
     RULES_OPTION(option_count, filter.depth), .max = CALL_SCOPE_LEVELS},
    {"time-filter", 't', "TIME", "Leave out calls shorter than this, such as 10us",
     RULES_OPTION(option_threshold, filter.threshold)},
    {"filter", 'F', "PATTERN", "Keep only these functions and what they call; repeatable",
     RULE(CALL_MARK_ONLY)},
    {"notrace", 'N', "PATTERN", "Leave out these functions and what they call; repeatable",
     RULE(CALL_MARK_NEVER)},
    {"caller-filter", 'C', "PATTERN",
     "Keep only these functions and the calls that lead to them; repeatable",
     RULE(CALL_MARK_CALLERS)},
    {"hide", 'H', "PATTERN", "Leave out these functions, but not what they call; repeatable",
     RULE(CALL_MARK_HIDE)},
    {"match", 0, "SYNTAX", "How to read PATTERN[@MODULE]: regex (default) or glob",
     RULES_OPTION(option_choice, syntax), .choices = pattern_syntax_names},
    {0},
};

const struct cli_option long_filter_flags[] = {
    {"call-depth", 'D', "DEPTH", "As replay's -D", RULES_OPTION(option_count, filter.depth),
     .max = CALL_SCOPE_LEVELS},
    {"time-filter", 0, "TIME", "As replay's -t", RULES_OPTION(option_threshold, filter.threshold)},
    {"filter", 0, "PATTERN", "As replay's -F", RULE(CALL_MARK_ONLY)},
    {"notrace", 'N', "PATTERN", "As replay's -N", RULE(CALL_MARK_NEVER)},
    {"caller-filter", 'C', "PATTERN", "As replay's -C", RULE(CALL_MARK_CALLERS)},
    {"match", 0, "SYNTAX", "How to read those patterns: regex (default) or glob",
     RULES_OPTION(option_choice, syntax), .choices = pattern_syntax_names},
    {0},
};

static bool matches_anything(const struct call_pattern *pattern, const struct capture *capture)
{
    for (frame_id id = 1; id < capture->frames.size; id++) {
        const struct capture_frame *frame = capture_call_frame(capture, id);
        if (call_pattern_matches(pattern, capture_string(capture, frame->name).data,
                                 frame_origin(capture, frame)))
            return true;
    }
    cleanup(capture_events_deinit) struct capture_events events = {.capture = capture};
    for (struct capture_event event; capture_next_event(&events, &event);) {
        if (call_pattern_matches(pattern, event_trace_name(capture, event.name).data, ""))
            return true;
    }
    return false;
}

struct error *filter_flags_check(const struct call_rules *rules, const struct capture *capture)
{
    const struct call_filter *filter = &rules->filter;
    if ((filter->depth || filter->threshold || filter->marks) && !capture_is_trace(capture)) {
        return error_cure(error_new("%s has no traced calls to filter", capture->path),
                          "use --show and --hide on samples");
    }
    vector_for_each(rule, &rules->list) {
        if (!matches_anything(&rule->pattern, capture))
            log_warning("no traced function matches '%s'; 'pyweft report -n 0' lists them",
                        rule->text);
    }
    return NULL;
}
