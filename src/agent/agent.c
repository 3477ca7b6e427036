#include "agent/agent.h"

#include <linux/futex.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "agent/handover.h"

struct agent agent;

static bool map_process_page(void)
{
    void *page = agent_map(TARGET_PAGE_SIZE);
    if (page && madvise(page, TARGET_PAGE_SIZE, MADV_WIPEONFORK) == 0)
        agent.process = page;
    else
        agent_unmap(page, TARGET_PAGE_SIZE);
    return agent.process;
}

bool agent_take_control(int fd)
{
    struct trace_control *control =
        mmap(NULL, TRACE_CONTROL_SIZE, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    close(fd);
    if (control == MAP_FAILED)
        return false;
    if (control->magic != TRACE_MAGIC || control->is_over ||
        (!agent.process && !map_process_page())) {
        munmap(control, TRACE_CONTROL_SIZE);
        return false;
    }
    madvise(control, TRACE_CONTROL_SIZE, MADV_DONTDUMP);
    agent.process->image = agent.image = 0;
    agent.process->stalled_at = 0;
    agent.settings = control->settings;
    __atomic_store_n(&agent.control, control, __ATOMIC_RELEASE);
    return true;
}

bool agent_connect(void)
{
    if (!agent.has_looked && environ) { /* a hook can come before libc has started */
        agent.has_looked = true;
        const char *setting = secure_getenv(TRACE_VARIABLE);
        int fd = setting ? handover_open(setting) : -1;
        if (fd >= 0)
            agent_take_control(fd);
    }
    return agent.control;
}

enum lock_state {
    LOCK_IS_OPEN,
    LOCK_IS_HELD,
    LOCK_IS_WANTED, /* and held */
};

/* Waiters sleep until woken: thousands that polled would keep the holder off the CPU. */
void agent_lock(enum agent_lock lock)
{
    uint32_t *word = &agent.process->locks[lock], expected = LOCK_IS_OPEN;
    if (__atomic_compare_exchange_n(word, &expected, LOCK_IS_HELD, false, __ATOMIC_ACQUIRE,
                                    __ATOMIC_RELAXED))
        return;
    while (__atomic_exchange_n(word, LOCK_IS_WANTED, __ATOMIC_ACQUIRE) != LOCK_IS_OPEN)
        agent_syscall(SYS_futex, (long)word, FUTEX_WAIT_PRIVATE, LOCK_IS_WANTED, 0, 0, 0);
}

void agent_unlock(enum agent_lock lock)
{
    uint32_t *word = &agent.process->locks[lock];
    if (__atomic_exchange_n(word, LOCK_IS_OPEN, __ATOMIC_RELEASE) == LOCK_IS_WANTED)
        agent_syscall(SYS_futex, (long)word, FUTEX_WAKE_PRIVATE, 1, 0, 0, 0);
}

void *agent_map(size_t size)
{
    long address = agent_syscall(SYS_mmap, 0, (long)size, PROT_READ | PROT_WRITE,
                                 MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    return address < 0 ? NULL : (void *)address;
}

void agent_unmap(void *memory, size_t size)
{
    if (memory)
        agent_syscall(SYS_munmap, (long)memory, (long)size, 0, 0, 0, 0);
}
