#include "inject/injector.h"

#include <linux/futex.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>

#include "abi/trace/patch_thunks.h"
#include "base/cleanup.h"
#include "base/clock.h"
#include "base/files/file.h"
#include "base/files/live_thread.h"
#include "cpython/binary.h"
#include "inject/arch.h"
#include "ptrace/refusal.h"
#include "ptrace/wait.h"
#include "target/proc/procfs.h"
#include "unwind/native.h"

enum {
    RETRY_US = 500,
    REFUSAL_PATIENCE_NS = 1000 * NS_PER_MS,
    /* A sleeper that is at no safe point will hardly be at one a moment later. */
    SLEEPER_RETRY_NS = 100 * NS_PER_MS,
    ROOT_FRAMES = 3, /* _start and two of libc, or clone and start_thread */
    NOT_IN_A_CALL = -1,
    RETURN_PATIENCE_NS = 1000 * NS_PER_MS,
    SIGRETURN_SIZE_LIMIT = 9, /* its two instructions */
};

static bool exports(const struct module *module, const char *name, GElf_Sym *symbol)
{
    return module->file.elf && elf_file_find_symbol(&module->file, SHT_DYNSYM, name, symbol);
}

static bool is_libc(const struct module *module)
{
    return starts_with(path_base(module->path), "libc.so.6") ||
           starts_with(path_base(module->path), "libc-2.");
}

/* Before glibc 2.34, the functions for threads and for loading are in libraries of their own. */
static bool is_glibc(const struct module *module)
{
    const char *name = path_base(module->path);
    return is_libc(module) || starts_with(name, "libpthread") || starts_with(name, "libdl.so") ||
           starts_with(name, "libdl-2.") || starts_with(name, "librt.so") ||
           starts_with(name, "librt-2.");
}

uint64_t injector_symbol(const struct injector *injector, const struct module *module,
                         const char *name)
{
    GElf_Sym symbol;
    vector_for_each(mapping, &injector->space.mappings) {
        if ((module ? mapping->module == module : is_glibc(mapping->module)) &&
            exports(mapping->module, name, &symbol))
            return mapping->bias + symbol.st_value;
    }
    return 0;
}

/* Nothing is kept from before, as the process may have executed another program since. */
static bool read_mappings(struct injector *injector, pid_t tid)
{
    address_space_deinit(&injector->space);
    injector->space = (struct address_space){.memory = memory_of(tid)};
    return address_space_refresh(&injector->space, injector->modules, injector->pid, tid);
}

struct error *injector_open(struct injector *injector)
{
    if (!read_mappings(injector, live_thread(injector->pid)))
        return procfs_permission_error(injector->pid);
    bool has_libc = false;
    vector_for_each(mapping, &injector->space.mappings) {
        has_libc |= is_libc(mapping->module);
        bool may_have_it = is_libc(mapping->module) || !strcmp(mapping->module->path, "[vdso]");
        if (may_have_it && !injector->sigreturn) {
            injector->sigreturn_module = mapping->module;
            injector->sigreturn = arch_find_sigreturn(&mapping->module->file);
        }
    }
    cleanup(buffer_deinit) struct buffer status = {0};
    procfs_read(injector->pid, "status", &status);
    if (strstr(buffer_str(&status).data, "x86_Thread_features:\tshstk"))
        return error_cure(error_new("process %d has a hardware shadow stack", injector->pid),
                          "start it under 'pyweft trace', or sample it with 'pyweft record -p'");
    TRY(procfs_check_running(injector->pid));
    if (!has_libc || !injector->sigreturn)
        return error_cure(
            error_new("process %d does not run on a shared glibc, so it cannot load the agent",
                      injector->pid),
            "sample it with 'pyweft record -p'");
    return NULL;
}

/* Where it is as of the last stop, or 0. */
static uint64_t locate_sigreturn(const struct injector *injector)
{
    vector_for_each(mapping, &injector->space.mappings) {
        if (mapping->module == injector->sigreturn_module)
            return mapping->bias + injector->sigreturn;
    }
    return 0;
}

void injector_deinit(struct injector *injector)
{
    stop_release(&injector->process);
    address_space_deinit(&injector->space);
}

/* Those that have done nothing yet for as long as they wait. */
static bool can_be_repeated(long number)
{
#ifdef SYS_pause
    if (number == SYS_pause)
        return true;
#endif
    return arch_call_waits(number) || number == SYS_read || number == SYS_readv ||
           number == SYS_recvfrom || number == SYS_recvmsg || number == SYS_accept ||
           number == SYS_accept4 || number == SYS_rt_sigsuspend || number == SYS_flock ||
           number == SYS_restart_syscall;
}

