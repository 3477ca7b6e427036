#include "inspect/doctor.h"

#include <inttypes.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/files/file.h"
#include "base/text/json.h"
#include "capture/write/output.h"
#include "cpython/layout.h"
#include "record/backend.h"
#include "record/diagnosis.h"
#include "record/symbol_diagnosis.h"
#include "report/missing_symbols.h"
#include "report/printer.h"
#include "sample/in_process/rate.h"
#include "target/proc/rights.h"

enum check {
    CHECK_BPF,
    CHECK_IN_PROCESS,
    CHECK_PTRACE,
    CHECK_COUNT,
};

static const struct {
    const char *name, *if_available;
} checks[CHECK_COUNT] = {
    [CHECK_BPF] = {"bpf", "never stops the target, and sees kernel frames"},
    [CHECK_IN_PROCESS] = {"in-process", "samples from inside the target, and needs no rights"},
    [CHECK_PTRACE] = {"ptrace", "only if asked for, since its stops can cut system calls short"},
};

struct examination {
    struct error *failures[CHECK_COUNT]; /* NULL where it works */
    struct rate rate;                    /* of the in-process back end */
    struct error *why_slower;            /* than its default; or NULL */
    bool attach_is_restricted;
    VECTOR(struct diagnosis) targets;
    VECTOR(struct capture) captures;
};

static void examination_deinit(struct examination *examination)
{
    for (int check = 0; check < CHECK_COUNT; check++)
        error_destroy(examination->failures[check]);
    error_destroy(examination->why_slower);
    vector_for_each(target, &examination->targets)
        diagnosis_deinit(target);
    vector_deinit(&examination->targets);
    vector_for_each(capture, &examination->captures)
        capture_deinit(capture);
    vector_deinit(&examination->captures);
}

static void examine_machine(struct examination *examination)
{
    examination->failures[CHECK_BPF] = backend_probe(BACKEND_BPF);
    examination->failures[CHECK_IN_PROCESS] = backend_probe(BACKEND_IN_PROCESS);
    if (!examination->failures[CHECK_IN_PROCESS])
        examination->why_slower = rate_find(NS_PER_MS, &examination->rate);
    examination->failures[CHECK_PTRACE] = backend_probe(BACKEND_PTRACE);
    examination->attach_is_restricted =
        procfs_setting("kernel/yama/ptrace_scope", 0) > (has_capability(CAP_SYS_PTRACE) ? 2 : 0);
}

static struct error *examine_targets(struct examination *examination, pid_t pid, char **paths)
{
    if (pid) {
        vector_push(&examination->targets, (struct diagnosis){0});
        TRY(diagnose_process(pid, vector_last(&examination->targets)));
    }
    for (; *paths; paths++) {
        auto_close int fd = file_open_regular(*paths);
        if (file_is_capture(fd)) {
            vector_push(&examination->captures, (struct capture){0});
            TRY(capture_open_and_warn(*paths, vector_last(&examination->captures)));
            continue;
        }
        vector_push(&examination->targets, (struct diagnosis){0});
        TRY(diagnose_file(*paths, vector_last(&examination->targets)));
    }
    vector_for_each(target, &examination->targets)
        diagnose_symbols(target);
    return NULL;
}

/* The back end that `auto` takes, or NULL. */
static const char *chosen_backend(const struct examination *examination)
{
    return !examination->failures[CHECK_BPF]          ? checks[CHECK_BPF].name
           : !examination->failures[CHECK_IN_PROCESS] ? checks[CHECK_IN_PROCESS].name
                                                      : NULL;
}

static void write_check(struct json *json, const struct examination *examination, enum check check)
{
    const struct error *failure = examination->failures[check];
    json_begin_object(json, checks[check].name);
    json_bool(json, "available", !failure);
    json_known_string(json, "reason", failure ? failure->message : NULL);
    json_known_string(json, "cure", failure ? failure->cure : NULL);
    if (check == CHECK_IN_PROCESS && examination->why_slower)
        json_int(json, "rate_limit", (int64_t)(NS_PER_S / examination->rate.period_ns));
    json_end_object(json);
}

static void write_target(struct json *json, const struct diagnosis *target)
{
    json_begin_object(json, NULL);
    if (target->pid)
        json_int(json, "pid", target->pid);
    json_known_string(json, "path", target->path);
    json_known_string(json, "interpreter", target->interpreter);
    json_known_string(json, "python_version", target->python_version);
    json_bool(json, "supported", target->supported);
    json_begin_array(json, "findings");
    vector_for_each(finding, &target->findings) {
        json_begin_object(json, NULL);
        json_string(json, "reason", (*finding)->message);
        json_known_string(json, "cure", (*finding)->cure);
        json_end_object(json);
    }
    json_end_array(json);
    json_end_object(json);
}

