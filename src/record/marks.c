#include "record/marks.h"

#include <poll.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/cursor.h"
#include "base/vector.h"
#include "capture/event_names.h"
#include "process/span_history.h"
#include "record/mark_buffers.h"

enum {
    ROUND_NS = 10 * NS_PER_MS,
    /* A sender that is sampled is also read then. */
    FRUGAL_ROUND_NS = 120 * NS_PER_MS,
    FRUGAL_ROUND_PER_SENDER_NS = NS_PER_MS,
    LONGEST_ROUND_NS = 400 * NS_PER_MS,
    FRUGAL_SLACK_NS = 110 * NS_PER_MS, /* in which a frugal sampler wakes pyweft anyway */
    BUSY_MESSAGES = 50,                /* from one sender in a round; a socket holds some 270 */
    BUSY_NS = 1000 * NS_PER_MS,        /* for which rounds are then frequent */
    LONGEST_FLUSH_INTERVAL_NS = 1000 * NS_PER_MS, /* those of a watch are minutes apart */
    IDLE_SOCKET_INTERVAL_NS = 1000 * NS_PER_MS,
    IDLE_SOCKET_SHARE_NS = 50 * NS_PER_MS, /* more for each sender, while its process lives */
    RECORDERS_A_PROCESS = 3,
    SENDER_LIMIT = 1024,
    MESSAGES_PER_ROUND = 4096,
    HEADER_SIZE = 32,
    TEXT_SIZE_OFFSET = 26,
    MESSAGE_SIZE_LIMIT = 8192,
    PENDING_BYTES_LIMIT = 16 << 20,
    /* Flushes that a mark waits for a sampler to learn of its process. */
    WRITE_ATTEMPTS = 3,
};

enum {
    KIND_SPAN = 1,
    KIND_LABELS = 2,
    KIND_NOTHING = 3,
    KIND_LAST_SPAN = 4,
};

struct sender {
    int fd;
    pid_t pid;
    struct mark_buffers buffers;
    uint64_t read_ns;
    uint64_t next_receive_ns; /* once it uses those, its socket only shows whether it has gone */
};

struct mark {
    uint64_t start_ns, duration_ns;
    uint32_t pid, tid, kind, dropped, attempts;
    char *label;
    size_t size;
};

struct marks {
    struct source source;
    struct registry *registry;
    VECTOR(struct sender) listeners; /* each with the pid in its name */
    VECTOR(struct sender) senders;
    VECTOR(struct mark) pending;
    size_t pending_bytes;
    uint64_t round_ns, accepted_ns, next_flush_ns;
    uint64_t messages, busy_until_ns;
    bool is_frugal, is_finishing;
};

static bool take_name(int fd, pid_t pid)
{
    for (int slot = 0; slot < RECORDERS_A_PROCESS; slot++) {
        struct sockaddr_un address = {.sun_family = AF_UNIX};
        int size = snprintf(address.sun_path + 1, sizeof address.sun_path - 1, "pyweft/marks/%d/%d",
                            pid, slot);
        if (bind(fd, (struct sockaddr *)&address,
                 (socklen_t)(offsetof(struct sockaddr_un, sun_path) + 1 + (size_t)size)) == 0)
            return true;
    }
    return false;
}

static void close_sender(struct sender *sender)
{
    close(sender->fd);
    mark_buffers_deinit(&sender->buffers);
}

static void destroy(struct source *source)
{
    struct marks *marks = (struct marks *)source;
    span_history_set_reader(marks->registry, NULL, NULL);
    vector_for_each(sender, &marks->senders)
        close_sender(sender);
    vector_for_each(mark, &marks->pending)
        free(mark->label);
    vector_deinit(&marks->senders);
    vector_deinit(&marks->pending);
    vector_for_each(listener, &marks->listeners)
        close(listener->fd);
    vector_deinit(&marks->listeners);
    free(marks);
}

static void accept_from(struct marks *marks, int listener)
{
    /* An accept makes a socket even if nobody is there, which costs far more than asking first. */
    while (marks->senders.size < SENDER_LIMIT &&
           poll(&(struct pollfd){listener, POLLIN, 0}, 1, 0) == 1) {
        int fd = accept4(listener, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
        if (fd < 0)
            return;
        struct ucred peer = {0};
        getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer});
        /* PID namespaces share the names, so it may want another recorder, or none at all. */
        if (peer.pid)
            vector_push(&marks->senders, (struct sender){fd, .pid = peer.pid});
        else
            close(fd);
    }
}

static void accept_senders(struct marks *marks)
{
    marks->accepted_ns = clock_now();
    vector_for_each(listener, &marks->listeners)
        accept_from(marks, listener->fd);
}

