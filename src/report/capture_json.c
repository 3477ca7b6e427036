#include "report/capture_json.h"

#include "analysis/describe.h"
#include "base/cleanup.h"
#include "base/text/command_line.h"

void json_process_members(struct json *json, const struct capture *capture,
                          const struct view_options *options, process_id id)
{
    const struct capture_process *process = &capture->processes.data[id];
    cleanup(buffer_deinit) struct buffer command = {0};
    describe_command(capture, options, id, &command);
    json_uint(json, "pid", process->pid);
    json_known_uint(json, "parent_pid", process->parent_pid);
    json_known_str(json, "host", capture_string(capture, capture_process_host(capture, id)));
    if (capture_process_rank(capture, id))
        json_uint(json, "rank", capture_process_rank(capture, id) - 1);
    json_known_str(json, "cgroup", capture_string(capture, process->cgroup));
    if (process->python_version)
        json_str(json, "python_version", capture_string(capture, process->python_version));
    else
        json_null(json, "python_version");
    json_str(json, "command", buffer_str(&command));
    json_begin_array(json, "argv");
    cleanup(buffer_deinit) struct buffer arguments = {0};
    describe_arguments(capture, options, id, &arguments);
    for (struct str rest = buffer_str(&arguments), argument; command_line_next(&rest, &argument);)
        json_str(json, NULL, argument);
    json_end_array(json);
}

void json_caveats(struct json *json, const struct capture *capture)
{
    json_begin_object(json, "lost");
    vector_for_each(loss, &capture->losses)
        json_uint(json, capture_string(capture, loss->cause).data, loss->count);
    json_end_object(json);
    json_begin_array(json, "notes");
    vector_for_each(note, &capture->notes)
        json_str(json, NULL, capture_string(capture, *note));
    json_end_array(json);
}
