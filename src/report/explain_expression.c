#include "report/explain_expression.h"

#include "analysis/frame_filter.h"
#include "analysis/values.h"
#include "base/cleanup.h"
#include "base/text/text.h"
#include "base/text/units.h"

void find_view_instructions(struct view *view, bool is_own, struct instructions *instructions)
{
    const struct capture *capture = view->capture;
    auto_free uint64_t *amounts = xcalloc(capture->stacks.size, sizeof *amounts);
    if (!view->shows_calls) {
        cleanup(value_pass_deinit) struct value_pass pass;
        value_pass_init(&pass, view, 0);
        for (struct view_value value; value_pass_next(&pass, &value);)
            amounts[value.stack] += value.amount;
    }
    auto_free bool *is_wanted = xcalloc(capture->frames.size, sizeof *is_wanted);
    for (frame_id id = 1; id < capture->frames.size; id++) {
        const struct capture_frame *frame = &capture->frames.data[id];
        is_wanted[id] = frame->kind == FRAME_PYTHON &&
                        (!is_own || (view_frame_traits(view, frame) & TRAIT_OWN));
    }
    instructions_init(instructions, capture, amounts, is_wanted);
}

void print_hot_expression(struct printer *printer, const struct instructions *instructions,
                          struct source_cache *sources, const struct view *view, site_id id,
                          uint64_t line_amount, size_t indent, size_t width)
{
    const struct site *site = site_get(&view->sites, id);
    struct str shown = source_cache_line(sources, view, id);
    struct str whole = source_cache_whole_line(sources, view, id);
    uint64_t amount = 0;
    struct str hot = hot_expression(instructions, site->file.data, site->line, whole, &amount);
    if (!hot.size || hot.data < shown.data || hot.size >= shown.size || amount > line_amount)
        return;
    size_t before = text_escaped_width((struct str){shown.data, (size_t)(hot.data - shown.data)});
    if (before >= width)
        return;
    print_spaces(printer, indent + before);
    cleanup(buffer_deinit) struct buffer marks = {0};
    for (size_t left = MIN(text_escaped_width(hot), width - before); left; left--)
        text_put(&marks, "^");
    print_text(printer, STYLE_WARNING, buffer_str(&marks), 0);
    print_line(printer, STYLE_DIM, " %.0f%%", percent(amount, line_amount));
}
