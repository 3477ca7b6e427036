#include <unistd.h>

#include "audit/audit.h"
#include "base/cleanup.h"
#include "base/clock.h"
#include "unwind/portable/step.h"

enum {
    /* Threads that run are looked at again, as each time they are somewhere else. */
    ROUND_LIMIT = 20,
    ROUND_INTERVAL_US = 10000,
    PATIENCE_NS = 1000 * NS_PER_MS,
};

static const struct process *latest_process(const struct dump *dump)
{
    return registry_process(&dump->registry, vector_last(&dump->processes)->pid);
}

/* The vDSO is the kernel's, and no flag of the user's changes it. */
static void add_modules(struct audit *audit, const struct process *process)
{
    vector_for_each(mapping, &process->space.mappings) {
        struct module *module = mapping->module;
        if (!module->inode || !audit_wants(audit, module->path) ||
            !audit_is_new_file(audit, module->file.fd))
            continue;
        const struct frame_tables *tables = portable_tables_of(module);
        if (tables)
            audit_add_module(audit, tables, module->path);
    }
}

/* False if some thread ran on while it was read. */
static bool add_stacks(struct walked_process *walked, struct dump *dump)
{
    bool all_stood = true, is_first = dump->processes.size == 1;
    vector_for_each(thread, &vector_last(&dump->processes)->threads) {
        bool runs = thread->sample.state == STATE_CPU && !thread->is_stopped;
        if (!thread->was_moving && (is_first || runs))
            walked_process_add(walked, dump, latest_process(dump), thread);
        all_stood &= !thread->was_moving;
    }
    return all_stood;
}

static struct walked_process *start_process(struct audit *audit, const struct dump *dump)
{
    vector_push(&audit->processes, (struct walked_process){.pid = latest_process(dump)->pid});
    add_modules(audit, latest_process(dump));
    return vector_last(&audit->processes);
}

struct error *audit_process(struct audit *audit, pid_t pid)
{
    struct dump_options options = {0};
    cleanup(dump_deinit) struct dump dump;
    TRY(dump_init(&dump, &options));
    TRY(dump_live(&dump, pid));
    struct walked_process *walked = start_process(audit, &dump);
    bool goes_on = add_stacks(walked, &dump);

    uint64_t deadline_ns = clock_now() + PATIENCE_NS;
    for (int round = 1; goes_on && round < ROUND_LIMIT && clock_now() < deadline_ns; round++) {
        usleep(ROUND_INTERVAL_US);
        struct error *ended = dump_live(&dump, pid);
        goes_on = !ended && add_stacks(walked, &dump);
        error_destroy(ended);
    }
    walked_process_finish(walked);
    if (walked->stack_count)
        return NULL;
    return error_cure(error_new("no thread of process %d could be stopped to walk its stack", pid),
                      "detach any other tracer, or name the process's files instead");
}

struct error *audit_core(struct audit *audit, const char *path)
{
    struct dump_options options = {.sysroot = audit->options->sysroot};
    cleanup(dump_deinit) struct dump dump;
    TRY(dump_init(&dump, &options));
    TRY(dump_core(&dump, path));
    if (dump.is_incomplete) {
        return error_cure(error_new("%s cannot be audited in part", path),
                          "supply what the warning above says is missing");
    }
    struct walked_process *walked = start_process(audit, &dump);
    walked->core = xstrdup(path);
    add_stacks(walked, &dump);
    walked_process_finish(walked);
    return NULL;
}
