/* What the user chose to see of a capture. */
#pragma once

#include <stdint.h>

#include "analysis/pattern.h"
#include "base/text/call_rules.h"

enum frame_level {
    FRAMES_MIXED,
    FRAMES_ALL,
    FRAMES_EXTENSIONS,
    FRAMES_LEAF,
    FRAMES_PYTHON,
    FRAMES_OWN,
};

enum view_mode {
    MODE_CPU,
    MODE_WALL,
    MODE_GIL,
    MODE_ACTIVE,
    MODE_COUNT,
};

/* The other choices of --mode. Each is known by its name in a view's `measure`. */
enum memory_mode {
    MEMORY_MODE_NONE,
    MEMORY_ALLOCATED,
    MEMORY_LIVE,
    MEMORY_PEAK,
    MEMORY_TOUCHED,
    MEMORY_MODE_COUNT,
};

/* The names that users see, indexed by the enums above. Both end with NULL. */
extern const char *const frame_level_names[];
extern const char *const view_mode_names[]; /* those of the memory modes come last */

static inline const char *memory_mode_name(enum memory_mode mode)
{
    return view_mode_names[MODE_COUNT + mode - MEMORY_ALLOCATED];
}

/* Accepts NULL. */
enum memory_mode memory_mode_named(const char *name);

/* From the start of the recording. `to_ns` is excluded, and 0 leaves that end open. */
struct time_range {
    uint64_t from_ns, to_ns;
};

/* By the wall clock, as the user wrote it. Opening the input turns it into a time_range. */
struct clock_range {
    const char *from, *to; /* or NULL */
    uint64_t for_ns;       /* or 0 */
};

static inline bool clock_range_is_given(const struct clock_range *range)
{
    return range->from || range->to || range->for_ns;
}

enum colour_choice {
    COLOUR_AUTO,
    COLOUR_YES,
    COLOUR_NO,
};

typedef VECTOR(uint32_t) tid_list;

/* Zeroed options are the default view. */
struct view_options {
    /* Which samples. */
    enum view_mode mode;
    bool mode_given;     /* asks for the samples of a capture that also has calls */
    const char *measure; /* one of the capture's own, in place of time; or NULL */
    uint32_t pid;        /* 0 is any */
    tid_list tids;       /* empty is any */
    uint32_t rank;       /* plus 1; 0 is any */
    const char *host;    /* NULL is any */
    const char *cgroup;  /* a glob: see analysis/cgroups.h; NULL is any */
    struct time_range range;
    struct clock_range clock;
    const char *span;          /* a glob for the name of a span; NULL is any, and also none */
    double slowest;            /* in percent of the spans of each name; 0 is all */
    struct pattern_list focus; /* only what is under these functions, which become the roots */

    /* Which frames. */
    enum frame_level frames;
    bool frames_given; /* otherwise all traced calls show */
    struct pattern_list show, hide;
    struct pattern_list own;          /* files and modules that count as the user's */
    struct call_rules rules;          /* for traced calls; compiled */
    bool no_libcalls;                 /* leaves out the C callables of a trace */
    bool no_schedule, no_collections; /* and those events */

    /* How frames are told apart and named. */
    bool threads;         /* each stack starts with its thread */
    const char *by_label; /* each stack starts with the label that has this key; or NULL */
    bool first_lines;     /* a frame's line is where its function starts */
    bool no_lines;        /* frames have no line; wins over `first_lines` */
    bool full_filenames;  /* labels hold whole paths */
    bool no_source;       /* a page carries no source text */
    bool command_line;    /* commands keep their arguments */
    bool processes;       /* each stack starts with its process, below that one's ancestors */
    /* Only stacks that have Python frames count. All of those frames show, without their class. */
    bool like_py_spy;
    enum colour_choice colour;
};

void view_options_deinit(struct view_options *options);
