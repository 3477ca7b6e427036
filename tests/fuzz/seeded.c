/*
 * Usage: test_fuzz TARGET FINDINGS-DIRECTORY
 *
 * Runs a target on its past findings, its seeds, and the same mutations of those every time.
 * libFuzzer would need a build of its own, and its choices depend on addresses and on the clock.
 */
#include <glob.h>
#include <sys/resource.h>

#include "base/files/file.h"
#include "dice.h"
#include "fuzz.h"

enum {
    FINDING_SIZE_LIMIT = 1 << 20,
    CPU_SECONDS_LIMIT = 60,
};

static void mutate(struct dice *dice, struct buffer *input)
{
    static const uint8_t edges[] = {0, 1, 2, 0x7f, 0x80, 0xff, '\n', ' '};
    if (!input->size)
        return;
    size_t at = roll(dice, input->size), run = 1 + roll(dice, MIN(input->size - at, 10));
    switch (roll(dice, 8)) {
    case 0:
        input->size = at;
        break;
    case 1: /* drops the run */
        memmove(input->data + at, input->data + at + run, input->size - at - run);
        input->size -= run;
        break;
    case 2: /* repeats it */
        buffer_extend(input, run);
        memmove(input->data + at + run, input->data + at, input->size - at - run);
        break;
    case 3:
        memmove(input->data + at, input->data + roll(dice, input->size - run + 1), run);
        break;
    case 4:
        memset(input->data + at, PICK(dice, edges), run);
        break;
    case 5:
        input->data[at] = PICK(dice, edges);
        break;
    default:
        input->data[at] ^= (uint8_t)(1 << roll(dice, 8));
    }
}

static void run_exact_copy(const struct fuzz_target *target, const struct buffer *input)
{
    auto_free void *copy = xmemdup(input->data, input->size);
    target->run(cursor_make(copy, input->size));
}

static size_t run_findings(const struct fuzz_target *target, const char *directory)
{
    auto_free char *pattern = xasprintf("%s-*", target->name);
    cleanup(globfree) glob_t found = {0};
    if (chdir(directory) < 0) {
        perror(directory);
        exit(1);
    }
    glob(pattern, 0, NULL, &found);
    for (size_t i = 0; i < found.gl_pathc; i++) {
        cleanup(buffer_deinit) struct buffer input = {0};
        fprintf(stderr, "running %s\n", found.gl_pathv[i]);
        if (!file_read_path(found.gl_pathv[i], FINDING_SIZE_LIMIT, &input))
            abort();
        run_exact_copy(target, &input);
    }
    return found.gl_pathc;
}

int main(int argc, char **argv)
{
    if (argc != 3) {
        fputs("Usage: test_fuzz TARGET FINDINGS-DIRECTORY\n", stderr);
        return 2;
    }
    /* A finding may be an endless loop. The time on a clock would depend on the load. */
    setrlimit(RLIMIT_CPU, &(struct rlimit){CPU_SECONDS_LIMIT, CPU_SECONDS_LIMIT});
    const struct fuzz_target *target = fuzz_choose(argv[1]);
    size_t findings = run_findings(target, argv[2]);

    struct dice dice = {.seed = 1};
    for (unsigned run = 0; run < target->seed_count + target->seeded_runs; run++) {
        cleanup(buffer_deinit) struct buffer input = {0};
        target->seed(run % target->seed_count, &input);
        for (uint64_t left = run < target->seed_count ? 0 : 1 + roll(&dice, 4); left; left--)
            mutate(&dice, &input);
        run_exact_copy(target, &input);
    }
    fprintf(stderr, "%zu findings, %u seeds and %u mutations passed\n", findings,
            target->seed_count, target->seeded_runs);
    return 0;
}
