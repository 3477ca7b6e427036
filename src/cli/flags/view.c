#include "cli/flags/view.h"

#include "analysis/frame_filter.h"
#include "analysis/own_code.h"
#include "base/cleanup.h"
#include "base/log.h"
#include "base/str.h"
#include "base/text/units.h"
#include "base/text/wall_time.h"
#include "cli/flags/uftrace.h"

struct error *option_patterns(const struct cli_option *option, const char *text, void *field)
{
    (void)option;
    if (!pattern_list_add(field, text))
        return error_new("expected NAME or NAME@MODULE, with commas between several");
    return NULL;
}

struct error *option_frames(const struct cli_option *option, const char *text, void *field)
{
    struct view_options *view = field;
    view->frames_given = true;
    return option_choice(option, text, &view->frames);
}

/* Of --mode and --measure, the last one given counts. */
static struct error *choose(struct view_options *view, enum view_mode mode, const char *measure)
{
    view->mode_given = true;
    view->mode = mode;
    view->measure = measure;
    return NULL;
}

static struct error *option_mode(const struct cli_option *option, const char *text, void *field)
{
    enum view_mode mode;
    TRY(option_choice(option, text, &mode));
    if (mode >= MODE_COUNT)
        return choose(field, MODE_CPU, view_mode_names[mode]);
    return choose(field, mode, NULL);
}

static struct error *option_measure(const struct cli_option *option, const char *text, void *field)
{
    (void)option;
    return choose(field, MODE_CPU, text);
}

/* With both -i and -g, in either order, py-spy shows the GIL's holder. */
static struct error *option_idle(const struct cli_option *option, const char *text, void *field)
{
    (void)option, (void)text;
    struct view_options *view = field;
    return choose(view, view->mode == MODE_GIL ? MODE_GIL : MODE_WALL, NULL);
}

static struct error *option_gil(const struct cli_option *option, const char *text, void *field)
{
    (void)option, (void)text;
    return choose(field, MODE_GIL, NULL);
}

struct error *option_range(const struct cli_option *option, const char *text, void *field)
{
    (void)option;
    struct time_range *range = field;
    *range = (struct time_range){0};
    auto_free char *from = xstrdup(text);
    char *to = strchr(from, '~');
    if (to)
        *to++ = '\0';
    if (!to || (*from && !parse_duration(from, &range->from_ns)) ||
        (*to && !parse_duration(to, &range->to_ns)))
        return error_new("expected two times around a ~, such as 1.5~4, 200ms~ or ~2m");
    if (*to && range->to_ns <= range->from_ns)
        return error_new("the end must come after the start");
    return NULL;
}

struct error *option_tids(const struct cli_option *option, const char *text, void *field)
{
    auto_free char *list = xstrdup(text);
    for (char *rest = list, *word; (word = strsep(&rest, ","));) {
        uint32_t tid;
        TRY(option_count(option, word, &tid));
        vector_push((tid_list *)field, tid);
    }
    return NULL;
}

static struct error *option_rank(const struct cli_option *option, const char *text, void *field)
{
    TRY(option_whole(option, text, field));
    ++*(uint32_t *)field;
    return NULL;
}

static bool matches_a_frame(const struct call_pattern *pattern, const struct capture *capture)
{
    vector_for_each(frame, &capture->frames) {
        if (frame->name && pattern_matches(pattern, capture_string(capture, frame->name).data,
                                           frame_origin(capture, frame),
                                           capture_string(capture, frame->file).data))
            return true;
    }
    return false;
}

static void check_patterns(const char *flag, const struct pattern_list *list,
                           const struct capture *capture)
{
    vector_for_each(pattern, &list->patterns) {
        if (!matches_a_frame(pattern, capture))
            log_warning("--%s '%s%s%s' matches no function in %s; a pattern is a whole name, so "
                        "use * for a part of one",
                        flag, pattern->name, pattern->module ? "@" : "",
                        pattern->module ? pattern->module : "", capture->path);
    }
}

void view_flags_check(const struct view_options *options, const struct capture *capture)
{
    check_patterns("show", &options->show, capture);
    check_patterns("hide", &options->hide, capture);
    check_patterns("focus", &options->focus, capture);
    vector_for_each(pattern, &options->own.patterns) {
        if (!own_pattern_is_used(capture, pattern->name))
            log_warning("--own '%s' matches no file or module in %s; 'pyweft report --by package' "
                        "lists its packages",
                        pattern->name, capture->path);
    }
}

