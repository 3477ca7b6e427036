#include "report/explain_sources.h"

#include "base/cleanup.h"
#include "base/text/text.h"

void source_cache_deinit(struct source_cache *cache)
{
    map_for_each(entry, &cache->files)
        source_file_deinit(entry->pointer);
    map_deinit_and_free(&cache->files);
}

struct str source_cache_whole_line(struct source_cache *cache, const struct view *view, site_id id)
{
    const struct site *site = site_get(&view->sites, id);
    if (!site->line || !site->file.size || view->options->no_source)
        return str_from("");
    struct source_file *source = map_get_pointer(&cache->files, (uintptr_t)site->file.data);
    if (!source) {
        source = xmalloc(sizeof *source);
        source_file_read(view->capture, site->file, source);
        map_put_pointer(&cache->files, (uintptr_t)site->file.data, source);
    }
    return source_file_line(source, site->line);
}

struct str source_cache_line(struct source_cache *cache, const struct view *view, site_id id)
{
    return text_trim(source_cache_whole_line(cache, view, id));
}
