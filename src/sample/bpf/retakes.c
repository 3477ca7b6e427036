#include "sample/bpf/retakes.h"

enum {
    /* A page that stays away for longer is a loss that the user has to hear of. */
    RETAKE_LIMIT = 4
};

struct retakes {
    struct tick_share owed;
    unsigned left; /* none before the thread's first whole sample */
};

bool retakes_accept(struct thread *thread, const struct ring_sample *record, enum loss_cause loss,
                    struct tick_share *share)
{
    static const struct slot_type type = {.size = sizeof(struct retakes)};
    struct retakes *retakes = thread_slot(thread, &type);
    retakes->owed.nominal_ns += record->nominal_ns;
    retakes->owed.ready_ns += record->ready_ns;
    if (loss && loss != LOSS_DEPTH_LIMIT && record->failed_reads && retakes->left) {
        retakes->left--;
        return false;
    }
    *share = retakes->owed;
    *retakes = (struct retakes){.left = loss ? 0 : RETAKE_LIMIT};
    return true;
}