struct error *option_clock(const struct cli_option *option, const char *text, void *field)
{
    if (!parse_wall_time(text, 0, 0, &(uint64_t){0}))
        return error_new("expected a time such as 12:03, 12:03:20 or 2026-03-14T12:03Z");
    return option_text(option, text, field);
}

static struct error *option_slowest(const struct cli_option *option, const char *text, void *field)
{
    TRY(option_percent(option, text, field));
    return *(double *)field > 0 ? NULL : error_new("expected a percentage above 0");
}

#define VIEW_OPTION(parser, field) OPTION(parser, struct view_options, field)

const struct cli_option view_flags[] = {
    {"threads", 't', NULL, "Start each stack with its thread", VIEW_OPTION(option_flag, threads)},
    {"frames", 0, "LEVEL",
     "mixed (default): Python and native work, less start-up and call plumbing; all (default for a "
     "trace); extensions: "
     "no interpreter frames; leaf: native frames only below the innermost Python frame; python; "
     "own: your own code, and the first call out of it",
     .parse = option_frames, .choices = frame_level_names},
    {"show", 0, "GLOB,...", "Add frames by NAME[@MODULE]; repeatable; wins over --hide",
     VIEW_OPTION(option_patterns, show)},
    {"hide", 0, "GLOB,...",
     "Remove frames by NAME[@MODULE], giving their time to the caller; repeatable",
     VIEW_OPTION(option_patterns, hide)},
    {"focus", 0, "GLOB,...",
     "Only what is under these functions, by NAME[@MODULE], with them as the roots",
     VIEW_OPTION(option_patterns, focus)},
    {"own", 0, "GLOB,...", "Count these files, directories or modules as your own code; repeatable",
     VIEW_OPTION(option_patterns, own)},
    {"mode", 0, "MODE",
     "cpu (default): running threads; wall: all threads; active: the same, less idle pools, "
     "servers and event loops; gil: the GIL's holder; or bytes: allocated, live, peak or resident",
     .parse = option_mode, .choices = view_mode_names},
    {"idle", 'i', NULL, "Same as --mode wall", .parse = option_idle},
    {"gil", 'g', NULL, "Same as --mode gil", .parse = option_gil},
    {"function", 'F', NULL, "Give each frame its function's first line, not the current one",
     VIEW_OPTION(option_flag, first_lines)},
    {"nolineno", 0, NULL, "Leave line numbers out", VIEW_OPTION(option_flag, no_lines)},
    {"full-filenames", 0, NULL, "Show whole paths, not only the part from the package on",
     VIEW_OPTION(option_flag, full_filenames)},
    {"no-source", 0, NULL, "Leave the text of source files out of a page or a dump",
     VIEW_OPTION(option_flag, no_source)},
    {"command-line", 0, NULL, "Show the program's arguments, which may hold secrets",
     VIEW_OPTION(option_flag, command_line)},
    {0},
};

const struct cli_option selection_flags[] = {
    DATA_FLAG,
    {"pid", 0, "PID", "Only this process", VIEW_OPTION(option_count, pid)},
    {"tid", 0, "TID,...", "Only these threads", VIEW_OPTION(option_tids, tids)},
    {"rank", 0, "RANK", "Only this rank of a distributed job", VIEW_OPTION(option_rank, rank),
     .max = INT32_MAX},
    {"host", 0, "NAME", "Only this host of a merged capture", VIEW_OPTION(option_text, host)},
    {"cgroup", 0, "GLOB", "Only processes in this cgroup or below it: its path, or its name",
     VIEW_OPTION(option_text, cgroup)},
    {"time-range", 0, "A~B",
     "Only this time, counted from the start of the recording: 1.5~4, 200ms~ or '~2m'",
     VIEW_OPTION(option_range, range)},
    {"from", 0, "TIME", "Only from this time of the clock: 12:03, 12:03:20 or 2026-03-14T12:03Z",
     VIEW_OPTION(option_clock, clock.from)},
    {"to", 0, "TIME", "Only up to this time of the clock", VIEW_OPTION(option_clock, clock.to)},
    {"for", 0, "TIME", "Only this long after --from, or else before --to or the end",
     VIEW_OPTION(option_duration, clock.for_ns)},
    {"span", 0, "GLOB", "Only what happened inside spans with this name",
     VIEW_OPTION(option_text, span)},
    {"slowest", 0, "PERCENT", "Only what happened inside the slowest spans of each name",
     VIEW_OPTION(option_slowest, slowest)},
    {"measure", 0, "NAME", "Add up this measure instead of time; 'pyweft info' lists a capture's",
     .parse = option_measure},
    {"by-label", 0, "KEY", "Start each stack that has this label with its value",
     VIEW_OPTION(option_text, by_label)},
    {0},
};
