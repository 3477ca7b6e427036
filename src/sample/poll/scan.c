#include "sample/poll/scan.h"

#include "base/cleanup.h"
#include "base/clock.h"
#include "sample/poll/ledger.h"
#include "sample/poll/poller.h"

enum {
    SCAN_SHARE = 50, /* with many threads, scanning takes one part in this many of a CPU */
};

static void add_thread(struct process *process, pid_t tid, uint64_t now_ns)
{
    struct thread *thread = poller_add_thread(process, tid, now_ns);
    ledger_open(thread, now_ns);
    if (process->has_program) /* the CPU time that it has used before this scan counts too */
        ledger_of(thread)->sampled.run_ns = 0;
}

static void remove_thread(const struct scan *scan, struct thread *thread, uint64_t now_ns)
{
    thread_remove(thread, scan->finish_thread ? scan->finish_thread(thread) : now_ns);
}

void scan_remove_process(const struct scan *scan, struct process *process, uint64_t now_ns)
{
    for (struct map_entry *entry; (entry = map_next(&process->threads, NULL));)
        remove_thread(scan, entry->pointer, now_ns);
    process_remove(process, now_ns);
}

void scan_begin_exec(const struct scan *scan, struct sampler *sampler, struct process *process,
                     uint64_t now_ns)
{
    map_for_each(entry, &process->threads) {
        if (scan->finish_thread)
            scan->finish_thread(entry->pointer);
    }
    struct thread *first = registry_thread(sampler->registry, process->pid);
    uint64_t counted_ns =
        first ? MAX(ledger_of(first)->sampled.run_ns, ledger_of(first)->settled.run_ns) : 0;
    process_begin_exec(process, now_ns);
    process->image = sampler_new_image(sampler);
    add_thread(process, process->pid, now_ns);
    ledger_of(registry_thread(sampler->registry, process->pid))->sampled.run_ns = counted_ns;
}

/* What /proc says of a process. */
struct look {
    bool is_gone;
    pid_t live_tid;
    uint64_t main_stack_top;
    pid_list threads;
};

static void look_deinit(struct look *look)
{
    pid_list_deinit(&look->threads);
}

static void look_at(pid_t pid, struct look *look)
{
    struct process_status status;
    look->threads.size = 0;
    look->is_gone = !procfs_status(pid, &status) || !procfs_threads(pid, &look->threads) ||
                    (status.state == 'Z' && look->threads.size <= 1);
    if (look->is_gone)
        return;
    look->live_tid = status.state == 'Z' ? *vector_last(&look->threads) : pid;
    look->main_stack_top = procfs_main_stack_top(look->live_tid);
}

/* Each exec puts the stack somewhere else. A launched command has pyweft's until then. */
static bool has_new_program(const struct process *process, const struct look *look)
{
    return look->main_stack_top && look->main_stack_top != process->space.main_stack_top;
}

static void find_gone_threads(const struct process *process, const struct look *look,
                              pid_list *gone)
{
    cleanup(map_deinit) struct map alive = {0};
    vector_for_each(tid, &look->threads)
        map_put(&alive, (uint64_t)*tid, true);
    map_for_each(entry, &process->threads) {
        if (!map_get(&alive, entry->key))
            vector_push(gone, (pid_t)entry->key);
    }
}

static void scan_process(const struct scan *scan, struct sampler *sampler, pid_t pid,
                         uint64_t now_ns)
{
    struct registry *registry = sampler->registry;
    struct process *process = registry_process(registry, pid);
    cleanup(look_deinit) struct look look = {0};
    cleanup(pid_list_deinit) pid_list gone = {0};
    if (!process)
        return;
    look_at(pid, &look);
    find_gone_threads(process, &look, &gone);
    if (scan->catch_up && (look.is_gone || gone.size || has_new_program(process, &look))) {
        uint64_t image = process->image;
        scan->catch_up(sampler);
        process = registry_process(registry, pid);
        if (!process || (process->image != image && !look.is_gone))
            return; /* it knows more by now than the look does */
    }
    if (look.is_gone) {
        scan_remove_process(scan, process, now_ns);
        return;
    }
    if (has_new_program(process, &look)) {
        scan_begin_exec(scan, sampler, process, now_ns);
        if (look.live_tid != pid) {
            thread_remove(registry_thread(registry, pid), now_ns);
            add_thread(process, look.live_tid, now_ns);
        }
        process_read(process);
        gone.size = 0;
    }
    vector_for_each(tid, &gone) {
        if (registry_thread(registry, *tid))
            remove_thread(scan, registry_thread(registry, *tid), now_ns);
    }
    vector_for_each(tid, &look.threads) {
        if (!registry_thread(registry, *tid) && (*tid != pid || look.live_tid == pid))
            add_thread(process, *tid, now_ns);
    }
}

