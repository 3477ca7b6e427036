#include "report/crash.h"

#include "analysis/describe.h"
#include "analysis/frame_filter.h"
#include "analysis/own_code.h"
#include "analysis/sites.h"
#include "base/cleanup.h"
#include "base/text/text.h"

enum {
    INNER_FRAMES = 8 /* shown before skipping to the user's line */
};

struct crash {
    struct site_table sites;
    VECTOR(const struct capture_frame *) frames; /* innermost first */
};

static void crash_init(struct crash *crash, const struct capture *capture,
                       const struct view_options *options, stack_id stack)
{
    *crash = (struct crash){0};
    site_table_init(&crash->sites, capture, options);
    for (; stack; stack = capture->stacks.data[stack].parent)
        vector_push(&crash->frames, &capture->frames.data[capture->stacks.data[stack].frame]);
}

static void crash_deinit(struct crash *crash)
{
    site_table_deinit(&crash->sites);
    vector_deinit(&crash->frames);
}

/* The innermost Python frame of the user's own, or else any Python frame, or else the root. */
static size_t find_last(const struct crash *crash)
{
    cleanup(own_code_deinit) struct own_code own;
    own_code_init(&own, crash->sites.capture, crash->sites.options);
    size_t python = SIZE_MAX;
    for (size_t i = 0; i < crash->frames.size; i++) {
        if (crash->frames.data[i]->kind != FRAME_PYTHON)
            continue;
        if (own_code_has(&own, crash->frames.data[i]))
            return i;
        python = MIN(python, i);
    }
    return MIN(python, crash->frames.size - 1);
}

static void print_frame(struct printer *printer, struct crash *crash, size_t index, int style)
{
    cleanup(buffer_deinit) struct buffer text = {0};
    text_put(&text, index ? "  from " : "  in ");
    site_put_label(&crash->sites, site_of_frame(&crash->sites, crash->frames.data[index]), &text);
    print_text_line(printer, style, buffer_str(&text), printer_room(printer, 0));
}

void print_crash(struct printer *printer, const struct capture *capture,
                 const struct view_options *options, thread_id thread, stack_id stack)
{
    cleanup(crash_deinit) struct crash crash;
    crash_init(&crash, capture, options, stack);
    if (!crash.frames.size)
        return;
    size_t last = find_last(&crash), shown = 0;
    for (size_t i = 0; i < last; i++) {
        if (i && (frame_traits(capture, options, crash.frames.data[i]) & TRAIT_PLUMBING))
            continue;
        if (shown++ < INNER_FRAMES)
            print_frame(printer, &crash, i, STYLE_PLAIN);
    }
    if (shown > INNER_FRAMES)
        print_line(printer, STYLE_DIM, "  ... %zu more", shown - INNER_FRAMES);
    print_frame(printer, &crash, last, STYLE_BOLD);
    cleanup(buffer_deinit) struct buffer name = {0};
    describe_thread(capture, thread, &name);
    print_line(printer, STYLE_DIM, "  on %s; 'pyweft info --json' has the whole stack",
               buffer_str(&name).data);
}

void json_crash(struct json *json, const struct capture *capture, thread_id thread, stack_id stack)
{
    static const struct view_options options;
    cleanup(crash_deinit) struct crash crash;
    crash_init(&crash, capture, &options, stack);
    json_begin_object(json, "crash");
    json_uint(json, "tid", capture->threads.data[thread].tid);
    json_begin_array(json, "frames");
    for (size_t i = crash.frames.size; i-- > 0;) {
        json_begin_object(json, NULL);
        site_put_json(&crash.sites, site_of_frame(&crash.sites, crash.frames.data[i]), json);
        json_end_object(json);
    }
    json_end_array(json);
    json_end_object(json);
}
