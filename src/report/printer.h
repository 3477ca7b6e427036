/* Text for people: escaped always, coloured and fitted to the width only on a terminal. */
#pragma once

#include "analysis/view.h"
#include "analysis/view_options.h"
#include "base/files/stream.h"
#include "capture/read/reader.h"

enum style {
    STYLE_PLAIN,
    STYLE_BOLD,
    STYLE_DIM,
    STYLE_WARNING,
    STYLE_CATEGORY, /* add an enum category */
};

struct printer {
    struct stream stream;
    bool colour;
    size_t width; /* of the terminal, or 0 */
};

/* Takes over `stream`. */
struct printer printer_make(struct stream stream);

/* For standard output, as --color asks. */
struct printer printer_to_output(enum colour_choice colour);

void printer_deinit(struct printer *printer);

/* Appends text that is printable already, in the printer's style for it. */
void printer_put_styled(const struct printer *printer, int style, struct str text,
                        struct buffer *out);

/* Escapes `text`, and clips it to `max_width` unless that is 0. Returns the columns it took. */
size_t print_text(struct printer *printer, int style, struct str text, size_t max_width);

/* The same, and ends the line. */
#define print_text_line(printer, ...) (print_text(printer, __VA_ARGS__), print_newline(printer))

/* Escapes the result too, so a line is ended with print_newline. */
size_t print_format(struct printer *printer, int style, const char *format, ...) printf_like(3);

/* The same, and ends the line. */
#define print_line(printer, ...) (print_format(printer, __VA_ARGS__), print_newline(printer))

void print_spaces(struct printer *printer, size_t count);
void print_newline(struct printer *printer);

/* The columns of a terminal that are left after `used`, but never very few; 0 off a terminal. */
size_t printer_room(const struct printer *printer, size_t used);

/* " 12.3%  45.6 ms  ". Returns the columns. */
size_t print_portion(struct printer *printer, const char *unit, uint64_t amount, uint64_t whole);

/* A line such as "12 more; --all lists them", unless `left_out` is 0. */
void print_more(struct printer *printer, size_t left_out, const char *advice);

/* The line that names the program, with which a report starts. */
void print_target(struct printer *printer, const struct view *view);

/* A line for each loss, and if `with_notes` for each note. */
void print_caveats(struct printer *printer, const struct capture *capture, bool with_notes);

/* A line on how much of a trace's time was the tracer's own, unless none was. */
void print_overhead(struct printer *printer, uint64_t overhead_ns);
