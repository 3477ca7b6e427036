#include "record/orphans.h"

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/files/live_thread.h"
#include "base/log.h"

enum {
    SETTLING_LOOK_NS = 5 * NS_PER_MS,
    LOOK_NS = 100 * NS_PER_MS,
    NAMED_LIMIT = 5,
};

/* Appends every living descendant of the command that has ended. */
static void orphans_list(const struct launch *launch, pid_list *pids)
{
    cleanup(pid_list_deinit) pid_list tree = {0};
    procfs_children(getpid(), &tree);
    for (size_t i = 0; i < tree.size; i++) {
        pid_t pid = tree.data[i];
        if (pid_list_has(&launch->own_children, pid))
            continue;
        procfs_children(pid, &tree);
        vector_push(pids, pid);
    }
}

/* It has Python in it, or is a copy of the command's own program. */
static bool is_server(const struct launch *launch, pid_t pid)
{
    char name[THREAD_NAME_SIZE];
    cleanup(buffer_deinit) struct buffer maps = {0};
    return (procfs_thread_name(pid, pid, name) &&
            strncmp(name, path_base(launch->program), sizeof name - 1) == 0) ||
           (procfs_read(live_thread(pid), "maps", &maps) &&
            (strstr(buffer_str(&maps).data, "/python") ||
             strstr(buffer_str(&maps).data, "/libpython")));
}

bool orphans_keep_running(struct orphans *orphans, const struct launch *launch, uint64_t now_ns)
{
    if (now_ns < orphans->next_look_ns)
        return orphans->keeps_running;
    orphans->first_look_ns = orphans->first_look_ns ? orphans->first_look_ns : now_ns;
    bool is_settling = now_ns - orphans->first_look_ns < ORPHANS_SETTLING_NS;
    bool may_follow = launch->status == 0 && !launch->is_told_to_end;
    orphans->next_look_ns = now_ns + (is_settling ? SETTLING_LOOK_NS : LOOK_NS);

    cleanup(pid_list_deinit) pid_list pids = {0};
    orphans_list(launch, &pids);
    pid_t found = 0;
    bool is_unsure = false;
    for (size_t i = 0; i < pids.size && !found; i++) {
        pid_t pid = pids.data[i];
        struct process_status status;
        /* One that ends hands its children to pyweft, maybe just after those were listed. */
        if (!procfs_status(pid, &status) || status.state == 'Z')
            is_unsure |= is_settling || orphans->followed == pid;
        else if ((is_settling && !strchr("ST", status.state)) ||
                 (may_follow && is_server(launch, pid)))
            found = pid;
    }
    orphans->followed = found;
    orphans->keeps_running = found || is_unsure;
    if (found && !is_settling && !orphans->is_announced) {
        orphans->is_announced = true;
        log_info("the command has left process %d running; recording until that ends, or Ctrl-C",
                 orphans->followed);
    }
    return orphans->keeps_running;
}

void orphans_report(const struct launch *launch, struct capture_writer *writer)
{
    cleanup(pid_list_deinit) pid_list pids = {0};
    cleanup(buffer_deinit) struct buffer names = {0};
    size_t count = 0;
    orphans_list(launch, &pids);
    vector_for_each(pid, &pids) {
        char name[THREAD_NAME_SIZE];
        struct process_status status;
        if (procfs_status(*pid, &status) && status.state != 'Z' &&
            procfs_thread_name(*pid, *pid, name) && ++count <= NAMED_LIMIT)
            buffer_printf(&names, "%s%d (%s)", count > 1 ? ", " : "", *pid, name);
    }
    if (count > NAMED_LIMIT)
        buffer_printf(&names, " and %zu more", count - NAMED_LIMIT);
    auto_free char *note = xasprintf("left running, and not recorded further: %s %s",
                                     count == 1 ? "process" : "processes", buffer_str(&names).data);
    if (count && capture_add_note(writer, note))
        log_warning("%s", note);
}
