/* `pyweft doctor`. Both functions print to standard output, and `paths` ends with NULL. */
#pragma once

#include "audit/audit.h"

struct doctor_options {
    uint32_t pid; /* or 0 */
    bool json, verbose;
    struct audit_options audit;
};

/* Says what works on this machine and for the targets. Fails if no back end works. */
struct error *doctor_examine(const struct doctor_options *options, char **paths) must_check;

/* Audits frame pointers. Fails if a module is below the threshold. */
struct error *doctor_audit(const struct doctor_options *options, char **paths) must_check;
