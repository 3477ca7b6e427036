/*
 * How memory stands in a capture: as values (struct capture_value) of the measures below, all in
 * bytes. A sampled block of 64 bytes that lives from time 10 to time 25 is two values:
 *
 *     measure     time  amount  size  object   thread, stack, labels
 *     allocated   10    524320  64    0x7f10   of the allocation
 *     freed       25    524320  64    0x7f10   the same again
 *
 * The object is the block's address, and the amount is the bytes that the sample stands for. It
 * stands for amount / size blocks, and adds amount * (amount - size) to the variance of a sum.
 *
 * Within a process, a free is written after its allocation and before the next block at that
 * address, and is not earlier in time. Otherwise values are only roughly in time order. Every free
 * has its allocation, so what is live at an instant is allocated + carried - freed up to then.
 *
 * A forked child begins with no blocks, and an exec frees them all. Neither an exit nor the
 * interpreter's finalization frees any, so that what a program held at its end can be seen.
 */
#pragma once

#define MEMORY_UNIT "bytes"

/* Of kind MEASURE_AMOUNT. */
#define MEASURE_ALLOCATED "allocated"
#define MEASURE_FREED "freed"
/*
 * A block that was live when this capture of a series began, which is the value's time. It was
 * allocated in an earlier capture. Where the two are read together, it is live already.
 * The part of a mapping that a partial munmap leaves is also carried, right after its free.
 */
#define MEASURE_CARRIED "carried"
/* Has no amount. Its process has ended, whose blocks are from then on part of no peak. */
#define MEASURE_EXITED "exited"
/* A sampled page fault. The object is the page's address, if that is known. */
#define MEASURE_RESIDENT "resident"

/* Of kind MEASURE_COUNTER. The first is the sum of the next three, and is written after them. */
#define MEASURE_RSS "rss"
#define MEASURE_RSS_ANONYMOUS "rss_anonymous"
#define MEASURE_RSS_FILE "rss_file"
#define MEASURE_RSS_SHARED "rss_shared"
/* A new highest resident size, which came and went since the reading before. */
#define MEASURE_RSS_PEAK "rss_peak"
/* These are of a whole cgroup, and stand under one of its processes. A limit of 0 is none. */
#define MEASURE_CGROUP_USE "cgroup_use"
#define MEASURE_CGROUP_LIMIT "cgroup_limit"
/* In the unit "count": processes killed for want of memory since the capture began. */
#define MEASURE_CGROUP_KILLS "cgroup_oom_kills"
