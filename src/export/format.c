#include "export/format.h"

#include <strings.h>

#define PAGE_SIGNATURE                                                                             \
    "<!DOCTYPE html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n<meta http-equiv="

/* clang-format off */
const struct export_format export_formats[] = {
    {"flamegraph", NULL, {".svg"}, export_flamegraph, "<?xml ", .names_command = true,
     .any_measure = true},
    {"html", NULL, {".html", ".htm"}, export_page, PAGE_SIGNATURE, .names_command = true,
     .any_measure = true},
    {"folded", "raw", {".folded", ".txt"}, export_folded, .omits_losses = true, .any_measure = true},
    {"jsonl", NULL, {".jsonl"}, export_jsonl, .signature = "{\"type\":\"", .any_measure = true},
    {"speedscope", NULL, {".speedscope.json"}, export_speedscope,
     "{\"$schema\":\"https://www.speedscope.app/", .names_command = true, .omits_losses = true,
     .any_measure = true},
    {"chrome", "chrometrace", {".chrome.json", ".trace.json"}, export_chrome,
     "{\"displayTimeUnit\":", .names_command = true},
    {"perfetto", NULL, {".pftrace", ".perfetto-trace"}, export_perfetto, "P\x01h\x01",
     .binary = true, .names_command = true},
    {"pprof", NULL, {".pb.gz", ".pprof"}, export_pprof, "\x1f\x8b", .binary = true,
     .names_command = true, .any_measure = true},
    {"firefox", NULL, {".firefox.json"}, export_firefox, "{\"meta\":{\"version\":",
     .names_command = true, .any_measure = true},
    {"pstats", NULL, {".pstats"}, export_pstats, "{(\x03", .binary = true, .omits_losses = true},
    {"graphviz", NULL, {".dot", ".gv"}, export_graphviz, "digraph profile {",
     .names_command = true, .any_measure = true},
    {"ctf", NULL, {".ctf"}, NULL, .binary = true},
    {0},
};
/* clang-format on */

const struct export_format *export_format_by_name(const char *name)
{
    for (const struct export_format *format = export_formats; format->name; format++) {
        if (strcasecmp(format->name, name) == 0 ||
            (format->alias && strcasecmp(format->alias, name) == 0))
            return format;
    }
    return NULL;
}

const struct export_format *export_format_by_path(const char *path)
{
    size_t size = strlen(path);
    for (const struct export_format *format = export_formats; format->name; format++) {
        for (const char *const *extension = format->extensions; *extension; extension++) {
            size_t tail = strlen(*extension);
            if (size >= tail && strcasecmp(path + size - tail, *extension) == 0)
                return format;
        }
    }
    return NULL;
}