static void take_message(struct marks *marks, const struct sender *sender, struct cursor message)
{
    struct mark mark = {.start_ns = cursor_le(&message, 8)};
    mark.duration_ns = cursor_le(&message, 8);
    mark.pid = (uint32_t)cursor_le(&message, 4);
    mark.tid = (uint32_t)cursor_le(&message, 4);
    mark.kind = (uint32_t)cursor_le(&message, 2);
    cursor_take(&message, 2); /* the size of the rest */
    mark.dropped = (uint32_t)cursor_le(&message, 4);
    /* Ids from another PID namespace mean nothing here. */
    uint64_t now = clock_now();
    if (message.failed || mark.kind == KIND_NOTHING || mark.pid != (uint32_t)sender->pid ||
        mark.start_ns > now || mark.duration_ns > now - mark.start_ns)
        return;
    marks->messages++;
    if (mark.dropped)
        span_history_doubt(marks->registry, sender->pid);
    if (mark.kind == KIND_LABELS) {
        span_history_add(marks->registry, sender->pid, (pid_t)mark.tid, mark.start_ns,
                         (struct str){(const char *)message.position, message.left});
        if (registry_process(marks->registry, sender->pid))
            capture_add_loss(marks->registry->writer, LOSS_MARKS, mark.dropped);
        return;
    }
    if (mark.kind == KIND_LAST_SPAN) {
        span_history_add(marks->registry, sender->pid, (pid_t)mark.tid,
                         mark.start_ns + mark.duration_ns, (struct str){0});
        mark.kind = KIND_SPAN;
    }
    mark.size = message.left;
    mark.label = xmemdup(message.position, MAX(mark.size, 1));
    vector_push(&marks->pending, mark);
    marks->pending_bytes += sizeof mark + mark.size;
}

enum socket_state {
    SOCKET_EMPTY,
    SOCKET_HAS_MORE,
    SOCKET_CLOSED,
};

static enum socket_state read_socket(struct marks *marks, const struct sender *sender, size_t limit)
{
    uint8_t message[MESSAGE_SIZE_LIMIT];
    for (; limit > 0; limit--) {
        ssize_t size = recv(sender->fd, message, sizeof message, 0);
        /* A sender that ends with a buffer untaken causes this once, ahead of its last messages. */
        if (size < 0 && errno == ECONNRESET)
            continue;
        if (size <= 0)
            return size < 0 && errno == EAGAIN ? SOCKET_EMPTY : SOCKET_CLOSED;
        take_message(marks, sender, cursor_make(message, (size_t)size));
    }
    return SOCKET_HAS_MORE;
}

/* Only whole messages are published. A full buffer ends in zeros, which read as empty ones. */
static void take_messages(struct marks *marks, const struct sender *sender, struct cursor rest)
{
    while (rest.left >= HEADER_SIZE) {
        struct cursor size = cursor_make(rest.position + TEXT_SIZE_OFFSET, 2);
        struct cursor message = cursor_slice(&rest, HEADER_SIZE + cursor_le(&size, 2));
        if (rest.failed)
            return;
        take_message(marks, sender, message);
    }
}

static bool is_socket_due(const struct marks *marks, const struct sender *sender, uint64_t now_ns)
{
    uint64_t due_ns = sender->next_receive_ns;
    if (due_ns && now_ns >= due_ns && registry_process(marks->registry, sender->pid))
        due_ns += marks->senders.size * IDLE_SOCKET_SHARE_NS;
    return now_ns >= due_ns;
}

/* False once it has gone. When pyweft does not keep up, senders drop messages, and count them. */
static bool read_sender(struct marks *marks, struct sender *sender, size_t limit, uint64_t now_ns)
{
    if (marks->pending_bytes >= PENDING_BYTES_LIMIT && !marks->is_finishing)
        return true;
    /* What went over the socket before this was published is older, and so is taken first. */
    struct cursor published = mark_buffers_peek(&sender->buffers);
    bool receives = is_socket_due(marks, sender, now_ns);
    enum socket_state state = receives ? read_socket(marks, sender, limit) : SOCKET_EMPTY;
    if (state == SOCKET_HAS_MORE)
        return true;
    if (receives && (published.left || sender->next_receive_ns))
        sender->next_receive_ns = now_ns + IDLE_SOCKET_INTERVAL_NS;
    if (state == SOCKET_CLOSED)
        published = mark_buffers_peek(&sender->buffers);
    take_messages(marks, sender, published);
    while (mark_buffers_take(&sender->buffers, published.left)) {
        published = mark_buffers_peek(&sender->buffers);
        take_messages(marks, sender, published);
    }
    if (state == SOCKET_EMPTY)
        mark_buffers_supply(&sender->buffers, sender->fd);
    return state == SOCKET_EMPTY;
}

/* Reads new senders, and those of `pid`, or with 0 of any, that were last read before `time_ns`. */
static void read_senders(struct marks *marks, pid_t pid, uint64_t time_ns)
{
    if (time_ns > marks->accepted_ns)
        accept_senders(marks);
    size_t limit = marks->is_finishing
                       ? SIZE_MAX
                       : MAX(MESSAGES_PER_ROUND / MAX(marks->senders.size, 1), BUSY_MESSAGES);
    for (size_t i = marks->senders.size; i-- > 0;) {
        struct sender *sender = &marks->senders.data[i];
        if (sender->read_ns && (time_ns <= sender->read_ns || (pid && pid != sender->pid)))
            continue;
        uint64_t now_ns = sender->read_ns = clock_now();
        uint64_t before = marks->messages;
        bool is_there = read_sender(marks, sender, limit, now_ns);
        if (marks->messages - before >= BUSY_MESSAGES)
            marks->busy_until_ns = now_ns + BUSY_NS;
        if (is_there)
            continue;
        close_sender(sender);
        *sender = marks->senders.data[--marks->senders.size];
    }
}

