#include "ui/top.h"

#include "analysis/memory/blocks.h"
#include "base/cleanup.h"
#include "base/files/stream.h"
#include "ui/top_screen.h"

enum {
    POLL_MS = 20,
    PLAIN_ROWS = 20,
    SCREEN_ROWS = 500,
};

struct run {
    struct top *top;
    struct live live;
    struct top_page page;
    struct top_screen *screen; /* NULL for plain text */
    uint64_t shown_flushes;
};

static void run_deinit(struct run *run)
{
    top_screen_destroy(run->screen);
    top_page_deinit(&run->page);
    live_deinit(&run->live);
    run->top->has_quit = true;
}

static struct error *show(struct run *run)
{
    run->top->choices.has_memory = capture_has_memory_stacks(&run->live.capture);
    top_page_fill(&run->page, &run->live, &run->top->choices,
                  run->screen ? SCREEN_ROWS : PLAIN_ROWS);
    if (run->screen) {
        top_screen_draw(run->screen, &run->page);
        return NULL;
    }
    cleanup(stream_deinit) struct stream out = {.fd = run->top->output_fd,
                                                .name = "standard output"};
    top_page_put_text(&run->page, &out.buffer);
    return stream_flush(&out);
}

static enum top_request await_request(struct run *run)
{
    struct top *top = run->top;
    if (top->flush_count - run->shown_flushes >= top->flushes_per_page) {
        run->shown_flushes = top->flush_count;
        live_advance(&run->live, top->flushed_size);
        return TOP_REFILL;
    }
    if (run->screen)
        return top_screen_wait(run->screen, &top->choices, POLL_MS);
    usleep(POLL_MS * 1000);
    return TOP_NOTHING;
}

struct error *top_run(struct top *top)
{
    cleanup(run_deinit) struct run run = {.top = top};
    /* Until then, a failure to start can be told on the ordinary screen. */
    while (!top->flush_count && !top->is_recorded)
        usleep(POLL_MS * 1000);
    if (!top->flush_count)
        return NULL;
    TRY(live_open(&run.live, top->fd));
    run.screen = top->is_recorded ? NULL : top_screen_create(top->output_fd);
    if (run.screen)
        run.shown_flushes = top->flush_count - top->flushes_per_page; /* show something at once */

    while (!top->is_recorded) {
        enum top_request request = await_request(&run);
        if (request == TOP_QUIT)
            return NULL;
        if (request == TOP_RESET)
            live_reset(&run.live);
        if (request == TOP_DRAW)
            top_screen_draw(run.screen, &run.page);
        else if (request != TOP_NOTHING)
            TRY(show(&run));
    }
    top_screen_destroy(run.screen);
    run.screen = NULL;
    live_advance(&run.live, top->flushed_size);
    return show(&run);
}
