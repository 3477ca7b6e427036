/* What `top` shows, as lines of printable text. */
#pragma once

#include "analysis/sites.h"
#include "ui/live.h"

enum top_sort {
    TOP_BY_SELF_SHARE,
    TOP_BY_TOTAL_SHARE,
    TOP_BY_SELF_TIME,
    TOP_BY_TOTAL_TIME,
};

/* With `view.threads`, the rows are threads. */
struct top_choices {
    struct view_options view;
    enum top_sort sort;
    bool by_line;
    bool has_memory; /* so its modes are among those that a key goes through */
};

struct top_line {
    struct buffer figures, name, place;
    enum category category; /* of the name */
};

/* A zeroed one is empty. */
struct top_page {
    VECTOR(struct top_line) lines;
    size_t heading_count; /* of the lines; the last of those names the columns */
};

void top_page_deinit(struct top_page *page);

/* Replaces the contents. */
void top_page_fill(struct top_page *page, const struct live *live,
                   const struct top_choices *choices, size_t row_limit);

/* Appends the page as plain text, and an empty line. */
void top_page_put_text(struct top_page *page, struct buffer *out);
