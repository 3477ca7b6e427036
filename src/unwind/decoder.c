#include "unwind/decoder.h"

#include "base/cleanup.h"
#include "unwind/greenlet.h"
#include "unwind/weave.h"

enum {
    KEPT_ROOT_FRAMES = 4096, /* of a stack past STACK_DEPTH_LIMIT */
};

struct decoder {
    struct capture_writer *writer;
    struct native_stack native;
    struct weave weave;

    /* The stack being built. */
    VECTOR(frame_id) frames; /* root first */
    enum loss_cause loss;
    struct module *jit;
    bool is_new_jit;
    bool has_state;     /* the walk found a thread state */
    bool is_under_eval; /* only the way into JIT code has come since the last eval call */
    const struct python_entry *running; /* the innermost frame of that call, or NULL */
    const struct decode_context *context;

    struct map jit_frames; /* Python frame -> that of its JIT code */
    frame_id gaps[LOSS_CAUSE_COUNT];
};

struct decoder *decoder_create(struct capture_writer *writer)
{
    struct decoder *decoder = xcalloc(1, sizeof *decoder);
    decoder->writer = writer;
    return decoder;
}

void decoder_destroy(struct decoder *decoder)
{
    if (!decoder)
        return;
    vector_deinit(&decoder->native.frames);
    weave_deinit(&decoder->weave);
    vector_deinit(&decoder->frames);
    map_deinit(&decoder->jit_frames);
    free(decoder);
}

void decoder_set_method(struct decoder *decoder, enum unwind_method method)
{
    decoder->native.method = method;
}

enum unwind_method decoder_method(const struct decoder *decoder)
{
    return decoder->native.method;
}

static const char *gap_name(enum loss_cause cause)
{
    switch (cause) {
    case LOSS_DEPTH_LIMIT:
        return "[depth limit]";
    case LOSS_PYTHON_CHANGING:
    case LOSS_PYTHON_NOT_FOUND:
    case LOSS_CODE_UNREADABLE:
        return "[Python frames missing]";
    case LOSS_WAIT_TOO_SHORT:
    case LOSS_RUN_TOO_SHORT:
    case LOSS_READ_REFUSED:
        return "[native and Python frames missing]";
    default:
        return "[native frames missing]";
    }
}

static frame_id gap_frame(struct decoder *decoder, enum loss_cause cause)
{
    if (!decoder->gaps[cause]) {
        string_id name = capture_add_string(decoder->writer, str_from(gap_name(cause)));
        decoder->gaps[cause] =
            capture_add_frame(decoder->writer, &(struct capture_frame){FRAME_GAP, .name = name});
    }
    decoder->loss = decoder->loss ? decoder->loss : cause;
    return decoder->gaps[cause];
}

static void add_gap(struct decoder *decoder, enum loss_cause cause)
{
    frame_id gap = gap_frame(decoder, cause);
    if (!decoder->frames.size || *vector_last(&decoder->frames) != gap)
        vector_push(&decoder->frames, gap);
}

/* Between the Python frames that wait on another stack and the root of this one. It is no loss. */
static void add_switch(struct decoder *decoder)
{
    string_id name = capture_add_string(decoder->writer, str_from("[switched stack]"));
    vector_push(&decoder->frames, capture_add_frame(decoder->writer, &(struct capture_frame){
                                                                         FRAME_GAP, .name = name}));
}

static void add_python(struct decoder *decoder, const struct snapshot *snapshot,
                       const struct weave_group *group)
{
    if (group->gap)
        add_gap(decoder, group->gap);
    for (size_t i = group->first + group->count; i-- > group->first;) {
        frame_id frame =
            code_table_frame(decoder->context->codes, decoder->writer, &snapshot->python[i]);
        if (frame)
            vector_push(&decoder->frames, frame);
        else
            add_gap(decoder, LOSS_CODE_UNREADABLE);
        decoder->running = frame ? &snapshot->python[i] : NULL;
    }
}

/*
 * Executors come and go, and run through several functions, so an address in one says nothing. The
 * frame is named after the function that it runs.
 */
static frame_id jit_frame(struct decoder *decoder)
{
    if (!decoder->running) { /* its last frame has just returned or yielded */
        string_id name = capture_add_string(decoder->writer, str_from("[jit]"));
        return capture_add_frame(decoder->writer, &(struct capture_frame){FRAME_JIT, .name = name});
    }
    struct code_table *codes = decoder->context->codes;
    frame_id python = code_table_frame(codes, decoder->writer, decoder->running);
    frame_id id = (frame_id)map_get(&decoder->jit_frames, python);
    if (id)
        return id;
    struct capture_frame frame = code_table_describe(codes, decoder->writer, decoder->running);
    struct str function = code_table_part(codes, decoder->running->value, CODE_NAME);
    cleanup(buffer_deinit) struct buffer name = {0};
    buffer_put(&name, function.data, function.size);
    buffer_printf(&name, " [jit]");
    frame.kind = FRAME_JIT;
    frame.name = capture_add_string(decoder->writer, buffer_str(&name));
    id = capture_add_frame(decoder->writer, &frame);
    map_put(&decoder->jit_frames, python, id);
    return id;
}

/* Generated code that the eval function has called itself. A trampoline comes before an eval call.
 */
static bool is_cpythons_jit(const struct decoder *decoder, const struct native_frame *frame)
{
    const struct location *location = frame->location;
    return decoder->is_under_eval && location->module->is_anonymous && !location->is_trampoline &&
           decoder->context->interpreter->process.layout.minor >= FIRST_MINOR_WITH_JIT &&
           (location->is_examined || frame == decoder->native.frames.data || !frame[-1].is_eval);
}

