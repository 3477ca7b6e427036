/*
 * Single-steps a real interpreter, and at every instruction unwinds one snapshot both ways: by the
 * tables, and as the kernel does with no more of the copy than it would send. That meets every
 * prologue and epilogue. The argument is the interpreter, by default the system's.
 */
#include <signal.h>
#include <sys/ptrace.h>
#include <sys/wait.h>

#include "abi/walk/frame_walk.h"
#include "base/cleanup.h"
#include "ptrace/arch.h"
#include "recorder.h"
#include "unit.h"
#include "unwind/steps.h"

static const char program[] = "import gc, os, signal\n"
                              "try:\n"
                              "    from weave import call\n"
                              "    print('through an extension', flush=True)\n"
                              "except ImportError:\n"
                              "    def call(function): return function()\n"
                              "def leaf(): return float(repr(1.5)), b'x' * 999, os.getppid()\n"
                              "def inner(): return sorted(map(str, leaf()[::2]))\n"
                              "gc.disable()\n"
                              "for i in range(100):\n"
                              "    if i in (96, 99):\n"
                              "        os.kill(os.getpid(), signal.SIGUSR1)\n"
                              "    call(lambda: call(inner))\n";

static const char *python = "/usr/bin/python3";

struct walker_double {
    struct frame_walk walk; /* first, so that the hooks can find the rest */
    const struct snapshot *snapshot;
    struct stepped_frame frames[WALKED_FRAME_LIMIT];
    struct step_slot table[STEP_TABLE_SLOTS];
    struct native_stack by_tables, by_walk;
    size_t stacks, walked, without_leaf_step, gaps, lies;
};

abi_inline bool frame_walk_read(struct frame_walk *walk, uint64_t address, uint64_t *word)
{
    return snapshot_read(((struct walker_double *)walk)->snapshot, address, word);
}

abi_inline const uint8_t *frame_walk_at_hand(struct frame_walk *walk, uint64_t *start,
                                             uint64_t *size)
{
    const struct stack_copy *copy = &((struct walker_double *)walk)->snapshot->stacks[0];
    *start = copy->start;
    *size = copy->size;
    return copy->data;
}

/* Returns it stopped at its first SIGUSR1. */
static pid_t start_python(void)
{
    pid_t pid = fork();
    if (pid == 0) {
        ptrace(PTRACE_TRACEME, 0, NULL, NULL);
        execl(python, python, "-c", program, NULL);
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

static void compare(struct walker_double *self, const struct address_space *space,
                    struct snapshot snapshot)
{
    struct frame_walk *walk = &self->walk;
    struct stack_copy *copy = &snapshot.stacks[0];
    self->snapshot = &snapshot;
    self->stacks++;
    native_unwind(space, &snapshot, &self->by_tables);
    assert_int_equal(self->by_tables.loss, LOSS_NONE);

    frame_walk_start(walk, &snapshot.registers, copy->start + copy->size, 0);
    for (bool is_first = true; frame_walk_turn(walk, self->table, self->frames, is_first);
         is_first = false)
        continue;
    self->snapshot = NULL;
    if (!walk->is_whole) {
        steps_teach(self->table, &self->by_tables, true);
        return;
    }
    self->walked++;
    self->without_leaf_step += walk->copy_end > walk->first_sp;
    copy->size = walk->copy_end > walk->first_sp ? walk->copy_end - copy->start : 0;
    snapshot.stacks[1].size = 0;
    snapshot.walked = self->frames;
    snapshot.walked_count = walk->count;
    snapshot.walked_fp = walk->first_fp;
    native_unwind(space, &snapshot, &self->by_walk);
    if (self->by_walk.loss) {
        self->gaps++;
        steps_teach(self->table, &self->by_walk, true);
    } else {
        self->lies += !native_stack_equal(&self->by_walk, &self->by_tables);
    }
}

TEST(the_walk_gives_what_the_tables_give)
{
    pid_t pid = start_python();
    cleanup(recorder_deinit) struct recorder recorder;
    auto_free struct walker_double *self = xcalloc(1, sizeof *self);
    self->by_tables.method = UNWIND_DWARF;
    recorder_init(&recorder, pid);
    int status;
    do {
        struct stopped_thread stopped;
        assert_true(arch_read_thread(pid, &stopped));
        recorder_copy(&recorder, &stopped.registers);
        compare(self, &recorder.thread->process->space, recorder.outside.snapshot);
        assert_int_equal(ptrace(PTRACE_SINGLESTEP, pid, NULL, NULL), 0);
        assert_int_equal(waitpid(pid, &status, 0), pid);
    } while (WIFSTOPPED(status) && WSTOPSIG(status) == SIGTRAP);
    kill(pid, SIGKILL);
    waitpid(pid, NULL, 0);
    vector_deinit(&self->by_tables.frames);
    vector_deinit(&self->by_walk.frames);

    print_message("%zu instructions, %zu walked, %zu of those from FP; %zu gaps\n", self->stacks,
                  self->walked, self->without_leaf_step, self->gaps);
    assert_int_equal(WSTOPSIG(status), SIGUSR1);
    assert_int_equal(self->lies, 0);
    assert_true(self->gaps <= self->walked / 1000);
    assert_true(self->walked > self->stacks / 2);
}

int main(int argc, char **argv)
{
    if (argc > 1)
        python = argv[1];
    const struct CMUnitTest tests[] = {cmocka_unit_test(the_walk_gives_what_the_tables_give)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
