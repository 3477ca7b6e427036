#include "agent/values.h"

#include <errno.h>
#include <sys/syscall.h>
#include <sys/uio.h>

/* The kernel reads the set before it looks at the operation, which here is none. */
static bool is_readable(uintptr_t page)
{
    return page && agent_syscall(SYS_rt_sigprocmask, -1, (long)page, 0, 8, 0, 0) == -EINVAL;
}

size_t agent_read(void *to, uintptr_t from, size_t size)
{
    struct iovec local = {to, size}, remote = {(void *)from, size};
    const struct trace_slot *slot =
        (uintptr_t)agent_self > (uintptr_t)AGENT_NO_THREAD ? agent_self->ring.slot : NULL;
    long self = slot ? slot->tid : agent_syscall(SYS_gettid, 0, 0, 0, 0, 0, 0);
    long got = agent.control->forbids_vm_read ? -EPERM
                                              : agent_syscall(SYS_process_vm_readv, self,
                                                              (long)&local, 1, (long)&remote, 1, 0);
    if (got >= 0 || got == -EFAULT)
        return got < 0 ? 0 : (size_t)got;

    /* A seccomp filter may refuse or forbid that call. */
    size_t done = 0;
    while (done < size && is_readable((from + done) / TARGET_PAGE_SIZE * TARGET_PAGE_SIZE)) {
        size_t part = TARGET_PAGE_SIZE - (from + done) % TARGET_PAGE_SIZE;
        part = part < size - done ? part : size - done;
        agent_copy((char *)to + done, (const void *)(from + done), part);
        done += part;
    }
    return done;
}

void values_put(struct agent_values *values, enum trace_value_kind kind, const void *bytes,
                size_t size, bool is_cut)
{
    struct trace_value header = {kind, is_cut, size};
    if (values->is_full || sizeof header + size > AGENT_VALUES_SIZE - values->size) {
        values->is_full = true;
        return;
    }
    uint8_t *place = values->bytes + values->size;
    *(struct trace_value *)place = header;
    if (size)
        agent_copy(place + sizeof header, bytes, size);
    values->size += sizeof header + size;
}

void values_put_text(struct agent_values *values, const char *text)
{
    values_put(values, VALUE_TEXT, text, agent_length(text, VALUE_STRING_LIMIT), false);
}

void values_put_c_string(struct agent_values *values, uintptr_t address)
{
    char text[VALUE_STRING_LIMIT + 1] = "";
    size_t got = address ? agent_read(text, address, sizeof text) : 0;
    size_t size = agent_length(text, got);
    if (!got)
        values_put_word(values, VALUE_HEX, address);
    else
        values_put(values, VALUE_C_STRING, text, size - (size > VALUE_STRING_LIMIT), size == got);
}
