#include "cli/inputs.h"

#include <dirent.h>

#include "analysis/spans.h"
#include "base/cleanup.h"
#include "base/clock.h"
#include "base/files/file.h"
#include "base/log.h"
#include "base/text/wall_time.h"
#include "cli/files.h"
#include "cli/flags/filter.h"
#include "cli/flags/view.h"

static struct error *open_input(const char *path, struct capture *capture)
{
    auto_close int fd = file_open_regular(path);
    if (fd >= 0)
        return capture_open_recorded(fd, path, capture);
    return error_cure(errno == EINVAL ? error_new("%s is not an ordinary file", path)
                                      : error_errno(errno, "cannot read %s", path),
                      "name capture files that you may read");
}

struct error *merge_files(struct merge *merge, char **paths)
{
    for (char **path = paths; *path; path++) {
        cleanup(capture_deinit) struct capture capture = {0};
        TRY(open_input(*path, &capture));
        if (!capture.session.wall_offset_ns) {
            return error_cure(error_new("%s has no wall-clock time", *path),
                              "merge only what record, trace or watch has written");
        }
        if (!capture.complete)
            log_warning("%s is incomplete; taking what can be read", *path);
        merge_plan(merge, &capture);
    }
    for (char **path = paths; *path; path++) {
        cleanup(capture_deinit) struct capture capture = {0};
        TRY(open_input(*path, &capture));
        TRY(merge_add(merge, &capture));
    }
    return merge_finish(merge);
}

/* Of the wall clock. */
struct stretch {
    uint64_t from_ns, to_ns;
};

static struct stretch stretch_of(const struct capture *capture)
{
    uint64_t offset_ns = (uint64_t)capture->session.wall_offset_ns;
    return (struct stretch){capture->session.start_ns + offset_ns, capture->end_ns + offset_ns};
}

/* What --from, --to and --for ask for, of recordings that cover `all`. */
static struct error *find_wanted(const struct clock_range *clock, struct stretch all,
                                 struct stretch *wanted)
{
    *wanted = (struct stretch){0, UINT64_MAX};
    if (!clock_range_is_given(clock))
        return NULL;
    if (clock->from && clock->to && clock->for_ns)
        return error_cure(error_new("--from, --to and --for are too many"), "give two of them");
    /* The flags' parser has checked both texts. */
    if (clock->from)
        parse_wall_time(clock->from, all.from_ns, all.to_ns, &wanted->from_ns);
    if (clock->to && clock->from) {
        uint64_t day_ns = NS_PER_S * 24 * 60 * 60;
        parse_wall_time(clock->to, wanted->from_ns, wanted->from_ns + day_ns - 1, &wanted->to_ns);
    } else if (clock->to) {
        parse_wall_time(clock->to, all.from_ns, all.to_ns, &wanted->to_ns);
    }
    if (clock->for_ns && clock->from) {
        wanted->to_ns = wanted->from_ns + MIN(clock->for_ns, UINT64_MAX - wanted->from_ns);
    } else if (clock->for_ns) {
        uint64_t end_ns = clock->to ? wanted->to_ns : all.to_ns;
        wanted->from_ns = end_ns - MIN(end_ns, clock->for_ns);
    }
    if (MAX(wanted->from_ns, all.from_ns) < MIN(wanted->to_ns, all.to_ns))
        return NULL;
    return error_cure(error_new("nothing was recorded in that time"),
                      "choose one between %s and %s", format_wall_time(all.from_ns).text,
                      format_wall_time(all.to_ns).text);
}

static int is_capture_name(const struct dirent *entry)
{
    return entry->d_name[0] != '.' && ends_with(entry->d_name, ".weft");
}

static bool is_directory(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && S_ISDIR(status.st_mode);
}

