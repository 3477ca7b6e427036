/* The text of the lines that an explanation names. Each file is read once. */
#pragma once

#include "analysis/source/source_file.h"
#include "analysis/view.h"

/* A zeroed cache is empty. */
struct source_cache {
    struct map files; /* the address of a site's file name -> struct source_file */
};

void source_cache_deinit(struct source_cache *cache);

/* Without its indentation. Empty with --no-source, or if the file is not as it was recorded. */
struct str source_cache_line(struct source_cache *cache, const struct view *view, site_id id);

/* The same with its indentation, which columns count from. */
struct str source_cache_whole_line(struct source_cache *cache, const struct view *view, site_id id);
