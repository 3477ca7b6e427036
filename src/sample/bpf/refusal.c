#include "sample/bpf/refusal.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <unistd.h>

#include "base/cleanup.h"
#include "target/proc/rights.h"

struct error *bpf_check_rights(void)
{
    if (has_capability(CAP_SYS_ADMIN) || (has_capability(CAP_BPF) && has_capability(CAP_PERFMON)))
        return NULL;
    if (perf_needs_admin())
        return error_cure(error_new("BPF needs root here: CAP_BPF and CAP_PERFMON are enough only "
                                    "with kernel.perf_event_paranoid at 2 or less"),
                          "run pyweft with sudo");
    return error_cure(error_new("BPF needs root, or CAP_BPF and CAP_PERFMON"),
                      "run pyweft with sudo");
}

/* Whether a program may call `helper` with three zeros, as a read of no bytes does. */
static bool may_call(enum bpf_func_id helper)
{
    const struct bpf_insn program[] = {
        {BPF_ALU64 | BPF_MOV | BPF_K, .dst_reg = BPF_REG_1},
        {BPF_ALU64 | BPF_MOV | BPF_K, .dst_reg = BPF_REG_2},
        {BPF_ALU64 | BPF_MOV | BPF_K, .dst_reg = BPF_REG_3},
        {BPF_JMP | BPF_CALL, .imm = helper},
        {.code = BPF_JMP | BPF_EXIT},
    };
    auto_close int fd =
        bpf_prog_load(BPF_PROG_TYPE_PERF_EVENT, NULL, "GPL", program, ARRAY_SIZE(program), NULL);
    return fd >= 0;
}

struct error *bpf_load_error(int errnum)
{
    if (!may_call(BPF_FUNC_ktime_get_ns))
        return error_cure(error_errno(errno, "the kernel refuses BPF programs"),
                          "pyweft has the capabilities, so a seccomp filter, SELinux or a user "
                          "namespace forbids the bpf call: allow it, or run pyweft on the host");
    if (libbpf_probe_bpf_helper(BPF_PROG_TYPE_PERF_EVENT, BPF_FUNC_loop, NULL) == 0)
        return error_cure(error_new("this kernel's BPF is too old, as it lacks bpf_loop"),
                          "use Linux 5.17 or later");
    /* This is all that lockdown shows of itself in a container, which has no securityfs. */
    if (!may_call(BPF_FUNC_probe_read_kernel))
        return error_cure(error_new("the kernel is locked down for confidentiality, so BPF may not "
                                    "read its memory"),
                          "boot it with lockdown=integrity, which allows that");
    if (access("/sys/kernel/btf/vmlinux", R_OK) < 0)
        return error_cure(error_new("the kernel does not describe its types in /sys/kernel/btf"),
                          "mount /sys, and use a kernel built with CONFIG_DEBUG_INFO_BTF");
    return error_cure(error_errno(errnum, "the kernel rejects the BPF program"),
                      "--verbose shows the details; please report them");
}
