/* Which frames a view shows: --frames, --show and --hide. */
#pragma once

#include "analysis/view_options.h"
#include "capture/read/reader.h"

/* What matters of a frame wherever it is. Worked out once a frame, because globs are slow. */
enum frame_trait {
    TRAIT_PYTHON = 1 << 0, /* a Python frame, or a gap that stands for some */
    TRAIT_INTERPRETER = 1 << 1,
    TRAIT_PLUMBING = 1 << 2,
    TRAIT_ROOT_PLUMBING = 1 << 3,
    TRAIT_GAP = 1 << 4,
    TRAIT_SHOW = 1 << 5,
    TRAIT_HIDE = 1 << 6,
    TRAIT_UNNAMED = 1 << 7, /* folds into its nearest named caller */
    TRAIT_LOADER = 1 << 8,  /* an unnamed part of the dynamic loader, which calls constructors */
    TRAIT_FOCUS = 1 << 12,
    TRAIT_OWN = 1 << 13,       /* only from view_frame_traits */
    TRAIT_ALLOCATOR = 1 << 14, /* only in a view of allocated blocks, where it counts as plumbing */
};

/* What matters of the rest of the stack. 0 is the place of the root frame in a native stack. */
enum frame_place {
    PLACE_PAST_ROOT = 1 << 0, /* some caller is not plumbing, or is the loader */
    PLACE_BELOW_PYTHON = 1 << 1,
    PLACE_ABOVE_PYTHON = 1 << 2,
    PLACE_CALLED_BY_OWN = 1 << 3, /* the nearest visible caller is the user's own */
};

unsigned frame_traits(const struct capture *capture, const struct view_options *options,
                      const struct capture_frame *frame);

/* The place of the frame that this one calls, less PLACE_ABOVE_PYTHON and PLACE_CALLED_BY_OWN. */
unsigned frame_place_of_callee(unsigned traits, unsigned place);

bool frame_is_visible(enum frame_level level, unsigned traits, unsigned place);

/* The path that the MODULE of a pattern is matched against. */
const char *frame_origin(const struct capture *capture, const struct capture_frame *frame);
