/* What pyweft could show of a process or of a file, and what stands in the way. */
#pragma once

#include "base/error.h"
#include "base/vector.h"
#include "target/module.h"

struct diagnosis {
    pid_t pid;  /* of a process, or 0 */
    char *path; /* of a file, or NULL */

    char *interpreter; /* the file that holds CPython, or NULL */
    char *python_version;
    bool supported; /* its Python frames can be read */

    VECTOR(struct error *) findings; /* each with its cure */
    size_t symbol_findings;          /* how many of the last ones are about missing symbols */
    struct module_table modules;     /* the files looked at */
};

/* Both fail only if there is nothing to look at. `diagnosis` needs diagnosis_deinit either way. */
struct error *diagnose_process(pid_t id, struct diagnosis *diagnosis) must_check;

/* A name without a slash is also looked for in PATH. */
struct error *diagnose_file(const char *path, struct diagnosis *diagnosis) must_check;

void diagnosis_deinit(struct diagnosis *diagnosis);
