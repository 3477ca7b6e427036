#include <fcntl.h>
#include <sys/mman.h>

#include "base/files/file.h"
#include "base/log.h"
#include "fuzz.h"

/* CMakeLists.txt and scripts/fuzz read one target from each line. */
/* clang-format off */
const struct fuzz_target *const fuzz_targets[] = {
    &capture_target,
    &snapshot_target,
    &line_table_target,
    &cfi_target,
    &core_target,
    &heap_target,
    &perf_map_target,
    &jitdump_target,
    &gperftools_target,
    &pattern_target,
    &spec_target,
    &line_program_target,
    NULL,
};
/* clang-format on */

const struct fuzz_target *fuzz_choose(const char *name)
{
    for (const struct fuzz_target *const *target = fuzz_targets; *target; target++) {
        if (strcmp((*target)->name, name) == 0) {
            auto_close int nowhere = open("/dev/null", O_WRONLY | O_CLOEXEC);
            dup2(nowhere, STDOUT_FILENO);
            log_set_level(LOG_ERROR);
            return *target;
        }
    }
    fprintf(stderr, "there is no fuzz target '%s'; choose one of these:\n", name);
    for (const struct fuzz_target *const *target = fuzz_targets; *target; target++)
        fprintf(stderr, "  %s\n", (*target)->name);
    exit(2);
}

struct memory_file memory_file_make(const void *data, size_t size)
{
    struct memory_file file = {.fd = memfd_create("input", MFD_CLOEXEC)};
    if (file.fd < 0 || !file_write_all(file.fd, data, size))
        abort();
    snprintf(file.path, sizeof file.path, "/proc/self/fd/%d", file.fd);
    return file;
}

void memory_file_deinit(struct memory_file *file)
{
    cleanup_close(&file->fd);
}

char *fuzz_take_line(struct cursor *input)
{
    struct buffer line = {0};
    for (uint8_t byte; input->left && (byte = cursor_u8(input)) != '\n';)
        buffer_put_u8(&line, byte);
    buffer_put_u8(&line, 0);
    return xreallocarray(line.data, line.size, 1); /* so that a read past its end is seen */
}
