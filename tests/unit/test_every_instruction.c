/*
 * Single-steps a real interpreter through calls, generators and exceptions, and decodes its stack
 * at every instruction. A timer finds a window of three instructions once in a while; this always
 * does. The argument is the interpreter, by default the system's.
 */
#include <signal.h>
#include <sys/ptrace.h>
#include <sys/wait.h>

#include "base/cleanup.h"
#include "ptrace/arch.h"
#include "recorder.h"
#include "unit.h"

static const char program[] = "import gc, os, signal\n"
                              "def a1():\n"
                              "    while True:\n"
                              "        try:\n"
                              "            yield\n"
                              "        except KeyError:\n"
                              "            pass\n"
                              "def a0():\n"
                              "    yield from a1()\n"
                              "def b1():\n"
                              "    while True:\n"
                              "        yield\n"
                              "def b0():\n"
                              "    for x in b1():\n"
                              "        yield x\n"
                              "def inner(): pass\n"
                              "def outer(x): inner()\n"
                              "def __init__(self): inner()\n"
                              "Made = type('Made', (), {'__init__': __init__})\n"
                              "def once(a, b):\n"
                              "    next(a); next(b); outer(0); next(map(outer, 'x'))\n"
                              "    Made(); a.throw(KeyError)\n"
                              "def main(a, b):\n"
                              "    gc.disable()\n"
                              "    for i in range(1000):\n"
                              "        if i >= 998:\n"
                              "            os.kill(os.getpid(), signal.SIGUSR1)\n"
                              "        once(a, b); once(a, b)\n"
                              "main(a0(), b0())\n";

#define MISSING "[Python frames missing]"
#define ONCE "<module>;main;once"

static const char *const possible[] = {
    "<module>;main", ONCE,          ONCE ";a0",          ONCE ";a0;a1",    ONCE ";b0",
    ONCE ";b0;b1",   ONCE ";outer", ONCE ";outer;inner", ONCE ";__init__", ONCE ";__init__;inner",
};

static const char *python = "/usr/bin/python3";

/* During throw() 3.8 leaves out the delegating generator, and 3.9 and 3.10 all of its callers. */
static bool is_cpythons_own_view(unsigned minor, const char *text)
{
    if (minor == 8)
        return strcmp(text, ONCE ";a1") == 0;
    const char *rest = text;
    while (starts_with(rest, MISSING ";"))
        rest += strlen(MISSING ";");
    return minor <= 10 && rest != text && (strcmp(rest, "a0") == 0 || strcmp(rest, "a0;a1") == 0);
}

/* Returns it stopped at its first SIGUSR1. */
static pid_t start_python(const char *source)
{
    pid_t pid = fork();
    if (pid == 0) {
        ptrace(PTRACE_TRACEME, 0, NULL, NULL);
        execl(python, python, "-c", source, NULL);
        _exit(127);
    }
    int status;
    while (waitpid(pid, &status, 0) == pid && WIFSTOPPED(status) && WSTOPSIG(status) != SIGUSR1) {
        ptrace(PTRACE_SETOPTIONS, pid, NULL, PTRACE_O_EXITKILL);
        ptrace(PTRACE_CONT, pid, NULL, NULL);
    }
    assert_true(WIFSTOPPED(status));
    return pid;
}

/* Steps to the next SIGUSR1, and notes the first PC of each distinct stack. */
static void step_through(struct recorder *recorder, pid_t pid, struct map *stacks)
{
    int status;
    do {
        struct stopped_thread stopped;
        assert_true(arch_read_thread(pid, &stopped));
        recorder_copy(recorder, &stopped.registers);
        map_put(stacks, recorder_decode(recorder).stack, stopped.registers.value[REGISTER_PC]);
        assert_int_equal(ptrace(PTRACE_SINGLESTEP, pid, NULL, NULL), 0);
        assert_int_equal(waitpid(pid, &status, __WALL), pid);
    } while (WIFSTOPPED(status) && WSTOPSIG(status) == SIGTRAP);
    assert_int_equal(WSTOPSIG(status), SIGUSR1);
}

