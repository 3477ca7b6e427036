
#include "watch/watch.h"
#include "base/cleanup.h"
#include "base/clock.h"
#include "base/files/file.h"
#include "base/log.h"
#include "cli/files.h"
#include "cli/flags/symbol.h"
#include "cli/flags/view.h"
#include "cli/parser.h"
#include "cli/target.h"
#include "watch/service_name.h"

#define DEFAULT_DIRECTORY "profiles"
#define SHORTEST_WINDOW_NS (100 * NS_PER_MS)

struct settings {
    struct target_settings target;
    struct watch_session watch;
    const char *urls[DESTINATION_LIMIT], *service;
    path_list labels;
    char *default_service;
    bool quiet, verbose;
};

static const struct protocol *const protocols[DESTINATION_LIMIT] = {&pyroscope_protocol,
                                                                    &otlp_protocol};

/* URLs and labels are checked later, because the parser's message would quote them. */
static struct error *option_unchecked(const struct cli_option *option, const char *text,
                                      void *field)
{
    (void)option;
    *(const char **)field = text;
    return NULL;
}

static struct error *option_label(const struct cli_option *option, const char *text, void *field)
{
    (void)option;
    vector_push((path_list *)field, xstrdup(text));
    return NULL;
}

#define SETTING(parser, field) OPTION(parser, struct settings, field)

static const struct cli_option file_options[] = {
    {"every", 0, "SECONDS", "The time that each capture covers (default 60)",
     SETTING(option_duration, watch.interval_ns)},
    {"dir", 0, "DIR", "Where captures and the spool go (default " DEFAULT_DIRECTORY ")",
     SETTING(option_text, watch.keeper.captures.directory)},
    {"keep", 0, "SIZE", "Delete the oldest captures beyond this size (default 256M)",
     SETTING(option_size, watch.keeper.captures.budget)},
    {"no-symbolize", 0, NULL, "Leave lines, inlined frames and debug files to 'pyweft symbolize'",
     SETTING(option_flag, watch.keeper.naming.jit_only)},
    {"quiet", 'q', NULL, "Print only warnings and errors", SETTING(option_flag, quiet)},
    {"verbose", 'v', NULL, "Print details that help to find a fault",
     SETTING(option_flag, verbose)},
    {0},
};

static const struct cli_option push_options[] = {
    {"pyroscope", 0, "URL", "Push to this Pyroscope server", SETTING(option_unchecked, urls[0])},
    {"otlp", 0, "URL", "Push to this OTLP/HTTP endpoint", SETTING(option_unchecked, urls[1])},
    {"service", 0, "NAME", "The service that profiles belong to (default: the script or program)",
     SETTING(option_unchecked, service)},
    {"label", 0, "KEY=VALUE", "Add a label to each profile; repeatable",
     SETTING(option_label, labels)},
    {"spool", 0, "SIZE", "How much may wait on disk for each server (default 64M)",
     SETTING(option_size, watch.keeper.spool_budget)},
    {"push-timeout", 0, "SECONDS", "How long one request may take (default 30)",
     SETTING(option_duration, watch.keeper.http.timeout_ns)},
    {"ca-file", 0, "FILE", "Trust the authorities in this PEM file",
     SETTING(option_text, watch.keeper.http.ca_file)},
    {"client-cert", 0, "FILE", "Show the server this PEM certificate",
     SETTING(option_text, watch.keeper.http.client_certificate)},
    {"client-key", 0, "FILE", "The certificate's key, if it is not in the same file",
     SETTING(option_text, watch.keeper.http.client_key)},
    {0},
};

static struct error *name_service(struct settings *settings, char **command_line)
{
    const char *service = settings->service;
    if (!service) {
        settings->default_service = default_service_name(command_line, (pid_t)settings->target.pid);
        service = *settings->default_service ? settings->default_service : "python";
    }
    settings->watch.keeper.identity.service = str_from(service);
    do {
        if (!is_service_character(*service)) {
            return error_cure(error_new("--service is not a valid name"),
                              "use letters, digits, _, ., - and /");
        }
    } while (*++service);
    return NULL;
}

static struct error *check_readable(const char *option, const char *path)
{
    auto_close int fd = path ? file_open_regular(path) : -1;
    if (!path || fd >= 0)
        return NULL;
    return error_cure(error_errno(errno, "cannot read the file of --%s", option),
                      "give the path of a PEM file");
}