/* pyweft adopts the orphans of a launched command, whose parents no scan may ever have seen. */
struct adoption {
    pid_t command;
    pid_list earlier_children;
};

static void deinit_adoption(void *state)
{
    pid_list_deinit(&((struct adoption *)state)->earlier_children);
}

static struct adoption *adoption_of(struct sampler *sampler)
{
    static const struct slot_type type = {sizeof(struct adoption), .deinit = deinit_adoption,
                                          .is_permanent = true};
    return registry_slot(sampler->registry, &type);
}

/* pyweft's later helpers are forks that execute nothing, so their stack is where its own is. */
static bool is_orphan(const struct adoption *adoption, pid_t child)
{
    uint64_t stack_top = procfs_main_stack_top(child);
    return !pid_list_has(&adoption->earlier_children, child) && stack_top &&
           stack_top != procfs_main_stack_top(getpid());
}

static void adopt_orphans(struct sampler *sampler)
{
    const struct adoption *adoption = adoption_of(sampler);
    cleanup(pid_list_deinit) pid_list children = {0};
    if (adoption->command && sampler->options.follow_children)
        procfs_children(getpid(), &children);
    vector_for_each(child, &children) {
        if (!registry_process(sampler->registry, *child) && is_orphan(adoption, *child))
            process_add(sampler->registry, *child, adoption->command, 0);
    }
}

struct error *scan_attach(const struct scan *scan, struct sampler *sampler, pid_t pid,
                          pid_t parent_pid, bool launched)
{
    struct process *process = process_add(sampler->registry, pid, parent_pid, 0);
    uint64_t now_ns = clock_now();
    if (launched) {
        adoption_of(sampler)->command = pid;
        procfs_children(getpid(), &adoption_of(sampler)->earlier_children);
        process->space.main_stack_top = procfs_main_stack_top(pid);
        return NULL;
    }
    scan_process(scan, sampler, pid, now_ns);
    if (!(process = registry_process(sampler->registry, pid)))
        return error_errno(ESRCH, "cannot follow process %d", pid);
    /* Unlike that of new threads, their time so far is no part of the recording. */
    map_for_each(entry, &process->threads)
        ledger_open(entry->pointer, now_ns);
    return NULL;
}

void scan_continue(struct scan *scan, struct sampler *sampler, uint64_t now_ns)
{
    if (now_ns < scan->next_ns)
        return;
    cleanup(pid_list_deinit) pid_list pids = {0};
    uint64_t start_cpu_ns = clock_read(CLOCK_THREAD_CPUTIME_ID);
    adopt_orphans(sampler);
    map_for_each(entry, &sampler->registry->processes)
        vector_push(&pids, (pid_t)entry->key);
    for (size_t i = 0; i < pids.size; i++) {
        pid_t pid = pids.data[i];
        cleanup(pid_list_deinit) pid_list children = {0};
        if (sampler->options.follow_children)
            procfs_children(pid, &children);
        scan_process(scan, sampler, pid, now_ns);
        vector_for_each(child, &children) {
            struct process_status status;
            /* A zombie has been removed already, or has never been seen alive. */
            if (*child == getpid() || registry_process(sampler->registry, *child) ||
                !procfs_status(*child, &status) || status.state == 'Z')
                continue;
            process_add(sampler->registry, *child, pid, 0);
            vector_push(&pids, *child);
        }
    }
    uint64_t cost_ns = clock_read(CLOCK_THREAD_CPUTIME_ID) - start_cpu_ns;
    scan->next_ns = now_ns + MAX(scan->interval_ns, MIN(SCAN_SHARE * cost_ns, NS_PER_S));
}
