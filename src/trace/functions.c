#include "trace/functions.h"

#include "base/cleanup.h"
#include "base/cursor.h"
#include "target/proc/users.h"
#include "trace/native/tracer.h"
#include "unwind/location.h"

enum {
    FUNCTION_LIMIT = 1 << 25,
    /* Ids are given out in order, and few go unused, so a real one is not far ahead. */
    ID_LEAD_LIMIT = 1 << 20,
};

static uint32_t new_id(struct trace_session *session)
{
    return __atomic_add_fetch(&session->channel.control->last_function, 1, __ATOMIC_RELAXED);
}

static struct traced_function *place_of(struct trace_session *session, uint32_t id)
{
    if (!id || id >= MIN(FUNCTION_LIMIT, session->definitions + ID_LEAD_LIMIT))
        return NULL;
    while (session->functions.size <= id)
        vector_push(&session->functions, (struct traced_function){0});
    struct traced_function *function = &session->functions.data[id];
    session->definitions += !function->frame && !function->module;
    return function;
}

static uint16_t marks_of(struct trace_session *session, const char *name, const char *path)
{
    const struct call_rules *rules = &session->options->rules;
    uint16_t marks = 0;
    for (size_t i = 0; i < rules->list.size; i++) {
        if (call_pattern_matches(&rules->list.data[i].pattern, name, path)) {
            marks |= rules->list.data[i].mark;
            session->rule_has_matched[i] = true;
        }
    }
    return marks;
}

struct trace_function trace_add_function(struct trace_session *session, const char *name,
                                         struct module *module, uint64_t address)
{
    uint32_t id = new_id(session);
    struct traced_function *function = place_of(session, id);
    if (!function)
        return (struct trace_function){0};
    *function =
        (struct traced_function){.module = module,
                                 .address = address,
                                 .name = intern(&session->native_names, str_from(name), NULL)};
    module->users++; /* it must outlast its mappings */
    return (struct trace_function){id, marks_of(session, name, module->path), 0};
}

struct trace_function trace_define_function(struct trace_session *session, pid_t pid, uint32_t id,
                                            struct str definition)
{
    struct cursor cursor = cursor_make(definition.data, definition.size);
    const void *bytes = cursor_take(&cursor, sizeof(struct trace_definition));
    struct trace_definition head = {0};
    if (bytes)
        memcpy(&head, bytes, sizeof head);
    struct str name = {(const char *)cursor_take(&cursor, head.name_size), head.name_size};
    struct str file = {(const char *)cursor_take(&cursor, head.file_size), head.file_size};
    id = id ? id : new_id(session);
    struct traced_function *function = cursor.failed ? NULL : place_of(session, id);
    if (!function)
        return (struct trace_function){0};

    struct capture_frame frame = {
        .kind = head.kind == DEFINE_PYTHON ? FRAME_PYTHON : FRAME_NATIVE,
        .name = capture_add_string(session->writer, name),
        .file = capture_add_string(session->writer, file),
        .line = head.line,
        .first_line = head.line,
    };
    if (frame.kind == FRAME_PYTHON)
        users_note_source(session->writer, pid, frame.file);
    *function = (struct traced_function){.frame = capture_add_frame(session->writer, &frame)};
    auto_free char *name_text = xasprintf("%.*s", (int)name.size, name.data);
    auto_free char *file_text = xasprintf("%.*s", (int)file.size, file.data);
    return (struct trace_function){
        id, marks_of(session, name_text, file_text),
        native_tracer_value_flags(session->native, name_text, file_text)};
}

frame_id trace_name_function(struct trace_session *session, uint32_t id)
{
    struct traced_function *function =
        id < session->functions.size ? &session->functions.data[id] : NULL;
    if (!function || !function->module)
        return 0;
    struct str name = intern_get(&session->native_names, function->name);
    struct capture_frame frame = {
        .kind = FRAME_NATIVE,
        .flags = strstr(name.data, "+0x") ? FRAME_UNNAMED : 0,
        .name = capture_add_string(session->writer, name),
        .module = location_module_id(function->module, session->writer),
        .address = function->address,
    };
    function->frame = capture_add_frame(session->writer, &frame);
    capture_add_stack(session->writer, &function->frame, 1); /* so that it gets a file and a line */
    return function->frame;
}

void trace_check_rules(struct trace_session *session)
{
    const struct call_rules *rules = &session->options->rules;
    for (size_t i = 0; i < rules->list.size; i++) {
        const struct call_rule *rule = &rules->list.data[i];
        if (!session->rule_has_matched[i])
            trace_warn(session,
                       "-%c '%s' matched no traced function; it is a %s, and 'pyweft report' on a "
                       "trace without it lists the names",
                       call_mark_flag(rule->mark), rule->text,
                       rules->syntax == SYNTAX_GLOB ? "glob" : "name or a regular expression");
    }
}
