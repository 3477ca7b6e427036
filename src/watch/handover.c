#include "watch/handover.h"

#include <assert.h>
#include <sys/mman.h>
#include <sys/socket.h>

#include "base/cleanup.h"
#include "base/files/file.h"
#include "record/symbols.h"

enum {
    FD_LIMIT = 253, /* SCM_MAX_FD; further modules are looked for by their paths */
    CAPTURE_SLOT = 0,
    MANIFEST_SLOT = 1,
    NEXT_SLOT = 2,
    FIRST_FILE_SLOT = 3,
};

union control {
    struct cmsghdr header;
    char room[CMSG_SPACE(FD_LIMIT * sizeof(int))];
};

/* The root of an entry is one of these, or else the slot of the first of its two descriptors. */
enum {
    OWN_ROOT = 0,
    LOST_ROOT = 1,
};

static_assert(FIRST_FILE_SLOT + 2 * ROOT_LIMIT < FD_LIMIT, "every root has its slots");

static size_t slot_of_root(const struct module_table *modules, struct root root)
{
    for (size_t i = 0; root.is_foreign && i < modules->roots.size; i++) {
        if (modules->roots.data[i].fd == root.fd)
            return FIRST_FILE_SLOT + 2 * i;
    }
    return root.is_foreign ? LOST_ROOT : OWN_ROOT;
}

static struct root root_at_slot(const struct handover *handover, uint64_t slot)
{
    if (slot == OWN_ROOT)
        return (struct root){0};
    if (slot == LOST_ROOT || slot >= handover->fds.size - 1)
        return ROOT_LOST;
    return (struct root){true, handover->fds.data[slot], handover->fds.data[slot + 1]};
}

/*
 * An entry is the module, the slot of the descriptor or 0, the root, the path with its NUL, and the
 * image.
 */
static void put_entry(struct buffer *manifest, module_id module, size_t slot, size_t root,
                      const struct held_file *file)
{
    buffer_put_varint(manifest, module);
    buffer_put_varint(manifest, slot);
    buffer_put_varint(manifest, root);
    buffer_put_varint(manifest, strlen(file->path) + 1);
    buffer_put(manifest, file->path, strlen(file->path) + 1);
    buffer_put_varint(manifest, slot ? 0 : file->image.size);
    buffer_put(manifest, file->image.data, slot ? 0 : file->image.size);
}

static size_t list_files(struct module_table *modules, int *fds, struct buffer *manifest)
{
    size_t count = FIRST_FILE_SLOT;
    vector_for_each(root, &modules->roots) {
        fds[count++] = root->fd;
        fds[count++] = root->mounts_fd;
    }
    cleanup(map_deinit) struct map listed = {0};
    vector_for_each(module, &modules->modules) {
        module_id id = (*module)->capture_id;
        if (!id || map_get(&listed, id))
            continue;
        map_put(&listed, id, true);
        held_files files = {0};
        find_held_modules(modules, id, &files);
        vector_for_each(file, &files) {
            size_t root = slot_of_root(modules, file->root);
            if (file->fd >= 0 && count < FD_LIMIT) {
                put_entry(manifest, id, count, root, file);
                fds[count++] = file->fd;
            } else if (file->fd < 0 || root != OWN_ROOT) {
                put_entry(manifest, id, 0, root, file);
            }
        }
        vector_deinit(&files);
    }
    return count;
}

struct error *handover_send(int socket, int capture_fd, int next_fd, struct module_table *modules)
{
    bool is_last = next_fd < 0;
    auto_close int manifest_fd = memfd_create("manifest", MFD_CLOEXEC);
    cleanup(buffer_deinit) struct buffer manifest = {0};
    int fds[FD_LIMIT] = {[CAPTURE_SLOT] = capture_fd,
                         [MANIFEST_SLOT] = manifest_fd,
                         [NEXT_SLOT] = is_last ? capture_fd : next_fd};
    size_t size = list_files(modules, fds, &manifest) * sizeof(int);
    if (manifest_fd < 0 || !file_write_all(manifest_fd, manifest.data, manifest.size))
        return error_errno(errno, "cannot make a file in memory");

    union control control = {.room = {0}};
    control.header = (struct cmsghdr){
        .cmsg_len = CMSG_LEN(size), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
    memcpy(CMSG_DATA(&control.header), fds, size);
    struct msghdr message = {.msg_iov = &(struct iovec){&is_last, 1},
                             .msg_iovlen = 1,
                             .msg_control = &control,
                             .msg_controllen = CMSG_SPACE(size)};
    if (sendmsg(socket, &message, MSG_NOSIGNAL | (is_last ? 0 : MSG_DONTWAIT)) < 0)
        return error_errno(errno, "cannot pass a capture on to be saved");
    return NULL;
}

bool handover_receive(int socket, struct handover *handover)
{
    *handover = (struct handover){.capture_fd = -1};
    union control control = {.room = {0}};
    struct msghdr message = {.msg_iov = &(struct iovec){&handover->is_last, 1},
                             .msg_iovlen = 1,
                             .msg_control = &control,
                             .msg_controllen = sizeof control};
    if (TEMP_FAILURE_RETRY(recvmsg(socket, &message, MSG_CMSG_CLOEXEC)) <= 0 ||
        control.header.cmsg_len < CMSG_LEN(FIRST_FILE_SLOT * sizeof(int)))
        return false;
    size_t count = (control.header.cmsg_len - CMSG_LEN(0)) / sizeof(int);
    vector_reserve(&handover->fds, count);
    memcpy(handover->fds.data, CMSG_DATA(&control.header), count * sizeof(int));
    handover->fds.size = count;
    handover->capture_fd = handover->fds.data[CAPTURE_SLOT];
    handover->next_fd = handover->fds.data[NEXT_SLOT];
    int manifest_fd = handover->fds.data[MANIFEST_SLOT];
    if (lseek(manifest_fd, 0, SEEK_SET) < 0 ||
        !file_read_all(manifest_fd, SIZE_MAX / 2, &handover->manifest))
        handover->manifest.size = 0;
    return true;
}

void handover_deinit(struct handover *handover)
{
    vector_for_each(fd, &handover->fds)
        close(*fd);
    vector_deinit(&handover->fds);
    buffer_deinit(&handover->manifest);
}

void handover_find_held(void *context, module_id module, held_files *files)
{
    const struct handover *handover = context;
    struct cursor in = cursor_make(handover->manifest.data, handover->manifest.size);
    while (in.left && !in.failed) {
        uint64_t id = cursor_varint(&in), slot = cursor_varint(&in), root = cursor_varint(&in);
        struct cursor path = cursor_slice(&in, cursor_varint(&in));
        struct cursor image = cursor_slice(&in, cursor_varint(&in));
        if (id != module || in.failed || slot >= handover->fds.size)
            continue;
        vector_push(files, (struct held_file){slot ? handover->fds.data[slot] : -1,
                                              {(const char *)image.position, image.left},
                                              (const char *)path.position,
                                              root_at_slot(handover, root)});
    }
}
