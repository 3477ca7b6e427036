#include "report/printer.h"

#include <sys/ioctl.h>

#include "analysis/describe.h"
#include "analysis/sites.h"
#include "base/cleanup.h"
#include "base/text/text.h"
#include "base/text/units.h"

enum {
    LEAST_ROOM = 16
};

/* The parameters of each style's escape sequence. The hues are those of the flame graph. */
static const char *const styles[STYLE_CATEGORY + CATEGORY_COUNT] = {
    [STYLE_BOLD] = "1",
    [STYLE_DIM] = "2",
    [STYLE_WARNING] = "1;33",
    [STYLE_CATEGORY + CATEGORY_PYTHON] = "36",
    [STYLE_CATEGORY + CATEGORY_INTERPRETER] = "33",
    [STYLE_CATEGORY + CATEGORY_NATIVE] = "91",
    [STYLE_CATEGORY + CATEGORY_JIT] = "35",
    [STYLE_CATEGORY + CATEGORY_KERNEL] = "32",
    [STYLE_CATEGORY + CATEGORY_GAP] = "2",
    [STYLE_CATEGORY + CATEGORY_THREAD] = "1",
    [STYLE_CATEGORY + CATEGORY_LABEL] = "1",
};

struct printer printer_make(struct stream stream)
{
    struct printer printer = {.stream = stream};
    if (isatty(stream.fd)) {
        const char *no_colour = getenv("NO_COLOR"), *terminal = getenv("TERM");
        printer.colour = !(no_colour && *no_colour) && !(terminal && strcmp(terminal, "dumb") == 0);
        struct winsize size;
        printer.width = ioctl(stream.fd, TIOCGWINSZ, &size) == 0 ? size.ws_col : 0;
    }
    return printer;
}

struct printer printer_to_output(enum colour_choice colour)
{
    struct printer printer = printer_make(standard_output());
    if (colour != COLOUR_AUTO)
        printer.colour = colour == COLOUR_YES;
    return printer;
}

void printer_deinit(struct printer *printer)
{
    stream_deinit(&printer->stream);
}

void printer_put_styled(const struct printer *printer, int style, struct str text,
                        struct buffer *out)
{
    bool styled = printer->colour && styles[style] && text.size;
    if (styled) {
        text_put(out, "\033[");
        text_put(out, styles[style]);
        text_put(out, "m");
    }
    buffer_put(out, text.data, text.size);
    if (styled)
        text_put(out, "\033[m");
}

size_t print_text(struct printer *printer, int style, struct str text, size_t max_width)
{
    cleanup(buffer_deinit) struct buffer clipped = {0};
    text_put_clipped(&clipped, text, max_width ? max_width : SIZE_MAX);
    printer_put_styled(printer, style, buffer_str(&clipped), &printer->stream.buffer);
    return text_width(buffer_str(&clipped));
}

size_t print_format(struct printer *printer, int style, const char *format, ...)
{
    auto_free char *text = format_arguments(format);
    return print_text(printer, style, str_from(text), 0);
}

void print_spaces(struct printer *printer, size_t count)
{
    text_put_spaces(&printer->stream.buffer, count);
}

void print_newline(struct printer *printer)
{
    text_put(&printer->stream.buffer, "\n");
    stream_poll(&printer->stream);
}

size_t printer_room(const struct printer *printer, size_t used)
{
    return printer->width ? MAX(printer->width, used + LEAST_ROOM) - used : 0;
}

size_t print_portion(struct printer *printer, const char *unit, uint64_t amount, uint64_t whole)
{
    size_t width = print_format(printer, STYLE_PLAIN, "%5.1f%%", percent(amount, whole));
    return width + print_format(printer, STYLE_DIM, " %8s  ", format_amount(unit, amount).text);
}

void print_more(struct printer *printer, size_t left_out, const char *advice)
{
    if (left_out)
        print_line(printer, STYLE_DIM, "%s more; %s", format_count(left_out).text, advice);
}

void print_target(struct printer *printer, const struct view *view)
{
    cleanup(buffer_deinit) struct buffer text = {0};
    describe_target(view->capture, view->options, &text);
    print_text_line(printer, STYLE_BOLD, buffer_str(&text), printer_room(printer, 0));
}

void print_overhead(struct printer *printer, uint64_t overhead_ns)
{
    if (overhead_ns)
        print_line(printer, STYLE_PLAIN, "Tracing itself took about %s more, which is left out",
                   format_duration(overhead_ns).text);
}

void print_caveats(struct printer *printer, const struct capture *capture, bool with_notes)
{
    vector_for_each(loss, &capture->losses) {
        cleanup(buffer_deinit) struct buffer text = {0};
        describe_loss(capture, loss, &text);
        print_format(printer, STYLE_WARNING, "Lost: ");
        print_text_line(printer, STYLE_PLAIN, buffer_str(&text), 0);
    }
    for (size_t i = 0; with_notes && i < capture->notes.size; i++) {
        print_format(printer, STYLE_WARNING, "Note: ");
        print_text_line(printer, STYLE_PLAIN, capture_string(capture, capture->notes.data[i]), 0);
    }
}
