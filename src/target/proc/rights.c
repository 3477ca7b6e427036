#include "target/proc/rights.h"

#include <sys/syscall.h>
#include <unistd.h>

#include "target/proc/procfs.h"

bool has_capability(int capability)
{
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3];
    return syscall(SYS_capget, &header, sets) == 0 &&
           (sets[CAP_TO_INDEX(capability)].effective & CAP_TO_MASK(capability));
}

bool perf_needs_admin(void)
{
    return procfs_setting("kernel/perf_event_paranoid", 0) > 2;
}

struct error *perf_refusal_cure(struct error *error)
{
    if (perf_needs_admin() && !has_capability(CAP_SYS_ADMIN))
        return error_cure(error, "above 2, kernel.perf_event_paranoid refuses perf events even to "
                                 "CAP_PERFMON: use sudo or CAP_SYS_ADMIN, or run 'sysctl "
                                 "kernel.perf_event_paranoid=2'");
    if (has_capability(CAP_SYS_ADMIN) || has_capability(CAP_PERFMON))
        return error_cure(error, "pyweft has the capability, so a seccomp filter, SELinux or a "
                                 "user namespace forbids perf_event_open: allow it, or run pyweft "
                                 "on the host");
    return error_cure(error, "use sudo or CAP_PERFMON: in Docker, --cap-add PERFMON");
}