static void write_json(struct buffer *out, const struct examination *examination)
{
    struct json json = {.out = out, .line_depth = 3};
    json_begin_object(&json, NULL);
    json_string(&json, "version", PYWEFT_VERSION);
    json_known_string(&json, "backend", chosen_backend(examination));
    json_begin_object(&json, "backends");
    for (int check = 0; check < CHECK_COUNT; check++)
        write_check(&json, examination, check);
    json_end_object(&json);
    json_bool(&json, "attach_restricted", examination->attach_is_restricted);
    json_begin_array(&json, "targets");
    vector_for_each(target, &examination->targets)
        write_target(&json, target);
    json_end_array(&json);
    json_begin_array(&json, "captures");
    vector_for_each(capture, &examination->captures) {
        json_begin_object(&json, NULL);
        json_string(&json, "path", capture->path);
        json_missing_symbols(&json, capture);
        json_end_object(&json);
    }
    json_end_array(&json);
    json_end_object(&json);
}

static void print_row(struct printer *printer, bool good, const char *label, const char *text,
                      const char *cure)
{
    print_format(printer, good ? STYLE_PLAIN : STYLE_WARNING, "  %-4s", good ? "ok" : "no");
    print_format(printer, STYLE_BOLD, "%-12s", label);
    print_line(printer, STYLE_PLAIN, "%s%s%s", text, cure ? "; " : "", cure ? cure : "");
}

static void print_machine(struct printer *printer, const struct examination *examination)
{
    auto_free char *versions = python_supported_versions();
    const char *backend = chosen_backend(examination);
    print_line(printer, STYLE_PLAIN, "pyweft " PYWEFT_VERSION " reads %s, and here %s%s.", versions,
               backend ? "records with " : "cannot record", backend ? backend : "");
    for (int check = 0; check < CHECK_COUNT; check++) {
        const struct error *failure = examination->failures[check];
        print_row(printer, !failure, checks[check].name,
                  failure ? failure->message : checks[check].if_available,
                  failure ? failure->cure : NULL);
    }
    if (examination->why_slower) {
        auto_free char *text =
            xasprintf("in-process takes only %" PRIu64 " samples a second: %s",
                      NS_PER_S / examination->rate.period_ns, examination->why_slower->message);
        print_row(printer, false, "rate", text, examination->why_slower->cure);
    }
    if (examination->attach_is_restricted) {
        print_row(printer, false, "attach", "kernel.yama.ptrace_scope forbids -p",
                  "use sudo, or start the program with 'pyweft record -- COMMAND'");
    }
}

static void print_diagnosis(struct printer *printer, const struct diagnosis *target, bool verbose)
{
    print_newline(printer);
    if (target->path)
        print_format(printer, STYLE_PLAIN, "%s", target->path);
    else
        print_format(printer, STYLE_PLAIN, "Process %d", target->pid);
    print_newline(printer);
    auto_free char *python =
        target->interpreter
            ? xasprintf("CPython %s in %s", target->python_version, target->interpreter)
            : xstrdup("it holds no CPython, so its frames are native ones");
    print_row(printer, target->supported, "python", python, NULL);
    /* A distribution strips every library, and a process has dozens. */
    size_t folded =
        target->pid && !verbose && target->symbol_findings > 1 ? target->symbol_findings : 0;
    for (size_t i = 0; i < target->findings.size - folded; i++)
        print_row(printer, false, "", target->findings.data[i]->message,
                  target->findings.data[i]->cure);
    if (folded) {
        auto_free char *text =
            xasprintf("%zu files lack symbols, so some native frames will have no name", folded);
        print_row(printer, false, "symbols", text, "-v lists them, each with its cure");
    }
}

static void print_capture(struct printer *printer, const struct capture *capture)
{
    print_newline(printer);
    print_line(printer, STYLE_PLAIN, "%s", capture->path);
    if (!print_capture_missing_symbols(printer, capture, true))
        print_row(printer, true, "symbols", "no time is hidden for want of them", NULL);
}

struct error *doctor_examine(const struct doctor_options *options, char **paths)
{
    cleanup(examination_deinit) struct examination examination = {0};
    TRY(examine_targets(&examination, (pid_t)options->pid, paths));
    examine_machine(&examination);

    cleanup(printer_deinit) struct printer printer = printer_make(standard_output());
    if (options->json) {
        write_json(&printer.stream.buffer, &examination);
    } else {
        print_machine(&printer, &examination);
        vector_for_each(target, &examination.targets)
            print_diagnosis(&printer, target, options->verbose);
        vector_for_each(capture, &examination.captures)
            print_capture(&printer, capture);
    }
    TRY(stream_flush(&printer.stream));
    if (!chosen_backend(&examination))
        return error_cure(error_new("no back end works here"), "apply one of the cures above");
    return NULL;
}