/* glibc's own locks wait in the plain way; conditions, semaphores and joins give a set of bits. */
static bool is_plain_wait(const struct system_call *call)
{
    bool is_futex = call->number == SYS_futex;
    return can_be_repeated(call->number) && is_interruption(call->result) &&
           (!is_futex || (call->arguments[1] & FUTEX_CMD_MASK) == FUTEX_WAIT_BITSET);
}

static bool is_cpython(struct module *module)
{
    return python_binary_of(module)->is_interpreter || strstr(module->path, "/lib-dynload/");
}

/* Whether the code of a frame may hold a lock that dlopen or pthread_create takes. */
static bool may_hold_lock(const struct location *location, bool may_allocate)
{
    const struct module *module = location->module;
    GElf_Sym symbol;
    return location->rule.is_signal_frame || is_glibc(module) ||
           starts_with(path_base(module->path), "ld-") ||
           (may_allocate && exports(module, "malloc", &symbol));
}

/*
 * A loop that polls a CPU clock is always stopped on its way out of that system call. This gives
 * the number of frames that belong to the call, which hold no lock.
 */
static size_t count_clock_frames(const struct system_call *call, const struct native_stack *stack)
{
    if (call->number != SYS_clock_gettime || call->result != 0)
        return 0;
    size_t count = 0;
    vector_for_each(frame, &stack->frames) {
        const struct module *module = frame->location->module;
        if (strcmp(module->path, "[vdso]") != 0)
            return count + is_glibc(module);
        count++;
    }
    return 0;
}

static bool is_safe(struct injector *injector, const struct system_call *call,
                    const struct native_stack *stack)
{
    const struct native_frame *frames = stack->frames.data;
    bool waits = is_plain_wait(call);
    if (stack->loss)
        return false;
    size_t first = count_clock_frames(call, stack), count = stack->frames.size;
    if (!waits && !first && call->number != NOT_IN_A_CALL)
        return false;
    while (waits && first < count && is_glibc(frames[first].location->module) &&
           !frames[first].location->rule.is_signal_frame)
        first++;
    if (first == count ||
        elf_file_section(&frames[first].location->module->file, THUNK_SECTION, &(GElf_Shdr){0}))
        return false;
    for (size_t i = first; i < count; i++) {
        const struct location *location = frames[i].location;
        bool is_root = i + ROOT_FRAMES >= count && is_glibc(location->module);
        bool is_known = i > first && location->module == frames[i - 1].location->module &&
                        !is_glibc(location->module);
        if (!is_root && !is_known && may_hold_lock(location, !waits || call->number == SYS_futex))
            return false;
    }
    /* If its time is up after an EINTR, CPython's sigtimedwait returns a signal that never came. */
    injector->expects_interruption =
        waits && call->number != SYS_rt_sigtimedwait && is_cpython(frames[first].location->module);
    /* Which call that one stands for is known to the kernel alone. */
    return call->number != SYS_restart_syscall || injector->expects_interruption;
}

static bool is_at_safe_point(struct injector *injector, struct tracee *thread)
{
    pid_t tid = thread->tid;
    if (!read_mappings(injector, tid) || !locate_sigreturn(injector))
        return false;
    const struct registers *registers = &thread->stopped.registers;
    struct stack_range ranges[2];
    stack_ranges(registers->value[REGISTER_SP], registers->thread_pointer,
                 injector->space.main_stack_top, tid == injector->pid, ranges);
    auto_free uint8_t *bytes = xmalloc(ranges[0].size);
    struct snapshot snapshot = {*registers, .stacks = {{ranges[0].start, ranges[0].size, bytes}}};
    struct native_stack stack = {0};
    memory_read_sparse(memory_of(tid), ranges[0].start, bytes, ranges[0].size);
    native_unwind(&injector->space, &snapshot, &stack);
    bool safe = is_safe(injector, &thread->stopped.call, &stack);
    vector_deinit(&stack.frames);
    return safe;
}

static bool is_worth_stopping(pid_t tid, bool *is_asleep)
{
    struct sleeper sleeper;
    *is_asleep = sleeper_find(tid, &sleeper);
    return !*is_asleep || ((sleeper.is_hidden || can_be_repeated(sleeper.call.number)) &&
                           sleeper_may_be_stopped(&sleeper, true));
}

