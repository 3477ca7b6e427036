#include "trace/native/refusal.h"

#include <fnmatch.h>

#include "abi/trace/patch_thunks.h"
#include "trace/native/arch.h"

const char *refusal_text(enum refusal refusal)
{
    static const char *const texts[REFUSAL_COUNT] = {
        [REFUSAL_TOO_SHORT] = "too short for a jump, with no padding nearby",
        [REFUSAL_JUMP_INSIDE] = "a jump leads into its first bytes",
        [REFUSAL_IMMOVABLE] = "its first instructions cannot be moved",
        [REFUSAL_NOT_CALLED] = "not entered by a call",
        [REFUSAL_READS_RETURN] = "reads its own return address",
        [REFUSAL_SWITCHES_STACKS] = "unwinds or switches stacks",
        [REFUSAL_CALLS_HOOKS] = "runs the interpreter's tracing hooks",
    };
    return texts[refusal];
}

static bool matches_any(const char *const *globs, size_t count, const char *name)
{
    for (size_t i = 0; i < count; i++) {
        if (fnmatch(globs[i], name, 0) == 0)
            return true;
    }
    return false;
}

bool function_switches_stacks(const struct native_function *function)
{
    static const char *const globs[] = {
        /* Unwinders start from their own frames, and write over their own return addresses. */
        "_Unwind_*",
        "uw_*",
        "unw_getcontext",
        "__unw_getcontext",
        "__libunwind_*",
        "_U*_getcontext*",
        /* The C library, with its aliases. */
        "setjmp",
        "_setjmp",
        "sigsetjmp",
        "__sigsetjmp",
        "getcontext",
        "setcontext",
        "swapcontext",
        "__start_context",
        "vfork",
        "clone",
        "clone3",
        "__clone3",
        "__restore_rt",
        "__syscall_cancel_arch*",
        /* Split stacks, Boost.Context, greenlet, and the thunks against Spectre. */
        "__morestack*",
        "*_fcontext",
        "slp_switch*",
        "*slp_switchEv*",
        "__x86_*_thunk*",
        "__llvm_retpoline*",
    };
    return function->symbol && matches_any(globs, ARRAY_SIZE(globs), function->symbol);
}

enum refusal refusal_of_function(const struct module_code *code,
                                 const struct native_function *function)
{
    if (function_switches_stacks(function))
        return REFUSAL_SWITCHES_STACKS;
    if (function->address == code->binary->file->header.e_entry &&
        elf_file_segment(code->binary->file, PT_INTERP))
        return REFUSAL_NOT_CALLED;
    if (!arch_is_entered_by_call(code, function))
        return REFUSAL_NOT_CALLED;
    if (module_code_marks(code, function->address) & CODE_READS_RETURN)
        return REFUSAL_READS_RETURN;
    return REFUSAL_NONE;
}

/*
 * A Python call begins inside one of these and ends inside another, so recording them would break
 * the nesting. Untraced, they would not have run at all.
 */
bool function_calls_python_hooks(const char *name)
{
    static const char *const globs[] = {
        /* Up to 3.11. */
        "call_trace",
        "call_trace_protected",
        "call_exc_trace",
        "trace_function_entry",
        "trace_function_exit",
        /* From 3.12. */
        "_Py_call_instrumentation*",
        "call_instrumentation_vector*",
        "call_one_instrument",
        "do_monitor_exc",
        "monitor_unwind",
        "monitor_throw",
        "monitor_raise",
        "monitor_reraise",
        "monitor_handled",
        "monitor_stop_iteration",
        "_PyEval_MonitorRaise",
        "_Py_Instrument",
        "*instrument_lock_held",
    };
    return matches_any(globs, ARRAY_SIZE(globs), name);
}

const char *refusal_of_module(const struct elf_file *file, const char *path)
{
    GElf_Shdr header;
    if (elf_file_section(file, THUNK_SECTION, &header))
        return "is pyweft's own";
    if (starts_with(path_base(path), "ld-linux") || starts_with(path_base(path), "ld-2."))
        return "is the dynamic loader";
    if (path[0] == '[')
        return "belongs to the kernel";
    if (elf_file_section(file, ".go.buildinfo", &header) ||
        elf_file_section(file, ".note.go.buildid", &header))
        return "is written in Go, whose runtime reads its own stacks";
    if (elf_file_has_text_relocations(file))
        return "has code that the loader rewrites (build it with -fPIC)";
    return NULL;
}
