#include "watch/keeper.h"

#include <fcntl.h>
#include <malloc.h>
#include <poll.h>
#include <signal.h>
#include <sys/file.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "analysis/memory/blocks.h"
#include "analysis/pools/graft.h"
#include "base/cleanup.h"
#include "base/clock.h"
#include "base/files/file.h"
#include "base/files/stream.h"
#include "base/log.h"
#include "base/text/units.h"
#include "capture/read/reader.h"
#include "naming/cache.h"
#include "push/gather.h"
#include "watch/handover.h"
#include "watch/sender.h"

#define DIRECTORY_CURE "free some space, or choose a writable directory with --dir"
#define GRACE_NS (5 * NS_PER_S) /* for the servers, at the end */

enum {
    QUEUE_SIZE = 8192, /* of the socket: about twenty captures may wait */
};

struct sender_process {
    pid_t pid;
    int socket;
};

struct service {
    struct keeper *keeper;
    struct naming_cache names;
    struct series series;
    struct sender_process senders[DESTINATION_LIMIT];
};

/* The child ends with its socket, and not by a signal to the whole group. */
static struct error *fork_helper(const char *name, pid_t *pid, int *socket)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
        return error_errno(errno, "cannot make a socket pair");
    sigset_t all, old;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, &old);
    *pid = fork();
    int errnum = errno;
    close(ends[*pid != 0]);
    *socket = ends[*pid == 0];
    if (*pid == 0) {
        prctl(PR_SET_NAME, name);
        return NULL;
    }
    sigprocmask(SIG_SETMASK, &old, NULL);
    return *pid < 0 ? error_errno(errnum, "cannot fork") : NULL;
}

static _Noreturn void exit_with(struct error *error)
{
    if (error)
        error_report(error);
    _exit(error ? EXIT_FAILURE : EXIT_SUCCESS);
}

static struct error *start_sender(struct service *service, size_t index)
{
    struct sender_process *sender = &service->senders[index];
    TRY(fork_helper("weft-sender", &sender->pid, &sender->socket));
    if (sender->pid)
        return NULL;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    dup2(sender->socket, STDIN_FILENO);
    closefrom(STDERR_FILENO + 1);
    exit_with(sender_run(&service->keeper->spools[index], &service->keeper->http, STDIN_FILENO));
}

/* One that has died is replaced. */
static struct error *wake_sender(struct service *service, size_t index)
{
    struct sender_process *sender = &service->senders[index];
    if (sender->pid > 0 &&
        (send(sender->socket, "", 1, MSG_NOSIGNAL | MSG_DONTWAIT) > 0 || errno == EAGAIN))
        return NULL;
    if (sender->pid > 0)
        waitpid(sender->pid, NULL, 0);
    cleanup_close(&sender->socket);
    return start_sender(service, index);
}

static void stop_senders(struct service *service, uint64_t grace_ns)
{
    size_t count = service->keeper->spool_count;
    for (size_t i = 0; i < count; i++)
        shutdown(service->senders[i].socket, SHUT_WR);
    uint64_t end_ns = clock_now() + grace_ns;
    for (size_t i = 0; i < count; i++) {
        const struct sender_process *sender = &service->senders[i];
        uint64_t left_ns = end_ns - MIN(end_ns, clock_now());
        if (sender->pid > 0) {
            poll(&(struct pollfd){sender->socket, POLLIN, 0}, 1, (int)(left_ns / NS_PER_MS));
            kill(sender->pid, SIGKILL);
            waitpid(sender->pid, NULL, 0);
        }
        const struct spool *spool = &service->keeper->spools[i];
        cleanup(path_list_deinit) path_list left = rolling_dir_list(&spool->files);
        if (left.size) {
            log_warning("%zu %s for %s %s in %s; the next watch with this --dir sends %s",
                        left.size, plural(left.size, "profile", "profiles"),
                        spool->destination.name, plural(left.size, "stays", "stay"),
                        spool->directory, plural(left.size, "it", "them"));
        }
    }
}

static struct error *save(const struct rolling_dir *dir, const struct capture *capture)
{
    cleanup(buffer_deinit) struct buffer contents = {0};
    if (!file_read_at(capture->fd, 0, buffer_extend(&contents, capture->file_size),
                      capture->file_size))
        return error_errno(errno, "cannot read a capture back");
    rolling_dir_make_room(dir, contents.size);
    return rolling_dir_add(dir,
                           capture->session.start_ns + (uint64_t)capture->session.wall_offset_ns,
                           buffer_str(&contents));
}

/* Returns whether there was no error. */
static bool report(struct error *error)
{
    if (error)
        error_report(error_cure(error, DIRECTORY_CURE));
    return !error;
}

static bool add_batch(struct service *service, const struct capture *capture,
                      const struct heap_type *heap)
{
    const struct keeper *keeper = service->keeper;
    cleanup(batch_deinit) struct batch batch = {0};
    batch_from_capture(capture, &keeper->view, heap, &keeper->identity, &service->series, &batch);
    bool is_sound = true;
    for (size_t i = 0; batch.rows.size && i < keeper->spool_count; i++) {
        is_sound &= report(spool_add(&keeper->spools[i], &batch));
        is_sound &= report(wake_sender(service, i));
    }
    return is_sound;
}

