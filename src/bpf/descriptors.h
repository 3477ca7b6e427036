/*
 * Finds what a wait is on, as it begins. By the time that pyweft hears of the wait, its descriptor
 * may have been closed and its number used again.
 *
 * A wait carries only a subject, which is a hash of its open files. They are described in a record
 * of their own when the subject is new.
 */
#pragma once

#include <bpf/bpf_endian.h>

#include "bpf/snapshot.h"

enum {
    SUBJECT_SLOTS = 4096,
    HEAD_ROOM = 1024,
    PATH_DEPTH_LIMIT = 48, /* of names and mounts */

    FILE_TYPE_BITS = 0170000,
    FILE_TYPE_SOCKET = 0140000,
    FAMILY_UNIX = 1,
    FAMILY_INET = 2,
    FAMILY_INET6 = 10,
    SOCKET_LISTENS = 10, /* TCP_LISTEN, which Unix sockets use too */
};

struct descriptor_scratch {
    struct pt_regs raw;
    uint64_t subject;
    struct file **table; /* of the thread's descriptors */
    uint32_t table_size, fd_count;
    int32_t fds[DESCRIPTOR_LIMIT];
    struct {
        int32_t fd;
        uint32_t events;
    } polled[DESCRIPTOR_LIMIT];
    uint64_t selected, next_word; /* the bits that are left of one word of a select's sets */
    struct file *files[DESCRIPTOR_LIMIT];
    _Alignas(8) uint8_t head[HEAD_ROOM]; /* of a kernel structure */

    /* A path is put together backwards, and ends in the middle, so that any copy stays inside. */
    struct dentry *dentry;
    struct mount *mount;
    uint64_t path_start, is_whole;
    char path[2 * DESCRIPTOR_PATH_SIZE];

    struct ring_descriptors record;
};

struct {
    __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
    __uint(max_entries, 1);
    __type(key, uint32_t);
    __type(value, struct descriptor_scratch);
} descriptor_scratches SEC(".maps");

/* A subject that is pushed out of its slot is only described once more. */
struct {
    uint64_t subject, sent_ns;
} subject_slots[SUBJECT_SLOTS];

abi_inline void add_fd(struct descriptor_scratch *scratch, int32_t fd)
{
    scratch->fds[scratch->fd_count++ & (DESCRIPTOR_LIMIT - 1)] = fd;
}

static long take_polled(uint32_t index, struct descriptor_scratch **argument)
{
    struct descriptor_scratch *scratch = *argument;
    int32_t fd = scratch->polled[index & (DESCRIPTOR_LIMIT - 1)].fd;
    if (fd >= 0)
        add_fd(scratch, fd);
    return WALK_GO_ON;
}

/* Each turn reads a word of the three sets, or takes one bit from that. */
static long take_selected(uint32_t index, struct descriptor_scratch **argument)
{
    (void)index;
    struct descriptor_scratch *scratch = *argument;
    uint64_t end = (uint32_t)call_argument(&scratch->raw, 0);
    if (scratch->selected) {
        uint64_t below = (scratch->selected & -scratch->selected) - 1;
        abi_opaque(below); /* or the compiler would want an instruction that BPF lacks */
        uint64_t fd = (scratch->next_word - 1) * 64 + (uint64_t)__builtin_popcountll(below);
        scratch->selected &= scratch->selected - 1;
        if (fd < end)
            add_fd(scratch, (int32_t)fd);
        return fd < end && scratch->fd_count <= DESCRIPTOR_LIMIT ? WALK_GO_ON : WALK_STOP;
    }
    if (scratch->next_word * 64 >= end)
        return WALK_STOP;
    for (int i = 1; i <= 3; i++) {
        uint64_t set = call_argument(&scratch->raw, i);
        scratch->selected |= set ? read_user_word(set + scratch->next_word * sizeof set) : 0;
    }
    scratch->next_word++;
    return WALK_GO_ON;
}

