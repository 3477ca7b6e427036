/* Command lines as /proc/PID/cmdline gives them: each argument is followed by a NUL. */
#pragma once

#include "base/buffer.h"

/* Takes the next argument off the front of `command`. False at the end. */
bool command_line_next(struct str *command, struct str *argument);

/*
 * The title that a process has put in place of its arguments, as setproctitle does, without the
 * padding that follows it. Empty if `command` looks like ordinary arguments.
 */
struct str command_line_title(struct str command);

/*
 * The parts of a command line that say what runs. All the rest may hold a password.
 *
 *     python3 -u app.py --db URL     program "python3", script "app.py"
 *     python3 -Bm celery worker      program "python3", option "-m", script "celery"
 *     python3 -c CODE                program "python3", option "-c"
 *     gunicorn: worker [URL]         program "gunicorn", since a title is free text
 */
struct command_head {
    struct str program, option, script; /* empty if there is none */
};

struct command_head command_line_head(struct str command);

/* Appends the head of `command` as a command line. */
void command_line_put_head(struct buffer *out, struct str command);
