#include "analysis/plumbing.h"

#include <fnmatch.h>

/*
 * Checked against the symbols of CPython 3.8 to 3.15. Names that look alike but do work are left
 * out on purpose: constructors (float_vectorcall, list_vectorcall), PyRun_String (the work of
 * exec), and the _PyEval_ helpers for imports, names and the GIL.
 */
static const char *const interpreter_plumbing[] = {
    /* Start-up of the process and of threads. */
    "_start", "main", "Py_BytesMain", "Py_Main", "Py_RunMain", "pymain_*", "_PyRun_AnyFile*",
    "_PyRun_SimpleFile*", "_PyRun_SimpleString*", "_PyRun_File", "PyRun_AnyFile*",
    "PyRun_SimpleFile*", "PyRun_SimpleString*", "PyRun_File*", "pyrun_file", "pyrun_simple_file",
    "run_mod", "run_eval_code_obj", "pythread_wrapper", "t_bootstrap", "thread_run",

    /* The eval loop and the ways into it. */
    "PyEval_Eval*", "_PyEval_Eval*", "_PyEval_Vector", "_TAIL_CALL_*", "_PyTier2Interpreter",
    "_PyJIT_Entry", "py_trampoline_evaluator", "function_code_fastcall", "function_call",
    "_PyFunction_Vectorcall", "_PyFunction_FastCall*", "_PyEvalFramePushAndInit*",
    "_PyEval_FrameClearAndPop", "_PyEvalFrameClearAndPop", "_PyEval_MakeFrameVector",
    "initialize_locals", "_PyFrame_Clear*", "_PyThreadState_PushFrame", "_PyThreadState_PopFrame",
    "Py_EnterRecursiveCall", "Py_LeaveRecursiveCall",

    /* Calls of any object. */
    "PyObject_Call", "PyObject_CallFunction*", "PyObject_CallMethod*", "PyObject_CallNoArgs",
    "PyObject_CallObject", "PyObject_CallOneArg", "PyObject_Vectorcall*", "PyVectorcall_*",
    "PyEval_Call*", "_PyObject_Call*", "_PyObject_FastCall*", "_PyObject_MakeTpCall",
    "_PyObject_Vectorcall*", "_PyVectorcall_*", "_Py_VectorCall*", "_Py_CheckFunctionResult",
    "_PyStack_UnpackDict*", "call_function", "do_call_core", "trace_call_function", "callmethod",
    "object_vacall",

    /* Calls of C functions, methods and types. */
    "cfunction_*", "PyCFunction_Call", "_PyCFunction_FastCall*", "_PyMethodDef_RawFastCall*",
    "_Py_BuiltinCall*", "_Py_CallBuiltinClass*", "_PyCallMethodDescriptor*", "method_call",
    "method_vectorcall*", "method_enter_call", "classmethoddescr_call", "instancemethod_call",
    "wrapper_call", "wrapperdescr_call", "wrapperdescr_raw_call", "wrap_call", "type_call",
    "tp_new_wrapper", "context_run",

    /* Calls of special methods that are written in Python. */
    "slot_*", "_Py_slot_*", "call_attribute", "call_method", "call_maybe", "call_unbound*",
    "vectorcall_method", "vectorcall_maybe", "vectorcall_unbound", "maybe_call_special_*",
    "_PyObject_MaybeCallSpecial*",

    /* Operators, exec and imports. */
    "binary_op", "binary_op1", "binary_iop", "binary_iop1", "ternary_op", "ternary_iop",
    "builtin_exec", "builtin_exec_impl", "builtin___import__*", "import_name", "_PyEval_ImportName",
    "import_find_and_load",

    /* Some of those, as the tables of a stripped interpreter name them. */
    "builtins.exec", "builtins.__import__", "type.__call__", "function.__call__", "method.__call__",
    "builtin_function_or_method.__call__", "method-wrapper.__call__", "wrapper_descriptor.__call__",
    "classmethod_descriptor.__call__", "instancemethod.__call__", "Context.run",
    "generator.__next__", "generator.send", "coroutine.send",

    /* Resuming generators and coroutines. */
    "gen_send", "gen_send_ex*", "gen_iternext", "_PyGen_Send", "PyGen_am_send", "PyIter_Send",
    "_PyIter_Send", NULL};

/*
 * Inline functions of a few instructions, which older versions had as macros: reference counts,
 * accessors, and the eval loop's bookkeeping. What they call, such as a deallocator, still shows.
 */
