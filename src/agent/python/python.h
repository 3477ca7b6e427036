/*
 * The interpreter of this process, as the agent knows it. The agent is built without Python's
 * headers: functions are found by name, and offsets come from pyweft.
 */
#pragma once

#include "abi/trace/trace_python.h"
#include "agent/thread.h"

/* What follows the header of these public structures is the same in every supported version. */
struct method_definition { /* PyMethodDef */
    const char *name;
    void *function;
    int flags;
    const char *documentation;
};

struct builtin_body { /* PyCFunctionObject */
    struct method_definition *definition;
    void *self, *module;
};

struct descriptor_body { /* PyMethodDescrObject */
    void *type, *name, *qualified_name;
    struct method_definition *definition;
};

struct type_body { /* PyTypeObject */
    intptr_t size;
    const char *name;
    uintptr_t unused1[2];
    void (*deallocate)(void *object);
    intptr_t vectorcall_offset;
    uintptr_t unused2[4];
    void **as_number, **as_sequence;
    uintptr_t unused3[2];
    void *call;
    uintptr_t unused4[4];
    unsigned long flags;
    uintptr_t unused5[7];
    struct method_definition *methods;
    uintptr_t unused6[3];
    void *dict;
    uintptr_t unused7[9];
    void *mro;
};

enum type_flag {
    TYPE_IS_HEAP = 1 << 9,
    TYPE_HAS_VECTORCALL = 1 << 11,
    TYPE_OF_INT = 1 << 24,
    TYPE_OF_LIST = 1 << 25,
    TYPE_OF_TUPLE = 1 << 26,
    TYPE_OF_BYTES = 1 << 27,
    TYPE_OF_STR = 1 << 28,
    TYPE_OF_DICT = 1 << 29,
};
#define TYPE_OF_TYPE (1ul << 31)

enum code_flag {
    CODE_HAS_STAR = 0x4,
    CODE_HAS_TWO_STARS = 0x8,
    CODE_IS_COROUTINE = 0x80,
    CODE_IS_RESUMABLE =
        0x20 | CODE_IS_COROUTINE | 0x200, /* a generator, a coroutine, or both at once */
};

struct raw_allocator { /* PyMemAllocatorEx */
    void *context;
    void *(*allocate)(void *context, size_t size);
    void *others[3];
};

enum {
    METHOD_TAKES_TUPLE = 1 /* METH_VARARGS */
};

typedef void *vectorcall(void *self, void *const *arguments, size_t count, void *names);
#define VECTORCALL(name)                                                                           \
    void *name(__attribute__((unused)) void *self, __attribute__((unused)) void *const *arguments, \
               __attribute__((unused)) size_t count, __attribute__((unused)) void *names)
typedef int audit_hook(const char *event, void *arguments, void *context);

/* Each is named after the symbol in python.c. One that this version lacks is NULL. */
struct python_api {
    void *runtime, *none, *true_object, *false_object, *ellipsis;
    void *type_type, *function_type, *builtin_type, *builtin_method_type, *descriptor_type;
    void *method_type, *instance_method_type, *module_type, *property_type;
    void *int_type, *float_type, *str_type, *bytes_type, *tuple_type, *list_type, *dict_type;
    void *cell_type, *code_type, *object_type, *static_method_type;
    void **keyboard_interrupt, **base_exception;

    void *(*call_by_vectorcall)(void *callable, void *arguments, void *named);
    void *(*call_with)(void *callable, ...);
    void *(*run_string)(const char *source, int start, void *globals, void *locals, void *flags);
    void *(*function_code)(void *function);
    void (*clear_dict)(void *dict);
    int (*error_matches)(void *type);
    void (*interrupt)(void);
    void (*append_string)(void **left, void *right);
    void *(*current_frame_object)(void);
    int (*is_initialized)(void);
    int (*at_exit)(void (*function)(void));
    int (*add_audit_hook)(audit_hook *hook, void *context);
    void (*get_allocator)(int domain, struct raw_allocator *allocator);
    void (*set_allocator)(int domain, struct raw_allocator *allocator);
    void *(*raw_malloc)(size_t size);
    void *(*thread_state)(void);
    int64_t (*interpreter_id)(void *interpreter);
    void *(*sys_object)(const char *name);
    void (*retain)(void *object);
    void (*release)(void *object);
    void *(*import)(const char *name);
    int (*set_attribute)(void *object, const char *name, void *value);
    void *(*dict_item)(void *dict, const char *key);
    void *(*build)(const char *format, ...);
    void *(*call)(void *callable, void *arguments, void *named);
    void *(*new_instance_method)(void *function);
    void *(*traceback_of)(void *exception);
    int (*line_at)(void *code, int offset);
    int (*frame_line)(void *frame_object);
    void (*set_trace)(int (*function)(void *, void *, int, void *), void *object);
    int (*ensure_gil)(void);
    void (*release_gil)(int state);
    void *(*save_thread)(void);
    void (*restore_thread)(void *state);
    long (*as_long)(void *object);
    int (*exception_matches)(void *type, void *base);
    void (*clear_error)(void);
    void *(*get_attribute)(void *object, const char *name);
    void *(*call_method)(void *object, const char *name, const char *format, ...);
    void *(*new_builtin)(struct method_definition *definition, void *self, void *module);
    void *(*intern)(const char *text);
    void *(*type_lookup)(void *type, void *name);
    void *(*generic_attribute)(void *object, void *name, void *dict, int suppresses_error);
    const char *(*module_name)(void *module);
    int (*add_code_watcher)(int (*watcher)(int event, void *code));
    int (*add_pending_call)(int (*function)(void *), void *context);
    void *(*get_evaluator)(void *interpreter);
    void (*set_evaluator)(void *interpreter, void *evaluator);
};

