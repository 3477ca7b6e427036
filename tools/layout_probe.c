/*
 * Prints the layout of the CPython whose headers it is compiled against; gen_layouts.py runs it.
 * Each line is "FIELD VALUE", or "FIELD VALUE POSITION" for a field that the interpreter also
 * publishes at that byte position of its _Py_DebugOffsets. A field of `struct object_layout` begins
 * with "objects.", and one of `struct heap_layout` with "heap.".
 */
#define Py_BUILD_CORE 1
#include <Python.h>
#include <frameobject.h>
#include <internal/pycore_pystate.h>
#include <stddef.h>

#define MINOR PY_MINOR_VERSION

#if MINOR >= 9
#include <internal/pycore_interp.h>
#include <internal/pycore_runtime.h>
#endif
#if MINOR >= 14
#include <internal/pycore_frame.h>
#include <internal/pycore_interpframe_structs.h>
#elif MINOR >= 11
#include <internal/pycore_frame.h>
#endif

#if MINOR >= 11
#include <internal/pycore_dict.h>
#include <internal/pycore_object.h>
#endif

#if MINOR >= 13
#include <internal/pycore_mimalloc.h>
#endif

#ifdef Py_GIL_DISABLED
#define FREE_THREADED 1
#else
#define FREE_THREADED 0
#endif

#define VALUE(name, value) printf(#name " %zu\n", (size_t)(value))
#define FIELD(name, type, member) VALUE(name, offsetof(type, member))

