/*
 * The tasks or the greenlets of a process, in the order in which they were first seen, and which of
 * them a pass reads.
 *
 * Up to ROSTER_READ_WHOLE, that is all. Of 10,000 it is about 150: the newest and the oldest every
 * time, as requests and main loops are among those, and the others in turn, the more rarely the
 * further they are from either end. One that is read at every Nth pass counts N times, so the
 * estimate of each total is unbiased.
 */
#pragma once

#include "base/map.h"
#include "base/vector.h"

enum {
    ROSTER_READ_WHOLE = 64
};

struct member {
    uint64_t handle;
    uint64_t read_ns; /* until when its time has been counted */
    uint32_t serial;
    int32_t tid; /* of the thread that has its open wait, or 0 */
};

typedef VECTOR(struct member) member_list;

/* A zeroed one is empty. */
struct roster {
    member_list members;
    struct map listed; /* handle -> the mark that it last got */
    uint32_t serial, pass;
};

void roster_deinit(struct roster *roster);

/* Adds the handle if it is new. Each gets `mark`, which is never 0. */
void roster_note(struct roster *roster, uint64_t handle, uint64_t mark, uint64_t since_ns);

/* Moves those whose mark is below `least` to `removed`. */
void roster_prune(struct roster *roster, uint64_t least, member_list *removed);

/* How many passes the member at `index` stands for in this one, which is 0 if it is not read. */
uint64_t roster_weight(const struct roster *roster, size_t index);
