#include "sample/in_process/loader.h"

#include <limits.h>
#include <poll.h>

#include "abi/sample_calls.h"
#include "base/cleanup.h"
#include "base/clock.h"
#include "base/files/live_thread.h"
#include "base/log.h"
#include "inject/attach.h"
#include "inject/seccomp.h"
#include "sample/poll/remap.h"

enum {
    /* For a thread to come to a safe point. Nothing is sampled meanwhile. */
    FIRST_PATIENCE_NS = 300 * NS_PER_MS,
    LATER_PATIENCE_NS = 100 * NS_PER_MS,
    TREE_PATIENCE_NS = 1000 * NS_PER_MS, /* the rest of a large tree get the agent when they run */
    FIRST_RETRY_NS = 250 * NS_PER_MS,    /* which doubles each time */
    /* Of CPU time: for a thread to join, and for the dynamic loader to come to a preloaded agent.
     */
    JOINING_NS = 25 * NS_PER_MS,
    LOADING_NS = 1000 * NS_PER_MS,
    ANSWER_POLL_MS = 10,
};

/* Of one program. */
struct attempts {
    unsigned count;
    uint64_t next_ns;
    struct error *last_error;
    bool is_told;
};

static void deinit_attempts(void *state)
{
    error_destroy(((struct attempts *)state)->last_error);
}

static struct attempts *attempts_of(struct process *process)
{
    static const struct slot_type type = {sizeof(struct attempts), .deinit = deinit_attempts,
                                          .is_permanent = true};
    return process_slot(process, &type);
}

struct error *loader_init(struct loader *loader, struct link *link, bool may_stop)
{
    *loader = (struct loader){link, .may_stop = may_stop};
    return preloaded_library_init(&loader->library, SAMPLER_LIBRARY);
}

void loader_deinit(struct loader *loader)
{
    preloaded_library_deinit(&loader->library);
    error_destroy(loader->own_filter);
    pid_list_deinit(&loader->due);
}

void loader_prepare_command(struct loader *loader, const char *program,
                            struct preloading *preloading)
{
    static const struct expected_call calls[] = {SAMPLER_LOAD_CALLS, {0}};
    char path[PATH_MAX];
    find_program(program, path);
    enum load_obstacle obstacle = program_obstacle(path);
    loader->own_filter = seccomp_check_own(calls);
    bool passes_on = (obstacle == OBSTACLE_STATIC || obstacle == OBSTACLE_OTHER_LIBC) &&
                     access("/lib", X_OK) == 0;
    if (loader->own_filter || (obstacle > OBSTACLE_NO_FILE && !passes_on))
        return;
    snprintf(preloading->entry, sizeof preloading->entry, "%s%s",
             passes_on ? GLIBC_ONLY_PREFIX : "", loader->library.entry);
    snprintf(preloading->variable, sizeof preloading->variable, SAMPLER_VARIABLE "=%s",
             loader->link->file.address);
}

/* The agent samples from the moment it is in, and pyweft may be busy with others for a while. */
static void introduce_interpreter(struct link *link, pid_t pid)
{
    struct registry *registry = link->tracker->registry;
    const struct process *known = registry_process(registry, pid);
    cleanup(address_space_deinit) struct address_space space = {0};
    struct interpreter found = {0};
    if (!known || !known->interpreter.is_live) {
        pid_t reader = live_thread(pid);
        address_space_refresh(&space, &registry->modules, pid, reader);
        interpreter_find(&found, &space, memory_of(reader));
    }
    link->control->attaching_python =
        known && known->interpreter.is_live ? known->interpreter.process : found.process;
    link->control->attaching_pid = link->control->attaching_python.runtime ? (uint32_t)pid : 0;
    interpreter_assign(&found, NULL);
}

static struct error *inject(struct loader *loader, pid_t pid, uint64_t patience_ns)
{
    static const struct expected_call calls[] = {SAMPLER_ATTACH_CALLS, {0}};
    static const struct injected_library library = {SAMPLER_LIBRARY, SAMPLER_ENTRY, .calls = calls};
    struct process_status status;
    if (!loader->may_stop)
        return error_new("--nonblocking rules out the brief stop that loads the agent");
    if (procfs_status(pid, &status) && status.tracer)
        return error_new("a debugger or another tracer has it");
    introduce_interpreter(loader->link, pid);
    cleanup(attachment_deinit) struct attachment attachment = {pid, &library, loader->link->file.fd,
                                                               patience_ns, .fd = -1};
    TRY(attachment_begin(&attachment, &loader->link->tracker->registry->modules));
    while (!attachment.is_done) {
        poll(&(struct pollfd){attachment.fd, POLLIN, 0}, 1, ANSWER_POLL_MS);
        TRY(attachment_poll(&attachment));
    }
    return NULL;
}

