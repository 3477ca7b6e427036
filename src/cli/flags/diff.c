#include "cli/flags/diff.h"

#include "cli/files.h"

const struct cli_option diff_flags[] = {
    {"diff", 0, "BASE", "Show what has changed since the capture BASE",
     OPTION(option_text, struct diff_settings, base)},
    {"normalize", 0, NULL, "First scale BASE to the same total, for runs of different lengths",
     OPTION(option_flag, struct diff_settings, choices.normalize)},
    {0},
};

void diff_flags_finish(const struct command *command, const struct diff_settings *settings,
                       const struct view_options *view)
{
    if (settings->base && clock_range_is_given(&view->clock)) {
        usage_error(
            command,
            "--diff takes no --from, --to or --for; 'pyweft merge' joins the captures of a time");
    }
    if (settings->choices.normalize && !settings->base)
        usage_error(command, "--normalize goes with --diff");
    if (settings->base && (view->pid || view->tids.size || view->threads))
        usage_error(command,
                    "ids differ between runs, so --diff takes no --pid, --tid or --threads");
}

struct error *comparison_open(const struct diff_settings *settings, const struct capture *current,
                              const struct view_options *view, struct comparison *comparison)
{
    TRY(open_capture_operand(settings->base, &comparison->base));
    return diff_init(&comparison->diff, &comparison->base, current, view, settings->choices);
}

void comparison_deinit(struct comparison *comparison)
{
    diff_deinit(&comparison->diff);
    capture_deinit(&comparison->base);
}
