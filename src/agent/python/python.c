#include "agent/python/python.h"

#include <dlfcn.h>
#include <string.h>

#include "agent/ring.h"

struct python python;

_Static_assert(offsetof(struct type_body, mro) == 344 - 16, "as in PyTypeObject");

enum {
    EVERY = 0,
    ANY = 99
};

#define SYMBOL(member, name, first, last)                                                          \
    {                                                                                              \
        name, offsetof(struct python_api, member), first, last                                     \
    }

/* With the minor versions that must have each. */
static const struct symbol {
    const char *name;
    uint16_t offset;
    uint8_t first, last;
} symbols[] = {
    SYMBOL(runtime, "_PyRuntime", EVERY, ANY),
    SYMBOL(none, "_Py_NoneStruct", EVERY, ANY),
    SYMBOL(true_object, "_Py_TrueStruct", EVERY, ANY),
    SYMBOL(false_object, "_Py_FalseStruct", EVERY, ANY),
    SYMBOL(ellipsis, "_Py_EllipsisObject", EVERY, ANY),
    SYMBOL(type_type, "PyType_Type", EVERY, ANY),
    SYMBOL(function_type, "PyFunction_Type", EVERY, ANY),
    SYMBOL(builtin_type, "PyCFunction_Type", EVERY, ANY),
    SYMBOL(builtin_method_type, "PyCMethod_Type", 9, ANY),
    SYMBOL(descriptor_type, "PyMethodDescr_Type", EVERY, ANY),
    SYMBOL(method_type, "PyMethod_Type", EVERY, ANY),
    SYMBOL(instance_method_type, "PyInstanceMethod_Type", EVERY, ANY),
    SYMBOL(module_type, "PyModule_Type", EVERY, ANY),
    SYMBOL(property_type, "PyProperty_Type", EVERY, ANY),
    SYMBOL(int_type, "PyLong_Type", EVERY, ANY),
    SYMBOL(float_type, "PyFloat_Type", EVERY, ANY),
    SYMBOL(str_type, "PyUnicode_Type", EVERY, ANY),
    SYMBOL(bytes_type, "PyBytes_Type", EVERY, ANY),
    SYMBOL(tuple_type, "PyTuple_Type", EVERY, ANY),
    SYMBOL(list_type, "PyList_Type", EVERY, ANY),
    SYMBOL(dict_type, "PyDict_Type", EVERY, ANY),
    SYMBOL(cell_type, "PyCell_Type", EVERY, ANY),
    SYMBOL(code_type, "PyCode_Type", EVERY, ANY),
    SYMBOL(object_type, "PyBaseObject_Type", EVERY, ANY),
    SYMBOL(static_method_type, "PyStaticMethod_Type", EVERY, ANY),
    SYMBOL(keyboard_interrupt, "PyExc_KeyboardInterrupt", EVERY, ANY),
    SYMBOL(base_exception, "PyExc_BaseException", EVERY, ANY),
    SYMBOL(is_initialized, "Py_IsInitialized", EVERY, ANY),
    SYMBOL(at_exit, "Py_AtExit", EVERY, ANY),
    SYMBOL(add_audit_hook, "PySys_AddAuditHook", EVERY, ANY),
    SYMBOL(get_allocator, "PyMem_GetAllocator", EVERY, ANY),
    SYMBOL(set_allocator, "PyMem_SetAllocator", EVERY, ANY),
    SYMBOL(raw_malloc, "PyMem_RawMalloc", EVERY, ANY),
    SYMBOL(thread_state, "PyThreadState_Get", EVERY, ANY),
    SYMBOL(interpreter_id, "PyInterpreterState_GetID", EVERY, ANY),
    SYMBOL(sys_object, "PySys_GetObject", EVERY, ANY),
    SYMBOL(release, "Py_DecRef", EVERY, ANY),
    SYMBOL(retain, "Py_IncRef", EVERY, ANY),
    SYMBOL(import, "PyImport_ImportModule", EVERY, ANY),
    SYMBOL(set_attribute, "PyObject_SetAttrString", EVERY, ANY),
    SYMBOL(dict_item, "PyDict_GetItemString", EVERY, ANY),
    SYMBOL(build, "Py_BuildValue", EVERY, ANY),
    SYMBOL(call, "PyObject_Call", EVERY, ANY),
    SYMBOL(new_instance_method, "PyInstanceMethod_New", EVERY, ANY),
    SYMBOL(traceback_of, "PyException_GetTraceback", EVERY, ANY),
    SYMBOL(line_at, "PyCode_Addr2Line", EVERY, ANY),
    SYMBOL(frame_line, "PyFrame_GetLineNumber", EVERY, ANY),
    SYMBOL(set_trace, "PyEval_SetTrace", EVERY, 9),
    SYMBOL(ensure_gil, "PyGILState_Ensure", EVERY, ANY),
    SYMBOL(release_gil, "PyGILState_Release", EVERY, ANY),
    SYMBOL(save_thread, "PyEval_SaveThread", EVERY, ANY),
    SYMBOL(restore_thread, "PyEval_RestoreThread", EVERY, ANY),
    SYMBOL(clear_error, "PyErr_Clear", EVERY, ANY),
    SYMBOL(module_name, "PyModule_GetName", EVERY, ANY),
    SYMBOL(call_by_vectorcall, "PyVectorcall_Call", EVERY, ANY),
    SYMBOL(call_with, "PyObject_CallFunctionObjArgs", EVERY, ANY),
    SYMBOL(run_string, "PyRun_StringFlags", EVERY, ANY),
    SYMBOL(function_code, "PyFunction_GetCode", EVERY, ANY),
    SYMBOL(clear_dict, "PyDict_Clear", EVERY, ANY),
    SYMBOL(error_matches, "PyErr_ExceptionMatches", EVERY, ANY),
    SYMBOL(interrupt, "PyErr_SetInterrupt", EVERY, ANY),
    SYMBOL(append_string, "PyUnicode_Append", 11, 11),
    SYMBOL(current_frame_object, "PyEval_GetFrame", 11, 11),
    SYMBOL(as_long, "PyLong_AsLong", EVERY, ANY),
    SYMBOL(exception_matches, "PyErr_GivenExceptionMatches", EVERY, ANY),
    SYMBOL(get_attribute, "PyObject_GetAttrString", EVERY, ANY),
    SYMBOL(call_method, "PyObject_CallMethod", EVERY, ANY),
    SYMBOL(new_builtin, "PyCFunction_NewEx", EVERY, ANY),
    SYMBOL(intern, "PyUnicode_InternFromString", EVERY, ANY),
    SYMBOL(type_lookup, "_PyType_Lookup", 12, ANY),
    SYMBOL(generic_attribute, "_PyObject_GenericGetAttrWithDict", EVERY, ANY),
    SYMBOL(add_code_watcher, "PyCode_AddWatcher", 12, ANY),
    SYMBOL(add_pending_call, "Py_AddPendingCall", EVERY, 11),
    SYMBOL(get_evaluator, "_PyInterpreterState_GetEvalFrameFunc", 9, 11),
    SYMBOL(set_evaluator, "_PyInterpreterState_SetEvalFrameFunc", 9, 11),
};