#if MINOR >= 13
#define PUBLISHED_VALUE(name, value, entry)                                                        \
    printf(#name " %zu %zu\n", (size_t)(value), offsetof(_Py_DebugOffsets, entry))
#else
#define PUBLISHED_VALUE(name, value, entry) VALUE(name, value)
#endif
#define PUBLISHED(name, type, member, entry) PUBLISHED_VALUE(name, offsetof(type, member), entry)

/* The position of a bit field of a string's state. */
#define STATE_BIT(name, member)                                                                    \
    do {                                                                                           \
        PyASCIIObject string;                                                                      \
        uint32_t state;                                                                            \
        memset(&string, 0, sizeof string);                                                         \
        string.state.member = 1;                                                                   \
        memcpy(&state, &string.state, sizeof state);                                               \
        VALUE(name, __builtin_ctz(state));                                                         \
    } while (0)

static void print_runtime(void)
{
    PUBLISHED(runtime_interpreters, _PyRuntimeState, interpreters.head,
              runtime_state.interpreters_head);
    PUBLISHED(interpreter_next, PyInterpreterState, next, interpreter_state.next);
#if MINOR >= 11
    PUBLISHED(interpreter_threads, PyInterpreterState, threads.head,
              interpreter_state.threads_head);
#else
    FIELD(interpreter_threads, PyInterpreterState, tstate_head);
#endif
#if MINOR >= 12
    PUBLISHED(interpreter_gil, PyInterpreterState, ceval.gil, interpreter_state.ceval_gil);
#else
    FIELD(runtime_gil, _PyRuntimeState, ceval.gil);
#endif
    FIELD(gil_holder, struct _gil_runtime_state, last_holder);
    FIELD(gil_locked, struct _gil_runtime_state, locked);
    VALUE(gil_size, sizeof(struct _gil_runtime_state));
}

static void print_thread(void)
{
    PUBLISHED(thread_next, PyThreadState, next, thread_state.next);
    PUBLISHED(thread_interpreter, PyThreadState, interp, thread_state.interp);
    PUBLISHED(thread_pthread, PyThreadState, thread_id, thread_state.thread_id);
    FIELD(thread_serial, PyThreadState, id);
#if MINOR >= 11
    PUBLISHED(thread_native_id, PyThreadState, native_thread_id, thread_state.native_thread_id);
#endif
#if MINOR >= 13
    PUBLISHED(thread_frame, PyThreadState, current_frame, thread_state.current_frame);
#elif MINOR <= 10
    FIELD(thread_frame, PyThreadState, frame);
#endif
#if MINOR >= 10 && MINOR <= 12
    FIELD(thread_cframe, PyThreadState, cframe);
    FIELD(thread_root_cframe, PyThreadState, root_cframe);
#if MINOR == 10
    FIELD(cframe_previous, CFrame, previous);
#else
    FIELD(cframe_previous, _PyCFrame, previous);
    FIELD(cframe_frame, _PyCFrame, current_frame);
#endif
#endif
#if MINOR >= 15
    PUBLISHED(thread_base_frame, PyThreadState, base_frame, thread_state.base_frame);
#endif
#if FREE_THREADED
    FIELD(thread_attached, PyThreadState, state);
#endif
}

static void print_frame(void)
{
#if MINOR >= 11
    PUBLISHED(frame_previous, _PyInterpreterFrame, previous, interpreter_frame.previous);
    PUBLISHED(frame_owner, _PyInterpreterFrame, owner, interpreter_frame.owner);
#if MINOR >= 13
    PUBLISHED(frame_code, _PyInterpreterFrame, f_executable, interpreter_frame.executable);
    PUBLISHED(frame_instruction, _PyInterpreterFrame, instr_ptr, interpreter_frame.instr_ptr);
#else
    FIELD(frame_code, _PyInterpreterFrame, f_code);
    FIELD(frame_instruction, _PyInterpreterFrame, prev_instr);
#endif
#if MINOR >= 14 && FREE_THREADED
    PUBLISHED(frame_tlbc_index, _PyInterpreterFrame, tlbc_index, interpreter_frame.tlbc_index);
#endif
#else
    FIELD(frame_previous, PyFrameObject, f_back);
    FIELD(frame_code, PyFrameObject, f_code);
    FIELD(frame_instruction, PyFrameObject, f_lasti);
#if MINOR == 10
    FIELD(frame_state, PyFrameObject, f_state);
    VALUE(frame_state_executing, FRAME_EXECUTING);
#else
    FIELD(frame_state, PyFrameObject, f_executing);
    VALUE(frame_state_executing, 1);
#endif
#endif
}

static void print_code(void)
{
    PUBLISHED(code_file, PyCodeObject, co_filename, code_object.filename);
    PUBLISHED(code_first_line, PyCodeObject, co_firstlineno, code_object.firstlineno);
#if MINOR >= 10
    PUBLISHED(code_lines, PyCodeObject, co_linetable, code_object.linetable);
#else
    FIELD(code_lines, PyCodeObject, co_lnotab);
#endif
#if MINOR >= 11
    PUBLISHED(code_name, PyCodeObject, co_qualname, code_object.qualname);
    PUBLISHED(code_bytecode, PyCodeObject, co_code_adaptive, code_object.co_code_adaptive);
    PUBLISHED(code_units, PyVarObject, ob_size, tuple_object.ob_size);
    FIELD(code_first_traceable, PyCodeObject, _co_firsttraceable);
#else
    FIELD(code_name, PyCodeObject, co_name);
#endif
#if MINOR >= 12
    FIELD(code_version, PyCodeObject, co_version);
#endif
#if MINOR >= 14 && FREE_THREADED
    PUBLISHED(code_tlbc, PyCodeObject, co_tlbc, code_object.co_tlbc);
#endif
}

static void print_strings(void)
{
    PUBLISHED(string_length, PyASCIIObject, length, unicode_object.length);
    PUBLISHED(string_state, PyASCIIObject, state, unicode_object.state);
    PUBLISHED_VALUE(string_ascii_data, sizeof(PyASCIIObject), unicode_object.asciiobject_size);
    VALUE(string_compact_data, sizeof(PyCompactUnicodeObject));
    FIELD(string_hash, PyASCIIObject, hash);
    FIELD(string_pointer, PyUnicodeObject, data);
    STATE_BIT(string_kind_bit, kind);
    STATE_BIT(string_compact_bit, compact);
    STATE_BIT(string_ascii_bit, ascii);
    PUBLISHED(bytes_size, PyVarObject, ob_size, bytes_object.ob_size);
    PUBLISHED(bytes_data, PyBytesObject, ob_sval, bytes_object.ob_sval);
}

static void print_collector(void)
{
#if MINOR >= 9
    PUBLISHED(interpreter_gc, PyInterpreterState, gc, interpreter_state.gc);
#else
    FIELD(runtime_gc, _PyRuntimeState, gc);
#endif
    PUBLISHED(gc_collecting, struct _gc_runtime_state, collecting, gc.collecting);
#if MINOR >= 14 /* the generations come right before this one, under names that vary */
    VALUE(gc_count, offsetof(struct _gc_runtime_state, permanent_generation.count) -
                        3 * sizeof(struct gc_generation));
#else
    FIELD(gc_count, struct _gc_runtime_state, generations[0].count);
#endif
    FIELD(gc_stats, struct _gc_runtime_state, generation_stats);
#if MINOR >= 15
    FIELD(gc_stats_serial, struct gc_stats, old[1].index); /* moves on at each full collection */
#endif
}

static void print_recursion(void)
{
#if MINOR <= 10
    FIELD(thread_recursion, PyThreadState, recursion_depth);
#elif MINOR == 11
    FIELD(thread_recursion, PyThreadState, recursion_remaining);
    _Static_assert(offsetof(PyThreadState, recursion_limit) ==
                       offsetof(PyThreadState, recursion_remaining) + sizeof(int),
                   "the limit comes next");
#else
    FIELD(thread_recursion, PyThreadState, py_recursion_remaining);
    _Static_assert(offsetof(PyThreadState, py_recursion_limit) ==
                       offsetof(PyThreadState, py_recursion_remaining) + sizeof(int),
                   "the limit comes next");
#endif
}

static void print_coroutines(void)
{
    FIELD(thread_context, PyThreadState, context);
    FIELD(thread_context_version, PyThreadState, context_ver);
#if MINOR <= 11
    FIELD(coroutine_code, PyCoroObject, cr_code);
#endif
#if MINOR >= 14
    PUBLISHED(coroutine_frame, PyCoroObject, cr_iframe, gen_object.gi_iframe);
    PUBLISHED(coroutine_state, PyCoroObject, cr_frame_state, gen_object.gi_frame_state);
    VALUE(coroutine_state_awaiting, (uint8_t)FRAME_SUSPENDED_YIELD_FROM);
    PUBLISHED(frame_stack_pointer, _PyInterpreterFrame, stackpointer,
              interpreter_frame.stackpointer);
#elif MINOR >= 12
    FIELD(coroutine_frame, PyCoroObject, cr_iframe);
#endif
}

static void print_types(void)
{
    FIELD(objects.type, PyObject, ob_type);
    FIELD(objects.size, PyVarObject, ob_size);
    PUBLISHED(objects.type_name, PyTypeObject, tp_name, type_object.tp_name);
    PUBLISHED(objects.type_flags, PyTypeObject, tp_flags, type_object.tp_flags);
    FIELD(objects.type_basic_size, PyTypeObject, tp_basicsize);
    FIELD(objects.type_dict_offset, PyTypeObject, tp_dictoffset);
#if MINOR >= 11
    FIELD(objects.type_cached_keys, PyHeapTypeObject, ht_cached_keys);
    VALUE(objects.managed_dict_flag, Py_TPFLAGS_MANAGED_DICT);
#endif
#if MINOR == 12
    VALUE(objects.managed_dict_before, 3 * sizeof(void *)); /* _PyObject_DictOrValuesPointer */
#elif MINOR >= 11
    VALUE(objects.managed_dict_before, -MANAGED_DICT_OFFSET);
#endif
#if MINOR == 11
    VALUE(objects.managed_values_before, 4 * sizeof(void *)); /* _PyObject_ValuesPointer */
#endif
#if MINOR >= 13
    VALUE(objects.inline_values_flag, Py_TPFLAGS_INLINE_VALUES);
#endif
#if MINOR >= 12
    FIELD(objects.int_digits, PyLongObject, long_value.ob_digit);
#else
    FIELD(objects.int_digits, PyLongObject, ob_digit);
#endif
    VALUE(objects.int_digit_bits, PyLong_SHIFT);
    FIELD(objects.float_value, PyFloatObject, ob_fval);
    FIELD(objects.cell_value, PyCellObject, ob_ref);
}

static void print_containers(void)
{
    PUBLISHED(objects.tuple_items, PyTupleObject, ob_item, tuple_object.ob_item);
    PUBLISHED(objects.list_items, PyListObject, ob_item, list_object.ob_item);
    FIELD(objects.set_used, PySetObject, used);
    FIELD(objects.set_mask, PySetObject, mask);
    FIELD(objects.set_table, PySetObject, table);
    FIELD(objects.dict_used, PyDictObject, ma_used);
    PUBLISHED(objects.dict_keys, PyDictObject, ma_keys, dict_object.ma_keys);
    PUBLISHED(objects.dict_values, PyDictObject, ma_values, dict_object.ma_values);
#if MINOR >= 11
    FIELD(objects.keys_log2_index_bytes, PyDictKeysObject, dk_log2_index_bytes);
    FIELD(objects.keys_kind, PyDictKeysObject, dk_kind);
    FIELD(objects.keys_count, PyDictKeysObject, dk_nentries);
    FIELD(objects.keys_indices, PyDictKeysObject, dk_indices);
    FIELD(objects.values_items, PyDictValues, values);
#else
    /* Objects/dict-common.h is not installed. The size and count are its second and fifth word. */
    VALUE(objects.keys_size, 1 * sizeof(void *));
    VALUE(objects.keys_count, 4 * sizeof(void *));
    VALUE(objects.keys_indices, 5 * sizeof(void *));
#endif
#if MINOR >= 13
    FIELD(objects.values_valid, PyDictValues, valid);
#endif
}

static void print_variables(void)
{
#if MINOR >= 12
    PUBLISHED(objects.interpreter_modules, PyInterpreterState, imports.modules,
              interpreter_state.imports_modules);
#else
    FIELD(objects.interpreter_modules, PyInterpreterState, modules);
#endif
    FIELD(objects.thread_tracing, PyThreadState, tracing);
    FIELD(objects.thread_hooks, PyThreadState, c_profilefunc);
#if MINOR <= 9
    FIELD(objects.thread_use_tracing, PyThreadState, use_tracing);
#endif
#if MINOR == 8
    FIELD(objects.interpreter_evaluator, PyInterpreterState, eval_frame);
#endif
    FIELD(objects.code_flags, PyCodeObject, co_flags);
    FIELD(objects.code_argument_count, PyCodeObject, co_argcount);
    FIELD(objects.code_keyword_count, PyCodeObject, co_kwonlyargcount);
#if MINOR >= 11
    PUBLISHED(objects.frame_locals, _PyInterpreterFrame, localsplus, interpreter_frame.localsplus);
    PUBLISHED(objects.code_local_names, PyCodeObject, co_localsplusnames,
              code_object.localsplusnames);
#else
    FIELD(objects.frame_locals, PyFrameObject, f_localsplus);
    FIELD(objects.code_local_names, PyCodeObject, co_varnames);
    FIELD(objects.code_cell_names, PyCodeObject, co_cellvars);
    FIELD(objects.code_free_names, PyCodeObject, co_freevars);
#endif
}

/* No heap field may depend on the size of a mutex, so that AArch64 needs no rows for them. */
static void print_heap_types(void)
{
    VALUE(heap.interpreter_size, (sizeof(PyInterpreterState) + 1023) / 1024 * 1024);
#if MINOR == 13 /* a patch release added a last field, which holds no object */
    VALUE(heap.thread_size, offsetof(PyThreadState, threading_local_sentinel) + sizeof(void *));
#else
    VALUE(heap.thread_size, sizeof(PyThreadState));
#endif
#if FREE_THREADED
    FIELD(heap.object_local_count, PyObject, ob_ref_local);
    FIELD(heap.object_shared_count, PyObject, ob_ref_shared);
    FIELD(heap.object_gc_bits, PyObject, ob_gc_bits);
#endif
    VALUE(heap.static_type_size, sizeof(PyTypeObject));
    VALUE(heap.heap_type_size, sizeof(PyHeapTypeObject));
#if MINOR >= 12
    VALUE(heap.preheader_flags, Py_TPFLAGS_PREHEADER);
#elif MINOR == 11
    VALUE(heap.preheader_flags, Py_TPFLAGS_MANAGED_DICT);
#endif
    FIELD(heap.type_item_size, PyTypeObject, tp_itemsize);
    FIELD(heap.type_weak_list_offset, PyTypeObject, tp_weaklistoffset);
    FIELD(heap.type_members, PyTypeObject, tp_members);
    FIELD(heap.type_dict, PyTypeObject, tp_dict);
    FIELD(heap.type_base, PyTypeObject, tp_base);
    FIELD(heap.type_bases, PyTypeObject, tp_bases);
    FIELD(heap.type_mro, PyTypeObject, tp_mro);
    FIELD(heap.type_subclasses, PyTypeObject, tp_subclasses);
    FIELD(heap.type_short_name, PyHeapTypeObject, ht_name);
    FIELD(heap.type_qualified_name, PyHeapTypeObject, ht_qualname);
    FIELD(heap.type_slots, PyHeapTypeObject, ht_slots);
#if MINOR >= 9
    FIELD(heap.type_module, PyHeapTypeObject, ht_module);
#endif
}

static void print_heap_objects(void)
{
    VALUE(heap.string_size, sizeof(PyUnicodeObject));
    FIELD(heap.string_utf8, PyCompactUnicodeObject, utf8);
    FIELD(heap.string_utf8_length, PyCompactUnicodeObject, utf8_length);
#if MINOR <= 11
    FIELD(heap.string_wide, PyASCIIObject, wstr);
    FIELD(heap.string_wide_length, PyCompactUnicodeObject, wstr_length);
#endif
    FIELD(heap.list_allocated, PyListObject, allocated);
    FIELD(heap.set_small_table, PySetObject, smalltable);
#if MINOR >= 11
    FIELD(heap.keys_log2_size, PyDictKeysObject, dk_log2_size);
    FIELD(heap.keys_usable, PyDictKeysObject, dk_usable);
#endif
    FIELD(heap.bytearray_allocated, PyByteArrayObject, ob_alloc);
#if MINOR >= 15
    FIELD(heap.bytearray_storage, PyByteArrayObject, ob_bytes_object);
#endif
    FIELD(heap.function_code, PyFunctionObject, func_code);
    FIELD(heap.function_defaults, PyFunctionObject, func_defaults);
    FIELD(heap.function_keyword_defaults, PyFunctionObject, func_kwdefaults);
    FIELD(heap.function_annotations, PyFunctionObject, func_annotations);
    FIELD(heap.function_name, PyFunctionObject, func_name);
    FIELD(heap.function_qualified_name, PyFunctionObject, func_qualname);
    FIELD(heap.builtin_self, PyCFunctionObject, m_self);
    FIELD(heap.code_stack_size, PyCodeObject, co_stacksize);
    FIELD(heap.exception_args, PyBaseExceptionObject, args);
    FIELD(heap.exception_traceback, PyBaseExceptionObject, traceback);
    FIELD(heap.exception_context, PyBaseExceptionObject, context);
    FIELD(heap.exception_cause, PyBaseExceptionObject, cause);
    FIELD(heap.traceback_next, PyTracebackObject, tb_next);
    FIELD(heap.weak_reference_callback, PyWeakReference, wr_callback);
}

static void print_heap_frames(void)
{
#if MINOR >= 14
    FIELD(heap.frame_function, _PyInterpreterFrame, f_funcobj);
    FIELD(heap.frame_stack_top, _PyInterpreterFrame, stackpointer);
#elif MINOR >= 12
    FIELD(heap.frame_function, _PyInterpreterFrame, f_funcobj);
    FIELD(heap.frame_stack_top, _PyInterpreterFrame, stacktop);
#elif MINOR == 11
    FIELD(heap.frame_function, _PyInterpreterFrame, f_func);
    FIELD(heap.frame_stack_top, _PyInterpreterFrame, stacktop);
#elif MINOR == 10
    FIELD(heap.frame_stack_top, PyFrameObject, f_stackdepth);
#else
    FIELD(heap.frame_stack_top, PyFrameObject, f_stacktop);
#endif
    FIELD(heap.frame_object_back, PyFrameObject, f_back);
    FIELD(heap.frame_object_trace, PyFrameObject, f_trace);
#if MINOR >= 11
    FIELD(heap.frame_namespace, _PyInterpreterFrame, f_locals);
    FIELD(heap.frame_object, _PyInterpreterFrame, frame_obj);
    FIELD(heap.frame_object_frame, PyFrameObject, f_frame);
    FIELD(heap.frame_object_data, PyFrameObject, _f_frame_data);
    FIELD(heap.generator_frame, PyGenObject, gi_iframe);
    FIELD(heap.generator_state, PyGenObject, gi_frame_state);
    VALUE(heap.generator_executing, (uint8_t)FRAME_EXECUTING);
#else
    FIELD(heap.frame_globals, PyFrameObject, f_globals);
    FIELD(heap.frame_builtins, PyFrameObject, f_builtins);
    FIELD(heap.frame_namespace, PyFrameObject, f_locals);
    FIELD(heap.generator_frame, PyGenObject, gi_frame);
#endif
}

static void print_allocators(void)
{
    /* These are private to Objects/obmalloc.c before 3.12. */
    VALUE(heap.pool_size, MINOR >= 10 ? 16 << 10 : 4 << 10);
#if MINOR >= 13 && defined(WITH_MIMALLOC)
    FIELD(heap.segment_slice_count, mi_segment_t, segment_slices);
    FIELD(heap.segment_info_slices, mi_segment_t, segment_info_slices);
    FIELD(heap.segment_entries, mi_segment_t, slice_entries);
    FIELD(heap.segment_slices, mi_segment_t, slices);
    VALUE(heap.slice_size, sizeof(mi_slice_t));
    FIELD(heap.page_capacity, mi_page_t, capacity);
    FIELD(heap.page_block_size, mi_page_t, xblock_size);
    FIELD(heap.page_free, mi_page_t, free);
    FIELD(heap.page_local_free, mi_page_t, local_free);
    FIELD(heap.page_thread_free, mi_page_t, xthread_free);
#endif
}

int main(void)
{
    VALUE(minor, MINOR);
    VALUE(free_threaded, FREE_THREADED);
    print_runtime();
    print_thread();
    print_frame();
    print_code();
    print_strings();
    print_types();
    print_containers();
    print_variables();
    print_collector();
    print_recursion();
    print_coroutines();
    print_heap_types();
    print_heap_objects();
    print_heap_frames();
    print_allocators();
    return 0;
}
