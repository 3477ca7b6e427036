#include "base/files/live_thread.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdbool.h>

#include "base/alloc.h"
#include "base/cleanup.h"

/* Anyone may read this file, and it shows a size of 0 once the thread has let go of its memory. */
static bool has_memory(pid_t id)
{
    auto_free char *path = xasprintf("/proc/%d/statm", id);
    auto_close int fd = open(path, O_RDONLY | O_CLOEXEC);
    char first = '0';
    return fd >= 0 && read(fd, &first, 1) == 1 && first != '0';
}

pid_t live_thread(pid_t id)
{
    auto_free char *path = xasprintf("/proc/%d/task", id);
    DIR *threads = has_memory(id) ? NULL : opendir(path);
    if (!threads)
        return id;
    pid_t found = 0;
    for (struct dirent *entry; !found && (entry = readdir(threads));) {
        pid_t tid = (pid_t)strtol(entry->d_name, NULL, 10);
        found = tid > 0 && has_memory(tid) ? tid : 0;
    }
    closedir(threads);
    return found ? found : id;
}
