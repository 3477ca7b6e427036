#include "agent/sample/allocations/allocations.h"

#include "agent/sample/allocations/builtins.h"
#include "agent/sample/allocations/native_hooks.h"
#include "agent/sample/allocations/python_hooks.h"
#include "agent/sample/allocations/redirect.h"
#include "agent/sample/allocations/sampling.h"

enum {
    /* For so many calls of malloc, each looks whether the interpreter is ready for its hooks. */
    EAGER_CHECKS = 50000,
    START_PATIENCE_MS = 100,
};

static bool is_changing; /* a thread is installing or removing hooks */
static bool is_installed, has_searched_again;
static uint32_t checks;

static bool begin_change(void)
{
    return !__atomic_exchange_n(&is_changing, true, __ATOMIC_ACQUIRE);
}

static void end_change(void)
{
    __atomic_store_n(&is_changing, false, __ATOMIC_RELEASE);
}

static bool is_wanted(void)
{
    return session_is_sampling() && session.control->allocations.is_on;
}

/* After a seccomp filter has driven the agent out, the hooks stay, and only pass calls on. */
static void remove_hooks(void)
{
    if (!is_installed || session.has_left || !begin_change())
        return;
    if (is_installed && !is_wanted()) {
        is_installed = false;
        python_hooks_remove();
        redirect_undo();
        blocks_release();
    }
    end_change();
}

static builtin_function print_statistics;
static struct builtin statistics = {"_debugmallocstats", .wrapper = print_statistics};

/* It leaves out pymalloc's statistics unless it finds pymalloc in place. */
static void *print_statistics(void *module, void *unused)
{
    if (!begin_change())
        return statistics.original(module, unused);
    python_hooks_hide(true);
    void *result = statistics.original(module, unused);
    python_hooks_hide(false);
    end_change();
    return result;
}

static builtin_function stop_tracemalloc;
static struct builtin tracemalloc_stop = {"stop", .wrapper = stop_tracemalloc};

/* It may drop the hooks. Under mimalloc, no call of malloc need follow that would notice. */
static void *stop_tracemalloc(void *module, void *unused)
{
    void *result = tracemalloc_stop.original(module, unused);
    allocations_check_hooks();
    return result;
}

static void find_python(void)
{
    python_hooks_find();
    builtin_wrap(&statistics);
    builtin_wrap(&tracemalloc_stop);
}

/* A program that loads its interpreter later hears of it from pyweft. */
static void care_for_python(void)
{
    const struct process_entry *process = __atomic_load_n(&session.process, __ATOMIC_ACQUIRE);
    bool is_new = !has_searched_again && python_hooks_state() == PYTHON_ABSENT && process &&
                  process->python_version;
    if ((!is_new && !python_hooks_need_care()) || !begin_change())
        return;
    has_searched_again |= is_new;
    if (is_new)
        find_python();
    python_hooks_install();
    end_change();
}

static enum upkeep upkeep(void)
{
    if (!is_wanted()) {
        remove_hooks();
        return UPKEEP_OFF;
    }
    care_for_python();
    enum python_state state = python_hooks_state();
    if (state == PYTHON_FINALIZING)
        return UPKEEP_OFF;
    if (state != PYTHON_STARTING || checks >= EAGER_CHECKS)
        return UPKEEP_ON;
    __atomic_add_fetch(&checks, 1, __ATOMIC_RELAXED);
    return UPKEEP_AGAIN;
}

void allocations_start(void)
{
    if (!is_wanted())
        return;
    for (int waited_ms = 0; !begin_change(); waited_ms++) {
        if (waited_ms == START_PATIENCE_MS)
            return;
        kernel_sleep(NS_PER_MS);
    }
    allocation_upkeep = upkeep;
    find_python();
    if (!is_installed)
        native_hooks_install();
    is_installed = true;
    python_hooks_install();
    allocation_restart();
    end_change();
}

void allocations_check_hooks(void)
{
    if (is_installed && is_wanted())
        care_for_python();
}

void allocations_forget_parent(void)
{
    is_changing = false;
    blocks_forget_parent();
    allocation_restart();
}