/* Only the innermost call of the eval function can be too young to have a frame, or too old. */
static bool may_lack_frames(const struct native_stack *native, size_t index)
{
    enum {
        CALLS_FROM_PROLOGUE = 2
    };
    for (size_t i = 0; i < index; i++) {
        if (i == CALLS_FROM_PROLOGUE || native->frames.data[i].is_eval)
            return false;
    }
    return true;
}

/* Adds native frames from below `*next` down to `last`, which runs a group if `last_has_group`. */
static void add_native(struct decoder *decoder, size_t *next, size_t last, bool last_has_group)
{
    while (*next > last) {
        const struct native_frame *frame = &decoder->native.frames.data[--*next];
        if (frame->may_lack_callers)
            add_gap(decoder, LOSS_NO_UNWIND_INFO);
        if (is_cpythons_jit(decoder, frame)) {
            frame_id jit = jit_frame(decoder);
            if (*vector_last(&decoder->frames) != jit) /* 3.14 enters through a shim */
                vector_push(&decoder->frames, jit);
            continue;
        }
        if (frame->location->module->is_anonymous && !decoder->is_new_jit) {
            decoder->jit = frame->location->module;
            decoder->is_new_jit = !frame->location->frames[false];
        }
        vector_push(&decoder->frames,
                    location_frame(frame->location, decoder->writer, frame->is_eval));
        if (frame->is_eval)
            decoder->running = NULL;
        decoder->is_under_eval =
            frame->is_eval || (decoder->is_under_eval && frame->location->leads_to_jit);
        if (frame->is_eval && !(last_has_group && *next == last) &&
            !(decoder->has_state && may_lack_frames(&decoder->native, *next)))
            add_gap(decoder, LOSS_PYTHON_NOT_FOUND);
    }
}

static void add_user_frames(struct decoder *decoder, const struct snapshot *snapshot)
{
    const struct weave_group *groups = decoder->weave.groups.data;
    size_t left = decoder->weave.groups.size, next = decoder->native.frames.size;
    decoder->has_state = snapshot->python_count > 0;
    for (; left && groups[left - 1].native == WEAVE_OUTSIDE; left--)
        add_python(decoder, snapshot, &groups[left - 1]);
    if (decoder->native.loss)
        add_gap(decoder, decoder->native.loss);
    else if (decoder->frames.size && next &&
             (decoder->native.has_own_root || snapshot_is_switched(snapshot)))
        add_switch(decoder);

    while (left--) {
        const struct weave_group *group = &groups[left];
        if (group->gap == LOSS_DEPTH_LIMIT && next < decoder->native.frames.size)
            next = MIN(next, group->native); /* the gap stands for native frames too */
        if (group->gap == LOSS_DEPTH_LIMIT && next == decoder->native.frames.size) {
            /* The outermost Python frames are unknown: keep what lies above the first of them. */
            size_t first = next;
            while (first > group->native && !decoder->native.frames.data[--first].is_eval)
                continue;
            add_native(decoder, &next, first, true);
            next = group->native;
        }
        add_native(decoder, &next, group->native, true);
        add_python(decoder, snapshot, group);
    }
    add_native(decoder, &next, 0, false);
}

static struct decoded take_stack(struct decoder *decoder, uint32_t flags)
{
    frame_id *frames = decoder->frames.data;
    if (decoder->frames.size > STACK_DEPTH_LIMIT) {
        size_t leaf = STACK_DEPTH_LIMIT - KEPT_ROOT_FRAMES - 1;
        frames[KEPT_ROOT_FRAMES] = gap_frame(decoder, LOSS_DEPTH_LIMIT);
        memmove(frames + KEPT_ROOT_FRAMES + 1, frames + decoder->frames.size - leaf,
                leaf * sizeof *frames);
        decoder->frames.size = STACK_DEPTH_LIMIT;
    }
    struct decoded result = {capture_add_stack(decoder->writer, frames, decoder->frames.size),
                             flags, decoder->loss, decoder->jit, decoder->is_new_jit};
    decoder->frames.size = 0;
    decoder->loss = LOSS_NONE;
    decoder->jit = NULL;
    decoder->is_new_jit = false;
    return result;
}

const struct native_stack *decoder_unwind(struct decoder *decoder,
                                          const struct address_space *space,
                                          const struct snapshot *snapshot)
{
    native_unwind(space, snapshot, &decoder->native);
    return &decoder->native;
}

struct native_stack *decoder_native_stack(struct decoder *decoder)
{
    return &decoder->native;
}

struct decoded decoder_finish(struct decoder *decoder, const struct decode_context *context,
                              const struct snapshot *snapshot)
{
    weave_stack(&decoder->weave, context->interpreter, snapshot, &decoder->native);
    if (greenlet_cut_stack(&decoder->native, &decoder->weave))
        weave_stack(&decoder->weave, context->interpreter, snapshot, &decoder->native);
    decoder->context = context;
    decoder->is_under_eval = false;
    add_user_frames(decoder, snapshot);
    for (size_t i = snapshot->kernel_count; i-- > 0;)
        vector_push(&decoder->frames, snapshot->kernel[i]);
    return take_stack(decoder, (decoder->weave.holds_gil ? SAMPLE_HOLDS_GIL : 0) |
                                   (decoder->native.inferred ? SAMPLE_INFERRED : 0));
}

uint64_t decoder_cfa_of(const struct decoder *decoder, size_t entry)
{
    vector_for_each(group, &decoder->weave.groups) {
        if (entry - group->first < group->count && group->native < decoder->native.frames.size)
            return decoder->native.frames.data[group->native].cfa;
    }
    return 0;
}

struct decoded decoder_unknown_stack(struct decoder *decoder, enum loss_cause cause)
{
    add_gap(decoder, cause);
    return take_stack(decoder, 0);
}
