#include "target/core.h"

#include <inttypes.h>
#include <signal.h>
#include <sys/stat.h>

#include "base/log.h"
#include "dump/copy.h"
#include "dump/core_files.h"
#include "dump/core_thread.h"
#include "dump/suspended.h"

/* A core has the first 80 bytes of the command, with spaces between its arguments. */
static void describe_program(struct dump *dump, struct process *process)
{
    char *command = dump->core->process.command;
    size_t size = strlen(command);
    while (size && command[size - 1] == ' ')
        command[--size] = '\0';
    for (char *space = command; (space = memchr(space, ' ', size - (size_t)(space - command)));)
        *space = '\0';
    process_end_exec(process, process->image, (struct str){command, size + 1});
}

static void copy_threads(struct dump *dump, struct process *process, struct dump_process *copy)
{
    vector_for_each(status, &dump->core->threads)
        thread_add(process, status->tid, 0);
    tracker_update_python(dump->tracker, process, 0);
    vector_for_each(status, &dump->core->threads) {
        struct dump_thread thread = {0};
        dump_copy_core_thread(dump, process, status, &thread);
        vector_push(&copy->threads, thread);
    }
    dump_relate_threads(dump, process, copy);
}

struct error *dump_core(struct dump *dump, const char *path)
{
    struct core *core = dump->core = xcalloc(1, sizeof *core);
    TRY(core_open(path, core));
    if (core->whole_size > core->file.size) {
        log_warning("%s is cut short at %" PRIu64 " of %" PRIu64 " bytes, so frames may be "
                    "missing; make it anew with more room, and with 'ulimit -c unlimited'",
                    path, core->file.size, core->whole_size);
        dump->is_incomplete = true;
    }
    const struct core_process *facts = &core->process;
    struct process *process = process_add(&dump->registry, facts->pid, facts->parent, 1);
    process->core = process->space.memory.core = core;
    process->codes.pid = 0;
    dump_map_core(dump, &process->space);
    process->space.main_stack_top = core->main_stack_top;
    describe_program(dump, process);

    struct stat status = {0};
    fstat(core->file.fd, &status);
    int signal = core->threads.data[0].signal;
    struct dump_process copy = {facts->pid, .uid = facts->uid, .gid = facts->gid,
                                .core_time = status.st_mtime,
                                .signal = signal == SIGSTOP ? 0 : signal}; /* as gcore leaves it */
    copy_threads(dump, process, &copy);
    dump_decode_threads(dump, process, &copy);
    dump_read_suspended(dump, process, &copy);
    vector_push(&dump->processes, copy);
    return NULL;
}