static void attempt(struct loader *loader, struct process *process)
{
    struct attempts *attempts = attempts_of(process);
    error_destroy(attempts->last_error);
    attempts->last_error =
        inject(loader, process->pid, attempts->count ? LATER_PATIENCE_NS : FIRST_PATIENCE_NS);
    if (attempts->last_error)
        log_debug("no agent in process %d yet: %s", process->pid, attempts->last_error->message);
    /* One that slept at the first attempt is tried again as soon as it runs. */
    attempts->next_ns =
        attempts->count ? clock_now() + ((uint64_t)FIRST_RETRY_NS << MIN(attempts->count, 24)) : 0;
    attempts->count++;
}

static bool has_time_for_tree(struct loader *loader)
{
    if (!loader->attached_ns)
        loader->attached_ns = clock_now();
    return clock_now() < loader->attached_ns + TREE_PATIENCE_NS;
}

void loader_attach(struct loader *loader, struct process *process)
{
    if (has_time_for_tree(loader))
        attempt(loader, process);
}

void loader_attach_unknown(struct loader *loader, pid_t pid)
{
    if (has_time_for_tree(loader))
        error_destroy(inject(loader, pid, FIRST_PATIENCE_NS));
}

bool loader_may_yet_join(struct thread *thread, uint64_t ran_ns, uint64_t now_ns)
{
    struct process *process = thread->process;
    if (ran_ns < JOINING_NS)
        return !attempts_of(process)->last_error || link_process(process);
    if (ran_ns >= LOADING_NS || link_process(process) || attempts_of(process)->count)
        return false;
    remap_before_sample(thread_tracker(thread), thread, now_ns);
    vector_for_each(mapping, &process->space.mappings) {
        if (ends_with(mapping->module->path, SAMPLER_LIBRARY))
            return true;
    }
    return false;
}

static char *explain(const struct loader *loader, struct process *process, char link[PATH_MAX])
{
    const struct error *error = attempts_of(process)->last_error;
    const struct linked_process *linked = link_process(process);
    struct process_status status;
    enum load_obstacle obstacle = program_obstacle(link);
    if (obstacle > OBSTACLE_NO_FILE)
        return xasprintf("it %s", preload_obstacle_text(obstacle));
    if (linked)
        return xstrdup(linked->entry->has_left ? "its seccomp filter has no room for the agent"
                                               : "the agent's signal does not reach a thread");
    if (error || loader->own_filter)
        return xstrdup((error ? error : loader->own_filter)->message);
    if (procfs_status(process->pid, &status) && status.tracer)
        return xstrdup("a debugger or another tracer has it");
    return xstrdup("it was started in a sandbox, or by a program that did not pass the agent on");
}

static void tell(const struct loader *loader, struct process *process)
{
    char link[PATH_MAX], program[PATH_MAX] = "a program";
    snprintf(link, sizeof link, "/proc/%d/exe", process_reader(process));
    ssize_t size = readlink(link, program, sizeof program - 1);
    if (size > 0)
        program[size] = '\0';
    auto_free char *reason = explain(loader, process, link);
    const struct sampler_control *control = loader->link->control;
    if (control->allocations.is_on)
        tracker_warn(loader->link->tracker, "the allocations of %s are not sampled: %s", program,
                     reason);
    if (!control->period_ns)
        return;
    tracker_remark(loader->link->tracker,
                   "%s is read from outside, which gives up the native frames of its running "
                   "threads: %s",
                   program, reason);
}

/* As under sudo or setpriv, after which a program cannot take the agent from root's pyweft. */
static bool has_changed_user(struct process *process)
{
    char link[PATH_MAX];
    snprintf(link, sizeof link, "/proc/%d/exe", process_reader(process));
    struct process_status status;
    return geteuid() == 0 && procfs_status(process->pid, &status) && status.uid != 0 &&
           program_obstacle(link) <= OBSTACLE_NO_FILE;
}

void loader_note_outside(struct loader *loader, struct process *process, uint64_t now_ns)
{
    struct attempts *attempts = attempts_of(process);
    if (!link_process(process) && now_ns >= attempts->next_ns &&
        (loader->attached_ns || attempts->count ||
         (!attempts->is_told && has_changed_user(process)))) {
        attempts->next_ns = UINT64_MAX;
        vector_push(&loader->due, process->pid);
    } else if (!attempts->is_told && attempts->next_ns != UINT64_MAX) {
        attempts->is_told = true;
        tell(loader, process);
    }
}

void loader_continue(struct loader *loader)
{
    vector_for_each(pid, &loader->due) {
        struct process *process = registry_process(loader->link->tracker->registry, *pid);
        if (process && !link_process(process))
            attempt(loader, process);
    }
    loader->due.size = 0;
}
