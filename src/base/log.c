#include "base/log.h"

#include <poll.h>
#include <stdatomic.h>
#include <sys/ioctl.h>
#include <termios.h>

#include "base/alloc.h"
#include "base/buffer.h"
#include "base/cleanup.h"
#include "base/text/text.h"

enum {
    PROGRESS_WIDTH = 36,
    HELD_LIMIT = 1 << 20,
};

static enum log_level log_level = LOG_INFO;
static atomic_bool progress_shown;
static _Thread_local pid_t holder; /* the process in which this thread has called log_hold */
static _Thread_local struct buffer held;

void log_set_level(enum log_level level)
{
    log_level = level;
}

bool log_enabled(enum log_level level)
{
    return level <= log_level;
}

/* The column where the progress text starts, or 0 if pyweft should not draw on the terminal. */
static int progress_column(void)
{
    struct termios mode;
    struct winsize size = {0};
    /* Not as a background job, and not over a program that is editing a line or the screen. */
    if (tcgetpgrp(STDERR_FILENO) != getpgrp() || tcgetattr(STDERR_FILENO, &mode) < 0 ||
        !(mode.c_lflag & ICANON))
        return 0;
    ioctl(STDERR_FILENO, TIOCGWINSZ, &size);
    int columns = size.ws_col ? size.ws_col : 80;
    return columns >= 2 * PROGRESS_WIDTH ? columns - PROGRESS_WIDTH : 0;
}

/* The target shares the terminal, so this keeps to the right edge and puts the cursor back. */
static void put_progress(struct buffer *out, const char *text)
{
    int column = progress_column();
    bool was_shown = atomic_exchange(&progress_shown, column && *text);
    if (column && (*text || was_shown))
        buffer_printf(out, "\0337\033[%dG\033[K%*.*s\0338", column, *text ? PROGRESS_WIDTH : 0,
                      PROGRESS_WIDTH, text);
}

/* One write a line, so that it does not mix with the target's output. */
static void write_once(const struct buffer *line)
{
    TEMP_FAILURE_RETRY(write(STDERR_FILENO, line->data, line->size));
}

static bool can_write(void)
{
    return poll(&(struct pollfd){STDERR_FILENO, POLLOUT, 0}, 1, 0) == 1;
}

static void write_held(void)
{
    if (held.size)
        write_once(&held);
    buffer_deinit(&held);
}

void log_hold(void)
{
    holder = getpid();
}

void log_retry(void)
{
    if (held.size && can_write())
        write_held();
}

void log_release(void)
{
    holder = 0;
    write_held();
}

void log_write(enum log_level level, const char *format, ...)
{
    if (!log_enabled(level))
        return;
    auto_free char *text = format_arguments(format);

    cleanup(buffer_deinit) struct buffer line = {0};
    put_progress(&line, "");
    buffer_printf(&line, "pyweft: ");
    text_put_escaped(&line, str_from(text), "");
    buffer_put_u8(&line, '\n');
    if (holder != getpid() || (!held.size && can_write()))
        write_once(&line);
    else if (held.size < HELD_LIMIT)
        buffer_put(&held, line.data, line.size);
}

static void show_progress(const char *text)
{
    cleanup(buffer_deinit) struct buffer out = {0};
    if (can_write())
        put_progress(&out, text);
    if (out.size)
        write_once(&out);
}

void log_progress(const char *format, ...)
{
    if (!log_enabled(LOG_INFO))
        return;
    auto_free char *text = format_arguments(format);
    show_progress(text);
}

void log_progress_clear(void)
{
    show_progress("");
}
