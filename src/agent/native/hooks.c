#include "agent/native/hooks.h"

#include <dlfcn.h>

#include "agent/native/deferred.h"
#include "agent/native/frames.h"
#include "agent/native/loader.h"
#include "agent/native/modules.h"
#include "agent/native/values.h"

/* The key of the open call of a TRACED_MUTES function, or 0. */
static agent_thread_local uintptr_t muted_key;

/* Also notices that the muting call has been left in some other way than by its return. */
abi_inline bool is_muted(uintptr_t key, const uintptr_t *slot)
{
    if (likely(!muted_key))
        return false;
    if (key < muted_key || (key == muted_key && is_thunk(*slot)))
        return true;
    muted_key = 0;
    return false;
}

abi_inline uintptr_t thunk_of_slot(const uintptr_t *slot)
{
    return is_thunk(*slot) ? *slot : thunk_for(*slot);
}

/* Whether the filters drop the call, and would treat its callees the same without it. */
abi_inline bool is_filtered_out(const struct agent_thread *thread,
                                const struct planned_function *function)
{
    if (likely(!(agent.settings.options & TRACE_FILTERED)))
        return false;
    call_scope outer = thread->top->scope;
    return call_filter_enter(&agent.settings.filter, outer, function->marks) ==
           (outer & (CALL_SCOPE_LEVELS | CALL_SCOPE_NEVER));
}

/* The call goes on in the function's other part, which a recursive call would enter anew. */
abi_inline bool continues_call(struct agent_thread *thread, const struct planned_function *function)
{
    if (likely(!function->owner) || thread->top->function.id != function->owner)
        return false;
    thread->top->function.id = function->id;
    return true;
}

static void count_untraceable(struct agent_thread *thread)
{
    static bool has_warned;
    if (!has_warned) {
        agent_note(thread, "native functions were called from more places than the agent has room "
                           "for, so some calls are lost; trace fewer with -P and -U");
    }
    has_warned = true;
    ring_count_loss(thread, trace_ticks(), false);
}

abi_inline void open_call(struct agent_thread *thread, const struct planned_function *function,
                          uintptr_t *slot, const struct hook_registers *registers)
{
    uintptr_t key = arch_call_key(slot);
    if (unlikely(is_thunk(*slot))) {
        if (!frames_prepare_tail_call(thread, function, slot))
            return;
    } else if (unlikely(!frames_are_current(thread, key))) {
        frames_close_dead(thread, key, false);
    }
    if (is_filtered_out(thread, function) || continues_call(thread, function))
        return;
    uintptr_t thunk = thunk_of_slot(slot);
    if (unlikely(!thunk)) {
        count_untraceable(thread);
        return;
    }
    struct agent_frame *frame =
        agent_enter(thread, core_function(function), FRAME_OF_NATIVE, key, trace_ticks());
    if (unlikely(!frame))
        return;
    frame->spare = *slot = thunk;
    if (unlikely(function->flags & TRACED_VALUES))
        native_copy_arguments(thread, function, slot, registers);
}

static void enter_unheld(const struct planned_function *function, uintptr_t *slot)
{
    uintptr_t thunk = thunk_of_slot(slot);
    bool loops = (function->flags & TRACED_LOOPS) && thunk == *slot;
    if (thunk && !loops && deferred_enter(function, arch_call_key(slot), thunk))
        *slot = thunk;
}

abi_inline void enter(const struct planned_function *function, uintptr_t *slot,
                      const struct hook_registers *registers)
{
    if (is_muted(arch_call_key(slot), slot))
        return;
    struct agent_thread *thread = native_hold();
    if (unlikely(!thread)) {
        if (deferred_is_possible())
            enter_unheld(function, slot);
        return;
    }
    if (unlikely(function->flags & TRACED_MUTES)) {
        uintptr_t thunk = thread->is_quiet ? 0 : thunk_of_slot(slot);
        if (thunk) {
            *slot = thunk;
            muted_key = arch_call_key(slot);
        }
    } else if (likely(!thread->is_quiet)) {
        open_call(thread, function, slot, registers);
    }
    native_release(thread);
}

/* If traced calls have led here by tail calls, they end, and the slot gets its address back. */
static void end_tail_call(uintptr_t *slot)
{
    if (!is_thunk(*slot))
        return;
    *slot = thunk_return_address(*slot);
    native_on_return(slot, NULL);
}

void native_on_patch(uintptr_t stub, uintptr_t *slot, const struct hook_registers *registers)
{
    const struct stub_block *block = (const struct stub_block *)(stub & -sizeof *block);
    if (unlikely(block->function.flags & TRACED_GUARDS))
        end_tail_call(slot);
    else
        enter(&block->function, slot, registers);
}

