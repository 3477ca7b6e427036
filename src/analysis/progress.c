#include "analysis/progress.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/text/units.h"

enum {
    LOOK_EVERY = 4096,
    UPDATES_A_SECOND = 5,
};

void progress_look(struct progress *progress, const char *things, uint64_t all)
{
    progress->next_look += LOOK_EVERY;
    uint64_t now_ns = clock_now();
    if (!progress->next_ns)
        progress->next_ns = now_ns + NS_PER_S;
    if (progress->quiet || now_ns < progress->next_ns)
        return;
    progress->next_ns = now_ns + NS_PER_S / UPDATES_A_SECOND;
    progress->shown = true;
    if (all && !progress->rereads)
        log_progress("reading %s: %.0f%%", things, percent(MIN(progress->done, all), all));
    else
        log_progress("reading %s: %s", things, format_count(progress->done).text);
}

void progress_end(struct progress *progress)
{
    if (progress->shown)
        log_progress_clear();
    progress->shown = false;
    progress->done = progress->next_look = 0;
}