/* The main interpreter, or a subinterpreter. */
struct python_interpreter {
    void *address; /* NULL in a free place */
    int64_t id;
    bool is_hooked;
    bool is_probed;                  /* it tells the probes of its forks and its end */
    void *gc_hook, *original_import; /* NULL unless those events are hooked */

    /* From 3.12. */
    int tool;
    bool is_watched; /* for code objects that are freed */
    void *qualname_string, *name_string, *module_string;

    /* Before. */
    void *evaluator;  /* the one that the agent's stands before */
    bool is_bypassed; /* the agent's is not in use */
};

enum {
    INTERPRETER_LIMIT = 256
};

struct python {
    bool is_found; /* none of the rest is valid before */
    struct python_api api;
    void *disable;                        /* sys.monitoring.DISABLE, which is static */
    struct method_definition import_hook; /* wraps importlib's function, and is not traced */
    struct python_layout layout;
    struct object_layout objects;
    struct python_interpreter interpreters[INTERPRETER_LIMIT];
};

extern struct python python;

/* Looks among the symbols that the program can see, and asks pyweft for the layout. Uses libc. */
bool python_find_exported(struct agent_thread *thread);

/* The same by the symbol tables of the module that has this code, which may be no interpreter. */
bool python_find_by_tables(struct agent_thread *thread, uint64_t code);

/* Releases the result of a call, or clears the exception if it is NULL. */
bool python_succeeded(void *result);

/* NULL if the agent has not met it. */
struct python_interpreter *python_interpreter_at(const void *address);

#define FIELD(type, structure, offset) (*(type *)((char *)(structure) + (offset)))
#define BODY(type, object) ((type *)((char *)(object) + python.objects.size))

abi_inline void *type_of(const void *object)
{
    return FIELD(void *, object, python.objects.type);
}

abi_inline struct type_body *type_body_of(const void *object)
{
    return BODY(struct type_body, type_of(object));
}

abi_inline void *interpreter_of(const void *state)
{
    return FIELD(void *, state, python.layout.thread_interpreter);
}

abi_inline struct python_interpreter *python_current_interpreter(void)
{
    return python_interpreter_at(interpreter_of(python.api.thread_state()));
}

/* The function may be patched, and its hook must not be counted as a lost call. */
abi_inline void *python_thread_state(struct agent_thread *thread)
{
    thread->is_calling_out = true;
    void *state = python.api.thread_state();
    thread->is_calling_out = false;
    return thread->python_state = state;
}

abi_inline void *python_current_frame(const void *state)
{
    if (python.layout.thread_frame)
        return FIELD(void *, state, python.layout.thread_frame);
    return FIELD(void *, FIELD(void *, state, python.layout.thread_cframe),
                 python.layout.cframe_frame);
}

/* From 3.14 a frame's references have tags. NULL if it is to no object. */
abi_inline void *object_of_reference(uintptr_t reference)
{
    return (reference & 3) == 3 ? NULL : (void *)(reference & ~(uintptr_t)3);
}

abi_inline void *frame_code(const void *frame)
{
    return object_of_reference(FIELD(uintptr_t, frame, python.layout.frame_code));
}

/* From 3.12 each call of the eval function links in a frame that runs no function. */
abi_inline void *skip_entry_frames(void *frame)
{
    enum {
        OWNED_BY_INTERPRETER = 3
    };
    while (frame && python.layout.frame_owner &&
           unlikely(FIELD(uint8_t, frame, python.layout.frame_owner) >= OWNED_BY_INTERPRETER))
        frame = FIELD(void *, frame, python.layout.frame_previous);
    return frame;
}

abi_inline void *frame_caller(const void *frame)
{
    return skip_entry_frames(FIELD(void *, frame, python.layout.frame_previous));
}

enum profile_event {
    EVENT_CALL = 0,
    EVENT_LINE = 2,
    EVENT_RETURN = 3,
    EVENT_C_CALL = 4,
    EVENT_C_EXCEPTION = 5,
    EVENT_C_RETURN = 6,
};

typedef int profile_function(void *object, void *frame, int event, void *argument);

/* In PyThreadState. */
struct hooks {
    profile_function *profile, *trace;
    void *profile_object;
};

abi_inline struct hooks *hooks_of(void *state)
{
    return &FIELD(struct hooks, state, python.objects.thread_hooks);
}

/* Before 3.12: tells the interpreter that a thread's hooks have changed. */
void hooks_update(void *state);
