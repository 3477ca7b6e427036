#include "agent/native/loader.h"

#include "agent/native/arch.h"
#include "agent/native/modules.h"
#include "agent/ring.h"

static bool has_started, is_loader_hooked;

static void update(void *thread)
{
    native_modules_update(thread);
}

static void on_loader_change(void)
{
    struct agent_thread *thread = agent_is_wanted() ? agent_hold() : NULL;
    if (!thread)
        return;
    agent_thread_call_out(thread, update, thread);
    agent_release(thread);
}

/*
 * The loader calls an empty function, for debuggers to stop in, whenever its list changes and
 * before any constructor runs. Wrapping dlopen instead would change whose search path it uses.
 */
static bool hook_loader(void)
{
    const struct native_module *loader = native_module_at(_r_debug.r_brk);
    struct patch_site site;
    if (!loader || !arch_replace_empty_function(_r_debug.r_brk, (uintptr_t)on_loader_change, &site))
        return false;
    site.address -= loader->bias;
    return native_write_sites(loader, &site, 1) == 0;
}

static void begin(struct agent_thread *thread)
{
    has_started = true;
    native_modules_update(thread);
    is_loader_hooked = is_loader_hooked || hook_loader();
    if (!is_loader_hooked && (agent.settings.options & TRACE_PATCH)) {
        agent_note(thread, "the dynamic loader cannot be watched, so native functions in libraries "
                           "that are loaded later are not traced; is a debugger attached?");
    }
}

void native_start(struct agent_thread *thread)
{
    if (!has_started)
        begin(thread);
}

void native_attach(struct agent_thread *thread)
{
    native_attaching = thread;
    native_modules_forget();
    if (agent.settings.options & TRACE_PATCH)
        begin(thread);
}

void native_catch_up(struct agent_thread *thread)
{
    if (agent.settings.options & TRACE_PATCH)
        native_modules_update(thread);
    native_attaching = NULL;
}

static void start(void *thread)
{
    native_start(thread);
}

void native_start_early(void)
{
    /* An IFUNC resolver can run before the agent has been relocated. */
    static const void *const volatile self = (const void *)&self;
    struct agent_thread *thread = !has_started && self == &self ? agent_hold() : NULL;
    if (!thread)
        return;
    agent_thread_call_out(thread, start, thread);
    agent_release(thread);
}

/*
 * A program built with -pg starts gprof's timer and writes gmon.out. With mcount taken over, that
 * file would show no calls.
 */
agent_export void __monstartup(unsigned long low, unsigned long high);
agent_export void _mcleanup(void);

void __monstartup(unsigned long low, unsigned long high)
{
    (void)low, (void)high;
}

void _mcleanup(void)
{
}