static const char *const inlined_plumbing[] = {
    /* Objects. */
    "Py_INCREF", "Py_XINCREF", "Py_DECREF*", "Py_XDECREF", "_Py_INCREF*", "_Py_XINCREF",
    "_Py_DECREF*", "_Py_XDECREF", "_Py_NewRef", "_Py_XNewRef", "_Py_IsImmortal", "Py_TYPE",
    "_Py_TYPE*", "Py_IS_TYPE", "_Py_IS_TYPE*", "Py_SIZE", "_Py_atomic_*", "PyCFunction_GET_*",

    /* Frames and threads. */
    "PyStackRef_*", "_PyStackRef_*", "_PyFrame_[GS]etStackPointer", "_PyFrame_GetCode",
    "_PyFrame_Stack*", "_PyFrame_Push*", "_PyFrame_Initialize*", "clear_thread_frame",
    "clear_gen_frame", "_PyThreadState_GET", "_PyThreadState_HasStackSpace",
    "_PyThreadState_P*Frame", "_PyInterpreterState_GET", "_PyErr_Occurred", "_Py_EnterRecursive*",
    "_Py_LeaveRecursive*",

    /* Instructions. */
    "check_periodics*", "read_u16", "read_u32", "read_obj", "advance_backoff_counter",
    "backoff_counter_triggers", NULL};

/* Cython's support code, which every module has its own copy of, and its adaptors for slots. */
static const char *const cython_plumbing[] = {
    "__Pyx_*", "__pyx_FusedFunction_*", "__pyx_nb_*", "__pyx_sq_*", "__pyx_mp_*", "__pyx_tp_*",
    NULL};

/* The ways from Python, or from a thread's start, to the functions of a library. */
static const char *const dispatch_plumbing[] = {
    /* functools.partial, which some builds have outside the interpreter. */
    "partial_call", "partial_vectorcall*", "partial.__call__",

    /* pybind11 and nanobind. */
    "pybind11::cpp_function::*", "pybind11::detail::argument_loader<*", "pybind11_meta_call",
    "nanobind::detail::func_create<*", "nanobind::detail::nb_*_vectorcall*",

    /* LLVM's and Intel's OpenMP. */
    "__kmp_launch_*", "__kmp_invoke_*", "__kmp_fork_call", "__kmp_GOMP_microtask_wrapper", NULL};

/*
 * What hands out memory for any purpose. A function that makes one kind of thing, such as
 * PyUnicode_New, is left out, since its name says what the bytes are.
 */
static const char *const allocators[] = {
    /* Python's three domains, with their debug hooks and tracemalloc's. */
    "PyMem_*alloc", "PyObject_[MCR]*alloc", "_PyMem_*[Aa]lloc*", "_PyObject_[MCR]*alloc",
    "_PyObject_*allocWithType", "_PyObject_VirtualAlloc", "_PyObject_Arena*", "tracemalloc_alloc*",
    "tracemalloc_[mcr]*alloc*",

    /* The inside of pymalloc. */
    "pymalloc_*", "allocate_from_new_pool", "new_arena", "arena_map_*",

    /* Room for an object of any type. */
    "_PyObject_New", "_PyObject_NewVar", "_PyObject_GC_New*", "_PyObject_GC_*[Aa]lloc",
    "_PyObject_GC_Resize", "PyUnstable_Object_GC_New*", "PyType_GenericAlloc",
    "_PyType_AllocNoTrack", "gc_alloc",

    /* The C library, and what replaces it. */
    "malloc", "calloc", "realloc", "reallocarray", "memalign", "posix_memalign", "aligned_alloc",
    "valloc", "pvalloc", "mmap", "mmap64", "mremap", "__libc_*alloc*", "__GI___libc_*alloc*",
    "__mmap*", "__GI___mmap*", "je_*alloc*", "tc_*alloc*", "tc_new*", "mi_*alloc*", "_mi_*alloc*",

    /* C++, Rust and NumPy. */
    "operator new*", "__rust_*alloc*", "__rdl_*alloc*", "__rustc::__r*alloc*", "PyDataMem_*NEW*",
    "default_malloc", "default_calloc", "default_realloc", "npy_alloc_cache*", "_npy_alloc_cache",
    NULL};

/* Parts of the paths of C++'s and Rust's standard libraries. */
static const char *const standard_sources[] = {"include/c++/", "library/core/src/",
                                               "library/alloc/src/", "library/std/src/"};

static const char *const libc_modules[] = {"libc.so*", "libc-[0-9]*", "libpthread[.-]*",
                                           "ld-musl-*", NULL};
static const char *const libc_start[] = {"__libc_start_*", "libc_start_main_stage2", "start_thread",
                                         NULL};
