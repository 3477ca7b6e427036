#include "cli/command.h"

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/log.h"

void usage_error(const struct command *command, const char *format, ...)
{
    char *message = format_arguments(format);
    log_error("%s; see 'pyweft help%s%s'", message, command ? " " : "",
              command ? command->name : "");
    free(message);
    exit(EXIT_USAGE);
}

int command_finish(struct error *error)
{
    if (!error || error->errnum == EPIPE) {
        error_destroy(error);
        return EXIT_SUCCESS;
    }
    error_report(error);
    return EXIT_FAILURE;
}

void check_usage(struct error *error)
{
    if (error) {
        error_report(error);
        exit(EXIT_USAGE);
    }
}
