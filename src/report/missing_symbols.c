#include "report/missing_symbols.h"

#include "analysis/topics/symbol_gaps.h"
#include "base/cleanup.h"
#include "base/text/units.h"

enum {
    BRIEF_LINES = 3,
    BRIEF_LEAST_PERCENT = 10,
};

static const struct view_options default_options;

/*
 * Nobody can get symbols for a wheel, and the inside of a library does not change which of the
 * user's lines is slow, or what it calls. The interpreter's names do say what a line calls.
 */
static bool is_worth_advice(const struct view *view, const struct symbol_gap *gap)
{
    if (own_code_has_module(&view->own, &view->capture->modules.data[gap->module]))
        return true;
    struct gap_texts texts = symbol_gap_texts(view->capture, gap->module);
    bool is_interpreter = view->capture->modules.data[gap->module].flags & MODULE_INTERPRETER;
    return gap->lacks_names && (starts_with(texts.cure, "run 'pyweft ") ||
                                (is_interpreter && starts_with(texts.cure, "install ")));
}

size_t print_missing_symbols(struct printer *printer, const struct view *view, bool all)
{
    cleanup(symbol_gaps_deinit) struct symbol_gaps gaps;
    symbol_gaps_init(&gaps, view);
    size_t shown = 0;
    vector_for_each(gap, &gaps.list) {
        double share = percent(gap->hidden_ns, gaps.total_ns);
        if (!gap->hidden_ns || (!all && (shown == BRIEF_LINES || share < BRIEF_LEAST_PERCENT)))
            break;
        if (!all && !is_worth_advice(view, gap))
            continue;
        cleanup(buffer_deinit) struct buffer text = {0};
        describe_symbol_gap(view->capture, &gaps, gap, &text);
        print_format(printer, STYLE_WARNING, "Symbols: ");
        print_text_line(printer, STYLE_PLAIN, buffer_str(&text), 0);
        shown++;
    }
    return shown;
}

size_t print_capture_missing_symbols(struct printer *printer, const struct capture *capture,
                                     bool all)
{
    cleanup(view_deinit) struct view view;
    view_init(&view, capture, &default_options);
    return print_missing_symbols(printer, &view, all);
}

void json_missing_symbols(struct json *json, const struct capture *capture)
{
    cleanup(view_deinit) struct view view;
    view_init(&view, capture, &default_options);
    cleanup(symbol_gaps_deinit) struct symbol_gaps gaps;
    symbol_gaps_init(&gaps, &view);
    json_begin_array(json, "missing_symbols");
    vector_for_each(gap, &gaps.list) {
        struct gap_texts texts = symbol_gap_texts(capture, gap->module);
        json_begin_object(json, NULL);
        json_str(json, "path", str_from(texts.path));
        json_str(json, "lacks", str_from(gap->lacks_names ? "names" : "lines"));
        json_uint(json, "hidden_ns", gap->hidden_ns);
        json_str(json, "problem", str_from(texts.problem));
        json_str(json, "cure", str_from(texts.cure));
        json_end_object(json);
    }
    json_end_array(json);
}
