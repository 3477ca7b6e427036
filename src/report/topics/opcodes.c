/* report --opcodes: the instructions of the hottest lines, and how they were specialised. */
#include "analysis/source/source_file.h"
#include "analysis/topics/instructions.h"
#include "base/cleanup.h"
#include "base/text/units.h"
#include "report/topics/topic.h"

enum {
    BASE_WIDTH = 22,
    FORM_WIDTH = 34,
};

/* 3.11 has a form of its own for an instruction that it has yet to specialise, or has given up on.
 */
static bool is_specialised(const struct capture *capture, const struct capture_frame *frame)
{
    return frame->opcode != frame->base_opcode &&
           !ends_with(capture_string(capture, frame->opcode).data, "_ADAPTIVE");
}

static void json_instruction(struct json *json, const struct capture *capture,
                             const struct instruction *instruction)
{
    const struct capture_frame *frame = instruction->frame;
    json_begin_object(json, NULL);
    json_uint(json, "offset", frame->address - 1);
    json_uint(json, "total_ns", instruction->amount);
    if (frame->opcode) {
        json_str(json, "opcode", capture_string(capture, frame->opcode));
        json_str(json, "base_opcode", capture_string(capture, frame->base_opcode));
        json_bool(json, "specialized", is_specialised(capture, frame));
    }
    if (frame->column && frame->end_column) {
        json_uint(json, "column", frame->column - 1);
        json_uint(json, "end_line", (uint64_t)frame->line + frame->extra_lines);
        json_uint(json, "end_column", frame->end_column - 1);
    }
    json_end_object(json);
}

static void json_line(struct json *json, const struct capture *capture,
                      const struct instruction_line *line)
{
    const struct capture_frame *frame = line->first->frame;
    json_begin_object(json, NULL);
    json_str(json, "name", capture_string(capture, frame->name));
    json_str(json, "file", capture_string(capture, frame->file));
    json_uint(json, "line", frame->line);
    json_uint(json, "total_ns", line->amount);
    json_begin_array(json, "instructions");
    for (size_t i = 0; i < line->count; i++)
        json_instruction(json, capture, &line->first[i]);
    json_end_array(json);
    json_end_object(json);
}

static void print_instructions(struct printer *printer, const struct capture *capture,
                               const struct instruction_line *line, uint64_t all_ns)
{
    const struct capture_frame *place = line->first->frame;
    struct str file = capture_string(capture, place->file);
    cleanup(source_file_deinit) struct source_file source;
    source_file_read(capture, file, &source);
    print_newline(printer);
    print_share(printer, line->amount, all_ns);
    print_line(printer, STYLE_BOLD, "%s:%u in %s", path_base(file.data), place->line,
               capture_string(capture, place->name).data);
    for (const struct instruction *each = line->first; each < line->first + line->count; each++) {
        const struct capture_frame *frame = each->frame;
        size_t used = print_share(printer, each->amount, all_ns);
        used += print_format(
            printer, STYLE_PLAIN, "%6llu  %-*s  %-*s  ", (unsigned long long)frame->address - 1,
            BASE_WIDTH, frame->opcode ? capture_string(capture, frame->base_opcode).data : "?",
            FORM_WIDTH,
            is_specialised(capture, frame) ? capture_string(capture, frame->opcode).data : "-");
        print_text_line(printer, STYLE_DIM,
                        expression_of(frame, source_file_line(&source, frame->line)),
                        printer_room(printer, used));
    }
}

void report_opcodes(const struct topic_report *report)
{
    const struct capture *capture = report->view->capture;
    uint64_t all_ns = 0;
    auto_free uint64_t *stack_ns = view_time_by_stack(report->view, &all_ns);
    cleanup(instructions_deinit) struct instructions instructions;
    instructions_init(&instructions, capture, stack_ns, NULL);
    size_t count = MIN(instructions.lines.size, report->limit);
    if (report->json) {
        json_uint(report->json, "total_ns", all_ns);
        json_begin_array(report->json, "lines");
        for (size_t i = 0; i < count; i++)
            json_line(report->json, capture, &instructions.lines.data[i]);
        json_end_array(report->json);
        return;
    }
    print_newline(report->printer);
    if (!count) {
        print_line(report->printer, STYLE_PLAIN,
                   "Nothing to show: no sample of this view has a Python instruction; "
                   "captures of release 0.1.0, and traces without --sample, have none");
        return;
    }
    print_line(report->printer, STYLE_BOLD, "%15s  OFFSET  %-*s  %-*s  EXPRESSION", "TIME",
               BASE_WIDTH, "INSTRUCTION", FORM_WIDTH, "SPECIALISED AS");
    for (size_t i = 0; i < count; i++)
        print_instructions(report->printer, capture, &instructions.lines.data[i], all_ns);
    print_left_out(report, instructions.lines.size);
}