static bool add_to_spools(struct service *service, const struct capture *capture)
{
    if (!service->keeper->spool_count)
        return true;
    enum memory_mode mode = memory_mode_named(service->keeper->view.measure);
    bool is_sound =
        mode == MEMORY_ALLOCATED || mode == MEMORY_LIVE || add_batch(service, capture, NULL);
    for (size_t i = 0; i < HEAP_TYPE_COUNT && capture_has_memory_stacks(capture); i++)
        is_sound &= add_batch(service, capture, &heap_types[i]);
    return is_sound;
}

static bool keep(struct service *service, struct handover *handover)
{
    struct naming_options naming = service->keeper->naming;
    naming.find_held = handover_find_held;
    naming.context = handover;
    naming.cache = &service->names;
    report(naming_pass(handover->capture_fd, "a capture", &naming));

    cleanup(capture_deinit) struct capture capture = {0};
    if (!report(capture_open_fd(handover->capture_fd, &capture)))
        return false;
    bool is_saved = report(save(&service->keeper->captures, &capture));
    graft_pool_threads(&capture);
    return add_to_spools(service, &capture) && is_saved;
}

/* What was being recorded when pyweft was killed or failed. Its modules are found by their paths.
 */
static void keep_remains(struct service *service, int fd)
{
    cleanup(capture_deinit) struct capture capture = {0};
    struct error *error = capture_open_recorded(fd, "a capture", &capture);
    if (!error && capture.event_chunks.size)
        keep(service, &(struct handover){.capture_fd = fd});
    error_destroy(error);
}

static _Noreturn void serve(struct keeper *keeper, int open_fd)
{
    /* A launched command's pipes must close when it closes them. */
    int nothing = open("/dev/null", O_RDWR | O_CLOEXEC);
    dup2(nothing, STDIN_FILENO);
    dup2(nothing, STDOUT_FILENO);
    cleanup_close(&nothing);
    ignore_write_signals();
    signal(SIGCHLD, SIG_DFL);

    struct service service = {.keeper = keeper};
    naming_cache_init(&service.names);
    for (size_t i = 0; i < keeper->spool_count; i++) {
        service.senders[i].socket = -1;
        report(start_sender(&service, i));
    }
    bool is_sound = true;
    for (struct handover handover; handover_receive(keeper->socket, &handover);) {
        is_sound = keep(&service, &handover);
        cleanup_close(&open_fd);
        open_fd = handover.is_last ? -1 : fcntl(handover.next_fd, F_DUPFD_CLOEXEC, 0);
        handover_deinit(&handover);
        malloc_trim(0);
    }
    if (open_fd >= 0)
        keep_remains(&service, open_fd);
    /* A watch that is started in place of a killed one needs the directory at once. */
    stop_senders(&service, open_fd >= 0 ? 0 : GRACE_NS);
    _exit(is_sound ? EXIT_SUCCESS : EXIT_FAILURE);
}

static struct error *prepare_directory(struct keeper *keeper, int *lock)
{
    const char *directory = keeper->captures.directory;
    TRY(rolling_dir_prepare(&keeper->captures));
    *lock = open(directory, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (flock(*lock, LOCK_EX | LOCK_NB) < 0 && errno == EWOULDBLOCK)
        return error_new("another 'pyweft watch' is using %s", directory);
    for (size_t i = 0; i < keeper->spool_count; i++)
        TRY(spool_open(&keeper->spools[i], directory, keeper->spool_budget));
    return NULL;
}

struct error *keeper_start(struct keeper *keeper, int first_fd)
{
    auto_close int lock = -1; /* the keeper's copy holds it */
    struct error *error = prepare_directory(keeper, &lock);
    if (error)
        return error_cure(error, "choose another directory with --dir");
    TRY(fork_helper("weft-keeper", &keeper->pid, &keeper->socket));
    if (!keeper->pid)
        serve(keeper, first_fd);
    setsockopt(keeper->socket, SOL_SOCKET, SO_SNDBUF, &(int){QUEUE_SIZE}, sizeof(int));
    return NULL;
}

struct error *keeper_finish(struct keeper *keeper)
{
    if (keeper->pid <= 0)
        return NULL;
    shutdown(keeper->socket, SHUT_WR);
    int status;
    pid_t pid = TEMP_FAILURE_RETRY(waitpid(keeper->pid, &status, 0));
    keeper->pid = 0;
    if (pid > 0 && !status)
        return NULL;
    return error_cure(error_new("the last capture was not saved"), DIRECTORY_CURE);
}

void keeper_deinit(struct keeper *keeper)
{
    cleanup_close(&keeper->socket);
    for (size_t i = 0; i < keeper->spool_count; i++)
        spool_deinit(&keeper->spools[i]);
    view_options_deinit(&keeper->view);
    vector_deinit(&keeper->identity.labels);
    vector_deinit(&keeper->naming.debug_directories);
}