/* Leaves no descriptors, or too many, if the call cannot be named. */
abi_inline void list_fds(struct descriptor_scratch *scratch, enum descriptor_use use)
{
    uint64_t first = call_argument(&scratch->raw, 0);
    uint64_t count = (uint32_t)call_argument(&scratch->raw, 1);
    scratch->fd_count = 0;
    if (use == USES_POLL) {
        abi_opaque(count);
        if (count <= DESCRIPTOR_LIMIT &&
            bpf_probe_read_user(scratch->polled, count * sizeof *scratch->polled,
                                (const void *)first) == 0) /* NOLINT */
            bpf_loop(count, take_polled, &scratch, 0);
    } else if (use == USES_SELECT) {
        scratch->selected = scratch->next_word = 0;
        if ((uint32_t)first <= SELECT_LIMIT)
            bpf_loop(SELECT_LIMIT / 64 + DESCRIPTOR_LIMIT + 1, take_selected, &scratch, 0);
    } else {
        add_fd(scratch, (int32_t)first);
    }
}

abi_inline struct sock *socket_of(struct file *file)
{
    struct socket *socket = BPF_CORE_READ(file, private_data);
    return BPF_CORE_READ(socket, sk);
}

/* Each call of a helper is dear, so the fields of one structure are fetched together. */
#define FIELD_OFFSET(type, field)                                                                  \
    __builtin_preserve_field_info(((type *)0)->field, BPF_FIELD_BYTE_OFFSET)
#define FIELD_END(type, field) (FIELD_OFFSET(type, field) + sizeof(((type *)0)->field))
#define FETCHED(scratch, type, field)                                                              \
    (*(__typeof__(((type *)0)->field) *)((scratch)->head + FIELD_OFFSET(type, field)))

abi_inline uint32_t later(uint32_t a, uint32_t b)
{
    return a > b ? a : b;
}

abi_inline uint64_t identify_socket(struct descriptor_scratch *scratch, struct socket *socket)
{
    struct sock_common *common = (void *)BPF_CORE_READ(socket, sk);
    uint32_t size = later(
        later(FIELD_END(struct sock_common, skc_daddr), FIELD_END(struct sock_common, skc_dport)),
        later(FIELD_END(struct sock_common, skc_state), FIELD_END(struct sock_common, skc_family)));
    bpf_probe_read_kernel(scratch->head, size, common);
    uint64_t peer = (uint64_t)FETCHED(scratch, struct sock_common, skc_daddr) << 32 |
                    (uint64_t)FETCHED(scratch, struct sock_common, skc_dport) << 8 |
                    FETCHED(scratch, struct sock_common, skc_state);
    if (!bpf_core_field_exists(common->skc_v6_daddr) ||
        FETCHED(scratch, struct sock_common, skc_family) != FAMILY_INET6)
        return peer;
    uint64_t halves[2];
    bpf_core_read(halves, sizeof halves, &common->skc_v6_daddr);
    return walk_mix(walk_mix(peer, halves[0]), halves[1]);
}

/*
 * A socket's or a pipe's inode number is never used twice, but a socket may be connected anew. A
 * file's may be, under another name, whose hash also covers its directory.
 */
static long identify_file(uint32_t index, struct descriptor_scratch **argument)
{
    struct descriptor_scratch *scratch = *argument;
    uint32_t fd = (uint32_t)scratch->fds[index & (DESCRIPTOR_LIMIT - 1)];
    struct file *file = NULL;
    if (fd < scratch->table_size)
        bpf_probe_read_kernel(&file, sizeof(void *), scratch->table + fd);
    scratch->files[index & (DESCRIPTOR_LIMIT - 1)] = file;

    uint32_t size =
        later(FIELD_END(struct file, f_path),
              later(FIELD_END(struct file, f_inode), FIELD_END(struct file, private_data)));
    bpf_probe_read_kernel(scratch->head, size, file);
    struct dentry *dentry = FETCHED(scratch, struct file, f_path.dentry);
    uint64_t mount = (uint64_t)FETCHED(scratch, struct file, f_path.mnt);
    struct socket *socket = FETCHED(scratch, struct file, private_data);
    size = later(FIELD_END(struct inode, i_ino), FIELD_END(struct inode, i_mode));
    bpf_probe_read_kernel(scratch->head, size, FETCHED(scratch, struct file, f_inode));

    uint64_t subject = walk_mix(scratch->subject, FETCHED(scratch, struct inode, i_ino));
    if ((FETCHED(scratch, struct inode, i_mode) & FILE_TYPE_BITS) == FILE_TYPE_SOCKET)
        subject = walk_mix(subject, identify_socket(scratch, socket));
    else
        subject = walk_mix(walk_mix(subject, BPF_CORE_READ(dentry, d_name.hash_len)), mount);
    scratch->subject = subject;
    return WALK_GO_ON;
}

