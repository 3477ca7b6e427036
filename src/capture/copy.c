#include "capture/copy.h"

void capture_copy_init(struct capture_copy *copy, const struct capture *from,
                       struct capture_writer *to)
{
    *copy = (struct capture_copy){
        .from = from,
        .to = to,
        .strings = xcalloc(from->strings.size, sizeof(string_id)),
        .modules = xcalloc(from->modules.size, sizeof(module_id)),
        .frames = xcalloc(from->frames.size, sizeof(frame_id)),
        .stacks = xcalloc(from->stacks.size, sizeof(stack_id)),
        .measures = xcalloc(from->measures.size, sizeof(measure_id)),
        .label_sets = xcalloc(from->label_sets.size, sizeof(label_set_id)),
    };
}

void capture_copy_deinit(struct capture_copy *copy)
{
    free(copy->strings);
    free(copy->modules);
    free(copy->frames);
    free(copy->stacks);
    free(copy->measures);
    free(copy->label_sets);
    vector_deinit(&copy->path);
}

string_id copy_string(struct capture_copy *copy, string_id id)
{
    if (id && !copy->strings[id])
        copy->strings[id] = capture_add_string(copy->to, capture_string(copy->from, id));
    return copy->strings[id];
}

module_id copy_module(struct capture_copy *copy, module_id id)
{
    if (!id || copy->modules[id])
        return copy->modules[id];
    struct capture_module module = copy->from->modules.data[id];
    bool is_jit = starts_with(capture_string(copy->from, module.path).data, "[jit:");
    module.path = copy_string(copy, module.path);
    module.build_id = copy_string(copy, module.build_id);
    module.content_id = copy_string(copy, module.content_id);
    if (is_jit && !module.content_id)
        module.content_id = copy->jit_identity;
    return copy->modules[id] = capture_add_module(copy->to, &module);
}

frame_id copy_frame(struct capture_copy *copy, frame_id id)
{
    if (!id || copy->frames[id])
        return copy->frames[id];
    struct capture_frame frame = copy->from->frames.data[id];
    frame.name = copy_string(copy, frame.name);
    frame.file = copy_string(copy, frame.file);
    frame.opcode = copy_string(copy, frame.opcode);
    frame.base_opcode = copy_string(copy, frame.base_opcode);
    frame.module = copy_module(copy, frame.module);
    return copy->frames[id] = capture_add_frame(copy->to, &frame);
}

stack_id copy_stack(struct capture_copy *copy, stack_id id)
{
    if (!id || copy->stacks[id])
        return copy->stacks[id];
    const struct capture_stack *stacks = copy->from->stacks.data;
    size_t depth = 0;
    stack_id known = id;
    for (; known && !copy->stacks[known]; known = stacks[known].parent)
        depth++;
    vector_reserve(&copy->path, depth);
    uint32_t *levels = copy->path.data;
    for (size_t at = id, i = depth; i > 0; at = stacks[at].parent)
        levels[--i] = copy_frame(copy, stacks[at].frame);
    capture_extend_stack(copy->to, copy->stacks[known], levels, depth);
    for (size_t at = id, i = depth; i > 0; at = stacks[at].parent)
        copy->stacks[at] = levels[--i];
    return copy->stacks[id];
}

measure_id copy_measure(struct capture_copy *copy, measure_id id)
{
    if (!id || copy->measures[id])
        return copy->measures[id];
    struct capture_measure measure = copy->from->measures.data[id];
    measure.name = copy_string(copy, measure.name);
    measure.unit = copy_string(copy, measure.unit);
    return copy->measures[id] = capture_add_measure(copy->to, &measure);
}

label_set_id copy_labels(struct capture_copy *copy, label_set_id id)
{
    if (!id || copy->label_sets[id])
        return copy->label_sets[id];
    size_t count;
    const struct capture_label *labels = capture_labels(copy->from, id, &count);
    struct capture_label copied[CAPTURE_LABEL_LIMIT];
    for (size_t i = 0; i < count; i++) {
        copied[i].key = copy_string(copy, labels[i].key);
        copied[i].value = copy_string(copy, labels[i].value);
    }
    return copy->label_sets[id] = capture_add_labels(copy->to, copied, count);
}

struct capture_process copy_process(struct capture_copy *copy, struct capture_process process)
{
    process.command = copy_string(copy, process.command);
    process.python_version = copy_string(copy, process.python_version);
    process.host = copy_string(copy, process.host);
    process.cgroup = copy_string(copy, process.cgroup);
    return process;
}

struct capture_session copy_session(struct capture_copy *copy)
{
    struct capture_session session = copy->from->session;
    session.recorder = copy_string(copy, session.recorder);
    session.backend = copy_string(copy, session.backend);
    session.host = copy_string(copy, session.host);
    return session;
}