static struct error *list_captures(const char *operand, path_list *paths)
{
    if (!is_directory(operand)) {
        vector_push(paths, xstrdup(operand));
        return NULL;
    }
    auto_free struct dirent **entries = NULL;
    int count = scandir(operand, &entries, is_capture_name, alphasort);
    if (count <= 0) {
        return error_cure(error_errno(count ? errno : EISDIR, "cannot read %s", operand),
                          "name a capture, or a directory that has .weft files");
    }
    for (int i = 0; i < count; i++) {
        vector_push(paths, xasprintf("%s/%s", operand, entries[i]->d_name));
        free(entries[i]);
    }
    return NULL;
}

static struct error *open_merged(char **paths, struct capture *capture)
{
    auto_close int fd = -1;
    TRY(file_create_in_memory("captures", &fd));
    cleanup(merge_deinit) struct merge merge = {.writer = capture_writer_create(fd, "the merge")};
    struct error *error = merge_files(&merge, paths);
    capture_writer_destroy(merge.writer);
    TRY(error);
    auto_free char *path = xasprintf("/proc/self/fd/%d", fd);
    return open_capture_operand(path, capture);
}

static struct error *choose(char **operands, const struct clock_range *clock,
                            struct stretch *wanted, path_list *chosen)
{
    cleanup(path_list_deinit) path_list paths = {0};
    for (char **operand = operands; *operand; operand++)
        TRY(list_captures(*operand, &paths));
    auto_free struct stretch *stretches = xcalloc(paths.size, sizeof *stretches);
    struct stretch all = {UINT64_MAX, 0};
    for (size_t i = 0; i < paths.size; i++) {
        cleanup(capture_deinit) struct capture one = {0};
        TRY(open_input(paths.data[i], &one));
        stretches[i] = stretch_of(&one);
        all.from_ns = MIN(all.from_ns, stretches[i].from_ns);
        all.to_ns = MAX(all.to_ns, stretches[i].to_ns);
    }
    TRY(find_wanted(clock, all, wanted));

    for (size_t i = 0; i < paths.size; i++) {
        if (!clock_range_is_given(clock) ||
            (stretches[i].to_ns > wanted->from_ns && stretches[i].from_ns < wanted->to_ns))
            vector_push(chosen, xstrdup(paths.data[i]));
    }
    if (!chosen->size) {
        return error_cure(error_new("that time falls between two captures"), "choose a longer one");
    }
    vector_push(chosen, NULL);
    return NULL;
}

struct error *choose_captures(char **operands, const struct clock_range *clock, path_list *chosen)
{
    return choose(operands, clock, &(struct stretch){0}, chosen);
}

static struct error *open_several(char **operands, const struct clock_range *clock,
                                  struct stretch *wanted, struct capture *capture)
{
    cleanup(path_list_deinit) path_list chosen = {0};
    TRY(choose(operands, clock, wanted, &chosen));
    TRY(open_merged(chosen.data, capture));
    free(capture->path);
    capture->path = xasprintf("%s%s", operands[0], operands[1] ? " and the others" : "");
    return NULL;
}

struct error *open_view_operands(char **operands, struct view_options *options,
                                 struct capture *capture)
{
    const struct clock_range *clock = &options->clock;
    if (clock_range_is_given(clock) && (options->range.from_ns || options->range.to_ns))
        return error_cure(error_new("the time is given twice"), "leave --time-range out");
    struct stretch wanted;
    if (operands[0] && (operands[1] || is_directory(operands[0]))) {
        TRY(open_several(operands, clock, &wanted, capture));
    } else {
        TRY(open_capture_operand(operands[0], capture));
        TRY(find_wanted(clock, stretch_of(capture), &wanted));
    }
    uint64_t start_ns = stretch_of(capture).from_ns;
    if (wanted.from_ns > start_ns)
        options->range.from_ns = wanted.from_ns - start_ns;
    if (wanted.to_ns != UINT64_MAX)
        options->range.to_ns = wanted.to_ns - start_ns;
    TRY(spans_check(capture, options));
    TRY(filter_flags_check(&options->rules, capture));
    view_flags_check(options, capture);
    return NULL;
}
