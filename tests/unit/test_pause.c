/* A paused sampler records nothing, and none of that time shows up later. */
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "capture/read/reader.h"
#include "sample/bpf/sampler.h"
#include "sample/poll/nonblocking_sampler.h"
#include "sample/poll/ptrace_sampler.h"
#include "unit.h"

enum {
    PHASE_NS = 300 * NS_PER_MS,
    SLACK_NS = 60 * NS_PER_MS,
};

static pid_t start_target(void)
{
    pid_t pid = fork();
    if (pid)
        return pid;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    for (;;) {
        for (uint64_t end = clock_now() + 3 * NS_PER_MS; clock_now() < end;)
            continue;
        usleep(3000);
    }
}

static void ignore_status(void *context, pid_t pid, int status)
{
    (void)context, (void)pid, (void)status;
}

/* Returns when it ended. */
static uint64_t run_phase(struct sampler *sampler, bool paused)
{
    if (paused != sampler->registry->is_paused) {
        sampler->source.methods->pause(&sampler->source, paused);
        registry_set_paused(sampler->registry, paused);
    }
    for (uint64_t end = clock_now() + PHASE_NS; clock_now() < end; usleep(200))
        sampler->source.methods->advance(&sampler->source, clock_now(), true);
    return clock_now();
}

static void check(const char *backend)
{
    auto_close int fd = memfd_create("capture", 0);
    struct capture_writer *writer = capture_writer_create(fd, "capture");
    struct registry registry = {.writer = writer};
    struct tracker *tracker = tracker_of(&registry);
    struct sampler_options options = {NS_PER_MS, true, .on_status = ignore_status};
    struct sampler *sampler = NULL;
    if (strcmp(backend, "bpf") == 0)
        error_destroy(bpf_sampler_create(tracker, &options, &sampler));
    else if (strcmp(backend, "ptrace") == 0)
        sampler = ptrace_sampler_create(tracker, &options);
    else
        sampler = nonblocking_sampler_create(tracker, &options);
    if (!sampler) {
        registry_deinit(&registry);
        capture_writer_destroy(writer);
        unavailable("the BPF back end");
        return;
    }

    pid_t pid = start_target();
    assert_null(sampler->methods->attach(sampler, pid, getpid(), false));
    run_phase(sampler, false); /* which also loads the symbols */
    uint64_t start_ns = run_phase(sampler, true), paused_ns = start_ns - PHASE_NS;
    uint64_t end_ns = run_phase(sampler, false);
    run_phase(sampler, true);
    sampler->source.methods->finish(&sampler->source, true);
    assert_null(capture_writer_finish(writer, clock_now()));
    sampler->source.methods->destroy(&sampler->source);
    registry_deinit(&registry);
    capture_writer_destroy(writer);
    kill(pid, SIGKILL);
    waitpid(pid, NULL, __WALL);

    cleanup(capture_deinit) struct capture capture = {0};
    assert_null(capture_open_recorded(fd, "capture", &capture));
    cleanup(capture_events_deinit) struct capture_events events = {.capture = &capture};
    uint64_t before_ns = 0, after_ns = 0;
    for (struct capture_sample sample; capture_next_sample(&events, &sample);) {
        bool is_after = sample.time_ns > paused_ns + SLACK_NS;
        if (is_after)
            assert_in_range(sample.time_ns, start_ns - SLACK_NS, end_ns + SLACK_NS);
        *(is_after ? &after_ns : &before_ns) += sample.weight_ns;
    }
    assert_true(before_ns > 0);
    assert_in_range(after_ns, end_ns - start_ns - SLACK_NS, end_ns - start_ns + SLACK_NS);
}

TEST(test_bpf)
{
    check("bpf");
}

TEST(test_ptrace)
{
    check("ptrace");
}

TEST(test_nonblocking)
{
    check("nonblocking");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_bpf),
        cmocka_unit_test(test_ptrace),
        cmocka_unit_test(test_nonblocking),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