abi_inline void describe_unix_socket(struct unix_sock *socket, struct descriptor *descriptor)
{
    struct unix_sock *peer = (void *)BPF_CORE_READ(socket, peer);
    struct unix_address *address = BPF_CORE_READ(peer, addr);
    descriptor->is_own_path = !address;
    if (!address)
        address = BPF_CORE_READ(socket, addr);
    uint64_t size = (uint64_t)BPF_CORE_READ(address, len) - sizeof(uint16_t);
    abi_opaque(size);
    /* The name follows the head, and the path its family. */
    const char *path = (char *)address + bpf_core_type_size(struct unix_address) + sizeof(uint16_t);
    if (size < DESCRIPTOR_PATH_SIZE && bpf_probe_read_kernel(descriptor->path, size, path) == 0)
        descriptor->path_size = (uint32_t)size;
}

abi_inline void describe_socket(struct sock *socket, struct descriptor *descriptor)
{
    struct sock_common *common = (void *)socket;
    BPF_CORE_READ_INTO(&descriptor->family, common, skc_family);
    BPF_CORE_READ_INTO(&descriptor->protocol, socket, sk_protocol);
    BPF_CORE_READ_INTO(&descriptor->own_port, common, skc_num);
    descriptor->peer_port = bpf_ntohs(BPF_CORE_READ(common, skc_dport));
    descriptor->is_listening = BPF_CORE_READ(common, skc_state) == SOCKET_LISTENS;
    if (descriptor->family == FAMILY_INET) {
        bpf_probe_read_kernel(descriptor->address, sizeof(uint32_t),
                              descriptor->is_listening ? &common->skc_rcv_saddr
                                                       : &common->skc_daddr);
    } else if (descriptor->family == FAMILY_INET6 && bpf_core_field_exists(common->skc_v6_daddr)) {
        bpf_probe_read_kernel(descriptor->address, sizeof descriptor->address,
                              descriptor->is_listening ? &common->skc_v6_rcv_saddr
                                                       : &common->skc_v6_daddr);
    } else if (descriptor->family == FAMILY_UNIX && bpf_core_type_exists(struct unix_sock)) {
        describe_unix_socket((void *)socket, descriptor);
    }
}

/* Each turn puts one name in front of the path, or leaves one mount. */
static long prepend_name(uint32_t index, struct descriptor_scratch **argument)
{
    (void)index;
    struct descriptor_scratch *scratch = *argument;
    struct dentry *dentry = scratch->dentry;
    struct mount *mount = scratch->mount;
    if (dentry == BPF_CORE_READ(mount, mnt.mnt_root)) {
        scratch->dentry = BPF_CORE_READ(mount, mnt_mountpoint);
        scratch->mount = BPF_CORE_READ(mount, mnt_parent);
        scratch->is_whole = scratch->mount == mount;
        return scratch->is_whole ? WALK_STOP : WALK_GO_ON;
    }
    uint64_t size = BPF_CORE_READ(dentry, d_name.hash_len) >> 32;
    uint64_t start = scratch->path_start - size - 1;
    abi_opaque(size);
    abi_opaque(start);
    if (size >= DESCRIPTOR_PATH_SIZE || start >= DESCRIPTOR_PATH_SIZE || start < sizeof "...")
        return WALK_STOP;
    scratch->path[start] = '/';
    bpf_probe_read_kernel(scratch->path + start + 1, size, BPF_CORE_READ(dentry, d_name.name));
    scratch->path_start = start;
    scratch->dentry = BPF_CORE_READ(dentry, d_parent);
    scratch->is_whole = scratch->dentry == dentry; /* a pipe or a memfd is in no directory */
    return scratch->is_whole ? WALK_STOP : WALK_GO_ON;
}

