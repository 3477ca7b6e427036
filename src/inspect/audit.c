#include "base/cleanup.h"
#include "base/text/units.h"
#include "inspect/audit_output.h"
#include "inspect/doctor.h"

struct error *doctor_audit(const struct doctor_options *options, char **paths)
{
    cleanup(audit_deinit) struct audit audit = {.options = &options->audit};
    if (options->pid)
        TRY(audit_process(&audit, (pid_t)options->pid));
    for (; *paths; paths++)
        TRY(audit_path(&audit, *paths));
    if (audit.left_out && !audit.modules.size) {
        return error_cure(error_new("none of the native code could be audited"),
                          "name a build for Linux on a supported architecture, or use --exclude");
    }

    cleanup(printer_deinit) struct printer printer = printer_make(standard_output());
    if (options->json)
        write_audit_json(&printer.stream.buffer, &audit);
    else
        print_audit(&printer, &audit, options->verbose);
    struct error *error = stream_flush(&printer.stream);
    size_t failures = audit_count_failures(&audit);
    if (!failures)
        return error;
    error_destroy(error); /* a closed pipe must not pass for a success */
    return error_cure(error_new("%zu of %zu %s %s below %g%%", failures, audit.modules.size,
                                plural(audit.modules.size, "module", "modules"),
                                plural(failures, "is", "are"), options->audit.threshold),
                      "rebuild with the flags given, or use --exclude or --threshold");
}
