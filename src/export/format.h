/* Export formats. Each is one file that defines a writer, and one row of the table in format.c. */
#pragma once

#include "export/writers.h"

struct export_format {
    const char *name;
    const char *alias;         /* or NULL */
    const char *extensions[4]; /* the usual one first; ends with NULL */
    export_writer *write;      /* NULL for ctf, which is a directory */
    const char *signature;     /* how its files begin; or NULL */
    bool binary;
    bool names_command;
    bool omits_losses;
    bool any_measure; /* the others hold only time */
};

/* Ends with a zeroed one. */
extern const struct export_format export_formats[];

/* Both return NULL if there is none. */
const struct export_format *export_format_by_name(const char *name);
const struct export_format *export_format_by_path(const char *path);
