#include "cli/flags/uftrace.h"

#include <strings.h>

#include "analysis/view_options.h"

const char *const colour_names[] = {
    [COLOUR_AUTO] = "auto", [COLOUR_YES] = "yes", [COLOUR_NO] = "no", NULL};

struct error *option_colour(const struct cli_option *option, const char *text, void *field)
{
    static const char *const synonyms[] = {"true", "false", "on", "off", "y", "n", "1", "0"};
    for (size_t i = 0; i < ARRAY_SIZE(synonyms); i++) {
        if (strcasecmp(text, synonyms[i]) == 0)
            text = colour_names[i % 2 ? COLOUR_NO : COLOUR_YES];
    }
    return option_choice(option, text, field);
}
