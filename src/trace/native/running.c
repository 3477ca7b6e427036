#include "trace/native/running.h"

#include <sys/ptrace.h>

#include "abi/trace/patch_plan.h"
#include "abi/trace/trace_attach.h"
#include "base/cleanup.h"
#include "base/clock.h"
#include "base/log.h"
#include "target/proc/blocked_call.h"
#include "trace/native/tracer.h"
#include "trace/threads.h"

enum {
    STOP_ATTEMPTS = 1000,
    STOP_RETRY_US = 100,
    SLEEPER_RETRY_US = 2000,
    BRIEF_CALL_NS = 200 * NS_PER_MS, /* the agent may have the GIL meanwhile */
};

struct error *running_await_chance(pid_t pid, uint64_t patience_ns)
{
    struct sleeper sleeper;
    for (uint64_t end_ns = clock_now() + patience_ns; stop_find_obstacle(pid, &sleeper);
         usleep(SLEEPER_RETRY_US)) {
        if (clock_now() > end_ns)
            return error_cure(
                error_new("-P must stop all of process %d, which would disturb the %s that its "
                          "thread %d waits in",
                          pid, system_call_name(sleeper.call.number).text, sleeper.tid),
                "try again later, or without -P, or start it under 'pyweft trace'");
    }
    return NULL;
}

void running_answer(struct trace_session *session, const struct traced_thread *thread,
                    uint32_t request, struct buffer *reply)
{
    stop_release(session->stopped);
    session->stopped->pid = thread->process->pid;
    if (request != ASK_PAUSE)
        return;
    for (uint64_t end_ns = clock_now() + BRIEF_CALL_NS;
         !stop_all_threads(session->stopped, thread->tid); usleep(SLEEPER_RETRY_US)) {
        if (errno != EAGAIN || clock_now() > end_ns)
            return;
    }
    buffer_put_le(reply, 0, sizeof(uint64_t));
    vector_for_each(other, &session->stopped->threads)
        buffer_put_le(reply, other->stopped.registers.value[REGISTER_PC], sizeof(uint64_t));
}

typedef VECTOR(struct patch_site) patch_sites;

/* At the addresses that they have in the process. */
static void list_sites(const struct trace_session *session, const struct address_space *space,
                       patch_sites *sites)
{
    vector_for_each(mapping, &space->mappings) {
        vector_for_each(entry, &session->native->modules) {
            const struct buffer *bytes = &(*entry)->plan;
            if ((*entry)->module != mapping->module || !bytes->size)
                continue;
            const struct patch_plan *plan = (const void *)bytes->data;
            for (uint32_t i = 0; i < plan->sites.count; i++) {
                struct patch_site site =
                    ((const struct patch_site *)(bytes->data + plan->sites.offset))[i];
                site.address += mapping->bias;
                if (site.address >= mapping->start && site.address < mapping->end)
                    vector_push(sites, site);
            }
        }
    }
}

static bool is_any_inside(const struct stopped_process *process, const patch_sites *sites)
{
    vector_for_each(thread, &process->threads) {
        vector_for_each(site, sites) {
            if (thread->stopped.registers.value[REGISTER_PC] - site->address < site->size)
                return true;
        }
    }
    return false;
}

/* Its end first, which is dead code for as long as the jump is there. */
static bool restore_site(pid_t tid, const struct patch_site *site)
{
    long word;
    for (size_t at = (site->size - 1u) / sizeof word * sizeof word; at < site->size;
         at -= sizeof word) {
        errno = 0;
        word = ptrace(PTRACE_PEEKTEXT, tid, site->address + at, NULL);
        memcpy(&word, site->before + at, MIN(sizeof word, site->size - at));
        if (errno || ptrace(PTRACE_POKETEXT, tid, site->address + at, word) < 0)
            return false;
    }
    return true;
}

/* Last first, so that no jump is left to padding that has been put back, should pyweft die. */
static bool restore(pid_t tid, const patch_sites *sites)
{
    for (size_t i = sites->size; i-- > 0;) {
        const struct patch_site *site = &sites->data[i];
        uint8_t first;
        if (memory_read(memory_of(tid), site->address, &first, 1) && first == site->after[0] &&
            !restore_site(tid, site))
            return false;
    }
    return true;
}

static bool try_removing(struct trace_session *session, pid_t pid, bool *is_hopeless)
{
    cleanup(address_space_deinit) struct address_space space = {0};
    cleanup(stop_release) struct stopped_process process = {.pid = pid};
    patch_sites sites = {0};
    bool is_stopped = stop_all_threads(&process, 0);
    if (!is_stopped && errno == EAGAIN) {
        usleep(SLEEPER_RETRY_US);
        return false;
    }
    *is_hopeless = !is_stopped && errno != ESRCH;
    if (*is_hopeless || !process.threads.size)
        return !*is_hopeless;
    address_space_refresh(&space, &session->registry->modules, pid, process.threads.data[0].tid);
    list_sites(session, &space, &sites);
    bool is_free = !is_any_inside(&process, &sites);
    *is_hopeless = is_free && !restore(process.threads.data[0].tid, &sites);
    vector_deinit(&sites);
    return is_free && !*is_hopeless;
}

static void remove_from(struct trace_session *session, pid_t pid)
{
    bool has_patches = false, is_hopeless = false;
    vector_for_each(entry, &session->native->modules)
        has_patches |= (*entry)->plan.size > 0;
    for (int i = 0; has_patches && !is_hopeless && i < STOP_ATTEMPTS; i++) {
        has_patches = !try_removing(session, pid, &is_hopeless);
        usleep(STOP_RETRY_US);
    }
    if (has_patches)
        log_warning("the patches could not be taken out of process %d; they record nothing, but "
                    "cost a little time",
                    pid);
}

void running_remove_patches(struct trace_session *session)
{
    vector_for_each(pid, &session->attached) {
        cleanup(pid_list_deinit) pid_list threads = {0};
        /* It may have ended, and another have its id. Its first thread may have ended too. */
        if (procfs_threads(*pid, &threads) && threads.size &&
            (trace_has_joined(session, *pid, *pid) ||
             trace_has_joined(session, *pid, *vector_last(&threads))))
            remove_from(session, *pid);
    }
}
