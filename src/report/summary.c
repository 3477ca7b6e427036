#include "report/summary.h"

#include "analysis/describe.h"
#include "base/cleanup.h"
#include "base/log.h"
#include "base/text/text.h"
#include "base/text/units.h"
#include "report/coroutines.h"
#include "report/endings.h"
#include "report/explain.h"
#include "report/footprint.h"
#include "report/missing_symbols.h"

static void print_totals(struct printer *printer, const struct profile *profile)
{
    uint64_t samples = 0;
    for (int verdict = 0; verdict < VERDICT_COUNT; verdict++)
        samples += profile->values.verdicts[verdict];
    cleanup(buffer_deinit) struct buffer session = {0};
    describe_session(profile->view.capture, &session);
    const struct measure *measure = &profile->view.measure;
    uint64_t count = MAX(samples, profile->count); /* samples count here whatever the mode */
    print_line(printer, STYLE_PLAIN, "pyweft: %s %s in %s; %s of %s", format_count(count).text,
               plural(count, measure->item, measure->items), buffer_str(&session).data,
               profile_format(profile, profile->total).text, measure->title);
    print_overhead(printer, profile->overhead_ns);
}

static void print_next_steps(struct printer *printer, const struct profile *profile,
                             const char *path)
{
    cleanup(buffer_deinit) struct buffer arguments = {0};
    put_capture_operand(&arguments, path);
    enum view_mode mode = profile->view.options->mode;
    if (mode == MODE_CPU && !profile->total && profile->values.other_mode_ns)
        mode = MODE_WALL;
    if (profile->view.measure.memory)
        buffer_printf(&arguments, " --mode %s", profile->view.measure.name);
    else if (mode != MODE_CPU)
        buffer_printf(&arguments, " --mode %s", view_mode_names[mode]);
    const char *text = buffer_str(&arguments).data;
    bool traced = profile->view.shows_calls;
    print_line(printer, STYLE_PLAIN, traced ? "Next: pyweft replay%s" : "Next: pyweft explain%s",
               text);
    print_line(printer, STYLE_PLAIN, "      pyweft export%s -o profile.svg", text);
}

void summary_print(const struct capture *capture, const struct view_options *options,
                   const char *capture_path, const char *export_path)
{
    cleanup(profile_deinit) struct profile profile = {0};
    profile_init(&profile, capture, options, TREE_SHALLOW);
    cleanup(explanation_deinit) struct explanation explanation;
    explanation_init(&explanation, &profile);
    ignore_write_signals();
    log_progress_clear();
    cleanup(printer_deinit) struct printer printer =
        printer_make((struct stream){.fd = STDERR_FILENO, .name = "standard error"});

    print_totals(&printer, &profile);
    print_newline(&printer);
    print_explained_lines(&printer, &explanation, EXPLAIN_ROWS);
    print_coroutines(&printer, &profile, EXPLAIN_ROWS / 2, true);
    cleanup(buffer_deinit) struct buffer operand = {0};
    put_capture_operand(&operand, capture_path);
    print_findings(&printer, &explanation, buffer_str(&operand).data);
    print_memory_summary(&printer, &profile.view, buffer_str(&operand).data);
    print_failures(&printer, capture, options);
    print_caveats(&printer, capture, false);
    print_missing_symbols(&printer, &profile.view, false);
    if (export_path)
        print_line(&printer, STYLE_PLAIN, "Wrote %s", export_path);
    if (capture_path) {
        print_line(&printer, STYLE_PLAIN, "Wrote %s (%s)", capture_path,
                   format_size(capture->file_size).text);
        print_next_steps(&printer, &profile, capture_path);
    }
    /* With standard error gone, there is nowhere to say so. */
    error_destroy(stream_flush(&printer.stream));
}
