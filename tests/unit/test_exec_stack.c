/* A new top of the stack is the sign of an exec, so one exec must show only one. */
#include <signal.h>
#include <sys/personality.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "target/proc/procfs.h"
#include "unit.h"

static _Noreturn void exec_again(void)
{
    execl("/proc/self/exe", "test_exec_stack", "again", NULL);
    _exit(1);
}

/* Without randomisation, each of the child's programs has the same stack. */
TEST(test_an_exec_that_is_under_way_shows_no_stack)
{
    if (personality(ADDR_NO_RANDOMIZE) < 0) {
        unavailable("a layout that is not random");
        return;
    }
    pid_t pid = fork();
    if (!pid) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        exec_again();
    }
    uint64_t own = procfs_main_stack_top(getpid()), last = own, changes = 0;
    uint64_t end_ns = clock_now() + 500 * NS_PER_MS, limit_ns = end_ns + 60 * NS_PER_S;
    while (clock_now() < (changes ? end_ns : limit_ns)) {
        uint64_t top = procfs_main_stack_top(pid);
        changes += top && top != last;
        last = top ? top : last;
    }
    kill(pid, SIGKILL);
    waitpid(pid, NULL, 0);
    assert_int_equal(changes, 1);
}

int main(int count, char **arguments)
{
    (void)arguments;
    if (count > 1)
        exec_again();
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_an_exec_that_is_under_way_shows_no_stack),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