enum {
    SYMBOL_COUNT = sizeof symbols / sizeof *symbols,
    LONGEST_NAME = 40,
};

static bool take_symbols(void *const addresses[SYMBOL_COUNT])
{
    for (size_t i = 0; i < SYMBOL_COUNT; i++) {
        const struct symbol *symbol = &symbols[i];
        if (python.layout.minor >= symbol->first && python.layout.minor <= symbol->last &&
            !(FIELD(void *, &python.api, symbol->offset) = addresses[i]))
            return false;
    }
    return true;
}

/* False if pyweft cannot read the interpreter that has this code. It then says why. */
static bool ask_layout(struct agent_thread *thread, uint64_t code)
{
    struct agent_reply reply = agent_ask(thread, ASK_INTERPRETER, &code, sizeof code);
    if (reply.size != sizeof(struct trace_interpreter))
        return false;
    const struct trace_interpreter *interpreter = reply.data;
    python.layout = interpreter->layout;
    python.objects = interpreter->objects;
    return true;
}

bool python_find_exported(struct agent_thread *thread)
{
    uint64_t code = (uintptr_t)dlsym(RTLD_DEFAULT, "Py_IsInitialized");
    bool is_found = code && ask_layout(thread, code);
    if (is_found) {
        void *addresses[SYMBOL_COUNT];
        for (size_t i = 0; i < SYMBOL_COUNT; i++)
            addresses[i] = dlsym(RTLD_DEFAULT, symbols[i].name);
        is_found = take_symbols(addresses);
        __atomic_store_n(&python.is_found, is_found, __ATOMIC_RELEASE);
    }
    dlerror(); /* or the program would find the agent's failure there */
    return is_found;
}

bool python_find_by_tables(struct agent_thread *thread, uint64_t code)
{
    char question[sizeof code + (size_t)SYMBOL_COUNT * LONGEST_NAME];
    char *end = mempcpy(question, &code, sizeof code);
    for (size_t i = 0; i < SYMBOL_COUNT; i++)
        end = stpcpy(end, symbols[i].name) + 1;
    struct agent_reply reply = agent_ask(thread, ASK_SYMBOLS, question, (size_t)(end - question));
    void *addresses[SYMBOL_COUNT];
    if (reply.size != sizeof addresses)
        return false;
    memcpy((void *)addresses, reply.data, sizeof addresses);
    if (!ask_layout(thread, code))
        return false;
    __atomic_store_n(&python.is_found, take_symbols(addresses), __ATOMIC_RELEASE);
    if (!python.is_found)
        agent_note(thread, "Python calls are not traced: the interpreter has no symbols for some "
                           "of its API; link it with --export-dynamic, or do not strip it");
    return python.is_found;
}

bool python_succeeded(void *result)
{
    if (!result)
        python.api.clear_error();
    python.api.release(result);
    return result;
}

struct python_interpreter *python_interpreter_at(const void *address)
{
    for (size_t i = 0; i < INTERPRETER_LIMIT && python.interpreters[i].address; i++) {
        if (python.interpreters[i].address == address)
            return &python.interpreters[i];
    }
    return NULL;
}

void hooks_update(void *state)
{
    const struct hooks *hooks = hooks_of(state);
    bool is_used =
        (hooks->profile || hooks->trace) && !FIELD(int, state, python.objects.thread_tracing);
    if (python.layout.minor < 10)
        FIELD(int, state, python.objects.thread_use_tracing) = is_used;
    else if (python.layout.minor == 10)
        *FIELD(int *, state, python.layout.thread_cframe) = is_used;
    else
        *FIELD(uint8_t *, state, python.layout.thread_cframe) = is_used ? UINT8_MAX : 0;
}