static struct error *configure_pushing(struct settings *settings, char **command_line)
{
    struct keeper *keeper = &settings->watch.keeper;
    const struct http_options *http = &keeper->http;
    for (size_t i = 0; i < DESTINATION_LIMIT; i++) {
        if (settings->urls[i])
            TRY(destination_init(&keeper->spools[keeper->spool_count++].destination, protocols[i],
                                 settings->urls[i]));
        credentials_withhold(protocols[i]->environment);
    }
    if (!keeper->spool_count &&
        (settings->labels.size || settings->service || http->ca_file || http->client_certificate)) {
        return error_cure(error_new("labels, a service and certificates are for pushing"),
                          "give --pyroscope URL or --otlp URL");
    }
    if (http->client_key && !http->client_certificate)
        return error_cure(error_new("--client-key has no certificate"), "give --client-cert too");
    if (keeper->view.mode == MODE_GIL) {
        return error_cure(error_new("servers have no type of profile for the GIL"),
                          "push --mode cpu or wall, and use 'pyweft report --gil' on the captures");
    }
    vector_for_each(label, &settings->labels)
        TRY(identity_add_label(&keeper->identity, *label));
    TRY(check_readable("ca-file", http->ca_file));
    TRY(check_readable("client-cert", http->client_certificate));
    TRY(check_readable("client-key", http->client_key));
    return name_service(settings, command_line);
}

static struct error *start_and_run(struct settings *settings, char **command_line,
                                   struct target *target)
{
    TRY(target_check(target, &settings->target, &settings->watch.recording));
    TRY(watch_start(&settings->watch));
    TRY(target_prepare(target, command_line));
    return watch_run(&settings->watch);
}

static void settings_deinit(struct settings *settings)
{
    keeper_deinit(&settings->watch.keeper);
    path_list_deinit(&settings->labels);
    pid_list_deinit(&settings->target.other_pids);
    free(settings->default_service);
}

static int run(const struct command *command, char **argv)
{
    cleanup(settings_deinit) struct settings settings = {
        .target = {.rate = WATCH_RATE, .recording.takes_marks = true},
        .watch.interval_ns = 60 * NS_PER_S,
        .watch.keeper = {.captures = {DEFAULT_DIRECTORY, ".weft", 256 << 20},
                         .spool_budget = 64 << 20,
                         .http.timeout_ns = 30 * NS_PER_S,
                         .socket = -1},
    };
    char **command_line = target_command(command_parse(command, argv, &settings));
    target_settings_finish(command, &settings.target, command_line);
    if (settings.watch.interval_ns < SHORTEST_WINDOW_NS)
        usage_error(command, "--every must be 100ms or more");
    log_set_level(settings.verbose ? LOG_DEBUG : settings.quiet ? LOG_WARNING : LOG_INFO);
    fill_closed_streams();
    struct error *error = configure_pushing(&settings, command_line);
    if (error) {
        error_report(error);
        return EXIT_USAGE;
    }

    cleanup(target_deinit) struct target target = TARGET_NONE;
    error = watch_end(&settings.watch, start_and_run(&settings, command_line, &target));
    return target_finish(&target, *command_line, error);
}

const struct command watch_command = {
    .name = "watch",
    .summary = "Profile continuously, into files and to Pyroscope or OTLP",
    .usage = "[OPTION...] -p PID\n[OPTION...] -- COMMAND...",
    .description =
        "Samples the target and its children at a low rate for as long as they run, and saves a "
        "whole capture at intervals. Nothing is sent anywhere without a URL. The view flags shape "
        "only what is pushed.\n"
        "Credentials come from PYWEFT_PYROSCOPE_TOKEN, PYWEFT_PYROSCOPE_BASIC_AUTH "
        "(USER:PASSWORD) and PYWEFT_PYROSCOPE_HEADERS ('Name: value' lines), and from the same "
        "with OTLP. With _FILE added, each names a file to read instead.",
    .examples = "pyweft watch -p 1234 --dir /var/lib/pyweft --keep 1G\n"
                "pyweft watch --pyroscope http://localhost:4040 --label env=prod -p 1234",
    .operands = OPERANDS_COMMAND,
    .groups =
        (const struct option_group[]){
            {"Target", target_flags, offsetof(struct settings, target)},
            {"Options", file_options, 0},
            {"Pushing", push_options, 0},
            {"Symbols", symbol_flags,
             offsetof(struct settings, watch.keeper.naming.debug_directories)},
            {"View", view_flags, offsetof(struct settings, watch.keeper.view)},
            {0}},
    .run = run,
};
