#include "report/patch_summary.h"

#include "base/cleanup.h"
#include "base/text/units.h"

enum {
    LISTED = 20
};

static const char *module_path(const struct capture *capture, module_id id)
{
    return capture_string(capture, capture->modules.data[id].path).data;
}

static int compare_unpatched(const void *left, const void *right, void *capture)
{
    const struct capture_unpatched *a = left, *b = right;
    if (a->module != b->module)
        return COMPARE(a->module, b->module);
    if (a->reason != b->reason)
        return COMPARE(a->reason, b->reason);
    return strcmp(capture_string(capture, a->name).data, capture_string(capture, b->name).data);
}

static void print_reason(struct printer *printer, const struct capture *capture,
                         const struct capture_unpatched *functions, size_t count, bool all)
{
    print_line(printer, STYLE_PLAIN, "  %s not patched: %s", format_count(count).text,
               capture_string(capture, functions->reason).data);
    size_t shown = all ? count : MIN(count, LISTED);
    for (size_t i = 0; i < shown; i++) {
        print_spaces(printer, 4);
        print_text_line(printer, STYLE_DIM, capture_string(capture, functions[i].name), 0);
    }
    if (shown < count)
        print_line(printer, STYLE_DIM, "    %s more; --all lists them",
                   format_count(count - shown).text);
}

void print_patches(struct printer *printer, const struct capture *capture, bool all)
{
    size_t count = capture->unpatched.size;
    auto_free struct capture_unpatched *rest = xcalloc(count + 1, sizeof *rest);
    auto_free size_t *ends = xcalloc(capture->modules.size + 1, sizeof *ends); /* by module + 1 */
    for (size_t i = 0; i < count; i++) {
        rest[i] = capture->unpatched.data[i];
        ends[rest[i].module + 1]++;
    }
    for (size_t id = 0; id < capture->modules.size; id++)
        ends[id + 1] += ends[id];
    qsort_r(rest, count, sizeof *rest, compare_unpatched, (void *)capture);

    vector_for_each(patches, &capture->patches) {
        print_newline(printer);
        print_line(printer, STYLE_BOLD, "Patched %s of %s functions (%.1f%%) in %s",
                   format_count(patches->patched).text, format_count(patches->patchable).text,
                   percent(patches->patched, patches->patchable),
                   module_path(capture, patches->module));
        size_t limit = ends[patches->module + 1];
        for (size_t start = ends[patches->module], end = start; start < limit; start = end) {
            while (end < limit && rest[end].reason == rest[start].reason)
                end++;
            print_reason(printer, capture, rest + start, end - start, all);
        }
    }
}

void json_patches(struct json *json, const struct capture *capture)
{
    if (!capture->patches.size)
        return;
    uint64_t patched = 0, patchable = 0;
    json_begin_array(json, "patches");
    vector_for_each(patches, &capture->patches) {
        json_begin_object(json, NULL);
        json_string(json, "module", module_path(capture, patches->module));
        json_uint(json, "patched", patches->patched);
        json_uint(json, "patchable", patches->patchable);
        json_end_object(json);
        patched += patches->patched;
        patchable += patches->patchable;
    }
    json_end_array(json);
    json_uint(json, "patched", patched);
    json_uint(json, "patchable", patchable);
    json_begin_array(json, "unpatched");
    vector_for_each(function, &capture->unpatched) {
        json_begin_object(json, NULL);
        json_str(json, "name", capture_string(capture, function->name));
        json_string(json, "module", module_path(capture, function->module));
        json_str(json, "reason", capture_string(capture, function->reason));
        json_end_object(json);
    }
    json_end_array(json);
}
