#include <math.h>

#include "audit/cures.h"
#include "base/cleanup.h"
#include "base/text/text.h"
#include "base/text/units.h"
#include "inspect/audit_output.h"

static void describe_failure(const struct share *module, struct buffer *text)
{
    if (!share_is_known(module)) {
        text_put(text, "too little of it has unwind tables, so it cannot be judged");
        return;
    }
    if (module->bytes[FP_UNWALKABLE] > module->bytes[FP_OMITS])
        text_put(text, "gcc's Thumb code, whose frame pointers cannot be walked; ");
    text_put(text, "largest without: ");
    for (int i = 0; i < OFFENDER_LIMIT && module->offenders[i]; i++)
        buffer_printf(text, "%s%s", i ? ", " : "", module->offenders[i]);
}

static void print_module(struct printer *printer, const struct share *module, double threshold)
{
    bool passes = share_passes(module, threshold);
    print_format(printer, passes ? STYLE_PLAIN : STYLE_WARNING, "  %-4s", passes ? "ok" : "no");
    /* Rounded down, so that one below the threshold never reads as if it were on it. */
    if (share_is_known(module))
        print_format(printer, STYLE_BOLD, "%5.1f%%", floor(share_percent(module) * 10) / 10);
    else
        print_format(printer, STYLE_BOLD, "%6s", "?");
    print_line(printer, STYLE_PLAIN, "  %-7s  %s", module->arch->name, module->path);
    if (passes)
        return;
    cleanup(buffer_deinit) struct buffer text = {0};
    text_put(&text, "              ");
    describe_failure(module, &text);
    print_text_line(printer, STYLE_DIM, buffer_str(&text), printer_room(printer, 0));
}

/* Once for each architecture, at the first of its modules that fails. */
static void print_cures(struct printer *printer, const struct audit *audit,
                        const struct share *first)
{
    bool needs_tables = false, has_interpreter = false;
    vector_for_each(module, &audit->modules) {
        if (module->arch != first->arch || share_passes(module, audit->options->threshold))
            continue;
        if (module < first)
            return;
        needs_tables |= !share_is_known(module);
        has_interpreter |= module->is_interpreter;
    }
    print_newline(printer);
    print_line(printer, STYLE_BOLD, "To keep them on %s, rebuild with:", first->arch->name);
    for (int system = 0; system < BUILD_SYSTEM_COUNT; system++) {
        auto_free char *cure = cure_for(first->arch, system, needs_tables);
        print_line(printer, STYLE_PLAIN, "  %-12s%s", build_system_name(system), cure);
    }
    if (has_interpreter) {
        auto_free char *flags = cure_for(first->arch, BUILD_COMPILER, needs_tables);
        print_line(printer, STYLE_PLAIN, "  %-12s./configure CFLAGS=\"%s\"", "CPython", flags);
    }
}

static void print_stack(struct printer *printer, const struct walked_stack *stack)
{
    print_newline(printer);
    print_line(printer, STYLE_BOLD, "  Thread %d, seen %zu %s", stack->tid, stack->count,
               plural(stack->count, "time", "times"));
    vector_for_each(frame, &stack->frames) {
        print_format(printer, frame->is_found ? STYLE_PLAIN : STYLE_DIM, "    %-7s%-8s%s  %s",
                     frame->is_found ? "found" : "lost", frame_class_name(frame->class),
                     frame->function, path_base(frame->module));
        print_line(printer, STYLE_WARNING, "%s", frame->breaks ? "  breaks the chain" : "");
    }
    if (!stack->reaches_root) {
        print_line(printer, STYLE_DIM, "    [native frames missing]");
    }
}

static void print_process(struct printer *printer, const struct walked_process *process,
                          bool with_stacks)
{
    print_newline(printer);
    print_line(printer, STYLE_BOLD, "Process %d%s%s: frame pointers give %zu of %zu %s whole",
               process->pid, process->core ? " in " : "", process->core ? process->core : "",
               process->whole_count, process->stack_count,
               plural(process->stack_count, "stack", "stacks"));
    for (int class = 0; class < CLASS_COUNT; class ++) {
        print_line(printer, STYLE_PLAIN, "  %-8s%zu of %zu frames found", frame_class_name(class),
                   process->found[class], process->frames[class]);
    }
    vector_for_each(breaker, &process->breakers) {
        print_line(printer, STYLE_WARNING, "  %s breaks the chain in %zu %s, as at %s",
                   breaker->module, breaker->stacks, plural(breaker->stacks, "stack", "stacks"),
                   breaker->function);
    }
    if (process->cut_count) {
        print_line(printer, STYLE_WARNING,
                   "  In %zu the unwind tables do not reach the root either", process->cut_count);
    }
    for (size_t i = 0; with_stacks && i < process->stacks.size; i++)
        print_stack(printer, &process->stacks.data[i]);
}

void print_audit(struct printer *printer, const struct audit *audit, bool with_stacks)
{
    double threshold = audit->options->threshold;
    if (audit->modules.size)
        print_format(printer, STYLE_BOLD,
                     "Code that keeps frame pointers; a module needs %g%%:", threshold);
    else
        print_format(printer, STYLE_PLAIN, "There is no native code to audit.");
    print_newline(printer);
    vector_for_each(module, &audit->modules)
        print_module(printer, module, threshold);
    vector_for_each(process, &audit->processes)
        print_process(printer, process, with_stacks);
    vector_for_each(module, &audit->modules) {
        if (!share_passes(module, threshold))
            print_cures(printer, audit, module);
    }
}