/* Another pyweft may have the thread for a moment, and be gone when /proc is asked. */
static struct error *note_refusal(struct injector *injector, pid_t tid)
{
    uint64_t now_ns = clock_now();
    if (!injector->refused_since_ns)
        injector->refused_since_ns = now_ns;
    bool lasts = now_ns - injector->refused_since_ns > REFUSAL_PATIENCE_NS;
    return lasts ? refusal_error(injector->pid, tid) : NULL;
}

static struct error *try_thread(struct injector *injector, pid_t tid, struct map *retries,
                                bool *is_found)
{
    bool is_asleep = false;
    if (!is_worth_stopping(tid, &is_asleep) ||
        (is_asleep && clock_now() < map_get(retries, (uint64_t)tid)))
        return NULL;
    struct tracee *thread = stop_thread(&injector->process, tid);
    bool is_refused = !thread && errno == EPERM,
         is_group_stopped = thread && thread->is_group_stopped;
    *is_found =
        thread && !thread->signal && !is_group_stopped && is_at_safe_point(injector, thread);
    if (*is_found) {
        injector->tid = tid;
        return NULL;
    }
    stop_release(&injector->process);
    if (is_refused)
        return note_refusal(injector, tid);
    injector->refused_since_ns = 0;
    if (is_asleep)
        map_put(retries, (uint64_t)tid, clock_now() + SLEEPER_RETRY_NS);
    if (is_group_stopped)
        return error_cure(error_new("process %d is stopped", injector->pid),
                          "continue it with 'kill -CONT %d'", injector->pid);
    return NULL;
}

struct error *injector_stop(struct injector *injector, uint64_t patience_ns)
{
    cleanup(map_deinit) struct map retries = {0};
    injector->process.pid = injector->pid;
    injector->refused_since_ns = 0;
    for (uint64_t end_ns = clock_now() + patience_ns; clock_now() < end_ns; usleep(RETRY_US)) {
        cleanup(pid_list_deinit) pid_list threads = {0};
        TRY(procfs_check_running(injector->pid));
        procfs_threads(injector->pid, &threads);
        bool has_last = false, is_found = false;
        vector_for_each(tid, &threads)
            has_last |= *tid == injector->tid;
        vector_for_each(tid, &threads) {
            if (!has_last || *tid == injector->tid)
                TRY(try_thread(injector, *tid, &retries, &is_found));
            if (is_found)
                return NULL;
        }
    }
    if (injector->refused_since_ns)
        return refusal_error(injector->pid, injector->pid);
    return error_cure(
        error_new(
            "no thread of process %d came to a point where it could safely load the agent in %g s",
            injector->pid, (double)patience_ns / NS_PER_S),
        "see where they are with 'pyweft dump -p %d', and try again", injector->pid);
}

static bool set_up_call(struct injector *injector, uint64_t function, const char *text,
                        uint64_t number)
{
    struct injected_call call = {function, locate_sigreturn(injector), text, number,
                                 injector->expects_interruption};
    struct tracee *thread = injector->process.threads.data;
    if (arch_settles_calls_early) { /* the signal frame then has the call wound back */
        tracee_restart_call(thread, false, 0);
        tracee_read(thread);
    }
    sleeper_deduct_wait(&thread->sleeper, &thread->stopped);
    return arch_inject_call(injector->tid, &thread->stopped, &call);
}

struct error *injector_call(struct injector *injector, uint64_t function, const char *text,
                            uint64_t number)
{
    if (!set_up_call(injector, function, text, number))
        return error_cure(error_errno(errno, "cannot have thread %d call the agent", injector->tid),
                          "try again");
    stop_release(&injector->process);
    return NULL;
}

/* Unlike a breakpoint or a single step, stops at system calls end with the tracer. */
uint64_t injector_call_and_hold(struct injector *injector, uint64_t function)
{
    struct tracee *thread = injector->process.threads.data;
    if (!set_up_call(injector, function, "", 0))
        return 0;
    int status;
    for (uint64_t end_ns = clock_now() + RETURN_PATIENCE_NS;
         ptrace(PTRACE_SYSCALL, thread->tid, NULL, NULL) == 0 &&
         wait_for_stop(thread->tid, end_ns, &status) &&
         tracee_on_stop(thread, status) == STOP_IN_CALL && tracee_read(thread);) {
        if (thread->stopped.registers.value[REGISTER_PC] - locate_sigreturn(injector) <=
            SIGRETURN_SIZE_LIMIT)
            return thread->stopped.registers.value[REGISTER_SP];
    }
    return 0;
}
