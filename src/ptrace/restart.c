#include "ptrace/restart.h"

#include <errno.h>
#include <sys/syscall.h>

#include "base/clock.h"
#include "base/util.h"
#include "ptrace/timeout.h"
#include "ptrace/transfer.h"

/* Internal to the kernel, but what a tracer sees. */
enum {
    ERESTARTSYS = 512,
    ERESTARTNOHAND = 514, /* start again, unless a signal handler runs first: then EINTR */
    ERESTART_RESTARTBLOCK = 516,
};

bool is_interruption(long result)
{
    return result == -EINTR || (result <= -ERESTARTSYS && result >= -ERESTART_RESTARTBLOCK);
}

/* close has let go of the descriptor even when it fails, and must not be repeated. */
static bool failed_by_interruption(const struct system_call *call)
{
    return call->number >= 0 && call->number != SYS_close && call->result == -EINTR;
}

bool restart_is_cut_short(const struct restart *restart, pid_t tid, const struct system_call *call)
{
    return restart->state != RESTART_NONE ||
           (!call->lacks_first_argument &&
            (failed_by_interruption(call) || transfer_is_short(tid, call)));
}

/*
 * Without this, a steady trickle of ignored signals would put a timeout off for ever. A new
 * timespec goes below the red zone, where a signal frame could.
 */
static bool shorten_timeout(struct restart *restart, pid_t tid, uint64_t sp, uint64_t waited_ns,
                            struct system_call *call)
{
    uint64_t timeout = timeout_read(tid, call), now = clock_now();
    if (!timeout)
        return false;
    if (!restart->deadline_ns)
        restart->deadline_ns = now + timeout - MIN(waited_ns, timeout);
    return timeout_write(tid, sp - STACK_RED_ZONE, MAX(restart->deadline_ns, now) - now, call);
}

void restart_on_stop(struct restart *restart, pid_t tid, const struct stopped_thread *stopped,
                     enum restart_mode mode, uint64_t waited_ns)
{
    if (!restart_is_cut_short(restart, tid, &stopped->call)) {
        restart->deadline_ns = 0;
        return;
    }
    /* After an earlier stop the thread may be back before its call, but has run nothing since. */
    if (restart->state == RESTART_NONE)
        restart->original = *stopped;
    struct system_call call = restart->original.call;
    bool is_changed = false;
    uint64_t sp = stopped->registers.value[REGISTER_SP];
    if (mode == RESTART_FULLY && transfer_is_short(tid, &call) &&
        transfer_ask_for_rest(tid, sp, &call)) {
        call.result = -ERESTARTNOHAND;
        is_changed = true;
    } else if (mode != RESTART_NOT && failed_by_interruption(&call)) {
        call.result = -ERESTARTNOHAND;
        is_changed = mode == RESTART_FULLY && shorten_timeout(restart, tid, sp, waited_ns, &call);
    }
    arch_write_call(tid, &restart->original, &call);
    /* A signal that comes before the call has started again must still be able to end it. */
    is_changed |= arch_settles_calls_early && mode == RESTART_FULLY;
    restart->state = is_changed ? RESTART_PENDING : RESTART_NONE;
    restart->deadline_ns = is_changed ? restart->deadline_ns : 0;
}

bool restart_on_call_stop(struct restart *restart, pid_t tid)
{
    struct stopped_thread stopped;
    if (restart->state == RESTART_PENDING) {
        restart->state = RESTART_INSIDE;
        return false;
    }
    bool was_transferring = restart_is_transferring(restart);
    bool was_inside = restart->state == RESTART_INSIDE;
    restart->state = RESTART_NONE;
    if (!was_inside || !arch_read_thread(tid, &stopped))
        return false;

    struct system_call call = restart->original.call;
    long result = stopped.call.result;
    call.result = was_transferring ? call.result + MAX(result, 0) : result;
    arch_write_call(tid, &stopped, &call);
    bool again = is_interruption(result) || (result > 0 && transfer_is_short(tid, &call));
    restart->deadline_ns = again ? restart->deadline_ns : 0;
    return again;
}
