#include "sample/waits/names.h"

#include <arpa/inet.h>
#include <inttypes.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "base/text/text.h"
#include "capture/waits_on.h"

enum {
    NAME_LIMIT = 4096,       /* of one kind */
    FIRST_FREE_PORT = 32768, /* the kernel's default */
};

static void deinit_sockets(void *state)
{
    socket_reader_deinit(state);
}

struct socket_reader *sockets_of(struct process *process)
{
    static const struct slot_type type = {sizeof(struct socket_reader), .deinit = deinit_sockets,
                                          .is_permanent = true};
    struct socket_reader *sockets = process_slot(process, &type);
    sockets->pid = process->pid;
    return sockets;
}

static void put_host(const struct descriptor *socket, struct buffer *out)
{
    struct in6_addr address;
    memcpy(&address, socket->address, sizeof address);
    bool is_mapped = socket->family == AF_INET6 && IN6_IS_ADDR_V4MAPPED(&address);
    bool is_long = socket->family == AF_INET6 && !is_mapped;
    char text[INET6_ADDRSTRLEN] = "";
    inet_ntop(is_long ? AF_INET6 : AF_INET, socket->address + (is_mapped ? 12 : 0), text,
              sizeof text);
    buffer_printf(out, is_long ? "[%s]" : "%s", text);
}

/* The port that the kernel has picked for a client would make each connection a peer of its own. */
static bool is_from_client(const struct descriptor *socket)
{
    static long first_free_port;
    if (!first_free_port)
        first_free_port = procfs_setting("net/ipv4/ip_local_port_range", FIRST_FREE_PORT);
    return socket->own_port && socket->own_port < first_free_port &&
           socket->peer_port >= first_free_port;
}

static void put_internet_socket(const struct descriptor *socket, struct buffer *out)
{
    text_put(out, socket->protocol == IPPROTO_UDP ? "udp" : "tcp");
    if (socket->is_listening) {
        text_put(out, " listening on ");
        put_host(socket, out);
        buffer_printf(out, ":%u", socket->own_port);
    } else if (socket->peer_port) {
        text_put(out, " ");
        put_host(socket, out);
        if (is_from_client(socket))
            buffer_printf(out, ":* on port %u", socket->own_port);
        else
            buffer_printf(out, ":%u", socket->peer_port);
    } else if (socket->own_port) {
        buffer_printf(out, " on port %u", socket->own_port);
    }
}

static void put_unix_socket(const struct descriptor *socket, struct str path, struct buffer *out)
{
    if (!path.size) {
        buffer_printf(out, "socket %" PRIu64, socket->inode);
        return;
    }
    text_put(out, socket->is_listening  ? "unix listening on "
                  : socket->is_own_path ? "unix client of "
                                        : "unix ");
    if (path.data[0])
        path.size = strnlen(path.data, path.size);
    for (size_t i = 0; i < path.size; i++) /* as `ss` shows an abstract name */
        buffer_put_u8(out, path.data[i] ? (uint8_t)path.data[i] : '@');
}

static void put_descriptor(const struct descriptor *file, bool is_lock, struct buffer *out)
{
    struct str path = {file->path, MIN(file->path_size, sizeof file->path)};
    bool is_internet = (file->family == AF_INET || file->family == AF_INET6) &&
                       (file->protocol == IPPROTO_TCP || file->protocol == IPPROTO_UDP);
    if (S_ISSOCK(file->mode) && is_internet) {
        put_internet_socket(file, out);
    } else if (S_ISSOCK(file->mode)) {
        put_unix_socket(file, path, out);
    } else if (S_ISFIFO(file->mode) && path.size <= 1) {
        buffer_printf(out, "pipe %" PRIu64, file->inode);
    } else if (file->mode & S_IFMT) {
        text_put(out, is_lock ? "file lock " : S_ISFIFO(file->mode) ? "pipe " : "file ");
        buffer_put(out, path.size ? path.data : "/", MAX(path.size, 1));
    }
}

void descriptors_put_name(const struct descriptors *descriptors, struct buffer *out)
{
    /* Sorted, so that the name does not depend on the descriptors' numbers. */
    struct buffer names[DESCRIPTOR_LIMIT] = {0};
    size_t count = MIN(descriptors->count, DESCRIPTOR_LIMIT), named = 0;
    for (size_t i = 0; i < count; i++) {
        put_descriptor(&descriptors->list[i], descriptors->use == USES_LOCK, &names[i]);
        named += names[i].size > 0;
        if (!names[i].size)
            text_put(&names[i], "an event descriptor");
    }
    for (const char *last = NULL; named;) {
        const char *next = NULL;
        for (size_t i = 0; i < count; i++) {
            const char *name = buffer_str(&names[i]).data;
            /* Downwards, which puts sockets first. */
            if ((!last || strcmp(name, last) < 0) && (!next || strcmp(name, next) > 0))
                next = name;
        }
        if (!next)
            break;
        buffer_printf(out, "%s%s", last ? " or " : "", next);
        last = next;
    }
    for (size_t i = 0; i < count; i++)
        buffer_deinit(&names[i]);
}

struct wait_names {
    struct intern_table names;
    VECTOR(label_set_id) labels; /* of each of those */
    struct map counts;           /* by prefix */
};

static void deinit_names(void *state)
{
    struct wait_names *known = state;
    intern_deinit(&known->names);
    vector_deinit(&known->labels);
    map_deinit(&known->counts);
}

static label_set_id add_label(struct capture_writer *writer, const char *name)
{
    struct capture_label label = {capture_add_string(writer, str_from(WAITS_ON_LABEL)),
                                  capture_add_string(writer, str_from(name))};
    return capture_add_labels(writer, &label, label.value != 0);
}

label_set_id wait_labels(struct tracker *tracker, const char *name)
{
    static const struct slot_type type = {sizeof(struct wait_names), .deinit = deinit_names};
    if (!*name)
        return 0;
    struct wait_names *known = registry_slot(tracker->registry, &type);
    uint32_t id = intern_find(&known->names, str_from(name));
    if (id)
        return known->labels.data[id - 1];
    const char *prefix = subject_prefix(str_from(name));
    uint64_t count = map_get(&known->counts, (uintptr_t)prefix);
    if (count == NAME_LIMIT)
        return add_label(tracker->writer, prefix);
    map_put(&known->counts, (uintptr_t)prefix, count + 1);
    intern(&known->names, str_from(name), NULL);
    vector_push(&known->labels, add_label(tracker->writer, name));
    return *vector_last(&known->labels);
}
