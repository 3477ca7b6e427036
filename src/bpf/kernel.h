/* The few kernel structures that the program reads. libbpf finds their real offsets on loading. */
#pragma once

#include <asm/ptrace.h>
#include <linux/bpf.h>
#include <linux/bpf_perf_event.h>

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

#include "abi/machine.h"

enum {
    TASK_RUNNING = 0,
    PF_EXITING = 0x4,
    PID_NAMESPACE_DEPTH = 32, /* MAX_PID_NS_LEVEL */
};

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct ns_common {
    unsigned int inum;
};

struct pid_namespace {
    struct ns_common ns;
};

struct upid {
    int nr;
    struct pid_namespace *ns;
};

struct pid {
    unsigned int level;
    struct upid numbers[];
};

struct mm_struct {
    unsigned long start_stack, arg_start, arg_end;
};

typedef struct {
    int counter;
} atomic_t;

struct signal_struct {
    atomic_t live;
    struct mm_struct *oom_mm;
};

struct thread_struct {
    unsigned long fsbase; /* x86-64 */
    struct {
        unsigned long tp_value;
    } uw; /* AArch64 */
};

struct sched_entity {
    uint64_t sum_exec_runtime;
};

struct qstr {
    uint64_t hash_len;
    const unsigned char *name;
};

struct dentry {
    struct dentry *d_parent;
    struct qstr d_name;
};

struct vfsmount {
    struct dentry *mnt_root;
};

struct mount {
    struct mount *mnt_parent;
    struct dentry *mnt_mountpoint;
    struct vfsmount mnt;
};

struct path {
    struct vfsmount *mnt;
    struct dentry *dentry;
};

struct inode {
    unsigned short i_mode;
    unsigned long i_ino;
};

struct file {
    struct path f_path;
    struct inode *f_inode;
    void *private_data;
};

struct fdtable {
    unsigned int max_fds;
    struct file **fd;
};

struct files_struct {
    struct fdtable *fdt;
};

struct in6_addr {
    uint32_t words[4];
};

struct sock_common {
    uint32_t skc_daddr, skc_rcv_saddr;
    uint16_t skc_dport, skc_num, skc_family;
    unsigned char skc_state;
    struct in6_addr skc_v6_daddr, skc_v6_rcv_saddr;
};

struct sock {
    uint16_t sk_protocol;
};

struct socket {
    struct sock *sk;
};

struct unix_address {
    int len;
};

struct unix_sock {
    struct unix_address *addr;
    struct sock *peer;
};

struct task_struct {
    unsigned int __state; /* NOLINT: the kernel's name */
    unsigned int flags;
    struct sched_entity se;
    unsigned long nvcsw;
    int pid, tgid, exit_code;
    struct mm_struct *mm;
    struct files_struct *files;
    struct task_struct *group_leader;
    struct pid *thread_pid;
    struct signal_struct *signal;
    struct robust_list_head *robust_list;
    struct thread_struct thread;
};

#pragma clang attribute pop

#ifdef __TARGET_ARCH_arm64
#include "bpf/arch/aarch64.h"
#else
#include "bpf/arch/x86_64.h"
#endif
