#include "target/proc/users.h"

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/files/live_thread.h"
#include "base/files/user.h"
#include "capture/source.h"
#include "target/proc/procfs.h"

bool users_note(struct capture_writer *writer, pid_t pid)
{
    struct process_status status;
    if (!procfs_status(pid, &status))
        return false;
    /* With another root, its paths are not this machine's, and it has no rights over them. */
    auto_free char *path = xasprintf("/proc/%d/root", status.has_memory ? pid : live_thread(pid));
    struct stat its, own;
    bool is_abroad = stat(path, &its) == 0 && stat("/", &own) == 0 &&
                     (its.st_dev != own.st_dev || its.st_ino != own.st_ino);
    struct user_ids user = is_abroad ? USER_STRANGER : (struct user_ids){status.uid, status.gid};
    capture_add_user(writer, (struct capture_user){user.uid, user.gid});
    return true;
}

void users_note_last(struct capture_writer *writer, pid_t pid)
{
    if (users_note(writer, pid))
        capture_set_has_last_user(writer, pid);
}

void users_note_source(struct capture_writer *writer, pid_t pid, string_id file)
{
    if (!capture_is_new_source(writer, pid, file))
        return;
    /* Only root can read what its target cannot. */
    if (geteuid() != 0 || users_note(writer, pid))
        capture_note_source(writer, pid, file);
    else if (!capture_has_last_user(writer, pid))
        capture_withhold_source(writer, file);
}
