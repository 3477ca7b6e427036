#include "base/files/file.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/fsuid.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/vfs.h>

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/files/path.h"

bool file_write_all(int fd, const void *data, size_t size)
{
    for (size_t done = 0; done < size;) {
        ssize_t count = TEMP_FAILURE_RETRY(write(fd, (const char *)data + done, size - done));
        if (count < 0)
            return false;
        done += (size_t)count;
    }
    return true;
}

bool file_check_writes(int fd)
{
    int copy = fcntl(fd, F_DUPFD_CLOEXEC, 0);
    return copy < 0 || close(copy) == 0 || errno == EINTR;
}

bool file_read_at(int fd, uint64_t offset, void *data, size_t size)
{
    for (size_t done = 0; done < size;) {
        ssize_t count =
            TEMP_FAILURE_RETRY(pread(fd, (char *)data + done, size - done, (off_t)(offset + done)));
        if (count == 0)
            errno = ENODATA;
        if (count <= 0)
            return false;
        done += (size_t)count;
    }
    return true;
}

bool file_copy(int from, uint64_t size, int to)
{
    for (off_t done = 0; (uint64_t)done < size;) {
        ssize_t count = sendfile(to, from, &done, size - (uint64_t)done);
        if (count == 0)
            errno = ENODATA;
        if (count <= 0)
            return false;
    }
    return true;
}

bool file_read_all(int fd, size_t limit, struct buffer *contents)
{
    enum {
        PIECE_SIZE = 16384
    };
    for (size_t total = 0; total <= limit;) {
        uint8_t *space = buffer_extend(contents, PIECE_SIZE);
        ssize_t count = TEMP_FAILURE_RETRY(read(fd, space, PIECE_SIZE));
        contents->size -= PIECE_SIZE - (size_t)MAX(count, 0);
        if (count <= 0)
            return count == 0;
        total += (size_t)count;
    }
    errno = EFBIG;
    return false;
}

bool file_read_path(const char *path, size_t limit, struct buffer *contents)
{
    auto_close int fd = open(path, O_RDONLY | O_CLOEXEC);
    return fd >= 0 && file_read_all(fd, limit, contents);
}

/* Their files pass for regular ones, but a read may block for ever, or take what it returns. */
static bool is_kernel_interface(int handle)
{
    static const long kinds[] = {PROC_SUPER_MAGIC, SYSFS_MAGIC,      DEBUGFS_MAGIC,
                                 TRACEFS_MAGIC,    SECURITYFS_MAGIC, BPF_FS_MAGIC};
    struct statfs volume = {0};
    fstatfs(handle, &volume);
    for (size_t i = 0; i < ARRAY_SIZE(kinds); i++) {
        if (volume.f_type == kinds[i])
            return true;
    }
    return false;
}

int file_reopen(int handle, int flags)
{
    char link[32];
    snprintf(link, sizeof link, "/proc/self/fd/%d", handle);
    return open(link, flags | O_NOCTTY | O_CLOEXEC);
}

int file_open_handle(int handle)
{
    auto_close int owned = handle;
    struct stat status;
    if (handle < 0 || fstat(owned, &status) < 0)
        return -1;
    if (!S_ISREG(status.st_mode) || is_kernel_interface(owned)) {
        errno = EINVAL;
        return -1;
    }
    /* Or else the holder of a lease could keep the call waiting for 45 seconds. */
    return file_reopen(owned, O_RDONLY | O_NONBLOCK);
}

int file_open_regular(const char *path)
{
    /* Look first and open what was looked at, so that the path cannot change in between. */
    return file_open_handle(open(path, O_PATH | O_CLOEXEC));
}

int file_open_as(int root, const char *path, struct user_ids user)
{
    auto_close int handle = path_open_for_user(root, path, user);
    if (handle < 0 || geteuid() != 0 || user.uid == 0)
        return file_open_handle(take_fd(&handle));
    /* The modes allow it. Root can also ask the kernel, which knows of access lists. */
    int count = MAX(getgroups(0, NULL), 0);
    auto_free gid_t *groups = xcalloc((size_t)count + 1, sizeof *groups);
    count = MAX(getgroups(count, groups), 0);
    syscall(SYS_setgroups, 0, NULL); /* libc's would change every thread */
    setfsgid(user.gid);
    setfsuid(user.uid);
    int fd = file_open_handle(path_open_for_user(root, path, user)), errnum = errno;
    setfsuid(0);
    setfsgid(getegid());
    syscall(SYS_setgroups, count, groups);
    errno = errnum;
    return fd;
}

struct error *file_create_in_memory(const char *name, int *fd)
{
    *fd = memfd_create(name, MFD_CLOEXEC);
    return *fd < 0 ? error_errno(errno, "cannot make a file in memory") : NULL;
}