abi_inline void describe_path(struct descriptor_scratch *scratch, struct file *file,
                              struct descriptor *descriptor)
{
    scratch->dentry = BPF_CORE_READ(file, f_path.dentry);
    scratch->mount =
        (void *)((char *)BPF_CORE_READ(file, f_path.mnt) - FIELD_OFFSET(struct mount, mnt));
    scratch->path_start = DESCRIPTOR_PATH_SIZE - 1;
    scratch->is_whole = false;
    bpf_loop(PATH_DEPTH_LIMIT, prepend_name, &scratch, 0);
    uint64_t start = scratch->path_start - (scratch->is_whole ? 0 : 3);
    abi_opaque(start);
    if (start >= DESCRIPTOR_PATH_SIZE)
        return;
    bpf_probe_read_kernel(descriptor->path, DESCRIPTOR_PATH_SIZE, scratch->path + start);
    if (!scratch->is_whole)
        descriptor->path[0] = descriptor->path[1] = descriptor->path[2] = '.';
    descriptor->path_size = DESCRIPTOR_PATH_SIZE - 1 - (uint32_t)start;
}

abi_inline struct descriptor_scratch *get_descriptor_scratch(void)
{
    uint32_t only = 0;
    return bpf_map_lookup_elem(&descriptor_scratches, &only);
}

/* Global, so that the verifier goes through it only once. */
__attribute__((noinline)) int describe_file(uint32_t index)
{
    struct descriptor_scratch *scratch = get_descriptor_scratch();
    if (!scratch || index >= DESCRIPTOR_LIMIT)
        return 0;
    struct file *file = scratch->files[index];
    struct descriptor *descriptor = &scratch->record.descriptors.list[index];
    __builtin_memset(descriptor, 0, offsetof(struct descriptor, path));
    struct inode *inode = BPF_CORE_READ(file, f_inode);
    BPF_CORE_READ_INTO(&descriptor->inode, inode, i_ino);
    BPF_CORE_READ_INTO(&descriptor->mode, inode, i_mode);
    if ((descriptor->mode & FILE_TYPE_BITS) == FILE_TYPE_SOCKET)
        describe_socket(socket_of(file), descriptor);
    else
        describe_path(scratch, file, descriptor);
    return 0;
}

static long describe_turn(uint32_t index, void *unused)
{
    (void)unused;
    describe_file(index);
    return WALK_GO_ON;
}

/* Of the current thread, which is about to block; or 0. Global for the same reason. */
__attribute__((noinline)) uint64_t subject_of_wait(uint64_t now_ns)
{
    struct descriptor_scratch *scratch = get_descriptor_scratch();
    if (!scratch)
        return 0;
    /* Plain loads, and before any branch, as in locate_stack. */
    struct task_struct *task = bpf_get_current_task_btf();
    const struct fdtable *table = task->files->fdt;
    scratch->table_size = table->max_fds;
    scratch->table = table->fd;
    read_call_registers(task, &scratch->raw);
    struct ring_descriptors *record = &scratch->record;
    enum descriptor_use use =
        descriptor_use_of(system_call_of(&scratch->raw), call_argument(&scratch->raw, 1));
    if (use == USES_NONE)
        return 0;
    record->descriptors.use = use;
    scratch->subject = use == USES_LOCK;
    list_fds(scratch, use);
    uint64_t count = scratch->fd_count;
    abi_opaque(count);
    if (!count || count > DESCRIPTOR_LIMIT)
        return 0;
    bpf_loop(count, identify_file, &scratch, 0);

    uint64_t subject = record->subject = scratch->subject | 1;
    __auto_type slot = &subject_slots[(subject >> 32) & (SUBJECT_SLOTS - 1)];
    if (slot->subject == subject && now_ns < slot->sent_ns + SUBJECT_LIFE_NS)
        return subject;
    bpf_loop(count, describe_turn, NULL, 0);
    record->descriptors.count = (uint32_t)count;
    record->event.kind = RING_DESCRIPTORS;
    record->event.time_ns = now_ns;
    uint64_t size =
        offsetof(struct ring_descriptors, descriptors.list) + count * sizeof(struct descriptor);
    if (bpf_ringbuf_query(&ring, BPF_RB_AVAIL_DATA) < RING_SIZE / 2 &&
        bpf_ringbuf_output(&ring, record, size, BPF_RB_NO_WAKEUP) == 0) {
        slot->subject = subject;
        slot->sent_ns = now_ns;
    }
    return subject;
}
