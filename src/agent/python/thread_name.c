#include "agent/python/thread_name.h"

#include "agent/python/object.h"
#include "agent/ring.h"

enum {
    NAME_SIZE = 256,
    CHAIN_LIMIT = 1 << 22, /* frames; a longer chain must be a loop */
};

/* The Thread is `self` in the outermost frame. NULL if `threading` did not start this thread. */
static void *thread_object(void *frame)
{
    for (size_t depth = 0; frame_caller(frame) && depth < CHAIN_LIMIT; depth++)
        frame = frame_caller(frame);
    const void *code = frame_code(frame);
    if (!code || type_of(code) != python.api.code_type ||
        FIELD(int, code, python.objects.code_argument_count) != 1)
        return NULL;
    char name[NAME_SIZE];
    name[python_copy_string(FIELD(void *, code, python.layout.code_name), name, NAME_SIZE - 1)] = 0;
    if (!agent_text_is(name, python.layout.minor >= 11 ? "Thread._bootstrap" : "_bootstrap"))
        return NULL;
    return object_of_reference(FIELD(uintptr_t, frame, python.objects.frame_locals));
}

/* A new reference, or NULL. The generic lookup runs no __getattribute__ of the program's, and
 * raises nothing. */
static void *attribute_of(void *object, const char *name)
{
    void *key = python.api.intern(name);
    void *value = key ? python.api.generic_attribute(object, key, NULL, true) : NULL;
    python.api.release(key);
    return value;
}

static void put_name(struct agent_thread *thread, uint32_t renamed_tid, const void *name)
{
    char text[NAME_SIZE];
    uint16_t size = name && type_body_of(name)->flags & TYPE_OF_STR
                        ? (uint16_t)python_copy_string(name, text, sizeof text)
                        : 0;
    if (size)
        ring_put(
            thread,
            (struct trace_record){.function = renamed_tid, .kind = TRACE_THREAD_NAME, .size = size},
            text);
}

void python_name_thread(struct agent_thread *thread, void *frame)
{
    if (thread->has_sought_name || !frame)
        return;
    thread->has_sought_name = true;
    bool was_calling_out = thread->is_calling_out;
    thread->is_calling_out = true;
    void *object = thread_object(frame);
    void *name = object ? attribute_of(object, "_name") : NULL;
    put_name(thread, 0, name);
    python.api.release(name);
    thread->is_calling_out = was_calling_out;
}

static bool has_end(const char *text, size_t size, const char *end)
{
    size_t length = __builtin_strlen(end);
    for (size_t i = 0; i < length; i++) {
        if (size < length || text[size - length + i] != end[i])
            return false;
    }
    return true;
}

bool python_renames_thread(const void *code, const struct trace_definition *head, const char *text)
{
    const char *name = python.layout.minor >= 11 ? "Thread.name" : "name";
    return FIELD(int, code, python.objects.code_argument_count) == 2 &&
           head->name_size == __builtin_strlen(name) && has_end(text, head->name_size, name) &&
           has_end(text + head->name_size, head->file_size, "/threading.py");
}

void python_rename_thread(struct agent_thread *thread, void *frame)
{
    const uintptr_t *arguments = &FIELD(uintptr_t, frame, python.objects.frame_locals);
    void *object = object_of_reference(arguments[0]);
    bool was_calling_out = thread->is_calling_out;
    thread->is_calling_out = true;
    /* It is None until the thread has started, which then reads its name itself. */
    void *id = object ? attribute_of(object, "_native_id") : NULL;
    if (id && agent_text_is(type_body_of(id)->name, "int")) {
        long tid = python.api.as_long(id);
        if (tid > 0)
            put_name(thread, (uint32_t)tid, object_of_reference(arguments[1]));
        else
            python.api.clear_error();
    }
    python.api.release(id);
    thread->is_calling_out = was_calling_out;
}