static const char *const thread_entry[] = {"clone", "clone3", "__clone*", "__GI___clone*", NULL};
static const char *const program_entry[] = {"_start", "_start_c", "_dl_start_user", NULL};

bool matches_any_glob(const char *const *globs, const char *text)
{
    for (; *globs; globs++) {
        /* Most differ in their first character. */
        if ((**globs == '*' || **globs == *text) && fnmatch(*globs, text, 0) == 0)
            return true;
    }
    return false;
}

static const char *module_name(const struct capture *capture, const struct capture_frame *frame)
{
    return path_base(capture_string(capture, capture->modules.data[frame->module].path).data);
}

bool plumbing_starts_thread(const struct capture *capture, const struct capture_frame *frame)
{
    const char *module = module_name(capture, frame);
    return matches_any_glob(libc_modules, module) || starts_with(module, "libpyweft-");
}

bool plumbing_is_loader(const struct capture *capture, const struct capture_frame *frame)
{
    const char *module = module_name(capture, frame);
    return starts_with(module, "ld-") && !matches_any_glob(libc_modules, module);
}

bool plumbing_is_allocator(const struct capture *capture, const struct capture_frame *frame)
{
    return frame->kind == FRAME_NATIVE &&
           matches_any_glob(allocators, capture_string(capture, frame->name).data);
}

static bool is_standard_source(const char *file)
{
    for (size_t i = 0; i < ARRAY_SIZE(standard_sources); i++) {
        if (strstr(file, standard_sources[i]))
            return true;
    }
    return false;
}

enum plumbing plumbing_classify(const struct capture *capture, const struct capture_frame *frame)
{
    const char *name = capture_string(capture, frame->name).data;
    if (frame->kind == FRAME_JIT && starts_with(name, "py::")) /* a trampoline of -X perf */
        return PLUMBING_ALWAYS;
    const char *file = capture_string(capture, frame->file).data;
    /* One frame of importlib's stays, to stand for the import. */
    if (frame->kind == FRAME_PYTHON && starts_with(file, "<frozen importlib._bootstrap") &&
        strcmp(name, "_find_and_load") != 0)
        return PLUMBING_ALWAYS;
    if (frame->kind != FRAME_NATIVE)
        return PLUMBING_NONE;
    const char *module = module_name(capture, frame);
    bool unnamed = frame->flags & FRAME_UNNAMED;

    if ((frame->flags & FRAME_EVAL) || matches_any_glob(cython_plumbing, name) ||
        matches_any_glob(dispatch_plumbing, name))
        return PLUMBING_ALWAYS;
    /* Where no Python frames stand for the eval loop, its time must not go to its caller. */
    if (strcmp(name, "_PyEval_EvalFrameDefault") == 0 && !capture_has_calls(capture))
        return PLUMBING_NONE;
    bool inlined = frame->flags & FRAME_INLINED;
    if (inlined && is_standard_source(file))
        return PLUMBING_ALWAYS;
    /* Python.h puts some of the interpreter's functions into extensions. */
    bool is_pythons = frame_in_interpreter(capture, frame) ||
                      (inlined && (starts_with(name, "Py") || starts_with(name, "_Py")));
    if (is_pythons && inlined && matches_any_glob(inlined_plumbing, name))
        return PLUMBING_ALWAYS;
    if (is_pythons)
        return matches_any_glob(interpreter_plumbing, name) ? PLUMBING_ALWAYS : PLUMBING_NONE;
    if (matches_any_glob(libc_modules, module)) {
        if (matches_any_glob(libc_start, name))
            return PLUMBING_ALWAYS;
        /* A stripped libc names neither start_thread nor __libc_start_call_main. */
        if (unnamed || matches_any_glob(thread_entry, name))
            return PLUMBING_AT_ROOT;
    }
    /* Before 3.12, a traced program runs each Python call inside one of these. */
    if (starts_with(module, "libpyweft-agent") && starts_with(name, "evaluate"))
        return PLUMBING_ALWAYS;
    /* The sampling agent stands between the program and a few of libc's functions. */
    if (starts_with(module, "libpyweft-sampler"))
        return PLUMBING_ALWAYS;
    /* Beside a shared libpython, the python executable is only a launcher. */
    if (starts_with(module, "python") && (unnamed || strcmp(name, "main") == 0))
        return PLUMBING_AT_ROOT;
    if (unnamed && starts_with(module, "ld-"))
        return PLUMBING_AT_ROOT;
    return matches_any_glob(program_entry, name) ? PLUMBING_AT_ROOT : PLUMBING_NONE;
}
