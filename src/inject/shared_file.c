#include "inject/shared_file.h"

#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <linux/futex.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/clock.h"

enum {
    BEAT_INTERVAL_NS = 100 * NS_PER_MS
};

static off_t offset_of(const struct shared_layout *layout, uint32_t index)
{
    return (off_t)(layout->control_size + index * layout->part_size);
}

void shared_file_wake(uint32_t *word)
{
    syscall(SYS_futex, word, FUTEX_WAKE, INT_MAX, NULL, NULL, 0);
}

/* The limit on the size of files applies to this one too. */
static uint32_t allowed_parts(const struct shared_layout *layout)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_FSIZE, &limit) < 0 ||
        limit.rlim_cur >= (rlim_t)offset_of(layout, layout->part_count))
        return layout->part_count;
    return limit.rlim_cur < layout->control_size
               ? 0
               : (uint32_t)((limit.rlim_cur - layout->control_size) / layout->part_size);
}

struct error *shared_file_init(struct shared_file *file, struct shared_layout layout)
{
    layout.part_count = allowed_parts(&layout);
    *file = (struct shared_file){layout, .fd = -1, .doorbell_fd = -1};
    if (!layout.part_count)
        return error_cure(error_new("the limit on file sizes leaves no room for a ring"),
                          "raise it with ulimit -f");
    auto_free char *name = xasprintf("pyweft-%" PRIx64, clock_read(CLOCK_REALTIME));
    file->fd = memfd_create(name, MFD_CLOEXEC | MFD_ALLOW_SEALING);
    if (file->fd < 0 || ftruncate(file->fd, offset_of(&layout, layout.part_count)) < 0 ||
        fcntl(file->fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) < 0)
        return error_errno(errno, "cannot make memory to share with the target");
    file->doorbell_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (file->doorbell_fd < 0)
        return error_errno(errno, "cannot make an event descriptor");
    void *control =
        mmap(NULL, layout.control_size, PROT_READ | PROT_WRITE, MAP_SHARED, file->fd, 0);
    if (control == MAP_FAILED)
        return error_errno(errno, "cannot map the memory to share with the target");
    file->control = control;
    file->parts = xcalloc(layout.part_count, sizeof *file->parts);
    file->mapping_name = xasprintf("/memfd:%s ", name);
    file->address = xasprintf("/proc/%d/fd/%d:%s", getpid(), file->fd, name);
    return NULL;
}

/*
 * The list of a thread's robust mutexes runs through the mutexes themselves, where a target could
 * damage it. So this thread takes no other, and never unlocks: the kernel does when it ends.
 */
static void *keep(void *argument)
{
    struct shared_file *file = argument;
    pthread_mutexattr_t attributes;
    pthread_mutexattr_init(&attributes);
    pthread_mutexattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
    pthread_mutexattr_setrobust(&attributes, PTHREAD_MUTEX_ROBUST);
    pthread_mutex_init((pthread_mutex_t *)file->life, &attributes);
    pthread_mutex_lock((pthread_mutex_t *)file->life);

    for (;;) {
        uint32_t rung = __atomic_load_n(file->doorbell, __ATOMIC_ACQUIRE);
        if (__atomic_load_n(&file->is_closing, __ATOMIC_ACQUIRE))
            return NULL;
        eventfd_write(file->doorbell_fd, 1);
        if (file->on_beat)
            file->on_beat(file->context);
        /* A target that sets the doorbell back could keep an endless wait from ever ending. */
        struct timespec pause = clock_timespec(file->on_beat ? BEAT_INTERVAL_NS : NS_PER_S);
        syscall(SYS_futex, file->doorbell, FUTEX_WAIT, rung, &pause, NULL, 0);
    }
}

struct error *shared_file_open(struct shared_file *file)
{
    int errnum = pthread_create(&file->keeper, NULL, keep, file);
    if (errnum)
        return error_errno(errnum, "cannot start a thread");
    file->has_keeper = true;
    for (eventfd_t count; eventfd_read(file->doorbell_fd, &count) < 0;)
        nanosleep(&(struct timespec){.tv_nsec = 50 * NS_PER_US}, NULL);
    return NULL;
}

void shared_file_deinit(struct shared_file *file)
{
    if (file->has_keeper) {
        __atomic_store_n(&file->is_closing, true, __ATOMIC_RELEASE);
        __atomic_add_fetch(file->doorbell, 1, __ATOMIC_RELEASE);
        shared_file_wake(file->doorbell);
        pthread_join(file->keeper, NULL);
    }
    for (uint32_t i = 0; file->parts && i < file->layout.part_count; i++) {
        if (file->parts[i])
            munmap(file->parts[i], file->layout.part_size);
    }
    if (file->control)
        munmap(file->control, file->layout.control_size);
    cleanup_close(&file->fd);
    cleanup_close(&file->doorbell_fd);
    free(file->parts);
    free(file->address);
    free(file->mapping_name);
}

uint8_t *shared_file_part(struct shared_file *file, uint32_t index)
{
    if (index >= file->layout.part_count)
        return NULL;
    if (!file->parts[index]) {
        void *part = mmap(NULL, file->layout.part_size, PROT_READ | PROT_WRITE, MAP_SHARED,
                          file->fd, offset_of(&file->layout, index));
        file->parts[index] = part == MAP_FAILED ? NULL : part;
    }
    return file->parts[index];
}

void shared_file_discard(struct shared_file *file, uint32_t index)
{
    fallocate(file->fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, offset_of(&file->layout, index),
              (off_t)file->layout.part_size);
}
