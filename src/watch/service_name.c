#include "watch/service_name.h"

#include "base/cleanup.h"
#include "base/files/file.h"
#include "base/files/live_thread.h"
#include "base/text/command_line.h"
#include "push/destination.h"
#include "target/proc/procfs.h"

char *default_service_name(char **command_line, pid_t pid)
{
    cleanup(buffer_deinit) struct buffer command = {0};
    for (char **word = command_line; *word; word++)
        buffer_put(&command, *word, strlen(*word) + 1);
    if (pid)
        procfs_read(live_thread(pid), "cmdline", &command);
    struct command_head head = command_line_head(buffer_str(&command));
    struct str name = head.script.size && head.script.data[0] != '-' ? head.script : head.program;
    auto_free char *path = xasprintf("%.*s", (int)name.size, name.data);
    char *service = xstrdup(path_base(path));
    size_t size = 0;
    while (is_service_character(service[size]))
        size++;
    service[size] = '\0';
    if (ends_with(service, ".py"))
        service[size - strlen(".py")] = '\0';
    return service;
}
