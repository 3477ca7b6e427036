#include "watch/spool.h"

#include "base/cleanup.h"
#include "base/log.h"
#include "base/text/units.h"

struct error *spool_open(struct spool *spool, const char *directory, uint64_t budget)
{
    spool->directory = xasprintf("%s/spool/%s", directory, spool->destination.protocol->name);
    spool->files = (struct rolling_dir){spool->directory, ".batch", budget};
    return rolling_dir_prepare(&spool->files);
}

struct error *spool_add(const struct spool *spool, const struct batch *batch)
{
    cleanup(buffer_deinit) struct buffer packed = {0};
    batch_pack(batch, &packed);
    size_t dropped = rolling_dir_make_room(&spool->files, packed.size);
    if (dropped) {
        log_warning("dropped the %zu oldest %s for %s, as the spool is full; raise --spool",
                    dropped, plural(dropped, "profile", "profiles"), spool->destination.name);
    }
    return rolling_dir_add(&spool->files, batch->start_ns, buffer_str(&packed));
}

void spool_deinit(struct spool *spool)
{
    destination_deinit(&spool->destination);
    free(spool->directory);
}
