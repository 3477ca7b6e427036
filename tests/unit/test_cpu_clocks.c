/* Timers that stand still, as after their CPUs were offline, are replaced. */
#include <sys/mman.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "sample/bpf/cpu_clocks.h"
#include "sample/bpf/object.h"
#include "unit.h"

static bool is_mapping_reported(struct cpu_clocks *clocks)
{
    size_t size = (size_t)getpagesize();
    uint64_t start_ns = clock_now();
    void *page = mmap(NULL, size, PROT_READ | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    munmap(page, size);
    cpu_clocks_collect(clocks);
    bool is_reported = false;
    for (struct mapping_event event; cpu_clocks_next_event(clocks, UINT64_MAX, &event);) {
        is_reported |= event.pid == getpid() && event.time_ns >= start_ns &&
                       event.line.start <= (uintptr_t)page && (uintptr_t)page < event.line.end;
        free((void *)event.line.path);
    }
    return is_reported;
}

static void renew(struct cpu_clocks *clocks)
{
    assert_null(cpu_clocks_renew(clocks));
}

TEST(test_stopped_timers_are_replaced_and_counted)
{
    struct sampler_object object = {0};
    struct cpu_clocks clocks = {0};
    struct error *error = sampler_object_load(&object, NS_PER_S, false, false, UNWIND_AUTO);
    if (!error)
        error = cpu_clocks_open(&clocks, object.tick_program, NS_PER_S);
    if (error) {
        error_destroy(error);
        cpu_clocks_deinit(&clocks);
        sampler_object_deinit(&object);
        unavailable("the BPF back end");
    }
    size_t count = clocks.clocks.size;
    cpu_clocks_stop(&clocks);
    assert_false(is_mapping_reported(&clocks));
    renew(&clocks);
    uint64_t lost = clocks.lost_events;
    renew(&clocks);
    assert_int_equal(clocks.clocks.size, count);
    assert_int_equal(clocks.lost_events, lost + count);
    cpu_clocks_collect(&clocks);
    assert_true(is_mapping_reported(&clocks));
    cpu_clocks_deinit(&clocks);
    sampler_object_deinit(&object);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_stopped_timers_are_replaced_and_counted),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
