#include "analysis/frame_filter.h"

#include "analysis/measure.h"
#include "analysis/plumbing.h"
#include "base/cleanup.h"

const char *frame_origin(const struct capture *capture, const struct capture_frame *frame)
{
    if (frame->kind == FRAME_PYTHON)
        return capture_string(capture, frame->file).data;
    if (frame->kind == FRAME_KERNEL)
        return "[kernel]";
    return capture_string(capture, capture->modules.data[frame->module].path).data;
}

static bool shows_blocks(const struct capture *capture, const struct view_options *options)
{
    cleanup(measure_deinit) struct measure measure;
    measure_init(&measure, capture, options);
    return measure.memory && measure.memory != MEMORY_TOUCHED;
}

unsigned frame_traits(const struct capture *capture, const struct view_options *options,
                      const struct capture_frame *frame)
{
    const char *name = capture_string(capture, frame->name).data;
    unsigned traits = 0;
    if (frame->kind == FRAME_PYTHON)
        traits |= TRAIT_PYTHON | (options->like_py_spy ? TRAIT_SHOW : 0);
    if (frame->kind == FRAME_GAP) {
        traits |= TRAIT_GAP;
        if (strstr(name, "Python") || strcmp(name, "[depth limit]") == 0)
            traits |= TRAIT_PYTHON;
    }
    if (frame_in_interpreter(capture, frame))
        traits |= TRAIT_INTERPRETER;

    /* In a dump or an imported profile, an offset may be all that there is to go by. */
    if (frame->kind == FRAME_NATIVE && (frame->flags & FRAME_UNNAMED) &&
        capture->session.kind != CAPTURE_OTHER)
        traits |= TRAIT_UNNAMED | (plumbing_is_loader(capture, frame) ? TRAIT_LOADER : 0);

    enum plumbing plumbing = plumbing_classify(capture, frame);
    if (plumbing != PLUMBING_NONE)
        traits |= plumbing == PLUMBING_ALWAYS ? TRAIT_PLUMBING : TRAIT_ROOT_PLUMBING;
    if (plumbing_is_allocator(capture, frame) && shows_blocks(capture, options))
        traits |= TRAIT_ALLOCATOR;

    const char *origin = frame_origin(capture, frame);
    const char *file = capture_string(capture, frame->file).data;
    if (pattern_list_matches(&options->focus, name, origin, file))
        traits |= TRAIT_FOCUS | TRAIT_SHOW;
    if (pattern_list_matches(&options->show, name, origin, file))
        traits |= TRAIT_SHOW;
    if (pattern_list_matches(&options->hide, name, origin, file))
        traits |= TRAIT_HIDE;
    return traits;
}

unsigned frame_place_of_callee(unsigned traits, unsigned place)
{
    if (!(traits & (TRAIT_PLUMBING | TRAIT_ROOT_PLUMBING)) || (traits & TRAIT_LOADER))
        place |= PLACE_PAST_ROOT;
    if (traits & TRAIT_PYTHON)
        place |= PLACE_BELOW_PYTHON;
    return place;
}

static bool is_plumbing_here(unsigned traits, unsigned place)
{
    bool leads_to_python = (place & PLACE_ABOVE_PYTHON) && !(place & PLACE_BELOW_PYTHON);
    /* The first frame of a library's own thread has no caller to fold into. */
    bool folds =
        (traits & TRAIT_UNNAMED) && ((place & PLACE_PAST_ROOT) || (traits & TRAIT_INTERPRETER));
    return folds || (traits & (TRAIT_PLUMBING | TRAIT_ALLOCATOR)) ||
           ((traits & TRAIT_ROOT_PLUMBING) && !(place & PLACE_PAST_ROOT)) ||
           ((traits & TRAIT_INTERPRETER) && leads_to_python);
}

bool frame_is_visible(enum frame_level level, unsigned traits, unsigned place)
{
    if (traits & (TRAIT_SHOW | TRAIT_HIDE))
        return traits & TRAIT_SHOW;
    if (level == FRAMES_OWN) {
        if (!(place & PLACE_CALLED_BY_OWN) && !(traits & TRAIT_OWN))
            return false;
        level = FRAMES_MIXED;
    }
    if (level == FRAMES_ALL)
        return true;
    if (traits & TRAIT_PYTHON)
        return level == FRAMES_PYTHON || !(traits & TRAIT_PLUMBING);
    if (level == FRAMES_PYTHON || is_plumbing_here(traits, place))
        return false;
    if (traits & TRAIT_GAP)
        return true;
    if (level == FRAMES_EXTENSIONS)
        return !(traits & TRAIT_INTERPRETER);
    return level == FRAMES_MIXED || !(place & PLACE_ABOVE_PYTHON);
}
