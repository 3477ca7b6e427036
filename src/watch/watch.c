#include "watch/watch.h"

#include <malloc.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/files/file.h"
#include "base/log.h"
#include "base/text/units.h"
#include "watch/handover.h"
#include "watch/rotation.h"

static void hand_over(void *context)
{
    struct watch_session *watch = context;
    struct recording *recording = &watch->recording;
    struct error *error = handover_send(watch->keeper.socket, recording->output->fd, watch->next_fd,
                                        &recording->registry.modules);
    if (error && error->errnum == EAGAIN) {
        log_warning("dropped a capture, as saving is far behind; lengthen --every, or choose a "
                    "faster --dir");
        error_destroy(error);
    } else if (error) {
        watch->error = error_cure(error, "start the watch again");
    }
}

static struct error *rotate(struct watch_session *watch)
{
    struct recording *recording = &watch->recording;
    auto_close int next_fd = -1;
    TRY(file_create_in_memory("samples", &next_fd));
    watch->next_fd = next_fd;
    TRY(rotate_capture(&recording->registry, recording->output->fd, next_fd, clock_now(), hand_over,
                       watch));
    close(recording->output->fd);
    recording->output->fd = take_fd(&next_fd);
    malloc_trim(0);
    return NULL;
}

static bool after_flush(void *context)
{
    struct watch_session *watch = context;
    struct error *error = rotate(watch);
    if (error)
        watch->error = error;
    return !watch->error;
}

struct error *watch_start(struct watch_session *watch)
{
    watch->output = (struct output_file){.fd = -1, .path = xstrdup("the samples"), .named = true};
    TRY(file_create_in_memory("samples", &watch->output.fd));
    TRY(keeper_start(&watch->keeper, watch->output.fd));
    log_info("saving a capture in %s every %s", watch->keeper.captures.directory,
             format_duration(watch->interval_ns).text);
    return NULL;
}

struct error *watch_run(struct watch_session *watch)
{
    struct recording *recording = &watch->recording;
    recording->output = &watch->output;
    recording->after_flush = after_flush;
    recording->context = watch;
    recording->options.flush_interval_ns = watch->interval_ns;
    recording->options.hide_progress = recording->options.is_frugal = true;
    struct error *error = recording_run(recording);
    if (watch->error) {
        error_destroy(error);
        return watch->error;
    }
    TRY(error);
    return handover_send(watch->keeper.socket, watch->output.fd, -1, &recording->registry.modules);
}

struct error *watch_end(struct watch_session *watch, struct error *error)
{
    recording_deinit(&watch->recording);
    output_file_deinit(&watch->output);
    struct error *late_error = keeper_finish(&watch->keeper);
    if (error)
        error_destroy(late_error);
    return error ? error : late_error;
}
