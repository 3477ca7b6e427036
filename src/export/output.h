/* The file that an export is written to. It replaces only an empty file or an earlier export. */
#pragma once

#include "base/files/output_file.h"
#include "export/format.h"

/* As output_file_open. */
struct error *export_output_open(const struct export_format *format, const char *path,
                                 struct output_file *file) must_check;

/* Appends "out.html (80 KB), private because it holds source text", or "out.svg (9 KB)". */
void export_output_describe(const struct output_file *file, unsigned contents, struct buffer *out);
