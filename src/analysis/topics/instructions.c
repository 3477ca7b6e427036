#include "analysis/topics/instructions.h"

#include "base/cleanup.h"

enum {
    CANDIDATE_LIMIT = 512 /* instructions of one line; a generated line may have any number */
};

static int compare_places(const struct capture_frame *a, const struct capture_frame *b)
{
    return COMPARE(a->file, b->file) ?: COMPARE(a->line, b->line) ?: COMPARE(a->first_line, b->first_line) ?: COMPARE(a->name, b->name);
}

DEFINE_ORDER(compare_instructions, struct instruction,
             compare_places(a->frame, b->frame) ?: COMPARE(a->frame->address, b->frame->address) ?: COMPARE(b->amount, a->amount) ?: COMPARE(a->frame, b->frame))
DEFINE_ORDER(compare_lines, struct instruction_line,
             COMPARE(b->amount, a->amount) ?: COMPARE(a->first, b->first))

static void add_up_frames(struct instructions *instructions, const struct capture *capture,
                          const uint64_t *amounts, const bool *is_wanted)
{
    auto_free frame_id *innermost = xcalloc(capture->stacks.size, sizeof *innermost);
    auto_free uint64_t *by_frame = xcalloc(capture->frames.size, sizeof *by_frame);
    for (stack_id id = 1; id < capture->stacks.size; id++) {
        struct capture_stack stack = capture->stacks.data[id];
        bool counts = capture->frames.data[stack.frame].kind == FRAME_PYTHON &&
                      (!is_wanted || is_wanted[stack.frame]);
        innermost[id] = counts ? stack.frame : innermost[stack.parent];
        by_frame[innermost[id]] += amounts[id];
    }
    for (frame_id id = 1; id < capture->frames.size; id++) {
        if (by_frame[id] && capture->frames.data[id].address)
            vector_push(&instructions->all,
                        (struct instruction){&capture->frames.data[id], by_frame[id]});
    }
}

/*
 * While 3.12 enters or leaves Python code from one of these, the frame stands in the cache that
 * follows it, whose bytes read as any opcode.
 */
static bool has_cache_at(const struct capture *capture, const struct capture_frame *frame,
                         const struct capture_frame *next)
{
    const char *base = capture_string(capture, frame->base_opcode).data;
    return compare_places(frame, next) == 0 && next->address == frame->address + 2 &&
           (strcmp(base, "BINARY_SUBSCR") == 0 || strcmp(base, "FOR_ITER") == 0 ||
            strcmp(base, "SEND") == 0);
}

void instructions_init(struct instructions *instructions, const struct capture *capture,
                       const uint64_t *amounts, const bool *is_wanted)
{
    *instructions = (struct instructions){.capture = capture};
    add_up_frames(instructions, capture, amounts, is_wanted);
    vector_sort(&instructions->all, compare_instructions);
    struct instruction *last = NULL;
    vector_for_each(each, &instructions->all) {
        if (last && has_cache_at(capture, last->frame, each->frame)) {
            last->amount += each->amount;
            vector_last(&instructions->lines)->amount += each->amount;
            continue;
        }
        bool starts_line = !last || compare_places(last->frame, each->frame) != 0;
        last = last ? last + 1 : each;
        *last = *each;
        if (starts_line)
            vector_push(&instructions->lines, (struct instruction_line){last, 0, 0});
        vector_last(&instructions->lines)->count++;
        vector_last(&instructions->lines)->amount += last->amount;
    }
    instructions->all.size = last ? (size_t)(last - instructions->all.data) + 1 : 0;
    vector_sort(&instructions->lines, compare_lines);
}

void instructions_deinit(struct instructions *instructions)
{
    vector_deinit(&instructions->all);
    vector_deinit(&instructions->lines);
}

struct str expression_of(const struct capture_frame *frame, struct str line)
{
    size_t start = frame->column - 1, end = frame->extra_lines ? line.size : frame->end_column - 1;
    if (start >= end || end > line.size)
        return (struct str){line.data, 0};
    return (struct str){line.data + start, end - start};
}

struct str hot_expression(const struct instructions *instructions, const char *file, uint32_t line,
                          struct str text, uint64_t *amount)
{
    struct part {
        struct str text;
        uint64_t amount;
    };
    auto_vector VECTOR(struct part) parts = {0};
    uint64_t all = 0;
    vector_for_each(each, &instructions->all) {
        if (each->frame->line != line ||
            strcmp(capture_string(instructions->capture, each->frame->file).data, file) != 0)
            continue;
        all += each->amount;
        struct str own = expression_of(each->frame, text);
        if (own.size && parts.size < CANDIDATE_LIMIT)
            vector_push(&parts, (struct part){own, each->amount});
    }
    struct str best = {text.data, 0};
    vector_for_each(outer, &parts) {
        uint64_t inside = 0;
        vector_for_each(part, &parts) {
            if (part->text.data >= outer->text.data &&
                part->text.data + part->text.size <= outer->text.data + outer->text.size)
                inside += part->amount;
        }
        if (inside > all / 2 && (!best.size || outer->text.size < best.size)) {
            best = outer->text;
            *amount = inside;
        }
    }
    return best;
}
