#include "report/footprint.h"

#include "analysis/memory/blocks.h"
#include "base/cleanup.h"

enum {
    NEAR_LIMIT_PERCENT = 80
};

static bool is_near_limit(const struct footprint *footprint)
{
    return percent(footprint->cgroup_use, footprint->cgroup_limit) >= NEAR_LIMIT_PERCENT;
}

static void print_which(struct printer *printer, const struct view *view,
                        const struct footprint *footprint, const struct process_footprint *process)
{
    if (footprint->processes.size > 1)
        print_format(printer, STYLE_PLAIN, " in process %u",
                     view->capture->processes.data[process->process].pid);
}

void print_footprint(struct printer *printer, const struct view *view,
                     const struct footprint *footprint)
{
    if (!footprint->processes.size)
        return;
    const struct process_footprint *largest = footprint->processes.data;
    const struct process_footprint *fastest = footprint_fastest(footprint);
    print_format(printer, STYLE_PLAIN, "Resident memory peaked at %s",
                 format_size(largest->peak).text);
    print_which(printer, view, footprint, largest);
    if (footprint->processes.size > 1)
        print_format(printer, STYLE_PLAIN, ", the largest of %zu", footprint->processes.size);
    if (fastest) {
        print_format(printer, STYLE_WARNING, ", and keeps growing by %s a second",
                     format_size(fastest->growth).text);
        if (fastest != largest)
            print_which(printer, view, footprint, fastest);
    }
    print_newline(printer);
    if (footprint->cgroup_limit && (is_near_limit(footprint) || fastest || footprint->has_kills))
        print_line(printer, is_near_limit(footprint) ? STYLE_WARNING : STYLE_PLAIN,
                   "Its cgroup used up to %s of a limit of %s",
                   format_size(footprint->cgroup_use).text,
                   format_size(footprint->cgroup_limit).text);
    if (footprint->has_kills)
        print_line(printer, STYLE_WARNING,
                   "The kernel killed a process in its cgroup for want of memory");
}

void print_memory_summary(struct printer *printer, const struct view *view, const char *operand)
{
    cleanup(footprint_deinit) struct footprint footprint;
    footprint_init(&footprint, view);
    print_footprint(printer, view, &footprint);
    if (capture_has_memory_stacks(view->capture))
        print_line(printer, STYLE_PLAIN,
                   "For the lines that use memory, see pyweft report%s --memory", operand);
    else if (footprint_fastest(&footprint) || footprint.has_kills)
        print_line(printer, STYLE_PLAIN, "To see which lines use it, record with --memory");
}
