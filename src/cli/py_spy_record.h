/* `py-spy record`: one export and no capture, and a launched command ends with the recording. */
#pragma once

#include "analysis/view_options.h"
#include "cli/target.h"

/* py-spy's names for its formats, which are export formats here too. Ends with NULL. */
extern const char *const py_spy_formats[];

struct py_spy_recording {
    struct target_settings target; /* finished */
    struct view_options view;
    const char *output; /* taken as it is; or NULL */
    int format;         /* an index of py_spy_formats */
    bool captures_output;
};

/* Returns the exit status. `command_line` is empty for a running process. */
int py_spy_record(const struct py_spy_recording *settings, char **command_line);
