#include "analysis/view_options.h"

#include <string.h>

const char *const frame_level_names[] = {
    [FRAMES_MIXED] = "mixed",
    [FRAMES_ALL] = "all",
    [FRAMES_EXTENSIONS] = "extensions",
    [FRAMES_LEAF] = "leaf",
    [FRAMES_PYTHON] = "python",
    [FRAMES_OWN] = "own",
    NULL,
};

const char *const view_mode_names[] = {
    [MODE_CPU] = "cpu",
    [MODE_WALL] = "wall",
    [MODE_GIL] = "gil",
    [MODE_ACTIVE] = "active",
    [MODE_COUNT] = "allocated",
    "live",
    "peak",
    "resident",
    NULL,
};

enum memory_mode memory_mode_named(const char *name)
{
    for (enum memory_mode mode = MEMORY_ALLOCATED; name && mode < MEMORY_MODE_COUNT; mode++) {
        if (strcmp(name, memory_mode_name(mode)) == 0)
            return mode;
    }
    return MEMORY_MODE_NONE;
}

void view_options_deinit(struct view_options *options)
{
    pattern_list_deinit(&options->show);
    pattern_list_deinit(&options->hide);
    pattern_list_deinit(&options->own);
    pattern_list_deinit(&options->focus);
    vector_deinit(&options->tids);
    call_rules_deinit(&options->rules);
}
