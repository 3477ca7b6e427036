/*
 * pyweft's messages, on standard error, one line each. Control characters are escaped, because
 * messages quote paths and names that a target chose. This is the program's only global state.
 */
#pragma once

#include <stdbool.h>

#include "base/util.h"

enum log_level {
    LOG_ERROR,
    LOG_WARNING, /* the result is worse than the user asked for; shown even when quiet */
    LOG_INFO,    /* the default */
    LOG_DEBUG,
};

void log_set_level(enum log_level level);
bool log_enabled(enum log_level level);
void log_write(enum log_level level, const char *format, ...) printf_like(2);

#define log_error(...) log_write(LOG_ERROR, __VA_ARGS__)
#define log_warning(...) log_write(LOG_WARNING, __VA_ARGS__)
#define log_info(...) log_write(LOG_INFO, __VA_ARGS__)
#define log_debug(...) log_write(LOG_DEBUG, __VA_ARGS__)

/*
 * Until log_release, the calling thread never waits for a terminal that Ctrl-S has stopped, or for
 * a full pipe. Its messages are then kept, for log_retry or log_release to write.
 */
void log_hold(void);
void log_retry(void);
void log_release(void);

/* Shows a few plain words until the next message or progress. Does nothing off a terminal. */
void log_progress(const char *format, ...) printf_like(1);
void log_progress_clear(void);
