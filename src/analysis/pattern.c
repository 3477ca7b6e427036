#include "analysis/pattern.h"

#include "base/buffer.h"
#include "base/cleanup.h"

void pattern_list_deinit(struct pattern_list *list)
{
    vector_for_each(pattern, &list->patterns)
        call_pattern_deinit(pattern);
    vector_deinit(&list->patterns);
}

bool pattern_list_add(struct pattern_list *list, const char *text)
{
    cleanup(buffer_deinit) struct buffer piece = {0};
    for (;; text++) {
        if (*text && *text != ',') {
            text += text[0] == '\\' && text[1] == ',';
            buffer_put_u8(&piece, (uint8_t)*text);
            continue;
        }
        vector_push(&list->patterns, (struct call_pattern){0});
        if (!call_pattern_init(vector_last(&list->patterns), buffer_str(&piece).data, SYNTAX_GLOB))
            return false;
        if (!*text)
            return true;
        piece.size = 0;
    }
}

bool pattern_matches(const struct call_pattern *pattern, const char *name, const char *path,
                     const char *file)
{
    return call_pattern_matches(pattern, name, path) ||
           (*file && file != path && pattern->module && call_pattern_matches(pattern, name, file));
}

bool pattern_list_matches(const struct pattern_list *list, const char *name, const char *path,
                          const char *file)
{
    vector_for_each(pattern, &list->patterns) {
        if (pattern_matches(pattern, name, path, file))
            return true;
    }
    return false;
}
