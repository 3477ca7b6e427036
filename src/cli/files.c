#include "cli/files.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "analysis/pools/graft.h"
#include "base/cleanup.h"

struct error *open_capture_operand(const char *operand, struct capture *capture)
{
    const char *path = operand ? operand : DEFAULT_CAPTURE_PATH;
    TRY(capture_open_and_warn(strcmp(path, "-") == 0 ? "/dev/stdin" : path, capture));
    graft_pool_threads(capture);
    return NULL;
}

struct error *open_capture_output(const char *path, struct output_file *file)
{
    struct stat status;
    ignore_write_signals();
    /* Opening a pipe would wait for its reader. */
    if (stat(path, &status) < 0 || !S_ISFIFO(status.st_mode)) {
        TRY(capture_output_open(path, file));
        if (!file->named)
            return NULL;
    }
    return error_cure(error_new("%s is not an ordinary file", path), "give -o the name of one");
}

void fill_closed_streams(void)
{
    int fd;
    while ((fd = open("/dev/null", O_RDWR | O_CLOEXEC)) >= 0 && fd <= STDERR_FILENO)
        continue;
    cleanup_close(&fd);
}
