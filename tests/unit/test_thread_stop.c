/* A thread that ends or executes a program while it is being stopped must not stay a tracee. */
#include <pthread.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "ptrace/stop.h"
#include "ptrace/wait.h"
#include "target/proc/procfs.h"
#include "unit.h"

static void *end_at_once(void *nothing)
{
    return nothing;
}

static void *start_threads(void *nothing)
{
    for (pthread_t thread; pthread_create(&thread, NULL, end_at_once, NULL) == 0;)
        pthread_join(thread, NULL);
    return nothing;
}

static pid_t start_target(void)
{
    pid_t pid = fork();
    if (!pid) {
        pthread_t thread;
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        pthread_create(&thread, NULL, start_threads, NULL);
        start_threads(NULL);
        _exit(1);
    }
    cleanup(pid_list_deinit) pid_list threads = {0};
    for (; threads.size < 2; usleep(1000)) {
        threads.size = 0;
        assert_true(procfs_threads(pid, &threads));
    }
    return pid;
}

/* A process is reported only once all of its other threads are gone. The alarm ends a hang. */
static void assert_reaped(pid_t pid)
{
    alarm(60);
    pid_t found = waitpid(pid, NULL, 0);
    alarm(0);
    assert_true(found == pid || errno == ECHILD);
}

TEST(test_threads_that_come_and_go)
{
    pid_t pid = start_target();
    for (int i = 0; i < 200; i++) {
        struct stopped_process stopped = {.pid = pid};
        stop_all_threads(&stopped, 0);
        stop_release(&stopped);
    }
    kill(pid, SIGKILL);
    assert_reaped(pid);
}

TEST(test_a_kill_during_the_stop)
{
    pid_t pid = start_target();
    struct stopped_process stopped = {.pid = pid};
    assert_true(stop_all_threads(&stopped, 0));
    kill(pid, SIGKILL);
    stop_release(&stopped);
    assert_reaped(pid);
}

/* Its first and second threads sleep. The third executes `cat` when it gets a byte. */
struct executor {
    pid_t pid;
    pid_t tids[3];
    int input, output;
};

static void *sleep_on(void *nothing)
{
    while (pause() < 0) {
    }
    return nothing;
}

static void *execute_on_demand(void *nothing)
{
    if (read(STDIN_FILENO, &(char){0}, 1) == 1)
        execlp("cat", "cat", NULL);
    _exit(nothing == NULL);
}

static struct executor start_executor(void)
{
    int input[2] = {-1, -1}, output[2] = {-1, -1};
    assert_true(pipe(input) == 0 && pipe(output) == 0);
    struct executor target = {fork(), .input = input[1], .output = output[0]};
    if (!target.pid) {
        pthread_t thread;
        dup2(input[0], STDIN_FILENO);
        dup2(output[1], STDOUT_FILENO);
        closefrom(STDERR_FILENO + 1);
        pthread_create(&thread, NULL, sleep_on, NULL);
        pthread_create(&thread, NULL, execute_on_demand, NULL);
        sleep_on(NULL);
    }
    close(input[0]);
    close(output[1]);
    cleanup(pid_list_deinit) pid_list threads = {0};
    for (; threads.size < ARRAY_SIZE(target.tids); usleep(1000)) {
        threads.size = 0;
        assert_true(procfs_threads(target.pid, &threads));
    }
    memcpy(target.tids, threads.data, sizeof target.tids);
    alarm(60);
    return target;
}

/* Returns once the exec waits for the second thread, which must be traced, to be reaped. */
static void begin_exec(const struct executor *target)
{
    assert_int_equal(write(target->input, "x", 1), 1);
    struct process_status status;
    while (procfs_status(target->tids[1], &status) && status.state != 'Z')
        usleep(1000);
}