TEST(every_stack_is_whole_and_possible)
{
    pid_t pid = start_python(program);
    cleanup(recorder_deinit) struct recorder recorder;
    cleanup(map_deinit) struct map stacks = {0};
    recorder_init(&recorder, pid);
    step_through(&recorder, pid, &stacks);
    recorder_finish(&recorder);

    const struct process *process = recorder.thread->process;
    size_t seen[ARRAY_SIZE(possible)] = {0}, wrong = 0;
    map_for_each(entry, &stacks) {
        auto_free char *text =
            recorder_stack(&recorder, (stack_id)entry->key, 1 << FRAME_PYTHON | 1 << FRAME_GAP);
        size_t i = 0;
        while (i < ARRAY_SIZE(possible) && strcmp(text, possible[i]) != 0)
            i++;
        if (i < ARRAY_SIZE(possible)) {
            seen[i]++;
        } else if (!is_cpythons_own_view(process->interpreter.process.layout.minor, text)) {
            const struct mapping *mapping = address_space_find(&process->space, entry->value);
            print_error("%s at %s+%#lx\n", text, mapping->module->path,
                        entry->value - mapping->bias);
            wrong++;
        }
    }
    kill(pid, SIGKILL);
    waitpid(pid, NULL, 0);
    assert_int_equal(wrong, 0);
    for (size_t i = 0; i < ARRAY_SIZE(possible); i++)
        assert_int_not_equal(seen[i], 0);
}

/* The first thread has far more to do than the second, which is stepped through. */
static const char host[] = "import ctypes, signal\n"
                           "def guest(): signal.raise_signal(signal.SIGUSR1)\n"
                           "libc, thread = ctypes.CDLL(None), ctypes.c_void_p()\n"
                           "start = ctypes.CFUNCTYPE(None)(guest)\n"
                           "idle = ctypes.CFUNCTYPE(None)(int)\n"
                           "libc.pthread_create(ctypes.byref(thread), None, idle, None)\n"
                           "libc.pthread_join(thread, None)\n"
                           "signal.raise_signal(signal.SIGUSR1)\n"
                           "libc.pthread_create(ctypes.byref(thread), None, start, None)\n"
                           "libc.pthread_join(thread, None)\n";

/* No walk on the way may conclude for good that the thread has no state. */
TEST(a_native_thread_is_found_once_it_has_made_its_state)
{
    pid_t pid = start_python(host);
    unsigned long tid = 0;
    ptrace(PTRACE_SETOPTIONS, pid, NULL, PTRACE_O_EXITKILL | PTRACE_O_TRACECLONE);
    ptrace(PTRACE_CONT, pid, NULL, NULL);
    assert_int_equal(waitpid(pid, NULL, 0), pid);
    assert_int_equal(ptrace(PTRACE_GETEVENTMSG, pid, NULL, &tid), 0);
    assert_int_equal(waitpid((pid_t)tid, NULL, __WALL), tid);
    ptrace(PTRACE_CONT, pid, NULL, NULL);

    cleanup(recorder_deinit) struct recorder recorder;
    cleanup(map_deinit) struct map stacks = {0};
    recorder_init(&recorder, pid);
    step_through(&recorder, (pid_t)tid, &stacks);
    stack_id last = recorder_decode(&recorder).stack;
    recorder_finish(&recorder);
    kill(pid, SIGKILL);
    while (waitpid(-1, NULL, __WALL) > 0)
        continue;
    auto_free char *text = recorder_stack(&recorder, last, 1 << FRAME_PYTHON);
    assert_string_equal(text, "guest");
}

int main(int argc, char **argv)
{
    if (argc > 1)
        python = argv[1];
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_stack_is_whole_and_possible),
        cmocka_unit_test(a_native_thread_is_found_once_it_has_made_its_state),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
