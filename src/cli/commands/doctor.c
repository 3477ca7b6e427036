#include "inspect/doctor.h"
#include "base/log.h"
#include "cli/flags/symbol.h"
#include "cli/parser.h"

enum {
    DEFAULT_THRESHOLD = 90
};

struct settings {
    struct doctor_options doctor; /* the threshold is negative until one is given */
    bool frame_pointers;
};

static int run(const struct command *command, char **argv)
{
    struct settings settings = {.doctor.audit.threshold = -1};
    struct audit_options *audit = &settings.doctor.audit;
    char **paths = command_parse(command, argv, &settings);
    if (!settings.frame_pointers) {
        if (audit->threshold >= 0 || audit->excluded.size || audit->sysroot)
            usage_error(command, "--threshold, --exclude and --sysroot need --frame-pointers");
        log_set_level(settings.doctor.verbose ? LOG_DEBUG : LOG_INFO);
        return command_finish(doctor_examine(&settings.doctor, paths));
    }
    if (!settings.doctor.pid && !*paths)
        usage_error(command,
                    "name what to audit: a binary, a wheel, a directory, a core or -p PID");
    audit->threshold = audit->threshold < 0 ? DEFAULT_THRESHOLD : audit->threshold;
    struct error *error = doctor_audit(&settings.doctor, paths);
    vector_deinit(&audit->excluded);
    return command_finish(error);
}

static struct error *option_exclude(const struct cli_option *option, const char *text, void *field)
{
    pattern_list *patterns = field;
    TRY(option_text(option, text, &text));
    vector_push(patterns, text);
    return NULL;
}

static const struct cli_option audit_flags[] = {
    {"frame-pointers", 0, NULL, "Audit which code keeps frame pointers, and nothing else",
     OPTION(option_flag, struct settings, frame_pointers)},
    {"threshold", 0, "PERCENT", "How much of a module's code must keep them (default 90)",
     OPTION(option_percent, struct settings, doctor.audit.threshold)},
    {"exclude", 0, "GLOB", "Leave out modules with this name or path; repeatable",
     OPTION(option_exclude, struct settings, doctor.audit.excluded)},
    {"sysroot", 0, "DIR", "Where the root directory of a core's process is",
     OPTION(option_directory_name, struct settings, doctor.audit.sysroot)},
    {0},
};

static const struct cli_option options[] = {
    {"pid", 'p', "PID", "Also examine a running process",
     OPTION(option_pid, struct settings, doctor.pid), .max = INT32_MAX},
    {"json", 0, NULL, "Write JSON", OPTION(option_flag, struct settings, doctor.json)},
    {"verbose", 'v', NULL,
     "List each file without symbols, why BPF is rejected and, in an audit, every stack",
     OPTION(option_flag, struct settings, doctor.verbose)},
    {0},
};

const struct command doctor_command = {
    .name = "doctor",
    .summary = "Say what works here, why the rest does not, and the cure",
    .usage = "[-p PID | BINARY... | CAPTURE...] [--json]\n"
             "--frame-pointers [OPTION...] [-p PID] [PATH...]",
    .description =
        "Tries each back end for real, and examines a process, or programs and libraries, "
        "without stopping or running them. For a capture, it says how much time missing symbols "
        "hide.\n"
        "Fails only if no back end works, or a target cannot be read.\n"
        "With --frame-pointers it says how much of each module keeps them, and fails if one is "
        "below the threshold. It stops the running threads of a process for a moment, walks their "
        "stacks by frame pointers and by unwind tables, and names the modules that break the "
        "chain.",
    .examples = "pyweft doctor python3\npyweft doctor -p 1234\n"
                "pyweft doctor --frame-pointers dist/*.whl",
    .operands = OPERANDS_MANY,
    .groups = (const struct option_group[]){{"Options", options, 0},
                                            {"Frame pointers", audit_flags, 0},
                                            {0}},
    .run = run,
};
