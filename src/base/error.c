#include "base/error.h"

#include <string.h>

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/log.h"

struct error *error_new(const char *format, ...)
{
    struct error *error = xcalloc(1, sizeof *error);
    error->message = format_arguments(format);
    return error;
}

struct error *error_errno(int errnum, const char *format, ...)
{
    auto_free char *what = format_arguments(format);
    struct error *error = error_new("%s: %s", what, strerror(errnum));
    error->errnum = errnum;
    return error;
}

struct error *error_cure(struct error *error, const char *format, ...)
{
    auto_free char *old = error->cure;
    error->cure = format_arguments(format);
    return error;
}

struct error *error_wrap(struct error *error, const char *format, ...)
{
    auto_free char *context = format_arguments(format);
    auto_free char *old = error->message;
    error->message = xasprintf("%s: %s", context, old);
    return error;
}

void error_report(struct error *error)
{
    if (error->cure)
        log_error("%s; %s", error->message, error->cure);
    else
        log_error("%s", error->message);
    error_destroy(error);
}

void error_destroy(struct error *error)
{
    if (!error)
        return;
    free(error->message);
    free(error->cure);
    free(error);
}
