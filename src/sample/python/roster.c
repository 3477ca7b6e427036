#include "sample/python/roster.h"

enum {
    READS_PER_DOUBLING = 8, /* of the distance from the end */
    OLD_END_FACTOR = 4,
};

void roster_deinit(struct roster *roster)
{
    vector_deinit(&roster->members);
    map_deinit(&roster->listed);
}

void roster_note(struct roster *roster, uint64_t handle, uint64_t mark, uint64_t since_ns)
{
    if (!map_get(&roster->listed, handle))
        vector_push(&roster->members, (struct member){handle, since_ns, roster->serial++, 0});
    map_put(&roster->listed, handle, mark);
}

void roster_prune(struct roster *roster, uint64_t least, member_list *removed)
{
    size_t kept = 0;
    vector_for_each(member, &roster->members) {
        if (map_get(&roster->listed, member->handle) >= least) {
            roster->members.data[kept++] = *member;
        } else {
            map_remove(&roster->listed, member->handle);
            vector_push(removed, *member);
        }
    }
    roster->members.size = kept;
}

uint64_t roster_weight(const struct roster *roster, size_t index)
{
    uint64_t distance = MIN(roster->members.size - 1 - index, OLD_END_FACTOR * index);
    if (distance < ROSTER_READ_WHOLE)
        return 1;
    uint64_t stride = (UINT64_C(1) << (63 - __builtin_clzll(distance))) / READS_PER_DOUBLING;
    return (roster->members.data[index].serial + roster->pass) % stride ? 0 : stride;
}