static void read_until(void *context, pid_t pid, uint64_t time_ns)
{
    struct marks *marks = context;
    if (time_ns > marks->round_ns)
        read_senders(marks, pid, time_ns);
}

static bool may_rest(const struct marks *marks, uint64_t now_ns)
{
    return marks->is_frugal && now_ns >= marks->busy_until_ns;
}

/* False if it has to wait. One from a process that is not recorded is passed over. */
static bool write_mark(struct registry *registry, struct mark *mark, bool is_end)
{
    struct capture_writer *writer = registry->writer;
    struct sighting sighting = {OBSERVER_MARKS, SIGHTING_ONGOING, mark->start_ns};
    struct process *process = process_find(registry, (pid_t)mark->pid, sighting);
    if (!process)
        return is_end || ++mark->attempts == WRITE_ATTEMPTS;
    thread_id thread =
        thread_identify(thread_meet(process, (pid_t)mark->tid, sighting), NULL, mark->start_ns);
    bool is_span = mark->kind == KIND_SPAN;
    struct capture_event event = event_make(writer, is_span ? EVENT_SPAN : EVENT_MARK, thread,
                                            mark->start_ns, mark->duration_ns, 0);
    event_add(writer, &event, FIELD_LABEL,
              capture_add_string(writer, (struct str){mark->label, mark->size}));
    if (is_span) /* which a merge leaves as it is, unlike the time */
        event_add(writer, &event, FIELD_ID, (int64_t)mark->start_ns);
    capture_add_event(writer, &event);
    capture_add_loss(writer, LOSS_MARKS, mark->dropped);
    return true;
}

static void write_marks(struct marks *marks, bool is_end)
{
    size_t kept = 0;
    vector_for_each(mark, &marks->pending) {
        if (!write_mark(marks->registry, mark, is_end)) {
            marks->pending.data[kept++] = *mark;
            continue;
        }
        marks->pending_bytes -= sizeof *mark + mark->size;
        free(mark->label);
    }
    marks->pending.size = kept;
}

static void flush(struct source *source, uint64_t now_ns)
{
    struct marks *marks = (struct marks *)source;
    marks->next_flush_ns = now_ns + LONGEST_FLUSH_INTERVAL_NS;
    write_marks(marks, false);
    span_history_prune(marks->registry, now_ns);
    vector_for_each(sender, &marks->senders)
        mark_buffers_trim(&sender->buffers);
}

static uint64_t advance(struct source *source, uint64_t now_ns, bool got_sigchld)
{
    (void)got_sigchld;
    struct marks *marks = (struct marks *)source;
    uint64_t rest_ns =
        MIN(FRUGAL_ROUND_NS + marks->senders.size * FRUGAL_ROUND_PER_SENDER_NS, LONGEST_ROUND_NS);
    if (now_ns >= marks->round_ns + (may_rest(marks, now_ns) ? rest_ns : ROUND_NS))
        read_senders(marks, 0, marks->round_ns = now_ns);
    if (now_ns >= marks->next_flush_ns)
        flush(source, now_ns);
    if (!marks->senders.size)
        return UINT64_MAX;
    return marks->round_ns + (may_rest(marks, now_ns) ? rest_ns + FRUGAL_SLACK_NS : ROUND_NS);
}

static void finish(struct source *source, bool has_run)
{
    struct marks *marks = (struct marks *)source;
    if (!has_run)
        return;
    /* Anyone can connect, and one who kept on sending would keep the recording from ending. */
    vector_for_each(listener, &marks->listeners)
        shutdown(listener->fd, SHUT_RD);
    accept_senders(marks);
    vector_for_each(sender, &marks->senders)
        shutdown(sender->fd, SHUT_RD);
    marks->is_finishing = true;
    read_senders(marks, 0, UINT64_MAX);
    write_marks(marks, true);
}

struct source *marks_create(struct registry *registry, bool is_frugal)
{
    static const struct source_methods methods = {advance, flush, NULL, finish, destroy};
    struct marks *marks = xmalloc(sizeof *marks);
    *marks = (struct marks){{&methods, -1}, .registry = registry, .is_frugal = is_frugal};
    span_history_set_reader(registry, read_until, marks);
    return &marks->source;
}

void marks_listen(struct source *source, pid_t pid)
{
    struct marks *marks = (struct marks *)source;
    for (size_t i = marks->listeners.size; i-- > 0;) { /* a service may restart for ever */
        struct sender *listener = &marks->listeners.data[i];
        if (kill(listener->pid, 0) < 0 && errno == ESRCH) {
            close(listener->fd);
            *listener = marks->listeners.data[--marks->listeners.size];
        }
    }
    auto_close int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd >= 0 && take_name(fd, pid) && listen(fd, SENDER_LIMIT) == 0)
        vector_push(&marks->listeners, (struct sender){take_fd(&fd), .pid = pid});
}
