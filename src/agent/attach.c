/* The agent's side of abi/trace/trace_attach.h. */
#include "abi/trace/trace_attach.h"

#include <errno.h>
#include <pthread.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "agent/handover.h"
#include "agent/native/loader.h"
#include "agent/python/start.h"
#include "agent/ring.h"

enum {
    OLD_CONTROL_LIMIT = 256,
    CLAIM_TIMEOUT_MS = 3000,
};

/* A thread that has slept since an earlier trace still has its place there. */
static void retire_control(struct trace_control *control)
{
    static struct trace_control *old[OLD_CONTROL_LIMIT];
    for (size_t i = 0; i < OLD_CONTROL_LIMIT; i++) {
        if (old[i] && !agent_threads_use(old[i])) {
            munmap(old[i], TRACE_CONTROL_SIZE);
            old[i] = NULL;
        }
        if (!old[i]) {
            old[i] = control;
            control = NULL;
        }
    }
}

static enum attach_answer begin_session(int socket)
{
    int fd = handover_receive(socket);
    if (fd < 0)
        return ATTACH_FAILED;
    struct trace_control *old = agent.control;
    agent_threads_make_stale();
    if (!agent_take_control(fd))
        return ATTACH_FAILED;
    retire_control(old);

    struct agent_thread *thread = agent_hold();
    if (!thread)
        return ATTACH_FAILED;
    thread->is_calling_out = true;
    native_attach(thread);
    python_attach(thread);
    __atomic_store_n(&agent.attacher, 0, __ATOMIC_RELEASE);
    native_catch_up(thread);
    thread->is_calling_out = false;
    agent_release(thread);
    agent_self = AGENT_NO_THREAD; /* the rest of this thread is not the program's */
    return ATTACH_DONE;
}

/* A fork leaves `attacher` behind without its thread, so it names the process too. */
static bool claim_process(void)
{
    uint64_t own = (uint64_t)getpid() << 32 | (uint32_t)gettid();
    uint64_t other = __atomic_load_n(&agent.attacher, __ATOMIC_ACQUIRE);
    /* The thread of a pyweft that was killed may not have finished yet. */
    for (int i = 0; i < CLAIM_TIMEOUT_MS && other >> 32 == own >> 32 && !agent_is_wanted(); i++) {
        usleep(1000);
        other = __atomic_load_n(&agent.attacher, __ATOMIC_ACQUIRE);
    }
    return other >> 32 != own >> 32 && !agent_is_wanted() &&
           __atomic_compare_exchange_n(&agent.attacher, &other, own, false, __ATOMIC_SEQ_CST,
                                       __ATOMIC_RELAXED);
}

static void *attach(void *name)
{
    prctl(PR_SET_NAME, "pyweft");
    int socket = handover_connect(name);
    agent_unmap(name, ATTACH_NAME_SIZE);
    if (socket < 0)
        return NULL;
    char answer = (char)(claim_process() ? begin_session(socket) : ATTACH_TAKEN);
    if (answer == ATTACH_FAILED)
        __atomic_store_n(&agent.attacher, 0, __ATOMIC_RELEASE);
    pid_t tid = gettid();
    char message[1 + sizeof tid] = {answer};
    memcpy(message + 1, &tid, sizeof tid);
    send(socket, message, sizeof message, MSG_NOSIGNAL);
    close(socket);
    return NULL;
}

/* pyweft calls it with all signals blocked, which the new thread inherits. */
agent_export void pyweft_attach(const char *name);

void pyweft_attach(const char *name)
{
    int saved_errno = errno;
    char *copy = agent_map(ATTACH_NAME_SIZE);
    pthread_t thread;
    if (copy &&
        pthread_create(&thread, NULL, attach, strncpy(copy, name, ATTACH_NAME_SIZE - 1)) == 0)
        pthread_detach(thread);
    else
        agent_unmap(copy, ATTACH_NAME_SIZE);
    errno = saved_errno;
}