/* The function around `pc`, if a compiler's hook in it is to do anything. */
abi_inline const struct planned_function *function_at(uintptr_t pc)
{
    const struct hooked_function *found =
        __atomic_load_n(native_function_cache_entry(pc), __ATOMIC_ACQUIRE);
    if (unlikely(!found || pc - found->start >= found->size)) {
        native_start_early();
        found = native_function_find_slowly(pc);
    }
    return found && (found->function.id || found->function.flags) ? &found->function : NULL;
}

/* Of a function that function_at has given. */
abi_inline uint32_t frame_base_of(const struct planned_function *function)
{
    const char *hooked = (const char *)function - offsetof(struct hooked_function, function);
    return ((const struct hooked_function *)hooked)->frame_base;
}

void native_on_mcount(uintptr_t pc, uintptr_t *slot, struct hook_registers *registers)
{
    const struct planned_function *function = function_at(pc);
    if (!function)
        return;
    slot = slot ? slot : arch_mcount_slot(registers, frame_base_of(function));
    if (unlikely(!slot))
        return;
    enter(function, slot, registers);
    arch_mcount_done(registers, frame_base_of(function));
}

void native_on_return(uintptr_t *slot, const struct hook_registers *registers)
{
    if (unlikely(arch_call_key(slot) == muted_key))
        muted_key = 0;
    struct agent_thread *thread = native_hold();
    if (unlikely(!thread)) {
        deferred_exit(arch_call_key(slot));
        return;
    }
    const struct agent_frame *top = thread->top;
    if (likely(frame_returns_by(top, slot) && top[-1].key != top->key && !top->function.flags))
        agent_exit(thread, trace_ticks());
    else
        frames_return(thread, slot, registers, trace_ticks());
    native_release(thread);
}

static void *loader_functions[3];

/* ctypes asks libc itself for a function, which would pass the sandbox's wrappers by. */
static void *find_wrapped_symbol(void *handle, const char *name)
{
    return sandbox_wrapper_of(((void *(*)(void *, const char *))loader_functions[0])(handle, name));
}

/* After a tail call they would take the agent for their caller. So the traced call ends here. */
void *native_before_loader(void *handle, const char *name, uintptr_t *slot, unsigned number)
{
    static const char *const names[] = {"dlsym", "dlopen", "dlmopen"};
    end_tail_call(slot);
    if (!loader_functions[number]) {
        void *(*find)(void *, const char *) = dlvsym(RTLD_NEXT, "dlsym", DLSYM_VERSION);
        loader_functions[number] = find(RTLD_NEXT, names[number]);
    }
    bool is_wrapped = number == 0 && handle != RTLD_NEXT && handle != RTLD_DEFAULT &&
                      (agent_text_is(name, "prctl") || agent_text_is(name, "syscall"));
    return is_wrapped ? (void *)find_wrapped_symbol : loader_functions[number];
}

/* NOLINTBEGIN(readability-redundant-declaration) */
agent_export void __cyg_profile_func_enter(void *address, void *return_address);
agent_export void __cyg_profile_func_exit(void *address, void *return_address);
/* NOLINTEND(readability-redundant-declaration) */

void __cyg_profile_func_enter(void *address, void *return_address)
{
    (void)return_address;
    const struct planned_function *function = function_at((uintptr_t)address);
    const uintptr_t *sp = __builtin_dwarf_cfa();
    uintptr_t key = (uintptr_t)sp, pc = (uintptr_t)__builtin_return_address(0);
    if (!function || !function->id || is_muted((uintptr_t)sp, sp))
        return;
    struct agent_thread *thread = native_hold();
    if (unlikely(!thread)) {
        if (deferred_is_possible())
            deferred_enter(function, key, pc);
        return;
    }
    if (unlikely(!frames_are_current(thread, key)))
        frames_prepare_instrumented(thread, key, pc);
    struct trace_function bare = {function->id, function->marks, 0};
    struct agent_frame *frame = agent_enter(thread, bare, FRAME_OF_NATIVE, key, trace_ticks());
    if (likely(frame))
        frame->spare = pc;
    native_release(thread);
}

void __cyg_profile_func_exit(void *address, void *return_address)
{
    const struct planned_function *function = function_at((uintptr_t)address);
    const uintptr_t *sp = __builtin_dwarf_cfa();
    if (!function || !function->id || is_muted((uintptr_t)sp, sp))
        return;
    struct agent_thread *thread = native_hold();
    if (unlikely(!thread)) {
        deferred_exit((uintptr_t)sp);
        return;
    }
    bool is_tail = __builtin_return_address(0) == return_address;
    const struct agent_frame *top = thread->top;
    if (likely(!is_tail && top->key == (uintptr_t)sp && top->function.id == function->id))
        agent_exit(thread, trace_ticks());
    else
        frames_leave_instrumented(thread, function->id, (uintptr_t)sp, is_tail, trace_ticks());
    native_release(thread);
}
