#include "cli/flags/symbol.h"

#include <sys/stat.h>

#include "symbols/search/debug_search.h"

struct error *option_directory_name(const struct cli_option *option, const char *text, void *field)
{
    (void)option;
    struct stat status;
    if (stat(text, &status) < 0 || !S_ISDIR(status.st_mode))
        return error_new("expected a directory");
    *(const char **)field = text;
    return NULL;
}

static struct error *option_directory(const struct cli_option *option, const char *text,
                                      void *field)
{
    directory_list *directories = field;
    TRY(option_directory_name(option, text, &text));
    vector_push(directories, text);
    return NULL;
}

const struct cli_option symbol_flags[] = {
    {"debug-dir", 0, "DIR",
     "Look here first for debug files, copies of binaries, Cython's C files and perf maps; "
     "repeatable",
     .parse = option_directory},
    {0},
};
