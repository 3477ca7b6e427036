#include "analysis/topics/symbol_gaps.h"

#include "analysis/plumbing.h"
#include "base/cleanup.h"
#include "base/text/units.h"

enum {
    CHANCE_SAMPLES = 5 /* even a short run may have this many in code that hardly runs */
};

struct module_time {
    uint64_t self_ns, unnamed_ns, fileless_ns;
    bool is_jit;
};

static const struct capture_frame *innermost(const struct capture *capture, stack_id stack)
{
    return &capture->frames.data[capture->stacks.data[stack].frame];
}

static struct module_time *add_up_modules(const struct capture *capture, const uint64_t *stack_ns)
{
    struct module_time *times = xcalloc(capture->modules.size, sizeof *times);
    for (stack_id id = 1; id < capture->stacks.size; id++) {
        const struct capture_frame *frame = innermost(capture, id);
        struct module_time *time = &times[frame->module];
        time->is_jit |= frame->kind == FRAME_JIT;
        if (frame->flags & FRAME_EVAL) /* its Python frames say more than its name would */
            continue;
        time->self_ns += stack_ns[id];
        time->unnamed_ns += frame->flags & FRAME_UNNAMED ? stack_ns[id] : 0;
        if (frame->kind == FRAME_NATIVE && !frame->file &&
            !ends_with(capture_string(capture, frame->name).data, "@plt") &&
            plumbing_classify(capture, frame) == PLUMBING_NONE)
            time->fileless_ns += stack_ns[id];
    }
    return times;
}

static uint64_t time_below(const struct capture *capture, const uint64_t *stack_ns,
                           module_id module)
{
    auto_free bool *below = xcalloc(capture->stacks.size, sizeof *below);
    uint64_t total_ns = 0;
    for (stack_id id = 1; id < capture->stacks.size; id++) {
        below[id] =
            below[capture->stacks.data[id].parent] || innermost(capture, id)->module == module;
        total_ns += below[id] ? stack_ns[id] : 0;
    }
    return total_ns;
}

DEFINE_ORDER(compare_gaps, struct symbol_gap,
             COMPARE(b->hidden_ns, a->hidden_ns) ?: COMPARE(a->module, b->module))

void symbol_gaps_init(struct symbol_gaps *gaps, const struct view *view)
{
    const struct capture *capture = view->capture;
    *gaps = (struct symbol_gaps){0};
    auto_free uint64_t *stack_ns = view_time_by_stack(view, &gaps->total_ns);
    auto_free struct module_time *times = add_up_modules(capture, stack_ns);
    /* A little code without lines is usual: start-up files and assembly. */
    uint64_t usual_ns = MAX(gaps->total_ns / 100, CHANCE_SAMPLES * capture->session.period_ns);
    for (module_id id = 1; id < capture->modules.size; id++) {
        struct capture_module_symbols symbols = capture->module_symbols.data[id];
        struct symbol_gap gap = {id, times[id].unnamed_ns, true};
        if (symbols.quality == SYMBOLS_LINES && !symbols.problem &&
            times[id].fileless_ns > usual_ns)
            vector_push(&gaps->list, (struct symbol_gap){id, times[id].fileless_ns, false});
        if (!symbols.problem && (symbols.quality != SYMBOLS_UNEXAMINED || !gap.hidden_ns))
            continue;
        bool has_names = symbols.quality >= SYMBOLS_NAMES ||
                         (capture->modules.data[id].flags & MODULE_HAS_SYMTAB);
        if (symbols.problem && has_names && !times[id].is_jit) {
            gap.lacks_names = false;
            gap.hidden_ns = symbols.quality == SYMBOLS_LINES ? time_below(capture, stack_ns, id)
                                                             : times[id].self_ns;
        }
        vector_push(&gaps->list, gap);
    }
    vector_sort(&gaps->list, compare_gaps);
}

void symbol_gaps_deinit(struct symbol_gaps *gaps)
{
    vector_deinit(&gaps->list);
}

struct gap_texts symbol_gap_texts(const struct capture *capture, module_id id)
{
    const struct capture_module_symbols *symbols = &capture->module_symbols.data[id];
    const char *path = capture_string(capture, capture->modules.data[id].path).data;
    if (symbols->quality == SYMBOLS_UNEXAMINED)
        return (struct gap_texts){path, "has not been symbolized", "run 'pyweft symbolize'"};
    if (!symbols->problem) {
        return (struct gap_texts){path, "has debug information for only a part of its code",
                                  "build all of it with -g, its static libraries too"};
    }
    return (struct gap_texts){path, capture_string(capture, symbols->problem).data,
                              capture_string(capture, symbols->cure).data};
}

void describe_symbol_gap(const struct capture *capture, const struct symbol_gaps *gaps,
                         const struct symbol_gap *gap, struct buffer *out)
{
    struct gap_texts texts = symbol_gap_texts(capture, gap->module);
    buffer_printf(out, "%.1f%% of the time lacks %s: %s %s; %s",
                  percent(gap->hidden_ns, gaps->total_ns),
                  gap->lacks_names ? "names" : "source lines", path_base(texts.path), texts.problem,
                  texts.cure);
}