static void assert_runs_on(const struct executor *target)
{
    char echo = 0;
    assert_int_equal(write(target->input, "y", 1), 1);
    assert_int_equal(read(target->output, &echo, 1), 1);
    assert_int_equal(echo, 'y');
    struct process_status status;
    assert_true(procfs_status(target->pid, &status));
    assert_int_equal(status.tracer, 0);
    close(target->input);
    close(target->output);
    assert_reaped(target->pid);
}

static void *stop_during_exec(void *argument)
{
    const struct executor *target = argument;
    struct stopped_process stopped = {target->pid, .patience_ns = NS_PER_S};
    if (!stop_thread(&stopped, target->tids[1]))
        return NULL;
    begin_exec(target);
    stop_thread(&stopped, target->tids[2]);
    stop_release(&stopped);
    return argument;
}

TEST(test_a_seize_does_not_wait_for_an_exec_that_waits_for_the_tracer)
{
    struct executor target = start_executor();
    pthread_t tracer;
    void *result;
    assert_int_equal(pthread_create(&tracer, NULL, stop_during_exec, &target), 0);
    pthread_join(tracer, &result);
    assert_non_null(result);
    /* The kernel lets go of tracees a moment after a thread can be joined. */
    for (struct process_status status; procfs_status(target.pid, &status) && status.tracer;)
        usleep(1000);
    assert_runs_on(&target);
}

TEST(test_an_exec_while_the_other_threads_are_stopped)
{
    struct executor target = start_executor();
    struct stopped_process stopped = {.pid = target.pid};
    assert_true(stop_all_threads(&stopped, target.tids[2]));
    begin_exec(&target);
    stop_release(&stopped);
    assert_runs_on(&target);
}

TEST(test_a_seized_thread_takes_the_id_of_a_stopped_one)
{
    struct executor target = start_executor();
    struct stopped_process stopped = {.pid = target.pid};
    assert_true(stop_all_threads(&stopped, target.tids[2]));
    assert_true(wait_to_seize(target.tids[2], 0));
    begin_exec(&target);
    int status;
    assert_false(wait_for_stop(target.tids[2], UINT64_MAX, &status));
    stop_release(&stopped);
    assert_runs_on(&target);
}

/* A stop would end this receive with the one byte that it has. */
TEST(test_a_sleeper_is_spared_and_its_waking_is_noticed)
{
    int ends[2];
    char bytes[2];
    assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM, 0, ends), 0);
    assert_int_equal(write(ends[0], "x", 1), 1);
    pid_t pid = fork();
    if (!pid) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        _exit((int)recv(ends[1], bytes, sizeof bytes, MSG_WAITALL));
    }
    struct sleeper sleeper;
    while (!sleeper_read(pid, &sleeper) || sleeper.call.number != SYS_recvfrom)
        usleep(1000);

    struct stopped_process stopped = {.pid = pid};
    assert_false(stop_all_threads(&stopped, 0));
    assert_int_equal(errno, EAGAIN);
    stopped.spares_sleepers = true;
    assert_true(stop_all_threads(&stopped, 0));
    assert_int_equal(stopped.threads.size, 0);
    assert_int_equal(stopped.spared.size, 1);
    assert_true(stop_has_held(&stopped));

    assert_int_equal(write(ends[0], "y", 1), 1);
    siginfo_t end;
    assert_int_equal(waitid(P_PID, (id_t)pid, &end, WEXITED | WNOWAIT), 0);
    assert_int_equal(end.si_status, sizeof bytes);
    assert_false(stop_has_held(&stopped));
    stop_release(&stopped);
    assert_reaped(pid);
    close(ends[0]);
    close(ends[1]);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_threads_that_come_and_go),
        cmocka_unit_test(test_a_kill_during_the_stop),
        cmocka_unit_test(test_a_seize_does_not_wait_for_an_exec_that_waits_for_the_tracer),
        cmocka_unit_test(test_an_exec_while_the_other_threads_are_stopped),
        cmocka_unit_test(test_a_seized_thread_takes_the_id_of_a_stopped_one),
        cmocka_unit_test(test_a_sleeper_is_spared_and_its_waking_is_noticed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
